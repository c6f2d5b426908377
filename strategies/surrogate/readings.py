"""What a model is fitted to."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from strategies.space.parameters import Array

type Rows = NDArray[np.intp]


class Readings(NamedTuple):
    """Finite values of one output, at finite points of the space."""

    points: Array
    values: Array
    errors: Array | None = None  # known standard errors (0 where none is), beside the fitted noise
    sign: float = 1.0  # the warp tames a long upper tail, so -1 suits an output with a lower one

    def take(self, rows: Rows) -> Readings:
        errors = None if self.errors is None else self.errors[rows]
        return Readings(self.points[rows], self.values[rows], errors, self.sign)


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
