"""The most probable hyperparameters, by L-BFGS-B on the marginal likelihood.

Rasmussen and Williams (2006), equations 5.8 and 5.9, with the warp's Jacobian.
"""

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import fmin_l_bfgs_b

from strategies.bayes.gp import Hyperparameters, Model, cholesky
from strategies.bayes.kernel import Kernel, Trend, matern, trend_features
from strategies.bayes.prior import NEUTRAL, Beliefs, Prior
from strategies.bayes.warp import Heights, box_cox_with_derivatives
from strategies.space.cube import Space
from strategies.space.parameters import Array

MOST_EVALUATIONS = 20
SETTLED = 0.05  # the slope at which the search ends, in units of each hyperparameter's doubt


def fit(
    space: Space,
    points: Array,
    values: Array,
    errors: Array | None = None,
    start: Hyperparameters | None = None,
    *,
    warped: bool = True,
    trend: Trend | None = None,
    extent: Array | float = 1.0,
    beliefs: Beliefs = NEUTRAL,
) -> Model:
    """A model of finite values at finite points, which span `extent` along each coordinate.

    The search begins at `start`, or else at the prior's mode. It takes cubic time, so give it a
    few hundred points at most.
    """
    prior = Prior(space, extent, beliefs, warped=warped)
    best = start or Hyperparameters.from_vector(prior.mode, space.dimension)
    if values.min() < values.max():
        known: Array | float = 0.0
        if errors is not None and errors.any():
            known = Model(space, points, values, errors, best, trend).known_noise
        best = Posterior(space, points, values, known, prior, trend).mode(best)
    return Model(space, points, values, errors, best, trend)


class Posterior:
    """How improbable a vector of hyperparameters is, given the data."""

    def __init__(
        self,
        space: Space,
        points: Array,
        values: Array,
        known_noise: Array | float,
        prior: Prior,
        trend: Trend | None,
    ) -> None:
        self._space, self._points, self._known_noise = space, points, known_noise
        self._heights = Heights(values).observed
        self._runner_up = self._heights[self._heights > 0].min()
        self._prior = prior
        features = trend_features(trend, space.is_label, points)
        self._of_trend = features @ features.T

    def mode(self, start: Hyperparameters) -> Hyperparameters:
        prior, count = self._prior, len(self._points)
        # In units of roughly their posterior spreads, the first steps are of the right size.
        information = np.full(len(prior.mode), count / self._space.dimension)
        information[-3:] = count / 30, count / 3, count / 30
        units = (prior.spread**-2 + information) ** -0.5

        def cost(scaled: Array) -> tuple[float, Array]:
            value, gradient = self.cost(scaled * units)
            return value, gradient * units

        first = start.as_vector().clip(prior.low, prior.high) / units
        bounds = np.column_stack([prior.low / units, prior.high / units]).tolist()
        best = fmin_l_bfgs_b(
            cost, first, bounds=bounds, maxfun=MOST_EVALUATIONS, factr=1e11, pgtol=SETTLED
        )[0]
        return Hyperparameters.from_vector(best * units, self._space.dimension)

    def cost(self, vector: Array) -> tuple[float, Array]:
        """The negative log posterior, up to a constant, and its gradient."""
        at = Hyperparameters.from_vector(vector, self._space.dimension)
        count = len(self._points)
        kernel = Kernel(self._space.is_label, at.lengthscales, at.tilts)
        covariance, slopes = matern(kernel.squared_distances(self._points, self._points))
        covariance += self._of_trend
        precision, log_determinant = _invert(covariance, at.noise + self._known_noise)

        warped, by_power, by_shift = box_cox_with_derivatives(self._heights + at.shift, at.power)
        # The Jacobian at the best result grows without bound as the shift shrinks, which would
        # make a deep well of it (Cheng and Iles 1987). So it takes the runner-up's.
        logs = np.log(np.maximum(self._heights, self._runner_up) + at.shift)
        totals = precision.sum(axis=0)
        residuals = warped - totals @ warped / totals.sum()
        weights = precision @ residuals
        misfit = max(residuals @ weights, 1e-300)  # count times the amplitude's variance

        # The log of how far the shift falls short of so many noise deviations at the best result.
        shortfall = (
            float(np.log(self._prior.beliefs.least_shift**2 * at.noise * misfit / count)) / 2
        )
        shortfall = max(shortfall - at.power * vector[-1], 0.0) if self._prior.warped else 0.0

        cost, gradient = self._prior.cost(vector)
        cost += (count * np.log(misfit) + log_determinant) / 2 - (at.power - 1) * logs.sum()
        cost += 2 * shortfall**2
        pull = (count + 4 * shortfall) / misfit * weights  # the cost's gradient by `warped`
        precision -= pull[:, None] * weights  # now twice its gradient by the covariance
        gradient[:-3] -= 5 / 12 * kernel.gradient(self._points, precision * slopes)
        gradient[-3] += at.noise * precision.trace() / 2 + 2 * shortfall
        gradient[-2] += pull @ by_power - logs.sum() - 4 * shortfall * vector[-1]
        gradient[-1] += at.shift * (pull @ by_shift - (at.power - 1) * np.exp(-logs).sum())
        gradient[-1] -= 4 * shortfall * at.power
        return cost, gradient


def _invert(covariance: Array, noise: Array | float) -> tuple[Array, float]:
    """The inverse of covariance + noise, and the log of its determinant."""
    factor = cholesky(covariance, noise)
    log_determinant = 2 * np.log(factor.diagonal()).sum()
    whitener = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return whitener.T @ whitener, log_determinant
