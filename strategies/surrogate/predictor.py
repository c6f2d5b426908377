"""A model of one result for people to look at: means and 95% intervals in their own units."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import ndtr, softmax, stdtrit

from strategies.space.cube import Space
from strategies.space.parameters import Array, Mask
from strategies.surrogate.classifier import Classifier
from strategies.surrogate.fitting import fit
from strategies.surrogate.inputs import Inputs
from strategies.surrogate.knowledge.relevance import with_learned_likeness
from strategies.surrogate.model import Z_95, Model
from strategies.surrogate.readings import Readings, Rows, informative

MOST_FITTED, MOST_MODELLED = 300, 1000  # distinct points: for the hyperparameters, and in all
POOLED = 50  # how many points with similar results share an estimate of their scatter
AT_ONCE = 2048  # points predicted together, which bounds memory
HUDDLED = 0.02  # points and results this near, as a share of their spread, say the same
EXACT = 0.02  # noise, as a share of the results' spread, that is as good as none
WITNESSES = 4  # pairs of neighbouring points that must agree, to rule noise out
NOISES = np.logspace(-7, 1, 17)  # variances, as shares of the amplitude's
Z_ONE_SIDED = 1.644854
EASED = 0.05  # of its width: how far past a limit an interval is wholly one-sided
LARGEST_SCATTER = 1e150  # so that its square is finite


class Prediction(NamedTuple):
    mean: Array
    low: Array
    high: Array


class Predictor:
    """Repeats of a point count as their mean. Of very many points, the best and a spread count."""

    def __init__(
        self,
        space: Space,
        points: Array,
        values: Array,
        errors: Array | None = None,
        *,
        sign: float = 1.0,
        limits: tuple[float, float] = (-np.inf, np.inf),
    ) -> None:
        """All finite; `errors` are 0 where unknown. `model` is of sign * value, a loss."""
        errors = np.zeros(len(values)) if errors is None else errors.clip(max=LARGEST_SCATTER)
        self.sign, self._limits = sign, limits
        self._merge_repeats(points, sign * values, errors)
        has_scatter = bool(self._errors.any())  # seen in repeats, or stated
        is_steady = not has_scatter and _neighbours_agree(self._points, self._losses)
        self._keep(_without_huddles(self._points, self._losses))
        self.model = self._fit(Inputs(space), is_noise_known=has_scatter or is_steady)
        loudest = self._noise_at(self.model.fitted).max()
        self.is_exact = is_steady or bool(loudest <= EXACT * self.model.warped.std())
        self._stretch = self._calibrate(sign * values)
        self._own = self._borne_out()

    def predict(self, points: Array, *, reading: bool = False) -> Prediction:
        """Of the noise-free result, or else of a single new reading."""
        chunks = np.split(points, range(AT_ONCE, len(points), AT_ONCE))
        means, deviations = np.hstack([self.model.predict(chunk) for chunk in chunks])
        for row, point in enumerate(points) if self._own else ():
            if own := self._own.get(point.tobytes()):
                means[row], deviations[row] = own
        if reading:
            deviations = np.hypot(deviations, self._noise_at(means))
        return self._in_users_units(means, deviations)

    def cross_validate(self) -> tuple[Array, Array, Array, Array]:
        """Each modelled point's mean result, then its prediction from the other points."""
        return self.sign * self._losses, *self._in_users_units(*self.model.leave_one_out())

    @property
    def noise(self) -> float:
        """The standard deviation of a reading near the best point."""
        best = self.model.fitted.min(keepdims=True)
        low, high = self.model.unwarp(best + self._noise_at(best) * [-1, 1])
        return high / 2 - low / 2

    def _merge_repeats(self, points: Array, losses: Array, errors: Array) -> None:
        _, first, group, counts = np.unique(
            points, axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        means = np.bincount(group, losses / counts[group]).astype(float)
        offsets = (losses / 2 - means[group] / 2).clip(-LARGEST_SCATTER, LARGEST_SCATTER) * 2
        stated = np.bincount(group, errors**2) / counts
        seen = np.bincount(group, offsets**2) / np.maximum(counts - 1, 1)
        self._pool_scatter(means, np.where(stated > 0, stated, seen), (stated > 0) | (counts > 1))
        # A point whose own repeats disagree is trusted less than its like.
        variances = (seen * (counts - 1) + 4 * self._scatter(means) ** 2) / (counts + 3)
        errors = np.sqrt(np.where(stated > 0, stated, variances) / counts)
        self._points, self._losses, self._errors = points[first], means, errors
        self._row_of = group  # each reading's row in the model, or -1
        by_age = np.argsort(first)
        self._keep(by_age[informative(means[by_age], MOST_MODELLED)])

    def _keep(self, rows: Rows) -> None:
        new_row = np.full(len(self._losses) + 1, -1)
        new_row[rows] = np.arange(len(rows))
        self._row_of, self._points = new_row[self._row_of], self._points[rows]
        self._losses, self._errors = self._losses[rows], self._errors[rows]

    def _pool_scatter(self, means: Array, variances: Array, is_known: Mask) -> None:
        """Scatter often grows with the result, so it is averaged over similar results."""
        rows = np.flatnonzero(is_known)[np.argsort(means[is_known], kind="stable")]
        groups = np.array_split(rows, max(1, len(rows) // POOLED)) if len(rows) else []
        middles = [int(group[len(group) // 2]) for group in groups]
        self._levels = means[middles].tolist() or [0.0]
        self._scatters = [np.sqrt(variances[group].mean()) for group in groups] or [0.0]

    def _scatter(self, losses: Array) -> Array:
        return np.interp(losses, self._levels, self._scatters)

    def _fit(self, inputs: Inputs, *, is_noise_known: bool) -> Model:
        # An even spread, since the warp's parameters are relative to the best and the median.
        count = len(self._losses)
        ranks = np.linspace(0, count - 1, min(count, MOST_FITTED)).astype(int)
        rows = np.argsort(self._losses, kind="stable")[ranks]
        readings = Readings(self._points, self._losses, self._errors)
        inputs = with_learned_likeness(inputs, readings, None)
        data = inputs, readings.take(rows)
        found = None
        for _ in range(2):  # one fit's effort is sized for a warm start
            found = fit(*data, start=found)
        assert found
        if self._losses.min() == self._losses.max():
            found = replace(found, noise=NOISES[0])
        elif not is_noise_known:
            rivals = (Model(*data, replace(found, noise=v)) for v in NOISES)
            found = replace(found, noise=max(found.noise, _expected_noise(rivals)))
        return Model(inputs, readings, found)

    def _borne_out(self) -> dict[bytes, tuple[float, float]]:
        """Means and deviations at repeated points: what repeats agree on is not noise."""
        model, counts = self.model, np.bincount(self._row_of + 1)[1:]
        rows = np.flatnonzero(counts > 1)
        if not len(rows):
            return {}
        means, deviations = (each[rows] for each in model.leave_one_out())
        known = model.amplitude**2 * model.known_noise[rows]
        trust = 1 - known / deviations**2
        means += trust * (model.warped[rows] - means)
        pairs = zip(means.tolist(), np.sqrt(trust * known).tolist(), strict=True)
        return {self._points[row].tobytes(): pair for row, pair in zip(rows, pairs, strict=True)}

    def _calibrate(self, losses: Array) -> float:
        """How many deviations make 95%: Student's t, or more if left-out readings needed more."""
        model, is_modelled = self.model, self._row_of >= 0
        means, deviations = model.leave_one_out()
        noises = model.amplitude**2 * (model.hyperparameters.noise + model.known_noise)
        deviations = np.sqrt((deviations**2 - noises).clip(1e-300) + self._noise_at(means) ** 2)
        rows = self._row_of[is_modelled]
        misses = np.abs(model.warp(losses[is_modelled]) - means[rows]) / deviations[rows]
        stretch = np.clip(np.quantile(misses, 0.95), stdtrit(len(means), 0.975), 3 * Z_95)
        # The hyperparameters were fitted to these same readings, which flatters them.
        return stretch * np.sqrt(1 + np.sqrt((self._points.shape[1] + 3) / len(means)))

    def _noise_at(self, warped: Array) -> Array:
        """A reading's deviation, in warped units. No point is far quieter than most."""
        model = self.model
        typical = np.sqrt(np.mean(self._warped_scatter(model.fitted) ** 2))
        scatter = np.maximum(self._warped_scatter(warped), typical / 2)
        return np.hypot(scatter, model.amplitude * np.sqrt(model.hyperparameters.noise))

    def _warped_scatter(self, warped: Array) -> Array:
        losses = self.model.unwarp(warped)
        scatter = self._scatter(losses)
        return (self.model.warp(losses + scatter) - self.model.warp(losses - scatter)) / 2

    def _in_users_units(self, means: Array, deviations: Array) -> Prediction:
        offsets = np.array([[0], [-self.sign], [self.sign]]) * self._stretch * deviations
        if np.isfinite(self._limits).any():
            # An interval that reaches a limit cannot miss on that side, so the other has all 5%.
            ends = self.sign * self.model.unwarp(means + offsets[1:])
            spare = np.array([self._limits[0] - ends[0], ends[1] - self._limits[1]])
            reached = (spare / (np.ptp(ends, axis=0) * EASED + 1e-300)).clip(0, 1)
            offsets[1:] *= 1 - (1 - Z_ONE_SIDED / Z_95) * reached[::-1]
        return Prediction(*np.clip(self.sign * self.model.unwarp(means + offsets), *self._limits))


class Chance:
    """The same for a result that is 1 or 0: how likely a 1 is."""

    is_exact = False

    def __init__(self, space: Space, points: Array, values: Array) -> None:
        self._classifier = Classifier(
            Inputs(space), points[-MOST_FITTED:], values[-MOST_FITTED:] < 0.5
        )
        self._classifier.settle(self._classifier.fit(None))

    def predict(self, points: Array, *, reading: bool = False) -> Prediction:
        means, variances = self._classifier.latent(points)
        low, high = ndtr(means + Z_95 * np.sqrt(variances) * [[-1], [1]])
        mean = ndtr(means / np.sqrt(1 + variances))  # near 0 or 1, the far tail pulls it outside
        return Prediction(mean, np.minimum(low, mean), np.maximum(high, mean))


def _expected_noise(rivals: Iterable[Model]) -> float:
    """The mean of NOISES, each weighed by how well its model predicts left-out results.

    Few results fit a rough surface as well as a noisy one. The likeliest noise is then next to
    none, which would pass a lucky reading off as the truth.
    """
    misfits = []
    for model in rivals:
        means, deviations = model.leave_one_out()
        misfits.append(np.sum(((model.warped - means) / deviations) ** 2 / 2 + np.log(deviations)))
    shares = NOISES / (1 + NOISES)
    # The prior is even in the deviation. Misfits count half, as each pair of results meets twice.
    share = softmax((np.log(shares) - misfits) / 2) @ shares
    return share / (1 - share)


def _neighbours_agree(points: Array, losses: Array) -> bool:
    """Whether the closest points rule noise out. A model would take a kink or a ripple for it."""
    halves = losses / 2  # so that no difference overflows
    gaps = pdist(halves[:, None], "cityblock")
    if not gaps.any():
        return True
    closest = pdist(points)[gaps > 0].argsort()[:WITNESSES]  # a tie may be a plateau, or rounding
    spread = np.quantile(halves - halves.min(), 0.5, method="lower")
    return len(closest) == WITNESSES and bool(gaps[gaps > 0][closest].max() <= EXACT * spread)


def _without_huddles(points: Array, losses: Array) -> Rows:
    """A converged search leaves a huddle, which would set the scale for everything else."""
    spacing = HUDDLED * np.ptp(points, axis=0)
    _, spread_out = np.unique(np.floor(points / HUDDLED / 5), axis=0, return_index=True)
    halves = losses / 2  # so that no difference overflows
    alike = HUDDLED * np.quantile(halves[spread_out] - halves.min(), 0.5, method="lower")
    kept: list[int] = []
    for row in np.argsort(losses, kind="stable"):
        is_near = (np.abs(points[kept] - points[row]) <= spacing).all(axis=1)
        if not (is_near & (halves[row] - halves[kept] < alike)).any():
            kept.append(row)
    return np.sort(kept)
