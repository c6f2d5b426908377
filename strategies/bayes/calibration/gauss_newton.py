"""Where a model of the residuals says to go next: downhill, or where it would learn most."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import lsq_linear

from strategies.space.parameters import Array
from strategies.surrogate.residuals.model import ResidualModel

type Limits = Callable[[Array], tuple[Array, Array]]  # as `Space.tangents`
DAMPINGS = 4.0 ** np.arange(2, -22, -1)  # times the largest curvature
STIFFNESS = 1e3  # of a limit, against the steepest residual


def path(model: ResidualModel, limits: Limits, reach: float) -> Array:
    """The model's least misfit in ever larger trust regions, up to `reach` from its centre.

    Each point minimises |r|² + damping |z|² (Levenberg 1944; Moré 1978) by Gauss-Newton steps
    from the one before, inside the cube and the limits.
    """
    centre = model.centre
    point = centre.clip(0, 1)
    low, high = (point - reach).clip(0, 1), (point + reach).clip(0, 1)
    steepest = np.linalg.norm(model.tangent(point)[1], 2) + 1e-12
    points = []
    for damping in steepest * np.sqrt(DAMPINGS):
        for _ in range(2):
            residuals, jacobian = model.tangent(point)
            matrix = np.vstack([jacobian, damping * np.eye(len(point))]) / steepest
            wanted = -np.concatenate([residuals, damping * (point - centre)]) / steepest
            below, level = limits(point)
            step = _solve(matrix, wanted, low - point, high - point, below, level)
            tries = point + step * 0.5 ** np.arange(5)[:, None]
            costs = model.misfit(tries) + damping**2 * np.sum((tries - centre) ** 2, axis=1)
            point = tries[0 if len(below) + len(level) else costs.argmin()]
        points.append(point)
    return np.array(points)


def _solve(
    matrix: Array, wanted: Array, low: Array, high: Array, below: Array, level: Array
) -> Array:
    """Bounded least squares. A limit is a stiff row, and an inequality has a slack of its own."""
    size, slacks = len(low), len(below)
    if slacks + len(level):
        rows = np.vstack([below, level])
        rows = rows / (np.linalg.norm(rows[:, 1:], axis=1, keepdims=True) + 1e-300)
        stiff = STIFFNESS * np.hstack([rows[:, 1:], np.eye(len(rows), slacks)])
        matrix = np.vstack([np.pad(matrix, ((0, 0), (0, slacks))), stiff])
        wanted = np.concatenate([wanted, -STIFFNESS * rows[:, 0].clip(-2, 2)])
        low, high = np.pad(low, (0, slacks)), np.pad(high, (0, slacks), constant_values=np.inf)
    step = np.linalg.lstsq(matrix, wanted)[0]
    if (step < low).any() or (step > high).any():
        step = lsq_linear(matrix, wanted, (low, high), method="bvls", tol=1e-14).x
    return step[:size]


def most_telling(
    model: ResidualModel, around: Array, radii: Array, pending: Array, rng: np.random.Generator
) -> Array:
    """Points at these distances from another, in order of what they would tell of its slopes."""
    size = len(around)
    axes = np.vstack([np.eye(size), np.linalg.svd(model.tangent(around)[1])[2]])
    axes = axes[rng.permutation(len(axes))[:32]] * rng.choice([-1, 1], (min(len(axes), 32), 1))
    offsets = np.vstack([radius * axes for radius in radii])
    is_outside = (around + offsets < 0) | (around + offsets > 1)
    points = (around + np.where(is_outside, -offsets, offsets)).clip(0, 1)
    stencil = np.vstack([around, around + radii.min() * np.eye(size)])
    shared = model.covariance(stencil, points, pending)
    told = np.sum((shared[1:] - shared[0]) ** 2 / model.slopes[:, None], axis=0)
    return points[np.argsort(-told / (model.variance(points, pending) + model.noise + 1e-300))]
