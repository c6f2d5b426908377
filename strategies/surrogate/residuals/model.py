"""A model of many residuals at once, which is at its sharpest round one result.

With z the offset from that centre, r(z) = r(0) + G(z) z. The secant slopes G are a Gaussian
process, so near results fix the Jacobian as in DFO-LS (Cartis et al. 2019) and far ones add the
curvature. All residuals share one kernel, so thousands cost little more than one. Variances are
summed over the residuals.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import fmin_l_bfgs_b

from strategies.space.cube import Space
from strategies.space.parameters import Array, Mask
from strategies.surrogate.inputs import is_fine
from strategies.surrogate.kernel import matern
from strategies.surrogate.readings import Rows

INDEPENDENT = 3  # residuals move together, so however many there are, they count as this many
SLOPE_SPREAD, BEND_SPREAD = 3.0, 1.5  # of the priors, between parameters, in logarithms
USUAL_BEND, BEND_DOUBT = 1.0, 3.0  # the same, for the mean over the parameters
PARSIMONY = 0.15  # the cost of each factor e of noise: none is assumed until it shows
JITTER = 1e-11
ROUNDING = 1e-9  # a match this near, in the cube, is exact: beyond it the digits run out
NOISY = 1e-5  # of the misfit
WILD = 1e4  # times the steepest rise to a result that is nearly as good
NEIGHBOURS, MOST_NEIGHBOURS = 8, 150  # results in a model: for each parameter, and in all


def movable(space: Space, point: Array) -> Mask:
    """The parameters that have slopes there."""
    return is_fine(space) & space.active(point[None])[0]


def are_alike(points: Array, point: Array, free: Mask) -> Mask:
    return np.isclose(points, point)[:, ~free].all(axis=1)


def neighbours(points: Array, misfits: Array, row: int, free: Mask, closest: float = 0) -> Rows:
    """The rows to model round one: itself, then the nearest that differ only where `free`.

    A misfit of NaN rules a row out. So does one that has blown up, if enough others have not.
    """
    rows = np.flatnonzero(np.isfinite(misfits) & are_alike(points, points[row], free))
    gaps, size = np.linalg.norm(points[rows] - points[row], axis=1), int(free.sum())
    heights = np.sqrt(misfits[rows])
    rises = heights / np.where(gaps > 0, gaps, np.inf)
    is_tame = (gaps > 0) & (misfits[rows] <= WILD * misfits[row])
    steepest = WILD * rises[is_tame].max() if is_tame.sum() >= max(size, 1) else np.inf
    is_kept = (gaps == 0) | ((gaps > closest) & (rises <= (steepest or np.inf)))
    rows = rows[is_kept][np.lexsort([rows[is_kept] != row, gaps[is_kept]])]
    return rows[: max(min(10 + NEIGHBOURS * size, MOST_NEIGHBOURS), 2 * size)]


class ResidualModel:
    """`points` and `residuals` have a row for each result: the centre, then the nearest."""

    def __init__(self, points: Array, residuals: Array) -> None:
        self.centre, self._offsets = points[0], points[1:] - points[0]
        gaps = np.linalg.norm(self._offsets, axis=1)
        secants = np.linalg.norm(residuals[1:] - residuals[0], axis=1)[gaps > 0] / gaps[gaps > 0]
        size, slope = np.linalg.norm(residuals[0]), np.median(secants[: len(self.centre) + 1])
        self.is_exact = bool(size <= ROUNDING * np.min(secants[: len(self.centre) + 1]))
        self.unit = float(max(size, 100 * ROUNDING * slope)) or 1.0
        # Only lengths and angles matter, and these coordinates keep them in few columns.
        compact = np.linalg.qr(residuals.T / self.unit, mode="r").T
        self._first, self._changes = compact[0], compact[1:] - compact[0]
        sizes = np.sum(compact**2, axis=1)
        remoteness = np.sum(self._changes**2, axis=1) * np.sum(self._offsets**2, axis=1)
        # Noise may be constant or relative; and a far, wild result may fit no smooth model.
        self._scatters = np.array([np.ones(len(sizes)), sizes, [0, *remoteness]])
        self._adopt(self._fit())

    @property
    def noise(self) -> float:
        """The variance of a reading at the centre. Like all else, it is in squares of `unit`."""
        return float(self._noises[0])

    @property
    def is_noisy(self) -> bool:
        return self.noise > NOISY and bool(self._first @ self._first > 0.5)  # or it is rounding

    def mean(self, points: Array) -> Array:
        return self._first + self._kernel(points - self.centre, self._offsets) @ self._weights

    def misfit(self, points: Array) -> Array:
        return np.sum(self.mean(points) ** 2, axis=1)

    def tangent(self, point: Array) -> tuple[Array, Array]:
        """The residuals at a point, and their Jacobian."""
        shares = self.shares(point)
        values = shares @ self._weights
        return self._first + values[0], values[1:].T

    def slope_covariance(self) -> Array:
        """Of the Jacobian's columns at the centre."""
        shares = self.shares(self.centre)[1:]
        return np.diag(self.slopes) - shares @ cho_solve(self._factor, shares.T)

    def shares(self, point: Array) -> Array:
        """A point's covariances with the results, and below them their slopes."""
        offset, others = point - self.centre, self._offsets
        gaps = offset - others
        smooth, fall = _matern(gaps**2 @ self._bends)
        linear = others @ (self.slopes * offset)
        slopes = others * self.slopes * smooth[:, None]
        slopes += 2 * (linear * fall)[:, None] * gaps * self._bends
        return np.vstack([linear * smooth + self.noise, slopes.T])

    def weights_for(self, values: Array) -> Array:
        """What `shares` multiplies to give the change from the centre in any other outputs."""
        return cho_solve(self._factor, values[1:] - values[0], check_finite=False)

    def covariance(self, a: Array, b: Array, pending: Array | None = None) -> Array:
        """Between the true residuals at two sets of points, once any `pending` are known too."""
        if pending is not None and len(pending):
            among = self.covariance(pending, pending)
            among += np.diag(self.noise + 1e-6 * np.abs(among.diagonal()) + 1e-300)
            told = np.linalg.solve(among, self.covariance(pending, b))
            return self.covariance(a, b) - self.covariance(a, pending) @ told
        a, b = a - self.centre, b - self.centre
        known = cho_solve(self._factor, self._kernel(self._offsets, b), check_finite=False)
        return self._kernel(a, b) - self._kernel(a, self._offsets) @ known

    def variance(self, points: Array, pending: Array | None = None) -> Array:
        return self.covariance(points, points, pending).diagonal().clip(min=0)

    def _kernel(self, a: Array, b: Array) -> Array:
        squares = (a[:, None] - b) ** 2 @ self._bends
        return (a * self.slopes) @ b.T * _matern(squares)[0] + self.noise

    @cached_property
    def _squares(self) -> Array:
        return (self._offsets[:, None] - self._offsets) ** 2

    def _adopt(self, logs: Array) -> tuple[Array, Array, Array]:
        """Take these hyperparameters. Returns the parts of the kernel that its gradient needs."""
        offsets, size = self._offsets, len(self.centre)
        self.slopes, self._bends, levels = np.split(np.exp(logs), [size, 2 * size])
        self._noises = levels @ self._scatters
        linear = (offsets * self.slopes) @ offsets.T
        smooth, fall = _matern(self._squares @ self._bends)
        matrix = linear * smooth + self.noise  # every change shares the centre's error
        matrix += np.diag(self._noises[1:] + JITTER * matrix.diagonal())
        self._factor = cho_factor(matrix, lower=True, check_finite=False)
        self._weights = cho_solve(self._factor, self._changes, check_finite=False)
        return smooth, linear * fall, levels

    def _cost(self, logs: Array) -> tuple[float, Array]:
        """The negative log posterior and its gradient (Rasmussen and Williams 2006, eq. 5.9)."""
        smooth, falls, levels = self._adopt(logs)
        offsets, size = self._offsets, len(self.centre)
        inverse = cho_solve(self._factor, np.eye(len(offsets)), check_finite=False)
        surprise = np.sum(self._changes * self._weights)
        # Through a logarithm, a poor first guess at the scale does not throw the search.
        count = len(offsets)
        excess = max(surprise / count, 1.0)
        cost = 2 * np.log(self._factor[0].diagonal()).sum() + surprise / excess
        cost += count * np.log(excess)
        pull = inverse - self._weights @ self._weights.T / excess
        gradient = np.concatenate(
            [
                self.slopes * np.sum(offsets * ((pull * smooth) @ offsets), axis=0),
                self._bends * np.tensordot(pull * falls, self._squares),
                levels * (self._scatters @ [pull.sum(), *pull.diagonal()]),
            ]
        )
        slopes, bends, noises = np.split(logs, [size, 2 * size])
        unusual = (bends.mean() - USUAL_BEND) / BEND_DOUBT
        slopes, bends = (
            (slopes - slopes.mean()) / SLOPE_SPREAD,
            (bends - bends.mean()) / BEND_SPREAD,
        )
        prior = (slopes @ slopes + bends @ bends + unusual**2) / 2 + PARSIMONY * noises[:2].sum()
        of_bends = bends / BEND_SPREAD + unusual / BEND_DOUBT / size
        of_prior = np.concatenate([slopes / SLOPE_SPREAD, of_bends, [PARSIMONY, PARSIMONY, 0]])
        return INDEPENDENT / 2 * cost + prior, INDEPENDENT / 2 * gradient + of_prior

    def _fit(self) -> Array:
        size = len(self.centre)
        lengths = np.sum(self._offsets**2, axis=1)
        secants = np.sum(self._changes**2, axis=1)[lengths > 0] / lengths[lengths > 0]
        slope = np.log(np.median(secants) + 1e-12)
        start = np.array([*[slope] * size, *[USUAL_BEND] * size, -5, -9, -4])
        bounds = [(slope - 25, slope + 25)] * size + [(-12, 12)] * size
        bounds += [(-30, 0), (-30, -3), (-20, 3)]
        logs = fmin_l_bfgs_b(self._cost, start, bounds=bounds, maxfun=40, factr=1e11)[0]
        self._adopt(logs)
        if (excess := np.sum(self._changes * self._weights) / len(lengths)) > 1:
            logs[:size] += np.log(excess)
            logs[2 * size :] += np.log(excess)
        return logs


def _matern(squares: Array) -> tuple[Array, Array]:
    """The Matérn 5/2 correlation, and its slope by the squared distance."""
    correlation, slopes = matern(squares)
    return correlation, -5 / 6 * slopes
