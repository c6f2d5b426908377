"""What is expected of every goal and limit, and so what a point is worth trying for.

The expected gain in hypervolume (with one goal, the expected improvement) is weighed by the chance
of keeping each limit, as in Gardner et al. (2014), "Bayesian optimization with inequality
constraints".
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import log_ndtr

from strategies.space.parameters import Array, Mask
from strategies.tradeoffs.hypervolume import Undominated
from strategies.tradeoffs.surface import Surface

SAFETY = 0.5  # deviations by which a step along the limits stays inside them


@dataclass(frozen=True)
class Outlook:
    goals: list[Surface]
    limits: list[Surface]
    is_matched: Mask
    region: Undominated | None  # what is left to gain; None while nothing is feasible

    @cached_property
    def _thresholds(self) -> list[float]:
        return [limit.warp(np.zeros(1))[0] for limit in self.limits]

    def believing(self, pending: Array) -> Self:
        """The outlook if these points returned what is expected of them."""
        if not len(pending):
            return self
        region = self.region
        if region is not None:
            means = self._predict_goals(pending)[0]
            is_likely = (self._clearances(pending) > 0).all(axis=0)
            for losses in np.where(self.is_matched, np.abs(means), means)[is_likely]:
                region = region.without(losses)
        goals = [goal.believing(pending) for goal in self.goals]
        limits = [limit.believing(pending) for limit in self.limits]
        return replace(self, goals=goals, limits=limits, region=region)

    def score(self, points: Array, boldness: float) -> Array:
        """A logarithm. `boldness` multiplies the goals' uncertainty."""
        chances = log_ndtr(self._clearances(points)).sum(axis=0)
        if self.region is None:
            return chances
        means, deviations = self._predict_goals(points, boldness)
        return chances + self.region.log_expected_gain(means, deviations, self.is_matched)

    def _clearances(self, points: Array) -> Array:
        """By how many deviations each limit (a row) is kept at each point."""
        clearances = np.empty((len(self.limits), len(points)))
        for row, limit in enumerate(self.limits):
            means, deviations = limit.predict(points)
            clearances[row] = (self._thresholds[row] - means) / deviations
        return clearances

    def _predict_goals(self, points: Array, boldness: float = 1.0) -> tuple[Array, Array]:
        """Normal approximations in the goals' own units, true to the hopeful side."""
        centres, hopes = np.empty((2, len(points), len(self.goals)))
        for column, goal in enumerate(self.goals):
            means, deviations = goal.predict(points)
            # One reading can move the mean by only this much, which noise makes less.
            deviations *= boldness * deviations / np.hypot(deviations, goal.model.noise)
            centres[:, column], hopes[:, column] = goal.unwarp(
                np.stack([means, means - deviations])
            )
        return centres, centres - hopes

    def loss_and_margins(self, points: Array) -> Array:
        """The first goal and, cautiously, each limit, as rows on comparable scales."""
        rows = [self.goals[0].predict(points)[0]]
        for limit, threshold in zip(self.limits, self._thresholds, strict=True):
            means, deviations = limit.predict(points)
            rows.append(means + SAFETY * deviations - threshold)
        scales = [each.model.warped.std() or 1.0 for each in (self.goals[0], *self.limits)]
        return np.array(rows) / np.array(scales)[:, None]
