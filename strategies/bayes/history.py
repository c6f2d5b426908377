"""The results that a model may be fitted to, in bounded memory."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from strategies.base import Outcome
from strategies.space.cube import Space
from strategies.space.parameters import Array

type Rows = NDArray[np.intp]
CAPACITY = 2048


def keys(points: Sequence[Array] | Array) -> list[int]:
    """What makes two points the same trial."""
    return [hash(point.tobytes()) for point in np.round(points, 12) + 0.0]


class History:
    """Finished trials in order of arrival. When it is full, the least useful half is forgotten."""

    def __init__(self, space: Space) -> None:
        self.count = 0  # of all trials, the forgotten ones too
        self.tried: set[int] = set()
        self._size = 0
        self._points = np.empty((CAPACITY, space.dimension))
        self._facts = np.empty((CAPACITY, 4))

    @property
    def points(self) -> Array:
        return self._points[: self._size]

    @property
    def losses(self) -> Array:
        """Infinite for a failed trial."""
        return self._facts[: self._size, 0]

    @property
    def errors(self) -> Array:
        return self._facts[: self._size, 1]

    @property
    def restarts(self) -> Array:
        """The number of the restart that proposed each; 0 for the main search."""
        return self._facts[: self._size, 3]

    @property
    def has_signal(self) -> bool:
        """Whether any two trials ended differently."""
        return bool(self._size > 1 and self.losses.min() < self.losses.max())

    def add(self, outcome: Outcome) -> None:
        self.tried.update(keys([outcome.point]))
        if outcome.repeated or not np.isfinite(outcome.point).all():
            return
        if self._size == CAPACITY:
            self._forget()
        error = outcome.errors[0] if outcome.errors else None
        restart = (outcome.memo or {}).get("restart", 0)
        self._points[self._size] = outcome.point
        self._facts[self._size] = outcome.loss, error or 0.0, outcome.pruned, restart
        self._size += 1
        self.count += 1

    def learnable(self, rows: Rows) -> Rows:
        """These rows without the failures, unless failing is all that tells them apart."""
        kept = rows[np.isfinite(self.losses[rows])]
        return kept if len(kept) and self.losses[kept].min() < self.losses[kept].max() else rows

    def values(self) -> Array:
        """Finite losses to learn from.

        A failed trial counts as the worst result, and a pruned one as no better than the median
        of those that were left to finish.
        """
        values, pruned = self.losses.copy(), self._facts[: self._size, 2] > 0
        failed = np.isinf(values)
        completed = np.sort(values[~failed & ~pruned])
        if len(completed):
            values[pruned] = values[pruned].clip(min=completed[len(completed) // 2])
        if failed.all():
            return np.zeros(self._size)
        best, worst = values[~failed].min(), values[~failed].max()
        values[failed] = (
            worst if worst > best else max(worst + 1, worst / 2, min(worst, 1e307) * 2)
        )
        return values

    def _forget(self) -> None:
        kept = informative(self.losses, CAPACITY // 2)
        self._size = len(kept)
        self._points[: self._size] = self._points[kept]
        self._facts[: self._size] = self._facts[kept]


def informative(losses: Array, count: int) -> Rows:
    """At most `count` rows: the best, the latest, and an even spread of the others."""
    if len(losses) <= count:
        return np.arange(len(losses))
    chosen = np.zeros(len(losses), dtype=bool)
    chosen[np.argsort(losses, kind="stable")[: count // 3]] = True
    chosen[-(count // 3) :] = True
    others = np.flatnonzero(~chosen)
    chosen[others[np.linspace(0, len(others) - 1, count - chosen.sum()).astype(int)]] = True
    return np.flatnonzero(chosen)
