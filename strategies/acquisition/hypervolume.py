"""How much a point is expected to add to the volume that a Pareto front dominates.

The space that no result dominates is cut into boxes. With independent normal predictions, the
expected gain in a box is a product over the goals: Yang, Emmerich, Deutz and Bäck (2019),
"Efficient computation of expected hypervolume improvement using box decomposition algorithms".
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr

from strategies.ranking import is_on_front
from strategies.space.parameters import Array, Mask

MOST_BOXES = 200  # with many goals only the largest are kept, which underestimates the gain
BEYOND_WORST = 0.3  # where the reference point lies, as a share of each goal's extent
TIED = 1e-3  # likewise, how near two results must be to count as equal


@dataclass(frozen=True)
class Undominated:
    """Disjoint boxes, one a row, on a scale where the front lies between 0 and 1."""

    lows: Array
    highs: Array
    origin: Array
    unit: Array

    @classmethod
    def of(cls, losses: Array, is_feasible: Mask) -> Self:
        """The reference point is the worst of each goal, so that the front's ends grow too."""
        front = losses[is_feasible][is_on_front(losses[is_feasible])]
        origin = front.min(axis=0)
        unit = losses.max(axis=0) - origin
        unit = np.where(unit > 0, unit, np.abs(origin) + 1)
        highs = np.full((1, len(unit)), 1 + BEYOND_WORST)
        # A best value that comes up twice is likely a floor, such as no errors at all.
        is_floor = (np.abs(losses - origin) <= TIED * unit).sum(axis=0) > 1
        lows = np.where(is_floor & (len(front) > 1), 0.0, -np.inf)[None]
        region = cls(lows, highs, origin, unit)
        for point in front[np.argsort(front[:, 0], kind="stable")]:
            region = region.without(point)
        return region

    def without(self, losses: Array) -> Self:
        """What is left once one more result dominates its share."""
        point = (losses - self.origin) / self.unit
        is_cut = (point < self.highs).all(axis=1)
        lows, highs = [self.lows[~is_cut]], [self.highs[~is_cut]]
        rest, tops = self.lows[is_cut], self.highs[is_cut]
        for goal, level in enumerate(point):
            is_below = rest[:, goal] < level
            lows.append(rest[is_below])
            highs.append(tops[is_below])
            highs[-1][:, goal] = level
            rest[is_below, goal] = level
        low, high = np.vstack(lows), np.vstack(highs)
        if len(low) > MOST_BOXES:
            volumes = (high - np.maximum(low, np.minimum(high, 0) - BEYOND_WORST)).prod(axis=1)
            largest = np.argsort(-volumes, kind="stable")[:MOST_BOXES]
            low, high = low[largest], high[largest]
        return replace(self, lows=low, highs=high)

    @cached_property
    def _edges(self) -> list[tuple[Array, np.ndarray]]:
        """For each goal, its distinct levels and which of them bound each box."""
        sides = np.stack([self.lows, self.highs]).transpose(2, 0, 1)
        return [np.unique(side.clip(-1e30), return_inverse=True) for side in sides]

    def log_expected_gain(self, means: Array, deviations: Array, is_folded: Mask) -> Array:
        """A row per point and a column per goal. A folded goal's loss is its absolute value."""
        means, deviations = (means - self.origin) / self.unit, deviations / self.unit + 1e-12
        gains = np.ones((len(self.lows), len(means)))
        for goal, (levels, (lows, highs)) in enumerate(self._edges):
            normal = means[:, goal], deviations[:, goal]
            below = _expected_shortfall(levels[:, None], *normal)
            if is_folded[goal]:
                zero = -self.origin[goal] / self.unit[goal]
                below += _expected_shortfall(2 * zero - levels[:, None].clip(min=zero), *normal)
                below -= 2 * _expected_shortfall(zero, *normal)
                below[levels <= zero] = 0
            gains *= below[highs] - below[lows]
        return np.log(gains.sum(axis=0).clip(1e-300))


def _expected_shortfall(level: Array, means: Array, deviations: Array) -> Array:
    """E[max(level - y, 0)], with a faint heavy tail so that a search always has a slope."""
    z = (level - means) / deviations
    exact = z * ndtr(z) + np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi)
    return deviations * (exact + 1e-9 / (1 - np.minimum(z, 0)) ** 2)
