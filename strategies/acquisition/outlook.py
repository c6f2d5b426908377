"""What is expected of every goal and limit, and so what a point is worth trying for.

The expected gain is weighed by the chance of keeping each limit, as in Gardner et al. (2014),
"Bayesian optimization with inequality constraints".
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_ndtr

from strategies.acquisition.hypervolume import Undominated
from strategies.acquisition.improvement import log_expected_improvement
from strategies.space.parameters import Array, Mask
from strategies.surrogate.model import Model

SAFETY = 0.5  # deviations by which a step along the limits stays inside them


class Attitude(NamedTuple):
    boldness: float = 1.0  # multiplies the goals' uncertainty
    margin: float = 0.0  # with one goal, only gains beyond this count; in its warped units
    doubt: float = 0.0  # and its means count as so many deviations worse


class Incumbent(NamedTuple):
    """One goal's best fitted value, in warped units."""

    level: float

    def after(self, goals: list[Model], points: Array) -> Incumbent:
        return Incumbent(min(self.level, goals[0].predict(points)[0].min()))

    def log_gain(self, goals: list[Model], points: Array, attitude: Attitude) -> Array:
        """Expected improvement, less what noise would hide of it.

        Huang, Allen, Notz and Zeng (2006), equation 15: a noisy point is not tried for ever.
        """
        (means, deviations), noise = goals[0].predict(points), goals[0].noise
        reading = np.hypot(deviations, noise)
        informative = deviations**2 / (reading * (reading + noise))  # 1 - noise / reading
        normal = means + attitude.doubt * deviations, attitude.boldness * deviations
        gain = log_expected_improvement(*normal, self.level - attitude.margin)
        return gain + np.log(informative)


class Front(NamedTuple):
    """What is left to gain in several goals, or towards targets, in their own units."""

    region: Undominated
    is_matched: Mask

    def after(self, goals: list[Model], points: Array) -> Front:
        region = self.region
        means = np.column_stack([goal.unwarp(goal.predict(points)[0]) for goal in goals])
        for losses in np.where(self.is_matched, np.abs(means), means):
            region = region.without(losses)
        return Front(region, self.is_matched)

    def log_gain(self, goals: list[Model], points: Array, attitude: Attitude) -> Array:
        """From normal approximations that are true to the hopeful side."""
        centres, hopes = np.empty((2, len(points), len(goals)))
        for column, goal in enumerate(goals):
            means, deviations = goal.predict(points)
            # One reading can move the mean by only this much, which noise makes less.
            deviations *= attitude.boldness * deviations / np.hypot(deviations, goal.noise)
            centres[:, column], hopes[:, column] = goal.unwarp(
                np.stack([means, means - deviations])
            )
        return self.region.log_expected_gain(centres, centres - hopes, self.is_matched)


@dataclass(frozen=True)
class Outlook:
    goals: list[Model]
    limits: list[Model]  # of margins, which must be at most 0
    standard: Incumbent | Front | None  # what a trial has to beat; None while nothing is feasible

    @cached_property
    def _thresholds(self) -> list[float]:
        return [limit.warp(np.zeros(1))[0] for limit in self.limits]

    def believing(self, pending: Array) -> Self:
        """The outlook if these points returned what is expected of them."""
        if not len(pending):
            return self
        standard, likely = self.standard, pending[(self.clearances(pending) > 0).all(axis=0)]
        if standard and len(likely):
            standard = standard.after(self.goals, likely)
        goals = [goal.believing(pending) for goal in self.goals]
        limits = [limit.believing(pending) for limit in self.limits]
        return replace(self, goals=goals, limits=limits, standard=standard)

    def score(self, points: Array, attitude: Attitude) -> Array:
        """A logarithm."""
        chances = log_ndtr(self.clearances(points)).sum(axis=0)
        if self.standard is None:
            return chances
        return chances + self.standard.log_gain(self.goals, points, attitude)

    def clearances(self, points: Array) -> Array:
        """By how many deviations each limit (a row) is kept at each point."""
        clearances = np.empty((len(self.limits), len(points)))
        for row, limit in enumerate(self.limits):
            means, deviations = limit.predict(points)
            clearances[row] = (self._thresholds[row] - means) / deviations
        return clearances

    def loss_and_margins(self, points: Array) -> Array:
        """The first goal and, cautiously, each limit, as rows on comparable scales."""
        rows = [self.goals[0].predict(points)[0]]
        for limit, threshold in zip(self.limits, self._thresholds, strict=True):
            means, deviations = limit.predict(points)
            rows.append(means + SAFETY * deviations - threshold)
        scales = [each.warped.std() or 1.0 for each in (self.goals[0], *self.limits)]
        return np.array(rows) / np.array(scales)[:, None]
