"""The real scheduler, strategy and journal, with workers that exist only on a simulated clock.

The clock is charged the real time that the scheduler and the strategy take.
"""

import heapq
import time
from collections.abc import Callable
from functools import partial
from itertools import count

from orchestrator import Campaign
from orchestrator.execution.objective.messages import Ending, Task
from orchestrator.execution.scheduling.scheduler import Event, Scheduler, Seat
from orchestrator.study.proposer import Proposer

MESSAGE_SECONDS = 0.001  # each way between the coordinator and a worker

type Behaviour = Callable[[Task, Seat], Ending]  # its `seconds` say how long the attempt takes


class Simulation:
    def __init__(
        self,
        campaign: Campaign,
        behave: Behaviour,
        nodes: dict[str, int],
        stopwatch: Callable[[], float] = time.perf_counter,
    ) -> None:
        """`nodes` gives the number of workers on each."""
        self.now = 0.0
        self.attempts: list[tuple[float, float, Task, Seat]] = []  # with their start and end
        self.retired: dict[str, str] = {}
        self._behave, self._stopwatch = behave, stopwatch
        self._calendar: list[tuple[float, int, Event]] = []
        self._numbers = count()
        self._nodes = nodes
        proposer = Proposer(campaign.store, campaign.folder, "dispatched", sum(nodes.values()))
        self.scheduler = Scheduler(proposer, {}, lambda: self.now)
        for node, workers in nodes.items():
            for _ in range(workers):
                self.hire(node)

    def at(self, moment: float, event: Event) -> None:
        heapq.heappush(self._calendar, (moment, next(self._numbers), event))

    def hire(self, node: str) -> None:
        seat = Seat(f"{node}:{next(self._numbers)}", node)
        self.at(self.now, partial(self.scheduler.joined, seat))

    def run(self) -> Simulation:
        while not self.scheduler.is_finished:
            self.step()
        return self

    def step(self) -> None:
        self.now = max(self.now, self._calendar[0][0])
        events = []
        while self._calendar and self._calendar[0][0] <= self.now:
            events.append(heapq.heappop(self._calendar)[2])
        began = self._stopwatch()
        orders = self.scheduler.step(events)
        self.now += self._stopwatch() - began
        for seat, task in orders.start:
            ending, start = self._behave(task, seat), self.now + MESSAGE_SECONDS
            self.attempts.append((start, start + ending.seconds, task, seat))
            arrival = start + ending.seconds + MESSAGE_SECONDS
            self.at(arrival, partial(self.scheduler.replied, seat, ending))
        for node, why in orders.avoid:
            self.retired[node] = why
            is_last = self.retired.keys() == self._nodes.keys()
            self.at(self.now, partial(self.scheduler.fail, why) if is_last else lambda: None)
        for seat in orders.dismiss:
            if seat.node not in self.retired:
                self.hire(seat.node)
        if draft := orders.think:
            began = self._stopwatch()
            draft.think()
            seconds = self._stopwatch() - began
            self.at(self.now + seconds, partial(self.scheduler.thought, draft, seconds))


def busy_share(spans: list[tuple[float, float]], workers: int, first: float) -> float:
    """Of all worker time from `first`, when all have begun, until the last trial begins."""
    last, _ = max(spans)
    busy = sum(max(min(end, last) - max(start, first), 0) for start, end in spans)
    return busy / (workers * (last - first))
