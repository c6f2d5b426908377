"""The one loop of a run: take what has happened, commit its consequences, give the orders."""

import math
from collections import deque
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from filelock import Timeout

from orchestrator.errors import CampaignError
from orchestrator.execution.scheduling import capacity
from orchestrator.execution.scheduling.executor import Executor
from orchestrator.execution.scheduling.messages import (
    Failed,
    Finished,
    Launch,
    News,
    Outcome,
    Refused,
)
from orchestrator.execution.scheduling.scheduler import Scheduler
from orchestrator.journal import folder as folders
from orchestrator.journal.store import Store
from orchestrator.journal.summary import Stop, Summary
from orchestrator.study.study import Study

LOCK_WAIT_SECONDS = 1.0  # outwaits those who only look
SUMMARY_SECONDS = 0.1


class Loop:
    """Another thread may set `stop` and call `news`."""

    def __init__(self, store: Store, base: Path, executor: Executor, launch: Launch) -> None:
        self.stop: Stop | None = None
        self._executor = executor
        self._summary: Summary | None = None
        self._summarised = -math.inf
        self._warnings: deque[str] = deque()
        planned = max(1, int(min(capacity.most_useful(store.state.spec, 0), executor.room())))
        proposer = Study(store, base, "dispatched", planned).proposer
        self.scheduler = Scheduler(proposer, launch, executor.reattach, executor.now)
        executor.resize(self.scheduler.wanted)
        _ = proposer.generation_size  # which builds the strategy while the workers start

    def run(self) -> Finished | Failed:
        while not self.scheduler.is_finished:
            self.step()
        return self.outcome

    def step(self) -> bool:
        """Returns whether anything happened, or is being thought about."""
        scheduler, executor = self.scheduler, self._executor
        orders = scheduler.step(events := executor.poll(), self.stop)
        for seat, tasks in orders.start:
            executor.start(seat, tasks)
        for seat, go_on in orders.proceed:
            executor.proceed(seat, go_on)
        for seat in orders.cancel:
            executor.cancel(seat)
        for node, why in orders.avoid:
            executor.avoid(node, why)
        if orders.think:
            executor.think(orders.think.think)
        if not scheduler.ending:
            executor.resize(scheduler.wanted)
        self._warnings += orders.warnings
        if scheduler.is_finished or executor.now() - self._summarised > SUMMARY_SECONDS:
            self._summary, self._summarised = scheduler.store.summary(), executor.now()
        return bool(events) or scheduler.is_thinking

    def detach(self) -> None:
        if not self.scheduler.is_finished:
            self.scheduler.detach()
            self._summary = self.scheduler.store.summary()

    def news(self) -> News:
        warnings = [self._warnings.popleft() for _ in range(len(self._warnings))]
        return News(self._summary, warnings, self.stop)

    @property
    def outcome(self) -> Finished | Failed:
        scheduler = self.scheduler
        if scheduler.failure:
            return Failed(scheduler.failure, is_mistake=not scheduler.has_had_a_seat)
        assert scheduler.ending
        return Finished(scheduler.ending)


def in_sole_charge(folder: Path, run: Callable[[Store], Outcome]) -> Outcome:
    """Run, unless another process is running the campaign."""
    lock = folders.coordinator_lock(folder)
    try:
        with lock.acquire(LOCK_WAIT_SECONDS), closing(Store(folder)) as store:
            return run(store)
    except Timeout:
        return Refused()
    except CampaignError as error:
        return Failed(str(error))
