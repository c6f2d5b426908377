"""The turns of `auto` for a misfit whose residuals are known.

The main descent starts from the best result. Once it has little left to gain, numbered descents
look for deeper basins, each from a good point of a small survey, and the global search has turns.
"""

from functools import cached_property

import numpy as np

from strategies.base import Outcome, Proposal
from strategies.bayes.batch import Batch
from strategies.bayes.calibration.descent import Descent
from strategies.bayes.start import REMEMBERED, loneliest
from strategies.surrogate.inputs import is_fine

FIRST_REACH = 0.1  # of the points that are spread round the start before any result
PROGRESS = 0.03  # the share of the misfit that is worth a descent's whole attention
FINISHED = 1e-9  # and the share that is worth none
POLISHING, AVERAGING = 0.2, 0.6  # the main descent's share of turns after that; and under noise
QUICK, CRAWLING = 6, 0.8  # most descents end in so many results a parameter; its share if not
GLOBAL = 0.1  # the global search's share of the other turns
GLOBAL_WITH_LABELS = 0.3  # and of all turns, if there are parameters that no descent can move
SURVEY = 4  # points before each descent on the side
APART = 0.1  # descents nearer than this, in every parameter, are in one basin
MOST_RUNNING = 4  # trials of one descent, and one more for each parameter


class Record:
    """How the descents have fared. Number 0 is the main one."""

    def __init__(self) -> None:
        self.least: dict[int, float] = {}
        self.stalled: dict[int, int] = {}  # results since its last progress
        self.missed: dict[int, int] = {}  # steps in a row that gained nothing
        self.running: list[int | None] = []  # the descent of each pending trial

    def observe(self, outcome: Outcome, loss: float) -> None:
        memo = outcome.memo or {}
        for number in {0, memo.get("descent", 0)}:
            least, is_own = self.least.get(number, np.inf), memo.get("descent") == number
            if loss < (1 - PROGRESS) * least:
                self.least[number], self.stalled[number], self.missed[number] = loss, 0, 0
            elif is_own and "move" in memo:
                self.stalled[number] = self.stalled.get(number, 0) + 1
                self.missed[number] = (self.missed.get(number, 0) + 1) * (memo["move"] == "step")


class Calibration:
    def __init__(self, batch: Batch, record: Record) -> None:
        self._batch, self._record, self._running = batch, record, record.running
        history = batch.history
        self._rows = np.flatnonzero(history.has_residuals & history.is_feasible())
        self._number = max([1, *history.descents.tolist(), *filter(None, self._running)])
        self._size = batch.space.dimension
        self._sides: dict[int, Descent | None] = {}

    def propose(self) -> Proposal | None:
        """None if it is the global search's turn."""
        batch, rng = self._batch, self._batch.rng
        if not (len(self._rows) and self._main.can_move):
            return None
        if self._has_labels and rng.random() < GLOBAL_WITH_LABELS:
            return None
        if self._has_room(0) and rng.random() < self._main_share:
            return self._move(self._main, 0)
        if rng.random() < GLOBAL or batch.problem.is_last:
            return None
        if (side := self._side()) and self._has_room(self._number):
            return self._move(side, self._number)
        taken = np.vstack([batch.history.points[-REMEMBERED:], *batch.latest_pending])
        point = batch.search.near(loneliest(batch.space, batch.space.sample(2, rng), taken))
        self._running.append(self._number)
        return batch.proposal(point, "survey", None, descent=self._number)

    @cached_property
    def _has_labels(self) -> bool:
        space = self._batch.space
        return bool((~is_fine(space) & (self._batch.search.levels > 1)).any())

    @cached_property
    def _main(self) -> Descent:
        return Descent(self._batch, self._rows)

    @cached_property
    def _main_share(self) -> float:
        main, stalled = self._main, self._record.stalled.get(0, 0)
        is_unsure = main.gain > PROGRESS or main.is_vague
        if (stalled < 2 and main.gain > 0) or (is_unsure and stalled < 2 * self._size + 6):
            return 1.0 if self._batch.history.count < QUICK * (self._size + 1) else CRAWLING
        if main.is_noisy:
            return AVERAGING
        if stalled < self._size + 2 and main.gain > FINISHED:
            return 0.5
        return POLISHING * (main.gain > FINISHED and stalled < 10 * self._size + 20)

    def _has_room(self, number: int) -> bool:
        return self._running.count(number) < MOST_RUNNING + self._size

    def _move(self, descent: Descent, number: int) -> Proposal:
        should_probe = self._record.missed.get(number, 0) >= 2
        should_probe &= number not in self._running
        point, move = descent.propose(should_probe or descent.gain <= FINISHED)
        self._running.append(number)
        reason = ("fit" if number == 0 else "fit elsewhere") + ": probe" * (move == "probe")
        return self._batch.proposal(point, reason, None, descent=number, move=move)

    def _side(self) -> Descent | None:
        """The latest descent on the side, unless it is time for a survey."""
        if self._number not in self._sides:
            self._sides[self._number] = side = self._from_survey()
            if side and self._is_spent(side):
                self._number += 1
                self._sides[self._number] = None
        return self._sides[self._number]

    def _from_survey(self) -> Descent | None:
        history, rows = self._batch.history, self._rows
        own = rows[history.descents[rows] == self._number]
        side = Descent(self._batch, own) if len(own) >= SURVEY else None
        return side if side and side.can_move else None

    def _is_spent(self, side: Descent) -> bool:
        """Whether it has become the main one, come to its basin, or stopped far above it."""
        history, stalled = self._batch.history, self._record.stalled.get(self._number, 0)
        if np.abs(history.points[side.row] - history.points[self._main.row]).max() < APART:
            return True
        return stalled > self._size + 2 or (stalled >= 2 and side.gain < 3 * PROGRESS)
