"""Every goal and margin of the completed trials, in bounded memory."""

import numpy as np

from strategies.base import Outcome, Problem
from strategies.bayes.history import CAPACITY, informative
from strategies.space.parameters import Array, Mask
from strategies.tradeoffs.hypervolume import is_on_front


class Readings:
    """When it is full, the least useful half is forgotten."""

    def __init__(self, problem: Problem) -> None:
        widths = [problem.space.dimension, *[problem.goals] * 3, problem.constraints]
        self._edges = np.cumsum([0, *widths])
        self._table = np.empty((CAPACITY, self._edges[-1]))
        self._space, self._size = problem.space, 0

    def __len__(self) -> int:
        return self._size

    def _part(self, number: int) -> Array:
        return self._table[: self._size, self._edges[number] : self._edges[number + 1]]

    @property
    def points(self) -> Array:
        return self._part(0)

    @property
    def losses(self) -> Array:
        return self._part(1)

    @property
    def signed(self) -> Array:
        """The losses, but negative where a result fell short of a target that it should match."""
        return self._part(2)

    @property
    def errors(self) -> Array:
        return self._part(3)

    @property
    def margins(self) -> Array:
        return self._part(4)

    def add(self, outcome: Outcome) -> None:
        if outcome.losses is None or outcome.repeated or not np.isfinite(outcome.point).all():
            return
        if len(outcome.margins) < self.margins.shape[1] or np.isnan(outcome.margins).any():
            return
        losses = np.array(outcome.losses)
        if outcome.pruned and self._size:
            losses = np.maximum(losses, np.quantile(self.losses, 0.5, axis=0, method="lower"))
        if self._size == CAPACITY:
            kept = informative(self.ranks(), CAPACITY // 2)
            self._table[: len(kept)], self._size = self._table[kept], len(kept)
        signed = np.where(outcome.undershot or False, -losses, losses)
        errors = [error or 0.0 for error in outcome.errors or [None] * len(losses)]
        row = [*outcome.point, *losses, *signed, *errors, *outcome.margins]
        self._table[self._size] = row
        self._size += 1

    def is_feasible(self) -> Mask:
        """An old or imported result outside today's space is no result to improve on."""
        return (self.margins <= 0).all(axis=1) & self._space.allows(self.points)

    def ranks(self) -> Array:
        """0 for the best: the front, then other feasible results, then those nearest to it."""
        feasible = self.is_feasible()
        is_behind = np.ones(self._size, dtype=bool)
        is_behind[feasible] = ~is_on_front(self.losses[feasible])
        violations = np.where(self.margins > 0, _ranked(self.margins.clip(min=0)), 0).sum(axis=1)
        order = np.lexsort([_ranked(self.losses).sum(axis=1), violations, ~feasible, is_behind])
        return order.argsort().astype(float)


def _ranked(columns: Array) -> Array:
    """How many entries of its column lie below each, which no unit or penalty changes."""
    ranks = np.empty(columns.shape)
    for number, column in enumerate(columns.T):
        ranks[:, number] = np.searchsorted(np.sort(column), column)
    return ranks
