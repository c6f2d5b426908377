"""A Gaussian process on warped results, with its hyperparameters given.

Rasmussen and Williams (2006), "Gaussian processes for machine learning", algorithm 2.1. The
constant mean and the amplitude have closed forms, so they are not among the hyperparameters.
"""

import copy
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from strategies.space.parameters import Array
from strategies.surrogate.inputs import Inputs
from strategies.surrogate.kernel import Hyperparameters, Kernel, Pairs
from strategies.surrogate.readings import Readings
from strategies.surrogate.warp import Heights, Warp

JITTERS = (0.0, 1e-8, 1e-6, 1e-4, 1e-2, 1.0)
Z_95 = 1.959964
MOST_BELIEVED = 128  # pending trials


class Model:
    """Predictions are of the noise-free output, in warped units, which rise with it."""

    def __init__(self, inputs: Inputs, readings: Readings, at: Hyperparameters) -> None:
        self.inputs, self.readings, self.hyperparameters = inputs, readings, at
        self.kernel, self._sign = Kernel(inputs, at), readings.sign
        self._warp = Warp(Heights(self._sign * readings.values), at.power, at.shift)
        self.points, self.warped = readings.points, self._sign * self._warp.observed
        self._rows = inputs.place(readings.points)
        pairs = Pairs.of(inputs, self._rows, self._rows)
        self._features, covariance = pairs.features_of_a, self.kernel(pairs)[0]
        self.known_noise = np.zeros(len(self.points))
        if readings.errors is not None and readings.errors.any():
            self._weigh_errors(covariance, readings.errors)
        self._solve(covariance)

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
        self._leaning = self.inputs.hints.means  # the prior mean's weights
        if len(self._leaning):
            hinted = self._whitener @ self._hinted(self._features)
            amplitude = _amplitude_with_leaning(targets, hinted, ones)
            self._leaning, targets = amplitude * self._leaning, targets - amplitude * hinted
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
        pairs = Pairs.of(self.inputs, self.inputs.place(points), self._rows, self._features)
        cross = self.kernel(pairs)[0]
        means = self.mean + cross @ self._weights + self._hinted(pairs.features_of_a)
        whitened = blas.dtrmm(1.0, self._whitener, cross.T, lower=True, overwrite_b=True).T
        variances = self.kernel.variances(pairs.features_of_a) - np.vecdot(whitened, whitened)
        return means, self.amplitude * np.sqrt(np.maximum(variances, 1e-14))

    def means(self, points: Array) -> Array:
        """As `predict` gives them, at a fraction of the cost."""
        pairs = Pairs.of(self.inputs, self.inputs.place(points), self._rows, self._features)
        return (
            self.mean + self.kernel(pairs)[0] @ self._weights + self._hinted(pairs.features_of_a)
        )

    def _hinted(self, features: Array) -> Array:
        return features[:, features.shape[1] - len(self._leaning) :] @ self._leaning

    def covariance(self, points: Array) -> Array:
        """Between the noise-free outputs at these points, as shares of the amplitude's square."""
        rows = self.inputs.place(points)
        cross = self.kernel(Pairs.of(self.inputs, rows, self._rows, self._features))[0]
        whitened = cross @ self._whitener.T
        return self.kernel(Pairs.of(self.inputs, rows, rows))[0] - whitened @ whitened.T

    def warp(self, values: Array) -> Array:
        return self._sign * self._warp.forward(self._sign * values)

    def unwarp(self, warped: Array) -> Array:
        return self._sign * self._warp.backward(self._sign * warped)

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

    def precision(self) -> Array:
        """The inverse of the warped readings' covariance, whatever their constant mean."""
        precision = self._whitener.T @ self._whitener
        totals = precision.sum(axis=0)
        return (precision - np.outer(totals, totals) / totals.sum()) / self.amplitude**2

    def believing(self, pending: Array) -> Self:
        """The model if these points returned its mean: as sure there, and otherwise the same.

        It can be told of more and more. Then it keeps only the latest, to stay quick.
        """
        believer, size = copy.copy(self), len(self.points)
        if size + len(pending) > len(self.warped) + MOST_BELIEVED:
            size = len(self.warped)
            pending = np.vstack([self.points[size:], pending])[-MOST_BELIEVED * 3 // 4 :]
        rows, whitener = self.inputs.place(pending), self._whitener[:size, :size]
        pairs = Pairs.of(self.inputs, rows, self._rows[:size], self._features[:size])
        whitened = self.kernel(pairs)[0] @ whitener.T
        own = self.kernel(Pairs.of(self.inputs, rows, rows))[0]
        corner = _inverse_factor(own - whitened @ whitened.T, (self.noise / self.amplitude) ** 2)
        believer._whitener = np.zeros((size + len(pending),) * 2, order="F")
        believer._whitener[:size, :size] = whitener
        believer._whitener[size:, :size] = -corner @ (whitened @ whitener)
        believer._whitener[size:, size:] = corner
        believer._weights = np.concatenate([self._weights[:size], np.zeros(len(pending))])
        believer.points = np.vstack([self.points[:size], pending])
        believer._rows = np.vstack([self._rows[:size], rows])
        believer._features = np.vstack([self._features[:size], pairs.features_of_a])
        return believer


def _amplitude_with_leaning(targets: Array, hinted: Array, ones: Array) -> float:
    """The likeliest A, if targets - A * hinted is a multiple of ones plus noise of deviation A."""
    u, v = (each - ones * (ones @ each) / (ones @ ones) for each in (targets, hinted))
    return (np.sqrt((u @ v) ** 2 + 4 * len(u) * (u @ u)) - u @ v) / (2 * len(u))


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
