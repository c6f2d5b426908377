"""Keeping enough trials waiting for the workers, and no more."""

import math
from collections import deque
from statistics import fmean

from orchestrator.execution.scheduling.capacity import NEVER_LEARN
from orchestrator.journal.trial import Trial
from orchestrator.study.proposer import Draft, Proposer
from orchestrator.study.stopping import Reason

TOLERATED_WAIT = 0.01  # of a trial's time: a worker may wait this long for a fresher proposal
RECENT_DRAFTS = 8
COVER = 2  # how many times the slowest recent draft the trials prepared ahead should last
LOT_SECONDS, LARGEST_LOT = 0.02, 32  # quick trials share a message and a commit, up to this
FEWEST_FOR_LOTS = 16  # trials that must have shown how quick they are
CAP_AHEAD, CAP_IN_BULK = 2, 16  # on trials prepared ahead; with many workers the caps grow


class Prefetch:
    """Call it inside a transaction. One draft is out at a time."""

    def __init__(self, proposer: Proposer) -> None:
        self._proposer = proposer
        pending = (t for t in proposer.store.state.open.values() if t.state == "pending")
        self.waiting = deque(t.id for t in pending if t.origin == "dispatched")
        self.exhausted: Reason | None = None  # why there will be no more trials
        self._out: Draft | None = None  # the one that is being thought about
        self._starved_at = -1  # how many trials had finished when it last had no more
        self._owed = 0  # to the current synchronous batch
        self._thinking_seconds: deque[float] = deque(maxlen=RECENT_DRAFTS)

    @property
    def is_thinking(self) -> bool:
        return self._out is not None

    def take(self) -> Trial | None:
        """The next trial to start. Someone may have told or withdrawn others meanwhile."""
        while self.waiting:
            if trial := self._proposer.store.state.open.get(self.waiting.popleft()):
                return trial
        return None

    def take_lot(self, workers: int, room: float) -> list[Trial]:
        """What one worker is given at once. A trial that was lost before goes alone."""
        lot: list[Trial] = []
        size = min(self._lot_size(workers), room)
        while len(lot) < size and (trial := self.take()):
            if trial.attempt and lot:
                self.waiting.appendleft(trial.id)
                break
            if trial.attempt:
                return [trial]
            lot.append(trial)
        return lot

    def admit(self, seconds: float, room: float) -> None:
        draft, self._out = self._out, None
        assert draft
        self._thinking_seconds.append(seconds)
        draft.count = int(min(draft.count, room - len(self.waiting)))
        self._add(self._proposer.admit(draft))
        if self._proposer.exhausted:
            self._owed = 0
            self._starved_at = len(self._proposer.store.state.finished)

    def refill(self, idle: int, busy: int, room: float) -> Draft | None:
        """The draft to think about next, if any. `room` is how many more trials may start."""
        proposer, state = self._proposer, self._proposer.store.state
        if self._out or self._is_starved(busy):
            return None
        room -= len(self.waiting)
        if not state.spec.is_synchronous:
            self._owed = int(min(self._shortfall(idle, busy), room))
        elif self._owed <= 0 and idle and not (busy or self.waiting):
            self._owed = int(min(proposer.generation_size, room))
        else:
            return self._draft()
        if self._owed > 0:
            self._add(proposer.open_batch(self._owed))
        return self._draft()

    def _draft(self) -> Draft | None:
        self._out = self._proposer.draft(self._owed) if self._owed > 0 else None
        return self._out

    def _add(self, trials: list[Trial]) -> None:
        self.waiting += [trial.id for trial in trials]
        self._owed -= len(trials)

    def _is_starved(self, busy: int) -> bool:
        """An exhausted strategy is asked once more after the last results, which may revive it."""
        if not self._proposer.exhausted:
            return False
        if busy or self.waiting:
            return True
        if self._starved_at == len(self._proposer.store.state.finished):
            self.exhausted = Reason("exhausted", self._proposer.exhausted)
        return self.exhausted is not None

    def _shortfall(self, idle: int, busy: int) -> int:
        ahead, workers = self._ahead(idle + busy), idle + busy
        if self._proposer.store.state.spec.strategy.name not in NEVER_LEARN:
            return idle + min(ahead, max(workers // 2, CAP_AHEAD)) - len(self.waiting)
        # These proposals never go stale, so they are made in bulk, with fewer commits.
        ahead = min(ahead, max(workers, CAP_IN_BULK))
        if (lot := self._lot_size(workers)) > 1:
            ahead = workers * lot
        return idle + 2 * ahead - len(self.waiting) if len(self.waiting) <= ahead else 0

    def _lot_size(self, workers: int) -> int:
        """A lone worker's run repeats exactly, so how it is served must not depend on timing."""
        state = self._proposer.store.state
        is_in_bulk = state.spec.strategy.name in NEVER_LEARN and not state.spec.early_stopping
        if workers < 2 or not is_in_bulk or len(state.durations) < FEWEST_FOR_LOTS:
            return 1
        return max(int(LOT_SECONDS / max(fmean(state.durations), LOT_SECONDS / LARGEST_LOT)), 1)

    def _ahead(self, workers: int) -> int:
        """Enough for the workers that will come free while the strategy thinks."""
        durations = self._proposer.store.state.durations
        if workers < 2 or not (durations and self._thinking_seconds):
            return 0
        share = max(self._thinking_seconds) / max(fmean(durations), 1e-6)
        if share < TOLERATED_WAIT / 2:
            return 0
        expected = COVER * share * workers
        return math.ceil(expected + 2 * math.sqrt(expected))
