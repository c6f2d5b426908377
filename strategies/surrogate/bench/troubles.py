"""What readings would have been on a typical day, read in full and typed without a slip.

The surrogate is fitted, unwarped, in turn with estimates of what disturbed the readings, as in
expectation maximisation (Dempster, Laird and Rubin 1977). Its precision matrix gives each step:

    shifts   of batches and the context: see shifts.py
    bounds   the mean of a normal beyond the bound (Schmee and Hahn 1979)
    slips    a reading from the heavy tail of a mixture is left out of the fit
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import log_ndtr

from strategies.space.cube import Space
from strategies.space.parameters import Array, Mask
from strategies.surrogate.bench.shifts import Shifts
from strategies.surrogate.bench.slips import FEWEST, likely_meant, suspects
from strategies.surrogate.fitting import fit
from strategies.surrogate.inputs import Inputs
from strategies.surrogate.kernel import Hyperparameters
from strategies.surrogate.model import Model
from strategies.surrogate.prior import WIDE
from strategies.surrogate.readings import Readings, Rows

MOST_FITTED = 200  # readings, for the hyperparameters
ROUNDS, SWEEPS = 3, 8
LEAST_NOISE = 0.07  # of the readings' spread: offsets can explain all scatter of controls away
# In deviations of its prediction: how far off a reading must be, to be taken for a slip.
BEYOND_THE_REST, AMONG_THE_REST = 3.5, 5.5
LEEWAY = 2.0  # and how far it may still pull, until it is repeated


@dataclass
class Troubles:
    """A row for each trial."""

    batches: Rows  # numbered from 0; -1 for a trial in none
    context: Array  # a column for each term, which is 0 in a typical context
    sides: Array  # -1 where the truth is below the value, 1 where above, and otherwise 0
    may_slip: Mask
    floor: float = -np.inf
    ceiling: float = np.inf
    better: float = 0.0  # 1 if higher values are, and -1 if lower


@dataclass
class Slip:
    expected: float
    meant: float | None


@dataclass
class Mended:
    values: Array  # where a reading is missing, its prediction
    doubts: Array  # the deviations of those predictions, and 0 elsewhere
    noise: float  # the deviation of a reading
    offsets: Array  # by batch
    slopes: Array  # by column of the context
    slips: dict[int, Slip] = field(default_factory=dict)  # by row


def mend(space: Space, points: Array, values: Array, troubles: Troubles) -> Mended:
    """`values` are NaN where missing, and at least two of the others differ."""
    inputs, is_plain = Inputs(space), troubles.may_slip & (troubles.sides == 0)
    held = suspects(points, values) & is_plain
    estimate = _Estimate(inputs, points, values, troubles, held)
    slips = _slips(estimate, is_plain, held)
    if slips.keys() != set(np.flatnonzero(held).tolist()):
        held = np.isin(np.arange(len(values)), list(slips))
        estimate = _Estimate(inputs, points, values, troubles, held)
    mended, model, shifts = estimate.levelled, estimate.model, estimate.shifts
    means, deviations = estimate.predictions
    is_missing, used = np.isnan(values), model.readings.values
    mended[held] = mended.clip(means - LEEWAY * deviations, means + LEEWAY * deviations)[held]
    mended[held] = mended[held].clip(used.min(), used.max())
    mended[is_missing] = means[is_missing]
    mended = np.where(mended == values, values, mended.clip(troubles.floor, troubles.ceiling))
    noise = model.noise * _unit_of(model)
    return Mended(mended, deviations * is_missing, noise, shifts.offsets, shifts.slopes, slips)


def _unit_of(model: Model) -> float:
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
        # Nothing reads as nothing on any day.
        self.shifts = shifts = Shifts(
            points, troubles.batches, troubles.context, values != troubles.floor
        )
        self._least_noise = LEAST_NOISE * values[used].std() * shifts.has_batches
        self._begin_bounds()
        shifts.begin(used, points, self._filled)
        self._fit(None)
        for rounds_left in reversed(range(ROUNDS * (shifts.has_terms or troubles.sides.any()))):
            precision = self.model.precision() / self._unit**2
            for _ in range(SWEEPS):
                shifts.update(used, precision, self._filled, is_final=not rounds_left)
                self._update_bounds(precision)
            self._fit(self.model.hyperparameters)
        means, deviations = np.empty((2, len(values)))
        means[used], deviations[used] = self.model.leave_one_out()
        if not used.all():
            means[~used], spreads = self.model.predict(points[~used])
            deviations[~used] = np.hypot(spreads, self.model.noise)
        self.predictions = self.model.unwarp(means), deviations * self._unit  # from the others

    @property
    def levelled(self) -> Array:
        return self._filled - self.shifts.total

    def _fit(self, start: Hyperparameters | None) -> None:
        errors = np.full(self.used.sum(), self._least_noise)
        readings = Readings(self.points[self.used], self.levelled[self.used], errors)
        self.model = _fitted(self._inputs, readings, start)
        self._unit = _unit_of(self.model)

    def _begin_bounds(self) -> None:
        """From the exact readings alone: bounds side by side would hold each other back."""
        is_exact = self.used & (self.troubles.sides == 0)
        bounded = self.used & ~is_exact
        exact = Readings(self.points[is_exact], self.values[is_exact])
        if bounded.any() and len(np.unique(exact.values)) >= FEWEST:
            model = _fitted(self._inputs, exact, None)
            means, spreads = model.predict(self.points[bounded])
            deviations = np.hypot(spreads, model.noise) * _unit_of(model)
            self._filled[bounded] = self._beyond(bounded, model.unwarp(means), deviations)

    def _beyond(self, rows: Mask, means: Array, deviations: Array) -> Array:
        """The means of these normals on the far sides of their bounds."""
        sides = self.troubles.sides[rows]
        z = sides * (means - self.values[rows]) / deviations
        ratios = np.exp(-(z**2) / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
        return (means + sides * deviations * ratios).clip(
            self.troubles.floor, self.troubles.ceiling
        )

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
