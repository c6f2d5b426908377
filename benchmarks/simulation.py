"""The real scheduler, strategy and journal, with workers that exist only on a simulated clock.

The clock is charged the real time that the scheduler and the strategy take.
"""

import heapq
import time
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count

from orchestrator import Campaign
from orchestrator.execution.objective.messages import Ending, Task
from orchestrator.execution.scheduling.executor import (
    Event,
    Fault,
    Joined,
    Left,
    Replied,
    Seat,
    Thought,
)
from orchestrator.execution.scheduling.loop import Loop
from orchestrator.execution.scheduling.messages import Launch
from orchestrator.journal.trial import Trial

MESSAGE_SECONDS = 0.001  # each way between the coordinator and a worker
LAUNCH = Launch("simulated", 0, {})

type Behaviour = Callable[[Task, Seat], Ending]  # its `seconds` say how long the attempt takes


class Simulation:
    """An `Executor`, with the `loop` that drives it."""

    def __init__(
        self,
        campaign: Campaign,
        behave: Behaviour,
        nodes: dict[str, int],
        stopwatch: Callable[[], float] = time.perf_counter,
        launch: Launch = LAUNCH,
    ) -> None:
        """`nodes` gives the number of workers on each."""
        self.attempts: list[tuple[float, float, Task, Seat]] = []  # with their start and end
        self.retired: dict[str, str] = {}
        self._behave, self._nodes, self._stopwatch = behave, nodes, stopwatch
        self._now, self._polled = 0.0, None
        self._calendar: list[tuple[float, int, Event]] = []
        self._numbers = count()
        self._vacant = Counter(nodes)
        self.loop = Loop(campaign.store, campaign.folder, self, launch)
        self.scheduler, self.step = self.loop.scheduler, self.loop.step

    def run(self) -> Simulation:
        self.loop.run()
        return self

    def at(self, moment: float, event: Event) -> None:
        heapq.heappush(self._calendar, (moment, next(self._numbers), event))

    def room(self) -> float:
        return sum(self._nodes.values())

    def resize(self, wanted: int) -> None:
        vacancies = [node for node in self._vacant.elements() if node not in self.retired]
        for node in vacancies[: max(wanted - self.room() + self._vacant.total(), 0)]:
            self._vacant[node] -= 1
            self.at(self._now, Joined(Seat(f"{node}:{next(self._numbers)}", node)))

    def reattach(self, trial: Trial, task: Task) -> Seat | None:
        return None

    def start(self, seat: Seat, tasks: Sequence[Task]) -> None:
        self._charge()
        moment, endings = self._now + MESSAGE_SECONDS, []
        for task in tasks:
            endings.append(ending := self._behave(task, seat))
            self.attempts.append((moment, moment := moment + ending.seconds, task, seat))
        self.at(moment + MESSAGE_SECONDS, Replied(seat, endings))

    def proceed(self, seat: Seat, go_on: bool) -> None:
        raise AssertionError("simulated trials make no reports while they run")

    def cancel(self, seat: Seat) -> None:
        self._vacant[seat.node] += 1

    def avoid(self, node: str, why: str) -> None:
        self.retired[node] = why
        if self.retired.keys() == self._nodes.keys():
            self.at(self._now, Fault(why))

    def poll(self) -> list[Event]:
        self._charge()
        self._now = max(self._now, self._calendar[0][0])
        events = []
        while self._calendar and self._calendar[0][0] <= self._now:
            events.append(event := heapq.heappop(self._calendar)[2])
            if isinstance(event, Left):
                self.cancel(event.seat)
        self._polled = self._stopwatch()
        return events

    def think(self, work: Callable[[], object]) -> None:
        self._charge()
        began = self._stopwatch()
        work()
        seconds = self._stopwatch() - began
        self.at(self._now + seconds, Thought(seconds))

    def now(self) -> float:
        return self._now

    def close(self) -> None:
        pass

    def _charge(self) -> None:
        """Add the time that the scheduler has taken over the last events."""
        if self._polled is not None:
            self._now += self._stopwatch() - self._polled
            self._polled = None


def busy_share(spans: list[tuple[float, float]], workers: int, first: float) -> float:
    """Of all worker time from `first`, when all have begun, until the last trial begins."""
    last, _ = max(spans)
    busy = sum(max(min(end, last) - max(start, first), 0) for start, end in spans)
    return busy / (workers * (last - first))
