"""A model of one goal or margin, on the scales that suit it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from strategies.base import Memo
from strategies.bayes.gp import Model
from strategies.bayes.kernel import slopes_and_curves
from strategies.bayes.modelled import Batch
from strategies.bayes.prior import OPEN_MINDED
from strategies.space.cube import Space
from strategies.space.parameters import Array, Mask, Range

PRIOR: dict[str, Any] = {"extent": 1.3, "beliefs": OPEN_MINDED, "trend": slopes_and_curves}
WIDE_RATIO = 2  # of a range's ends, from which a power law is worth trying
SKEWED = 1.5
ALWAYS_COMPARED = 20  # results, up to which the choice of scale is made afresh each time


@dataclass(frozen=True)
class Surface:
    """Predictions are in warped units, which rise with the output.

    The model's warp tames a long upper tail, so an output with a long lower one is turned over.
    Physical laws are often products of powers, so it may see the parameters' logarithms.
    """

    model: Model
    sign: float
    ratios: Array | None  # high / low of each range that it sees the logarithm of, else 1

    def predict(self, points: Array) -> tuple[Array, Array]:
        means, deviations = self.model.predict(_stretched(points, self.ratios))
        return self.sign * means, deviations

    def warp(self, values: Array) -> Array:
        return self.sign * self.model.warp(self.sign * values)

    def unwarp(self, warped: Array) -> Array:
        return self.sign * self.model.unwarp(self.sign * warped)

    @property
    def fitted(self) -> Array:
        """The noise-free outputs at the fitted points, then the pending ones, unwarped."""
        return self.unwarp(self.sign * self.model.fitted)

    @property
    def seems_kept(self) -> Mask:
        """For a margin: at which fitted points a reading below 0 would not just be luck."""
        return self.sign * self.model.fitted <= self.warp(np.zeros(1)) + self.model.noise / 2

    def believing(self, pending: Array) -> Self:
        return replace(self, model=self.model.believing(_stretched(pending, self.ratios)))

    def expect(self, point: Array) -> tuple[float, float, float]:
        """The central value and 95% interval of a reading."""
        centre, *ends = self.sign * np.array(self.model.expect(_stretched(point, self.ratios)))
        return float(centre), float(min(ends)), float(max(ends))


class Surfaces:
    """Fits surfaces for one batch. Which of them see logarithms is carried in memos."""

    def __init__(self, batch: Batch, logarithmic: dict[str, bool]) -> None:
        self._batch, self._logarithmic = batch, dict(logarithmic)
        self._ratios = _ratios_of_ranges(batch.space)

    def fit(
        self,
        name: str,
        points: Array,
        values: Array,
        errors: Array | None,
        *,
        warped: bool,
        may_turn: bool,
    ) -> Surface:
        low, middle, high = np.quantile(values / 4, [0, 0.5, 1], method="nearest")
        sign = -1.0 if may_turn and middle - low > SKEWED * (high - middle) else 1.0
        found = {}
        for logs in self._scales_to_try(name):
            ratios = self._ratios if logs else None
            key = name + ", turned" * (sign < 0) + ", log" * logs
            data = _stretched(points, ratios), sign * values, errors
            model = self._batch.fitted(key, *data, warped=warped, **PRIOR)
            found[logs] = Surface(model, sign, ratios)
        if len(found) > 1:
            self._logarithmic[name] = _typical_miss(found[True]) < _typical_miss(found[False])
        return found[self._logarithmic.get(name, False)]

    def memo(self) -> Memo:
        return {"logarithmic": self._logarithmic} if self._logarithmic else {}

    def _scales_to_try(self, name: str) -> list[bool]:
        if self._ratios.max() == 1:
            return [False]
        chance = (ALWAYS_COMPARED / self._batch.history.count) ** 2
        if name not in self._logarithmic or self._batch.rng.random() < chance:
            return [False, True]
        return [self._logarithmic[name]]


def _typical_miss(surface: Surface) -> float:
    """The mean logarithm of the leave-one-out errors, in the output's own units."""
    model = surface.model
    misses = np.abs(model.unwarp(model.leave_one_out()[0]) / 2 - model.unwarp(model.warped) / 2)
    return float(np.log(misses + 1e-300).mean())


def _ratios_of_ranges(space: Space) -> Array:
    ratios = np.ones(space.dimension)
    for column, each in enumerate(space.parameters):
        if isinstance(each, Range) and not each.log and 0 < WIDE_RATIO * each.low < each.high:
            ratios[column] = min(each.high / each.low, 1e6)
    return ratios


def _stretched(points: Array, ratios: Array | None) -> Array:
    """Positions on logarithmic axes, still from 0 to 1."""
    if ratios is None:
        return points
    growth = np.log(np.maximum(1 + points * (ratios - 1), 0.5))
    return np.divide(growth, np.log(ratios), out=points.copy(), where=ratios > 1)
