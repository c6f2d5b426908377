"""Random moves that suit each kind of parameter."""

import math
from statistics import NormalDist

import numpy as np

from strategies.space.cube import Space
from strategies.space.parameters import Array, Steps

WIDEST_STEP = 0.5
FINEST_STEP = 1e-9


class Moves:
    """Numbers take Gaussian steps; a label, which has no neighbours, is drawn again.

    However small the steps become, each discrete parameter keeps a `least_chance` of changing.
    Otherwise rounding would freeze it long before the continuous ones have converged.
    """

    def __init__(self, space: Space) -> None:
        self.space = space
        levels = np.array([each.levels or np.inf for each in space.parameters])
        self.labels = np.flatnonzero(space.is_label)
        self.numbers = np.flatnonzero(~space.is_label & (levels > 1))
        self.label_levels = levels[self.labels]
        self._cells = np.where(space.is_label | (levels == 1), 0.0, 1 / levels)
        self._logarithmic = [
            (column, each)
            for column, each in enumerate(space.parameters)
            if isinstance(each, Steps) and each.log and each.levels > 1
        ]
        discrete = max(2, int((~space.is_continuous).sum()))
        self.least_chance = (0.25 if space.is_continuous.any() else 0.8) / discrete
        self._least_step_in_cells = 0.5 / NormalDist().inv_cdf(1 - self.least_chance / 2)

    def cells(self, point: Array) -> Array:
        """The distance to each stepped number's next level; 0 for the other parameters."""
        cells = self._cells.copy()
        for column, parameter in self._logarithmic:
            low, high = parameter.edges
            value = max(parameter.low, low * (high / low) ** point[column])
            cells[column] = math.log1p(parameter.step / value) / math.log(high / low)
        return cells

    def least_steps(self, point: Array) -> Array:
        return self._least_step_in_cells * self.cells(point)

    def mutate(self, point: Array, steps: Array | float, rng: np.random.Generator) -> Array:
        """A Gaussian move with these standard deviations."""
        return self.shift(point, steps * rng.standard_normal(len(point)), steps, rng)

    def shift(
        self, point: Array, move: Array, steps: Array | float, rng: np.random.Generator
    ) -> Array:
        """Make a move of scale `steps`, which is also each label's chance of changing."""
        moved = self.stir(point + move, steps, rng)
        if len(self.labels):
            chances = np.broadcast_to(steps, point.shape)[self.labels]
            moved[self.labels] = self.relabel(point[self.labels], chances, rng)
        return moved

    def stir(self, point: Array, steps: Array | float, rng: np.random.Generator) -> Array:
        """Add what a move of scale `steps` lacks of the least steps, and stay in the cube."""
        if self._cells.any():
            lacking = np.maximum(self.least_steps(point) ** 2 - np.square(steps), 0)
            point = point + np.sqrt(lacking) * rng.standard_normal(len(point))
        return point.clip(0, 1)

    def relabel(self, labels: Array, chances: Array | float, rng: np.random.Generator) -> Array:
        """The positions of the labels, each changed to another with its chance."""
        changes = rng.random(len(labels)) < np.maximum(chances, self.least_chance)
        jumps = 1 + np.floor(rng.random(len(labels)) * (self.label_levels - 1))
        return np.where(changes, (labels + jumps / self.label_levels) % 1, labels)


def self_adapted(steps: Array, rng: np.random.Generator) -> Array:
    """Step sizes after Schwefel's log-normal mutation: one shared factor, and one of their own."""
    n = len(steps)
    shared = rng.standard_normal() / math.sqrt(2 * n)
    own = rng.standard_normal(n) / math.sqrt(2 * math.sqrt(n))
    return (steps * np.exp(shared + own)).clip(FINEST_STEP, WIDEST_STEP)


def steered(step: float, used: float, success: bool, *, rate: float, damping: float) -> float:
    """Rechenberg's success rule: the step that holds successes at `rate`, after one more move.

    That move was made with the step `used`. Many workers report moves of a size that has since
    been given up; those failures are no news, and would shrink the step far too much.
    """
    if success:
        return min(used * math.exp((1 - rate) / damping), WIDEST_STEP)
    if used > 2 * step:
        return step
    return max(step * math.exp(-rate / damping), FINEST_STEP)
