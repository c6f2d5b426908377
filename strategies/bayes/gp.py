"""A Gaussian process on warped results, with its hyperparameters given.

Rasmussen and Williams (2006), "Gaussian processes for machine learning", algorithm 2.1. The
constant mean and the amplitude have closed forms, so they are not among the hyperparameters.
"""

import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from strategies.bayes.kernel import Kernel, Trend, trend_features
from strategies.bayes.warp import Heights, Warp
from strategies.space.cube import Space
from strategies.space.parameters import Array

NOISE_FLOOR = 1e-9
JITTERS = (0.0, 1e-8, 1e-6, 1e-4, 1e-2, 1.0)
Z_95 = 1.959964


@dataclass(frozen=True)
class Hyperparameters:
    lengthscales: Array
    noise: float  # a variance, as a share of the amplitude's
    power: float = 1.0
    shift: float = 1.0
    tilts: Array = field(default_factory=lambda: np.zeros(0))

    def as_vector(self) -> Array:
        """The form that is searched, and (as a list) kept in memos."""
        tail = [np.log(self.noise), self.power, np.log(self.shift)]
        return np.concatenate([np.log(self.lengthscales), self.tilts, tail])

    @classmethod
    def from_vector(cls, vector: Array, dimension: int) -> Self:
        raised = np.exp(vector)
        return cls(raised[:dimension], raised[-3], vector[-2], raised[-1], vector[dimension:-3])


class Model:
    """Predictions are of the noise-free result, in warped units: lower is still better."""

    def __init__(
        self,
        space: Space,
        points: Array,
        values: Array,
        errors: Array | None,
        hyperparameters: Hyperparameters,
        trend: Trend | None = None,
    ) -> None:
        """`errors` are known standard errors (0 where none is), on top of the fitted noise."""
        self.points, self.hyperparameters = points, hyperparameters
        self.kernel = Kernel(space.is_label, hyperparameters.lengthscales, hyperparameters.tilts)
        self._trend = partial(trend_features, trend, space.is_label)
        self._features = self._trend(points)
        self._warp = Warp(Heights(values), hyperparameters.power, hyperparameters.shift)
        self.heights, self.warped = self._warp.heights.observed, self._warp.observed
        self.known_noise = np.zeros(len(points))
        covariance = self._covariances(points)[0]
        if errors is not None and errors.any():
            self._weigh_errors(covariance, errors)
        self._solve(covariance)

    def _covariances(self, points: Array) -> tuple[Array, Array]:
        """With the fitted points, for an amplitude of 1; and the trend's features."""
        features = self._trend(points)
        cross = self.kernel(points, self.points)
        cross += np.dot(features, self._features.T)
        return cross, features

    def _weigh_errors(self, covariance: Array, errors: Array) -> None:
        """Express errors as shares of the amplitude, which in turn depends on them."""
        heights = self._warp.heights
        variances = (heights.of_differences(errors) * self._warp.slope(heights.observed)) ** 2
        self.known_noise = variances / (self.warped.var() + variances.mean() or 1.0)
        for _ in range(2):
            self._solve(covariance)
            self.known_noise = (variances / self.amplitude**2).clip(max=1e3)

    def _solve(self, covariance: Array) -> None:
        self._noises = self.hyperparameters.noise + self.known_noise
        self._whitener = _inverse_factor(covariance, self._noises)
        ones, targets = self._whitener.sum(axis=1), self._whitener @ self.warped
        self.mean = ones @ targets / (ones @ ones)
        residuals = targets - self.mean * ones
        self._weights = residuals @ self._whitener
        self.amplitude = np.sqrt(np.mean(residuals**2)) if np.ptp(self.warped) else 1.0
        self.fitted = self.warped - self._noises * self._weights  # the mean at each of `points`

    @cached_property
    def noise(self) -> float:
        """The standard deviation of a reading, in warped units."""
        known = np.median(self.known_noise) if self.known_noise.any() else 0.0
        return self.amplitude * np.sqrt(self.hyperparameters.noise + known)

    def predict(self, points: Array) -> tuple[Array, Array]:
        """Means and standard deviations."""
        means, variances, _ = self._posterior(points)
        return means, self._deviations(variances)

    def predict_against(self, points: Array, row: int) -> tuple[Array, Array, Array]:
        """The same, and the deviations of the differences from the fitted point in this row."""
        means, variances, whitened = self._posterior(points)
        # The covariance with a fitted point is its noise times its weight in the prediction.
        column = self._noises[row] * self._whitener[:, row]
        differences = variances - 2 * column @ whitened + self._noises[row] - column @ column
        return means, self._deviations(variances), self._deviations(differences)

    def _posterior(self, points: Array) -> tuple[Array, Array, Array]:
        cross, features = self._covariances(points)
        means = self.mean + cross @ self._weights
        whitened = blas.dtrmm(1.0, self._whitener, cross.T, lower=True, overwrite_b=True)
        variances = 1 + np.vecdot(features, features) - np.vecdot(whitened.T, whitened.T)
        return means, variances, whitened

    def _deviations(self, variances: Array) -> Array:
        return self.amplitude * np.sqrt(np.maximum(variances, 1e-14))

    def warp(self, values: Array) -> Array:
        return self._warp.forward(values)

    def unwarp(self, warped: Array) -> Array:
        return self._warp.backward(warped)

    def expect(self, point: Array) -> tuple[float, float, float]:
        """The central value and 95% interval of a reading at a point, in the user's units."""
        [mean], [deviation] = self.predict(point[None])
        spread = Z_95 * np.hypot(deviation, self.noise)
        centre, low, high = self.unwarp(mean + spread * np.array([0, -1, 1])).tolist()
        return centre, low, high

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each reading's mean and deviation (noise included) given the others: equation 5.12."""
        precisions = np.einsum("ij,ij->j", self._whitener, self._whitener)
        return self.warped - self._weights / precisions, self.amplitude / np.sqrt(precisions)

    def believing(self, pending: Array) -> Self:
        """The model if these points returned its mean: as sure there, and otherwise the same."""
        if not len(pending):
            return self
        cross, features = self._covariances(pending)
        whitened = cross @ self._whitener.T
        noise = (self.noise / self.amplitude) ** 2
        own = self.kernel(pending, pending) + features @ features.T
        corner = _inverse_factor(own - whitened @ whitened.T, noise)
        means = self.mean + cross @ self._weights
        believer = copy.copy(self)
        size = len(self.points)
        believer._whitener = np.zeros((size + len(pending),) * 2, order="F")
        believer._whitener[:size, :size] = self._whitener
        believer._whitener[size:, :size] = -corner @ (whitened @ self._whitener)
        believer._whitener[size:, size:] = corner
        believer._weights = np.concatenate([self._weights, np.zeros(len(pending))])
        believer.points = np.vstack([self.points, pending])
        believer._features = np.vstack([self._features, features])
        believer.warped = np.concatenate([self.warped, means])
        believer.fitted = np.concatenate([self.fitted, means])
        return believer


def cholesky(covariance: Array, noise: Array | float) -> Array:
    """The lower factor of covariance + noise, with as much jitter as it takes."""
    for jitter in JITTERS:
        noisy = covariance.copy()
        noisy.flat[:: len(noisy) + 1] += noise + jitter
        factor, failed = lapack.dpotrf(noisy.T, lower=True, overwrite_a=True)
        if not failed:
            return factor
    raise np.linalg.LinAlgError("the covariance is not positive definite")


def _inverse_factor(covariance: Array, noise: Array | float) -> Array:
    return lapack.dtrtri(cholesky(covariance, noise), lower=True, overwrite_c=True)[0]
