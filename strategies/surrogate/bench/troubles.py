"""What readings would have been on a typical day, read in full and typed without a slip.

The surrogate is fitted, unwarped, in turn with estimates of what disturbed the readings, as in
expectation maximisation (Dempster, Laird and Rubin 1977). Its precision matrix gives each step:

    offsets  generalised least squares, under a spike-and-slab prior (Mitchell and Beauchamp 1988)
    bounds   the mean of a normal beyond the bound (Schmee and Hahn 1979)
    slips    a reading from the heavy tail of a mixture is left out of the fit
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, log_ndtr, logit

from strategies.space.cube import Space
from strategies.space.parameters import Array, Mask, Parameter
from strategies.surrogate.bench.slips import FEWEST, likely_meant, suspects
from strategies.surrogate.fitting import fit
from strategies.surrogate.inputs import Inputs
from strategies.surrogate.kernel import Hyperparameters
from strategies.surrogate.model import Model
from strategies.surrogate.prior import WIDE
from strategies.surrogate.readings import Readings, Rows

MOST_FITTED = 200  # readings, for the hyperparameters
ROUNDS, SWEEPS = 3, 8
BAD_DAYS = 0.2  # the share of batches that are expected to be off,
OFFSET_SIZE = 0.5  # and by how much, in deviations of all the readings
LEAST_NOISE = 0.07  # in the same: offsets can explain away all the scatter of a few controls
# In deviations of its prediction: how far off a reading must be, to be taken for a slip.
BEYOND_THE_REST, AMONG_THE_REST = 3.5, 5.5
LEEWAY = 2.0  # and how far it may still pull, until it is repeated


@dataclass
class Troubles:
    """A row for each trial."""

    batches: Rows  # numbered from 0; -1 for a trial in none
    sides: Array  # -1 where the truth is below the value, 1 where above, and otherwise 0
    may_slip: Mask
    floor: float = -np.inf
    ceiling: float = np.inf
    better: float = 0.0  # 1 if higher values are, and -1 if lower


@dataclass
class Context:
    """Inputs that are measured, and that an answer holds at their `typical` values."""

    parameters: Sequence[Parameter]
    points: Array
    typical: Array


@dataclass
class Slip:
    expected: float
    meant: float | None


@dataclass
class Mended:
    values: Array  # where a reading is missing, its prediction
    doubts: Array  # the deviations of those predictions, and 0 elsewhere
    model: Model
    noise: float  # the deviation of a reading
    offsets: Array  # by batch
    slips: dict[int, Slip] = field(default_factory=dict)  # by row


def mend(
    space: Space, points: Array, values: Array, troubles: Troubles, context: Context
) -> Mended:
    """`values` are NaN where missing, and at least two of the others differ."""
    whole = Space([*space.whole.parameters, *context.parameters])
    placed = np.hstack([space.widen(points), context.points])
    is_plain = troubles.may_slip & (troubles.sides == 0)
    held = suspects(points, values) & is_plain
    estimate = _Estimate(Inputs(whole), placed, values, troubles, held)
    slips = _slips(estimate, is_plain, held)
    if slips.keys() != set(np.flatnonzero(held).tolist()):
        held = np.isin(np.arange(len(values)), list(slips))
        estimate = _Estimate(Inputs(whole), placed, values, troubles, held)
    mended, model = estimate.levelled.copy(), estimate.model
    means, deviations = estimate.predictions
    is_missing, used = np.isnan(values), model.readings.values
    mended[held] = mended.clip(means - LEEWAY * deviations, means + LEEWAY * deviations)[held]
    mended[held] = mended[held].clip(used.min(), used.max())
    mended[is_missing] = means[is_missing]
    if context.parameters:
        mended -= effect_of(model, placed, context.typical)
    mended = np.where(mended == values, values, mended.clip(troubles.floor, troubles.ceiling))
    return Mended(
        mended,
        deviations * is_missing,
        model,
        model.noise * unit_of(model),
        estimate.offsets,
        slips,
    )


def effect_of(model: Model, placed: Array, typical: Array) -> Array:
    """What the context in the last columns adds, over a typical one."""
    usual = placed.copy()
    usual[:, -len(typical) :] = typical
    return model.unwarp(model.predict(placed)[0]) - model.unwarp(model.predict(usual)[0])


def unit_of(model: Model) -> float:
    """What one of an unwarped model's units is in the user's."""
    return float(np.ptp(model.unwarp(np.array([0.0, 1.0]))))


def _fitted(inputs: Inputs, readings: Readings, start: Hyperparameters | None) -> Model:
    latest = readings.take(np.arange(len(readings.values))[-MOST_FITTED:])
    return Model(inputs, readings, fit(inputs, latest, WIDE.unwarped(), start=start))


class _Estimate:
    """The model, the offsets and the readings beyond bounds, without the rows that are `held`."""

    def __init__(
        self, inputs: Inputs, points: Array, values: Array, troubles: Troubles, held: Mask
    ) -> None:
        self.points, self.values, self.troubles = points, values, troubles
        self.used = used = np.isfinite(values) & ~held
        self._inputs, self._filled = inputs, values.copy()
        self.offsets = np.zeros(troubles.batches.max() + 1)
        self._members = troubles.batches[:, None] == np.arange(len(self.offsets))
        self._members &= (values != troubles.floor)[:, None]  # nothing reads as nothing on any day
        is_troubled = len(self.offsets) > 1 or troubles.sides.any()
        self._least_noise = LEAST_NOISE * values[used].std() * (len(self.offsets) > 1)
        self._begin_bounds()
        self._begin_offsets()
        self._fit(None)
        for rounds_left in reversed(range(ROUNDS * is_troubled)):
            # Until the noise has shed the offsets, it would hide the evidence for them.
            chance = 0.9 if rounds_left else BAD_DAYS
            precision = self.model.precision() / self._unit**2
            for _ in range(SWEEPS):
                if len(self.offsets) > 1:
                    self._update_offsets(precision, chance)
                self._update_bounds(precision)
            self._fit(self.model.hyperparameters)
        means, deviations = np.empty((2, len(values)))
        means[used], deviations[used] = self.model.leave_one_out()
        if not used.all():
            means[~used], spreads = self.model.predict(points[~used])
            deviations[~used] = np.hypot(spreads, self.model.noise)
        self.predictions = (
            self.model.unwarp(means),
            deviations * self._unit,
        )  # each from the others

    @property
    def levelled(self) -> Array:
        return self._filled - self._members @ self.offsets

    def _fit(self, start: Hyperparameters | None) -> None:
        errors = np.full(self.used.sum(), self._least_noise)
        readings = Readings(self.points[self.used], self.levelled[self.used], errors)
        self.model = _fitted(self._inputs, readings, start)
        self._unit = unit_of(self.model)

    def _begin_bounds(self) -> None:
        """From the exact readings alone: bounds side by side would hold each other back."""
        is_exact = self.used & (self.troubles.sides == 0)
        bounded, exact = (
            self.used & ~is_exact,
            Readings(self.points[is_exact], self.values[is_exact]),
        )
        if bounded.any() and len(np.unique(exact.values)) >= FEWEST:
            model = _fitted(self._inputs, exact, None)
            means, spreads = model.predict(self.points[bounded])
            deviations = np.hypot(spreads, model.noise) * unit_of(model)
            self._filled[bounded] = self._beyond(bounded, model.unwarp(means), deviations)

    def _begin_offsets(self) -> None:
        """From repeated points alone: a first fit would take the offsets for noise."""
        if len(self.offsets) < 2:
            return
        _, groups = np.unique(self.points[self.used], axis=0, return_inverse=True)
        table = np.column_stack([self._members[self.used], self._filled[self.used]])
        sums = np.zeros((groups.max() + 1, table.shape[1]))
        np.add.at(sums, groups, table)
        table -= (sums / np.bincount(groups)[:, None])[groups]
        self.offsets = np.linalg.lstsq(table[:, :-1], table[:, -1])[0]
        self._centre_offsets()

    def _centre_offsets(self) -> None:
        """The typical batch is the middle one, or of two the first."""
        middle = np.sort(self.offsets)[(len(self.offsets) - 1) // 2 : len(self.offsets) // 2 + 1]
        self.offsets -= min(middle, key=abs) if len(self.offsets) > 2 else self.offsets[0]

    def _beyond(self, rows: Mask, means: Array, deviations: Array) -> Array:
        """The means of these normals on the far sides of their bounds."""
        sides = self.troubles.sides[rows]
        z = sides * (means - self.values[rows]) / deviations
        ratios = np.exp(-(z**2) / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
        return (means + sides * deviations * ratios).clip(
            self.troubles.floor, self.troubles.ceiling
        )

    def _update_offsets(self, precision: Array, chance: float) -> None:
        members = self._members[self.used].astype(float)
        pulls = members.T @ precision
        information, evidence = pulls @ members, pulls @ self._filled[self.used]
        slab = (OFFSET_SIZE * self._filled[self.used].std()) ** 2
        variances = 1 / (information.diagonal() + 1 / slab)
        for batch in np.argsort(-(evidence**2) * variances):  # the clearest first
            self.offsets[batch] = 0
            size = variances[batch] * (evidence[batch] - information[batch] @ self.offsets)
            log_factor = (size**2 / variances[batch] + np.log(variances[batch] / slab)) / 2
            belief = expit(log_factor + logit(chance))
            self.offsets[batch] = size * belief * (belief > 0.5)
        self._centre_offsets()

    def _update_bounds(self, precision: Array) -> None:
        used = self.used
        if not (sides := self.troubles.sides[used]).any():
            return
        filled, deviations = self._filled[used], precision.diagonal() ** -0.5
        means = filled - precision @ self.levelled[used] * deviations**2
        beyond = self._beyond(used, means, deviations)
        self._filled[used] = np.where(sides, (filled + beyond) / 2, filled)  # halfway, as all move


def _slips(estimate: _Estimate, is_plain: Mask, held: Mask) -> dict[int, Slip]:
    """Of those held out, and the worst of the rest: the ones that nothing bears out."""
    (means, deviations), values = estimate.predictions, estimate.levelled
    misses = np.where(is_plain & np.isfinite(values), np.abs(values - means) / deviations, 0)
    others = [int(np.argmax(misses * ~held))] if estimate.used.sum() > 2 * FEWEST else []
    slips = {}
    for row in sorted({*np.flatnonzero(held).tolist(), *others}):
        rest = np.isfinite(values) & (np.arange(len(values)) != row)
        twins = values[rest & (estimate.points == estimate.points[row]).all(axis=1)]
        low, high = np.quantile(values[rest & ~held], [0, 1])
        side = np.sign(values[row] - np.clip(values[row], low, high))
        is_borne_out = (np.abs(twins - values[row]) < abs(values[row] - means[row]) / 3).any()
        if is_borne_out or misses[row] < (
            BEYOND_THE_REST if side or held[row] else AMONG_THE_REST
        ):
            continue
        expected = means[row] + estimate.values[row] - values[row]  # on its own day
        meant = likely_meant(estimate.values[row], expected, (LEEWAY + 1) * deviations[row])
        if meant is not None or len(twins) > 1 or (held[row] and side == estimate.troubles.better):
            slips[row] = Slip(float(expected), meant)
    return slips
