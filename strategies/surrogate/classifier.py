"""The chance that a trial succeeds.

A Gaussian process classifier with a probit likelihood, by expectation propagation: Rasmussen and
Williams (2006), "Gaussian processes for machine learning", sections 3.6 and 5.5.2. Its amplitude
tells the two kinds of failure apart: large for a sharp edge, small for bad luck anywhere.
"""

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import fmin_l_bfgs_b
from scipy.special import log_ndtr

from strategies.space.parameters import Array, Mask
from strategies.surrogate.inputs import Inputs
from strategies.surrogate.kernel import Hyperparameters, Metric, matern
from strategies.surrogate.model import cholesky

DAMPING = 0.7
SETTLED = 0.02  # the largest change of a mean, in deviations, at which the updates stop


class Classifier:
    """The latent function has the variance 1 / noise, where the likelihood's own is 1."""

    def __init__(self, inputs: Inputs, points: Array, failed: Mask) -> None:
        self._inputs, self._rows = inputs, inputs.place(points)
        self._differences = inputs.differences(self._rows, self._rows)
        self._signs = np.where(failed, -1.0, 1.0)
        self._precisions, self._shifts = np.zeros((2, len(points)))  # the sites' τ and ν
        dimension = inputs.dimension
        self._mode = np.append(np.full(dimension, np.log(0.7 * np.sqrt(dimension))), -6.0)
        self._spread = np.append(np.full(dimension, 1.0), 4.0)

    def prior_cost(self, hyperparameters: Hyperparameters) -> float:
        return np.sum(((_logs(hyperparameters) - self._mode) / self._spread) ** 2) / 2

    def fit(self, start: Hyperparameters | None) -> Hyperparameters:
        def cost(logs: Array) -> tuple[float, Array]:
            at = _from_logs(logs)
            value = self.prior_cost(at) - self.settle(at)
            return value, (logs - self._mode) / self._spread**2 - self._gradient()

        first = self._mode if start is None else _logs(start)
        bounds = [*[(-4.0, 5.0)] * self._inputs.dimension, (-14.0, 2.0)]
        return _from_logs(
            fmin_l_bfgs_b(cost, first, bounds=bounds, maxfun=8, factr=1e12, pgtol=0.1)[0]
        )

    def settle(self, hyperparameters: Hyperparameters) -> float:
        """Update all sites at once until they agree, and return the log evidence (3.65)."""
        self._metric = Metric(self._inputs, hyperparameters.lengthscales)
        self._variance = 1 / hyperparameters.noise
        covariance, self._slopes = matern(
            self._metric.squares(self._rows, self._rows, self._differences)
        )
        self._covariance = (covariance + 1) * self._variance  # the 1 is an unknown mean
        for _ in range(30):
            means, variances, log_determinant = self._posterior()
            cavity = 1 / np.maximum(1 / variances - self._precisions, 1e-12)
            centre = cavity * (means / variances - self._shifts)
            z = self._signs * centre / np.sqrt(1 + cavity)
            ratio = np.exp(-(z**2) / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
            pull = self._signs * ratio / np.sqrt(1 + cavity)
            if np.abs((centre + cavity * pull - means) / np.sqrt(variances)).max() < SETTLED:
                break
            squeeze = ratio * (z + ratio) / (1 + cavity)  # equations 3.58 and 3.59
            precisions = squeeze / (1 - cavity * squeeze)
            shifts = precisions * (centre + cavity * pull) + pull
            self._precisions += DAMPING * (precisions - self._precisions)
            self._shifts += DAMPING * (shifts - self._shifts)
        sites = np.log(cavity / variances) + centre**2 / cavity - means**2 / variances
        return log_ndtr(z).sum() + (sites.sum() + self._shifts @ means - log_determinant) / 2

    def _posterior(self) -> tuple[Array, Array, float]:
        roots = np.sqrt(self._precisions)
        factor = cholesky(roots[:, None] * self._covariance * roots, 1.0)
        log_determinant = 2 * np.log(factor.diagonal()).sum()
        self._whitener = lapack.dtrtri(factor, lower=True)[0] * roots
        whitened = self._whitener @ self._covariance
        self._weights = self._shifts - (whitened @ self._shifts) @ self._whitener
        variances = self._covariance.diagonal() - np.einsum("ij,ij->j", whitened, whitened)
        return self._covariance @ self._weights, variances.clip(1e-9), log_determinant

    def _gradient(self) -> Array:
        """Of the log evidence, by the log lengthscales and the log noise (5.27)."""
        by_covariance = (
            np.outer(self._weights, self._weights) - self._whitener.T @ self._whitener
        ) / 2
        by_squares = -5 / 6 * self._variance * by_covariance * self._slopes
        by_noise = -np.vdot(by_covariance, self._covariance)
        return np.append(
            self._metric.gradient(self._rows, self._differences, by_squares), by_noise
        )

    def log_success(self, points: Array) -> Array:
        """Equation 3.63."""
        means, variances = self.latent(points)
        return log_ndtr(means / np.sqrt(1 + variances))

    def latent(self, points: Array) -> tuple[Array, Array]:
        """Its means and variances."""
        cross = (
            matern(self._metric.squares(self._inputs.place(points), self._rows))[0] + 1
        ) * self._variance
        whitened = cross @ self._whitener.T
        variances = 2 * self._variance - np.einsum("ij,ij->i", whitened, whitened)
        return cross @ self._weights, variances.clip(0)


def _logs(hyperparameters: Hyperparameters) -> Array:
    return np.log(np.append(hyperparameters.lengthscales, hyperparameters.noise))


def _from_logs(logs: Array) -> Hyperparameters:
    return Hyperparameters(np.exp(logs[:-1]), noise=np.exp(logs[-1]))
