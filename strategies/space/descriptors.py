"""Numbers that describe labels, and how alike they make two labels."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Indices = NDArray[np.intp]

MOST_COLUMNS = 48  # with more, the leading principal components stand for them
COMPONENTS = 24
REDUNDANT = 0.95  # a column's correlation with an earlier one
FARTHEST = 3.0  # standard deviations: one odd label must not set the scale
FARTHEST_APART = 5.0  # two labels, where plain ones are 1 apart
MOST_TABULATED = 256  # labels


def coordinates(table: Array) -> Array:
    """Standardised columns that vary and differ, from a row per label with NaN for gaps."""
    table = table[:, 2 * np.isfinite(table).sum(axis=0) >= max(len(table), 4)]
    table = np.where(np.isnan(table), np.nanmedian(table, axis=0), table)
    table = table[:, table.min(axis=0) < table.max(axis=0)]
    table = _standardised(
        _standardised(table / np.abs(table).max(axis=0)).clip(-FARTHEST, FARTHEST)
    )
    kept: list[int] = []
    is_left = np.ones(table.shape[1], dtype=bool)
    while is_left.any() and len(kept) <= MOST_COLUMNS:
        kept.append(int(is_left.argmax()))
        is_left &= np.abs(table[:, kept[-1]] @ table) < REDUNDANT * len(table)
    if len(kept) <= MOST_COLUMNS:
        return table[:, kept]
    left, sizes, _ = np.linalg.svd(np.unique(table, axis=1), full_matrices=False)
    count = min(COMPONENTS, np.count_nonzero(sizes > 0.02 * sizes[0]))
    components = left[:, :count] * sizes[:count]
    return components / components.std()


def _standardised(table: Array) -> Array:
    return (table - table.mean(axis=0)) / table.std(axis=0)


class Resemblance(NamedTuple):
    """One account of what makes labels alike."""

    columns: tuple[int, ...]  # with none, all labels are equally unlike
    sharpness: float = 0.3  # the fall of the log correlation with the mean squared difference
    own: float = 0.03  # the share of a label's effect that its descriptors do not explain

    @property
    def farthest(self) -> float:
        """The difference of two uncorrelated labels, if that of two typical ones is to be 1.

        Accounts then differ in which labels are alike, and not in how much labels matter.
        """
        if not (count := len(self.columns)):
            return 1.0
        typical = (1 + 4 * self.sharpness / count) ** (-count / 2)  # for normal descriptors
        return min(1 / (1 - (1 - self.own) * typical), FARTHEST_APART)

    def differences(self, coordinates: Array, a: Indices, b: Indices) -> Array:
        """Of each label of `a` from each of `b`: one minus their correlation, times `farthest`."""
        are_two = a[:, None] != b
        if not self.columns:
            return are_two.astype(float)
        chosen = coordinates[:, self.columns]
        left, right = chosen[a], chosen[b]
        squares = np.vecdot(left, left)[:, None] + np.vecdot(right, right) - 2 * left @ right.T
        squares /= chosen.var(axis=0).sum() or 1.0
        correlations = (1 - self.own) * np.exp(-self.sharpness * squares.clip(0))
        return self.farthest * are_two * (1 - correlations)


class Likeness:
    """A weighted mean of resemblances. By default: half plain labels, half all descriptors."""

    def __init__(self, coordinates: Array, weighted: Sequence[tuple[float, Resemblance]] = ()):
        self.coordinates = coordinates
        everything = Resemblance(tuple(range(coordinates.shape[1])))
        self.weighted = weighted or [(0.5, Resemblance(())), (0.5, everything)]
        self.farthest = sum(share * each.farthest for share, each in self.weighted)

    def __call__(self, a: Indices, b: Indices) -> Array:
        is_short = len(self.coordinates) <= MOST_TABULATED
        return self._table[a[:, None], b] if is_short else self._between(a, b)

    @cached_property
    def _table(self) -> Array:
        return self._between(*[np.arange(len(self.coordinates))] * 2)

    def _between(self, a: Indices, b: Indices) -> Array:
        tables = [
            share * each.differences(self.coordinates, a, b) for share, each in self.weighted
        ]
        return np.sum(tables, axis=0)
