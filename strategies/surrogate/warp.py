"""A monotone map that makes results look Gaussian.

Box and Cox (1964), "An analysis of transformations", fitted with the other hyperparameters as in
Snelson, Rasmussen and Ghahramani (2004), "Warped Gaussian processes".

    y  a result, in the user's units
    u  its height: 0 for the best result and 1 for the median
    z  the warped height, ((u + shift) ** power - 1) / power
"""

import numpy as np
from scipy.special import boxcox, inv_boxcox

from strategies.space.parameters import Array

LARGEST = np.finfo(float).max
# Results so many times higher than all the others are penalties rather than measurements: the
# first if they are a few fixed values, the second otherwise.
FIXED_PENALTY_GAP, PENALTY_GAP = 1e3, 1e6
ROUNDING = 1e-9
HIGHEST = 1e8


class Heights:
    """Results on a scale that no shift, unit or penalty of the objective changes."""

    def __init__(self, values: Array) -> None:
        # Halves, since the difference of two floats may overflow.
        self._best = values.min() / 2
        rises = values / 2 - self._best
        rises = rises.clip(max=_ceiling(rises, ROUNDING * abs(self._best)))
        self._unit = np.median(rises[rises > 0]) if rises.any() else abs(self._best) or 1.0
        self.observed = rises.clip(max=min(self._unit, LARGEST / 2 / HIGHEST) * HIGHEST)
        self.observed /= self._unit

    def of(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            return ((values / 2 - self._best) / self._unit).clip(-HIGHEST, HIGHEST)

    def of_differences(self, differences: Array) -> Array:
        with np.errstate(over="ignore"):
            return (differences / 2 / self._unit).clip(max=HIGHEST)

    def values(self, heights: Array) -> Array:
        with np.errstate(over="ignore"):
            return (2 * (heights * self._unit + self._best)).clip(-LARGEST, LARGEST)


def _ceiling(rises: Array, negligible: float) -> float:
    """Where to put penalties: a little above the worst of the ordinary results."""
    levels = np.unique(rises[rises > negligible])
    levels = levels[max(1, len(levels) // 4) :]
    higher = np.arange(len(levels) - 1, 0, -1)
    least = np.where(higher <= 2, FIXED_PENALTY_GAP, PENALTY_GAP)
    gaps = np.flatnonzero(levels[1:] / least > levels[:-1])
    return 2 * levels[gaps[0]] if len(gaps) else LARGEST / 4


class Warp:
    """Box-Cox over the observed heights, continued beyond them by its tangents."""

    def __init__(self, heights: Heights, power: float, shift: float) -> None:
        self.heights, self.power, self.shift = heights, power, shift
        self._top = heights.observed.max()
        self.observed = boxcox(heights.observed + shift, power)

    def forward(self, values: Array) -> Array:
        heights = self.heights.of(values)
        inside = heights.clip(0, self._top)
        return boxcox(inside + self.shift, self.power) + self.slope(inside) * (heights - inside)

    def backward(self, warped: Array) -> Array:
        inside = warped.clip(self.observed.min(), self.observed.max())
        heights = (inv_boxcox(inside, self.power) - self.shift).clip(0, self._top)
        return self.heights.values(heights + (warped - inside) / self.slope(heights))

    def slope(self, heights: Array) -> Array:
        """dz/du."""
        return (heights + self.shift) ** (self.power - 1)


def box_cox_with_derivatives(shifted: Array, power: float) -> tuple[Array, Array, Array]:
    """z, dz/d(power) and dz/d(shift), given u + shift."""
    logs = np.log(shifted)
    by_shift = np.exp((power - 1) * logs)
    if abs(power) < 1e-6:
        return logs + power * logs**2 / 2, logs**2 / 2, by_shift
    warped = np.expm1(power * logs) / power
    return warped, (logs * (power * warped + 1) - warped) / power, by_shift
