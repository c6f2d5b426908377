"""The seam between deciding and doing: what an executor is told, and what it tells back."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from threading import Thread
from typing import NamedTuple, Protocol

from orchestrator.errors import CampaignError
from orchestrator.execution.objective.messages import Ending, Progress, Task
from orchestrator.journal.trial import Trial

TICK_SECONDS = 0.2  # how soon another process's `stop` or `withdraw` is noticed


@dataclass(frozen=True, slots=True)
class Seat:
    """A place where one trial runs at a time, such as a worker."""

    name: str
    node: str


class Joined(NamedTuple):
    """A seat is ready for trials."""

    seat: Seat


class Unfit(NamedTuple):
    """A new seat cannot run the objective at all."""

    seat: Seat
    ending: Ending


class Replied(NamedTuple):
    """One reply for each task that the seat began, in order. It will not begin the others."""

    seat: Seat
    replies: Sequence[Progress | Ending]


class Left(NamedTuple):
    """A seat has gone, and whatever it may still send counts for nothing."""

    seat: Seat
    reason: str
    is_charged: bool = True  # whether its trial uses up a retry


class JobSeen(NamedTuple):
    """A seat's trial is a job of a batch system, which waits in a queue until it `began`."""

    seat: Seat
    job: str | None  # its id, once it has been accepted
    began: str | None
    reason: str | None  # why it waits


class Thought(NamedTuple):
    """The work given to `think` is done."""

    seconds: float


class Notice(NamedTuple):
    """Something that the user should know."""

    text: str


class Fault(NamedTuple):
    """The run must end as a failure, once the running trials have finished."""

    message: str


type Event = Joined | Unfit | Replied | Left | JobSeen | Thought | Notice | Fault


class Executor(Protocol):
    """Runs trials somewhere. It decides nothing, and never writes the journal.

    One thread calls it. Whatever it is told to start is on disk already.
    """

    def room(self) -> float:
        """How many seats it could offer now."""

    def resize(self, wanted: int) -> None:
        """Offer up to that many seats, each by a `Joined`."""

    def reattach(self, trial: Trial, task: Task) -> Seat | None:
        """Take up an attempt that an earlier run started, if it still runs or left its result."""

    def start(self, seat: Seat, tasks: Sequence[Task]) -> None:
        """Run them in turn. There are several only if trials are very quick."""

    def proceed(self, seat: Seat, go_on: bool) -> None:
        """Answer a `Progress`: the trial goes on, or is pruned."""

    def cancel(self, seat: Seat) -> None:
        """Kill what runs there, and give the seat up."""

    def avoid(self, node: str, why: str) -> None:
        """Offer no more seats on a node. With no other node, `why` comes back as a `Fault`."""

    def poll(self) -> list[Event]:
        """What has happened since the last call. It waits briefly if nothing has."""

    def think(self, work: Callable[[], object]) -> None:
        """Do the strategy's work without holding up `poll`, which later gives a `Thought`."""

    def now(self) -> float:
        """Seconds, on the clock that its trials run by."""

    def close(self) -> None: ...


type Handler = Callable[[], None]


class RealTime:
    """The clock, the thinking and the waiting of executors that are not simulated."""

    now = staticmethod(time.monotonic)

    def __init__(self) -> None:
        self._events: list[Event] = []  # for the next `poll`
        self._handlers: SimpleQueue[Handler] = SimpleQueue()  # other threads put theirs here
        self._work: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        Thread(target=self._keep_thinking, daemon=True).start()

    def poll(self) -> list[Event]:
        with suppress(Empty):
            self._handlers.get(timeout=0 if self._events else TICK_SECONDS)()
        for _ in range(self._handlers.qsize()):
            self._handlers.get()()
        events, self._events = self._events, []
        return events

    def think(self, work: Callable[[], object]) -> None:
        self._work.put(work)

    def close(self) -> None:
        self._work.put(None)

    def _keep_thinking(self) -> None:
        while work := self._work.get():
            began = self.now()
            try:
                work()
            except CampaignError as error:
                self._post(Fault(str(error)))
            else:
                self._post(Thought(self.now() - began))

    def _post(self, event: Event) -> None:
        self._handlers.put(lambda: self._events.append(event))
