"""The most probable hyperparameters, by L-BFGS-B on the marginal likelihood.

Rasmussen and Williams (2006), equations 5.8 and 5.9, with the warp's Jacobian.
"""

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import fmin_l_bfgs_b

from strategies.space.parameters import Array
from strategies.surrogate.inputs import Inputs
from strategies.surrogate.kernel import (
    EFFECTS,
    NOISE,
    POWER,
    SHIFT,
    Hyperparameters,
    Kernel,
    Pairs,
)
from strategies.surrogate.model import Model, cholesky
from strategies.surrogate.prior import WIDE, Beliefs, Prior
from strategies.surrogate.readings import Readings
from strategies.surrogate.warp import Heights, box_cox_with_derivatives

MOST_EVALUATIONS = 20
SETTLED = 0.05  # the slope at which the search ends, in units of each hyperparameter's doubt


def fit(
    inputs: Inputs,
    readings: Readings,
    beliefs: Beliefs = WIDE,
    extent: Array | float = 1.0,
    start: Hyperparameters | None = None,
) -> Hyperparameters:
    """For readings that span `extent` along each input.

    The search begins at `start`, or else at the prior's mode. It takes cubic time, so give it a
    few hundred readings at most.
    """
    prior = Prior(inputs, beliefs, extent)
    best = start or Hyperparameters.from_vector(prior.mode, inputs.dimension)
    if readings.values.min() == readings.values.max():
        return best
    known: Array | float = 0.0
    if readings.errors is not None and readings.errors.any():
        known = Model(inputs, readings, best).known_noise
    return Posterior(inputs, readings, known, prior).mode(best)


class Posterior:
    """How improbable a vector of hyperparameters is, given the data."""

    def __init__(
        self, inputs: Inputs, readings: Readings, known_noise: Array | float, prior: Prior
    ) -> None:
        self._inputs, self._known_noise, self._prior = inputs, known_noise, prior
        rows = inputs.place(readings.points)
        self._pairs = Pairs.of(inputs, rows, rows)
        self._heights = Heights(readings.sign * readings.values).observed
        self._runner_up = self._heights[self._heights > 0].min()

    def mode(self, start: Hyperparameters) -> Hyperparameters:
        prior, count = self._prior, len(self._heights)
        # In units of roughly their posterior spreads, the first steps are of the right size.
        information = np.full(len(prior.mode), count / self._inputs.dimension)
        information[EFFECTS:] = 0.5, 0.5, 0.5, count / 30, count / 30, count / 3
        units = (prior.spread**-2 + information) ** -0.5

        def cost(scaled: Array) -> tuple[float, Array]:
            value, gradient = self.cost(scaled * units)
            return value, gradient * units

        first = start.as_vector().clip(prior.low, prior.high) / units
        bounds = np.column_stack([prior.low / units, prior.high / units]).tolist()
        best = fmin_l_bfgs_b(
            cost, first, bounds=bounds, maxfun=MOST_EVALUATIONS, factr=1e11, pgtol=SETTLED
        )[0]
        return Hyperparameters.from_vector(best * units, self._inputs.dimension)

    def cost(self, vector: Array) -> tuple[float, Array]:
        """The negative log posterior, up to a constant, and its gradient."""
        at = Hyperparameters.from_vector(vector, self._inputs.dimension)
        count, kernel = len(self._heights), Kernel(self._inputs, at)
        covariance, slopes = kernel(self._pairs)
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
        square = self._prior.beliefs.least_shift**2 * at.noise * misfit / count
        least = np.log(square) / 2 if square else -np.inf
        shortfall = max(float(least - at.power * vector[SHIFT]), 0.0)

        cost, gradient = self._prior.cost(vector)
        cost += (count * np.log(misfit) + log_determinant) / 2 - (at.power - 1) * logs.sum()
        cost += 2 * shortfall**2
        pull = (count + 4 * shortfall) / misfit * weights  # the cost's gradient by `warped`
        precision -= pull[:, None] * weights  # now twice its gradient by the covariance
        gradient[:NOISE] += kernel.gradient(self._pairs, precision, slopes) / 2
        gradient[NOISE] += at.noise * precision.trace() / 2 + 2 * shortfall
        gradient[POWER] += pull @ by_power - logs.sum() - 4 * shortfall * vector[SHIFT]
        gradient[SHIFT] += at.shift * (pull @ by_shift - (at.power - 1) * np.exp(-logs).sum())
        gradient[SHIFT] -= 4 * shortfall * at.power
        return cost, gradient


def _invert(covariance: Array, noise: Array | float) -> tuple[Array, float]:
    """The inverse of covariance + noise, and the log of its determinant."""
    factor = cholesky(covariance, noise)
    log_determinant = 2 * np.log(factor.diagonal()).sum()
    whitener = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return whitener.T @ whitener, log_determinant
