"""The results that a model may be fitted to, in bounded memory."""

import numpy as np

from strategies.acquisition.search import keys
from strategies.base import Outcome, Problem
from strategies.ranking import is_on_front
from strategies.space.parameters import Array, Mask
from strategies.surrogate.readings import Readings, Rows, informative

CAPACITY = 2048


class History:
    """Finished trials in order of arrival. When it is full, the least useful half is forgotten."""

    def __init__(self, problem: Problem) -> None:
        self.count = 0  # of all trials, the forgotten ones too
        self.tried: set[int] = set()
        self._problem, self._size = problem, 0
        goals, limits = (problem.goals,), (problem.constraints,)
        self._table = np.empty(
            CAPACITY,
            dtype=[
                ("point", float, (problem.space.dimension,)),
                ("losses", float, goals),
                ("errors", float, goals),
                ("margins", float, limits),
                ("margin errors", float, limits),
                ("undershot", float, goals),
                ("pruned", float),
                ("cost", float),
                ("restart", int),
                ("descent", int),
                ("residuals", object),
            ],
        )

    def __len__(self) -> int:
        return self._size

    def _column(self, name: str) -> Array:
        return self._table[name][: self._size]

    @property
    def points(self) -> Array:
        return self._column("point")

    @property
    def failed(self) -> Mask:
        return np.isinf(self._column("losses")[:, 0])

    @property
    def pruned(self) -> Mask:
        return self._column("pruned") > 0

    @property
    def margins(self) -> Array:
        """NaN where a trial ended before it was known."""
        return self._column("margins")

    @property
    def costs(self) -> Array:
        """NaN where none is known."""
        return self._column("cost")

    @property
    def restarts(self) -> Array:
        """The number of the restart that proposed each; 0 for the main search."""
        return self._column("restart")

    @property
    def descents(self) -> Array:
        """The same, for descents on the residuals."""
        return self._column("descent")

    @property
    def has_residuals(self) -> Mask:
        return np.array([each is not None for each in self._column("residuals")])

    def residuals(self, rows: Rows) -> Array:
        return np.array(self._column("residuals")[rows].tolist())

    def add(self, outcome: Outcome) -> None:
        self.tried.update(keys([outcome.point]))
        if outcome.repeated or not np.isfinite(outcome.point).all():
            return
        if self._size == CAPACITY:
            kept = informative(self.ranks(), CAPACITY // 2)
            self._table[: len(kept)], self._size = self._table[kept], len(kept)
        foretold = outcome.foretold
        self._table[self._size] = (
            outcome.point,
            foretold[0] if foretold else outcome.losses or np.inf,
            foretold[1] if foretold else [error or 0.0 for error in outcome.errors] or 0.0,
            outcome.margins or np.nan,
            [error or 0.0 for error in outcome.margin_errors] or 0.0,
            outcome.undershot or False,
            outcome.pruned and not foretold,
            np.nan if outcome.cost is None else outcome.cost,
            (outcome.memo or {}).get("restart", 0),
            (outcome.memo or {}).get("descent", 0),
            outcome.residuals,
        )
        self._size += 1
        self.count += 1

    def has_signal(self, rows: Rows | slice = slice(None)) -> bool:
        """Whether any two of these trials ended differently."""
        outputs = np.hstack([self._column("losses")[rows], self.margins[rows]])
        return bool(len(outputs) and (np.fmin.reduce(outputs) < np.fmax.reduce(outputs)).any())

    def learnable(self, rows: Rows) -> Rows:
        """These rows without the failures, unless failing is all that tells them apart."""
        kept = rows[~self.failed[rows]]
        return kept if len(kept) == len(rows) or self.has_signal(kept) else rows

    def losses(self) -> Array:
        """Finite losses to learn from, with a column for each goal.

        A failed trial counts as the worst result, and a pruned one as its forecast, or without
        one as no better than the median of those that were left to finish.
        """
        losses, failed = self._column("losses").copy(), self.failed
        pruned = self.pruned
        if pruned.any() and len(completed := np.sort(losses[~failed & ~pruned], axis=0)):
            losses[pruned] = losses[pruned].clip(min=completed[len(completed) // 2])
        if failed.all():
            return np.zeros(losses.shape)
        if failed.any():
            best, worst = losses[~failed].min(axis=0), losses[~failed].max(axis=0)
            beyond = np.max([worst + 1, worst / 2, worst.clip(-1e307, 1e307) * 2], axis=0)
            losses[failed] = np.where(worst > best, worst, beyond)
        return losses

    def goal(self, number: int) -> Readings:
        """Its losses, but negative where a result fell short of a target that it should match."""
        signed = self.losses()[:, number] * (1 - 2 * self._column("undershot")[:, number])
        return Readings(self.points, signed, self._column("errors")[:, number])

    def limit(self, number: int) -> Readings:
        """Its margins, some of which may be NaN."""
        errors = self._column("margin errors")[:, number]
        return Readings(self.points, self.margins[:, number], errors)

    def is_feasible(self) -> Mask:
        """An old or imported result outside today's space is no result to improve on."""
        is_kept = (self.margins <= 0).all(axis=1) & ~self.failed
        return is_kept & self._problem.space.allows(self.points)

    def ranks(self) -> Array:
        """0 for the best: the front, then other feasible results, then those nearest to it."""
        losses, feasible = self.losses(), self.is_feasible()
        is_behind = np.ones(self._size, dtype=bool)
        is_behind[feasible] = ~is_on_front(losses[feasible])
        excess = np.fmax(self.margins, 0)
        violations = np.where(excess > 0, _ranked(excess), 0).sum(axis=1)
        order = np.lexsort(
            [_ranked(losses).sum(axis=1), violations, ~feasible, is_behind, self.failed]
        )
        return order.argsort().astype(float)


def _ranked(columns: Array) -> Array:
    """How many entries of its column lie below each, which no unit or penalty changes."""
    ranks = np.empty(columns.shape)
    for number, column in enumerate(columns.T):
        ranks[:, number] = np.searchsorted(np.sort(column), column)
    return ranks
