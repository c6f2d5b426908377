"""What a model sees of a point: a column for each input, which is a number or a label.

A model has room for every value that was ever run (`Space.whole`). So it learns from an input
that proposals hold fixed, or may no longer vary so far, exactly as from the others.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from strategies.space.cube import Space
from strategies.space.descriptors import FARTHEST_APART, Indices
from strategies.space.parameters import Array, Labels, Mask, Range

COARSE = 5  # levels
FINE = 20  # with more levels than this, a number is as good as continuous
WIDE_RATIO = 2  # of a range's ends, from which a power law is worth trying


@lru_cache(maxsize=8)
def levels_of(space: Space) -> Array:
    return np.array([each.levels or np.inf for each in space.parameters], dtype=float)


def is_coarse(space: Space) -> Mask:
    """Which parameters are numbers with only a few levels."""
    return (levels_of(space) <= COARSE) & ~space.is_label


def is_fine(space: Space) -> Mask:
    """Which parameters are numbers that are continuous, or as good as."""
    return (levels_of(space) > FINE) & ~space.is_label


class Hints(NamedTuple):
    """Further features of the prior mean, and the normal prior of each one's weight."""

    features: Callable[[Array], Array] = lambda rows: rows[:, :0]
    means: Array = np.zeros(0)  # in amplitudes
    variances: Array = np.zeros(0)


class Inputs:
    """`place` turns points of the space into rows of inputs, which the other methods take."""

    def __init__(self, space: Space, *, logarithmic: bool = False) -> None:
        """Physical laws are often products of powers, so it may see the logarithms of ranges."""
        self._space, whole = space, space.whole
        self.dimension, self.is_label = whole.dimension, whole.is_label
        self.is_coarse, self.is_fine = is_coarse(whole), is_fine(whole)
        self.labels, self.numbers = np.flatnonzero(self.is_label), np.flatnonzero(~self.is_label)
        self._ratios = {  # high / low of each range that it sees the logarithm of
            column: min(each.high / each.low, 1e6)
            for column, each in enumerate(whole.parameters if logarithmic else ())
            if isinstance(each, Range) and not each.log and 0 < WIDE_RATIO * each.low < each.high
        }
        self.is_logarithmic = bool(self._ratios)
        self.hints = Hints()
        self.likeness = {  # by column, of the labels that have descriptors
            column: each.likeness
            for column, each in enumerate(whole.parameters)
            if isinstance(each, Labels) and each.likeness
        }
        self.ceilings = np.where(np.isin(self.labels, list(self.likeness)), FARTHEST_APART, 1.0)

    def place(self, points: Array) -> Array:
        rows = self._space.widen(points)
        if self._ratios:
            rows, columns = rows.copy(), list(self._ratios)
            ratios = np.array(list(self._ratios.values()))
            growth = np.maximum(1 + rows[:, columns] * (ratios - 1), 0.5)
            rows[:, columns] = np.log(growth) / np.log(ratios)
        return rows

    def differences(self, a: Array, b: Array) -> list[Array]:
        """For each label column, how unlike each row of `a` is to each of `b`: typically 0 or 1.

        `ceilings` minus such a table must be a covariance.
        """
        return [self._differences(a, b, column) for column in self.labels.tolist()]

    def _differences(self, a: Array, b: Array, column: int) -> Array:
        if column not in self.likeness:
            return (a[:, column, None] != b[:, column]).astype(float)
        table = self.likeness[column](self.label_indices(a, column), self.label_indices(b, column))
        if max(a[:, column].max(initial=0), b[:, column].max(initial=0)) > 1:  # another campaign's
            is_foreign = (a[:, column, None] > 1) | (b[:, column] > 1)
            return np.where(
                is_foreign,
                self.likeness[column].farthest * (a[:, column, None] != b[:, column]),
                table,
            )
        return table

    def label_indices(self, rows: Array, column: int) -> Indices:
        count = len(self.likeness[column].coordinates)
        return (rows[:, column] * count).astype(np.intp).clip(0, count - 1)

    def effects(self, rows: Array) -> Array:
        """The slope of each number, and then the curve of each: Legendre's polynomials."""
        centred = 2 * rows[:, self.numbers].clip(-0.5, 1.5) - 1  # imports may lie far outside
        return np.hstack([3**0.5 * centred, 5**0.5 * (1.5 * centred**2 - 0.5)])

    def trends(self, rows: Array) -> Array:
        """Features of the prior mean, each with a normal weight.

        There is one: a bowl round the centre, by which one poor edge warns of the others.
        """
        centred, size = 2 * rows[:, self.numbers].clip(-0.5, 1.5) - 1, len(self.numbers)
        return (np.vecdot(centred, centred)[:, None] - size / 3) / max(size, 1) ** 0.5
