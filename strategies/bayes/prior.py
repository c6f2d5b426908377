"""What the hyperparameters are likely to be, before any result is seen.

With a few dozen results this decides as much as the data does. Lengthscales grow with the root of
the dimension (Hvarfner, Hellsten and Nardi 2024). They share a common factor, and each departs
from it more readily upwards: a parameter that hardly matters is soon found out.
"""

from typing import NamedTuple

import numpy as np

from strategies.bayes.gp import NOISE_FLOOR
from strategies.bayes.search import is_coarse
from strategies.space.cube import Space
from strategies.space.parameters import Array

MOST_TILTED = 10  # numbers; with more, their pairs are too many to learn


class Normal(NamedTuple):
    mode: float
    spread: float


class Beliefs(NamedTuple):
    """The constants of a prior. Spreads are of logarithms, except for tilts and the power."""

    length: float = 0.25  # this and the next two are times the root of the dimension
    label_length: float = 0.38
    coarse_length: float = 0.6  # a number with few listed levels is expected to act gently
    common_spread: float = 0.5  # of the factor that lengthscales share
    own_spread: float = 0.55  # of each lengthscale about that factor
    sparsity: float = 0.0  # the power of the dimension by which that grows
    upwards: float = 2.0  # how much wider that is towards long lengthscales
    tilt_spread: float = 0.0  # over the root of the dimension; 0 for no tilts
    noise: Normal = Normal(1e-2, 4.0)
    power: Normal = Normal(0.6, 1.0)
    shift: Normal = Normal(1.0, 2.0)
    least_shift: float = 25  # noise deviations: with few, one lucky reading becomes a deep well


NEUTRAL = Beliefs()
OPEN_MINDED = Beliefs(own_spread=1.0)  # for an output that may well ignore some parameters


class Prior:
    """Over the vector of `Hyperparameters.as_vector`, which must lie from `low` to `high`."""

    def __init__(
        self, space: Space, extent: Array | float, beliefs: Beliefs, *, warped: bool
    ) -> None:
        dimension, numbers = space.dimension, np.count_nonzero(~space.is_label)
        is_tilted = beliefs.tilt_spread > 0 and numbers <= MOST_TILTED
        pairs = numbers * (numbers - 1) // 2 if is_tilted else 0
        self.warped, self._dimension, self.beliefs = warped, dimension, beliefs
        self._own_spread = beliefs.own_spread * dimension**beliefs.sparsity
        usual = np.where(is_coarse(space), beliefs.coarse_length, beliefs.length)
        usual[space.is_label] = beliefs.label_length
        lengths = np.log(usual * dimension**0.5 * extent)
        noise, shift = beliefs.noise, beliefs.shift
        table = [  # mode, spread, low, high
            *[(each, self._own_spread, each - 5, each + 6) for each in lengths],
            *[(0, beliefs.tilt_spread / dimension**0.5, -3, 3)] * pairs,
            (np.log(noise.mode), noise.spread, np.log(NOISE_FLOOR), np.log(10)),
            (*beliefs.power, -1, 3) if warped else (1, 1, 1, 1),
            (np.log(shift.mode), shift.spread, -9, 5) if warped else (0, 1, 0, 0),
        ]
        self.mode, self.spread, self.low, self.high = np.array(table).T

    def cost(self, vector: Array) -> tuple[float, Array]:
        """The negative log density, up to a constant, and its gradient."""
        scores = (vector - self.mode) / self.spread
        normal = scores[self._dimension :]
        cost, scores[: self._dimension] = self._cost_of_lengths(scores[: self._dimension])
        return cost + normal @ normal / 2, scores / self.spread

    def _cost_of_lengths(self, scores: Array) -> tuple[float, Array]:
        variance = (self.beliefs.common_spread / self._own_spread) ** 2
        share = variance / (1 + variance * len(scores))
        common = share * scores.sum()  # its most probable value, but for the asymmetry
        own = scores - common
        by_own = np.where(own > 0, own / self.beliefs.upwards**2, own)
        cost = own @ by_own + common**2 / variance
        return cost / 2, by_own + share * (common / variance - by_own.sum())
