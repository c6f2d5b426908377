"""A search on the side, for when the main one has stopped finding better points.

Each sees only its own results, so that the basin already found does not draw it back. They begin
in turn far from all results and near the best point, as in basin hopping (Wales and Doye 1997).
"""

from functools import cached_property

import numpy as np

from strategies.acquisition.improvement import Score
from strategies.acquisition.search import Box
from strategies.base import Proposal
from strategies.bayes.batch import Batch
from strategies.bayes.start import DRAWS, loneliest
from strategies.bayes.turns import Turns
from strategies.surrogate.readings import Rows

RESOLUTION = 1e-2  # a smaller move of its best point is no progress
PATIENCE = 3  # results per parameter
START = 5
FIRST_REACH = 0.25  # of a search far from all results
HOP = 0.1  # the reach of a search near the best point
REFINING = 0.6  # of its turns


def stalled_for(batch: Batch, rows: Rows, resolution: float) -> int:
    """How many of these results came after the first that was at the best point, or as good as."""
    points = batch.history.points[rows]
    is_near = (abs(points - points[batch.ranks[rows].argmin()]) <= resolution).all(axis=1)
    return len(rows) - 1 - int(is_near.argmax())


def _is_finished(batch: Batch, rows: Rows) -> bool:
    """Whether a search has stalled, or has only found its way back to the best point."""
    if len(rows) < START:
        return False
    own, best = rows[batch.ranks[rows].argmin()], batch.ranks.argmin()
    gap = abs(batch.history.points[own] - batch.history.points[best]).max()
    patience = 8 + PATIENCE * batch.space.dimension
    return 0 < gap < RESOLUTION or stalled_for(batch, rows, RESOLUTION) > patience


class Restart:
    def __init__(self, batch: Batch, number: int, seed: int, risk: Score) -> None:
        """The search of this number, or the next if that one is finished."""
        self._batch, self._seed, self._risk = batch, seed, risk
        rows = np.flatnonzero(batch.history.restarts == number)
        if not number or _is_finished(batch, rows):
            number, rows = number + 1, rows[:0]
        self._number, self._rows, self._is_hop = number, rows, number % 2 == 1

    @property
    def room(self) -> int:
        """How many points it can use at once: a large batch must not all be its blind start."""
        return 2 * max(START, len(self._rows))

    def propose(self) -> Proposal:
        batch, memo = self._batch, {"restart": self._number}
        if len(self._rows) < START or not batch.history.has_signal(self._rows):
            draws = batch.search.sample(8, self._first_box())
            point = batch.search.near(draws[self._risk(draws).argmax()])
            return batch.proposal(point, "restart", None, **memo)
        if self._turns.can_refine and batch.rng.random() < REFINING:
            proposal = self._turns.refine(memo)
        else:
            proposal = self._turns.explore(memo, HOP if self._is_hop else 1.0)
        proposal.reason = "restart"
        return proposal

    @cached_property
    def _turns(self) -> Turns:
        return Turns(self._batch, self._rows, self._risk, "restart ")

    def _first_box(self) -> Box:
        batch = self._batch
        if self._is_hop:
            return Box.around(batch.space, batch.history.points[batch.ranks.argmin()], HOP)
        draws = batch.space.sample(DRAWS, np.random.default_rng([self._seed, self._number]))
        centre = loneliest(batch.space, draws, np.delete(batch.history.points, self._rows, axis=0))
        return Box.around(batch.space, centre, FIRST_REACH)
