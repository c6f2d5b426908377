"""What the hyperparameters are likely to be, before any result is seen.

With a few dozen results this decides as much as the data does. Lengthscales grow with the root of
the dimension (Hvarfner, Hellsten and Nardi 2024). They share a common factor, and each departs
from it more readily upwards: a parameter that hardly matters is soon found out.
"""

from typing import NamedTuple

import numpy as np

from strategies.space.parameters import Array
from strategies.surrogate.inputs import Inputs

MOST_TILTED = 10  # numbers; with more, their pairs are too many to learn
NOISE_FLOOR = 1e-9
COMMON_SPREAD = 0.5  # of the factor that lengthscales share
SPARSITY = 0.1  # the power of the dimension by which their own spreads grow
LABEL_SPREAD = 2.0  # times a number's: one label often decides nearly everything, or nothing
GRID_NOISE = 10.0  # times the usual: on a grid, what happens between the levels looks like noise


class Normal(NamedTuple):
    """A spread of 0 holds a hyperparameter at its mode."""

    mode: float
    spread: float = 0.0


ABSENT = Normal(1e-12)


class Beliefs(NamedTuple):
    """The constants of a prior. Spreads are of logarithms, except for tilts and the power."""

    length: float = 0.3  # this and the next two are times the root of the dimension
    label_length: float = 0.6
    coarse_length: float = 1.0  # a number with few listed levels is expected to act gently
    own_spread: float = 0.3  # of each lengthscale about the common factor
    upwards: float = 4.0  # how much wider that is towards long lengthscales
    tilt_spread: float = 0.0  # over the root of the dimension; 0 for no tilts
    effects: Normal = Normal(0.05, 1.5)
    curves: Normal = Normal(0.4, 1.2)
    trend: Normal = Normal(0.1, 0.3)
    noise: Normal = Normal(3e-3, 2.4)
    shift: Normal = Normal(4.0, 1.7)
    power: Normal = Normal(0.9, 1.0)
    most_power: float = 1.6  # a higher one would flatten the best results to stretch the worst
    least_shift: float = 60  # noise deviations: with few, one lucky reading becomes a deep well

    def unwarped(self) -> Beliefs:
        return self._replace(shift=Normal(1.0), power=Normal(1.0), least_shift=1e-9)


# docs/benchmarks/auto.md says how these were chosen, and what each part is worth.
WIDE = Beliefs()
LOCAL = Beliefs(  # for the results round the best one, in units of their extent
    length=0.4,
    own_spread=1.2,
    upwards=2.3,
    tilt_spread=0.5,
    effects=ABSENT,
    trend=Normal(1.3, 0.3),
    noise=Normal(0.04, 5.0),
    shift=Normal(2.0, 1.9),
    power=Normal(1.0, 1.0),
    most_power=3.0,
)


class Prior:
    """Over the vector of `Hyperparameters.as_vector`, which must lie from `low` to `high`."""

    def __init__(self, inputs: Inputs, beliefs: Beliefs, extent: Array | float = 1.0) -> None:
        dimension, numbers = inputs.dimension, len(inputs.numbers)
        is_tilted = beliefs.tilt_spread > 0 and numbers <= MOST_TILTED
        pairs = numbers * (numbers - 1) // 2 if is_tilted else 0
        self._dimension, self.beliefs = dimension, beliefs
        usual = np.where(inputs.is_coarse, beliefs.coarse_length, beliefs.length)
        usual[inputs.is_label] = beliefs.label_length
        lengths = np.log(usual * dimension**0.5 * extent)
        self._own_spread = beliefs.own_spread * dimension**SPARSITY
        spreads = self._own_spread * np.where(inputs.is_label, LABEL_SPREAD, 1)
        noise = beliefs.noise.mode * (1 if inputs.is_fine.any() else GRID_NOISE)
        table = [  # mode, spread, low, high
            *zip(lengths, spreads, lengths - 5, lengths + 6, strict=True),
            *[(0, beliefs.tilt_spread / dimension**0.5, -3, 3)] * pairs,
            (np.log(beliefs.effects.mode), beliefs.effects.spread, -11, 6),
            (np.log(beliefs.curves.mode), beliefs.curves.spread, -7, 5),
            (np.log(beliefs.trend.mode), beliefs.trend.spread, -9, 5),
            (np.log(noise), beliefs.noise.spread, np.log(NOISE_FLOOR), np.log(10)),
            (np.log(beliefs.shift.mode), beliefs.shift.spread, -9, 5),
            (*beliefs.power, -1, beliefs.most_power),
        ]
        self.mode, self.spread, self.low, self.high = np.array(table).T
        is_held = self.spread == 0
        self.low[is_held] = self.high[is_held] = self.mode[is_held]
        self.spread[is_held] = 1

    def cost(self, vector: Array) -> tuple[float, Array]:
        """The negative log density, up to a constant, and its gradient."""
        scores = (vector - self.mode) / self.spread
        normal = scores[self._dimension :]
        cost, scores[: self._dimension] = self._cost_of_lengths(scores[: self._dimension])
        return cost + normal @ normal / 2, scores / self.spread

    def _cost_of_lengths(self, scores: Array) -> tuple[float, Array]:
        variance = (COMMON_SPREAD / self._own_spread) ** 2
        share = variance / (1 + variance * len(scores))
        common = share * scores.sum()  # its most probable value, but for the asymmetry
        own = scores - common
        by_own = np.where(own > 0, own / self.beliefs.upwards**2, own)
        cost = own @ by_own + common**2 / variance
        return cost / 2, by_own + share * (common / variance - by_own.sum())
