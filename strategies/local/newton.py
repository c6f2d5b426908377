"""Newton's method with a modified Hessian and Levenberg-Marquardt damping.

See Nocedal and Wright, Numerical Optimization (2006), sections 3.4 and 4.3.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from strategies.base import option
from strategies.local.differences import offsets, rounded, unblocked
from strategies.local.runs import TOLERANCE, LocalOptions, LocalSearch, Routine, Run
from strategies.space.parameters import Array

MOST_STEPS = 100  # of one run
MOST_TRIES = 6  # ever more damped, in one step
LARGEST_CONDITION = 1e10


@dataclass(frozen=True)
class NewtonOptions(LocalOptions):
    step: float = option(0.5, "the longest first move, as a share of range", low=1e-6, high=10)
    difference: float = option(
        1e-3, "the finite difference, as a share of range; raise it for noise", low=1e-6, high=0.25
    )


class Newton(LocalSearch):
    """Newton's method on a finite-difference Hessian, made positive definite and damped.

    Use it for a few smooth, noise-free numbers and many workers: a step takes n(n+3)/2 trials.
    """

    options_type = NewtonOptions

    def descend(self, run: Run) -> Routine[None]:
        x, radius = rounded(run, run.start), run.radius
        # Repairing a stepped point moves it by a level or so, which would swamp a short probe.
        is_rough = bool(self.space.constraints) and run.cells(x).any()
        for _ in range(MOST_STEPS):
            difference = max(self.options.difference, min(radius / 4, 0.1) if is_rough else 0)
            loss, gradient, hessian = yield from quadratic_model(run, x, difference)
            free = np.flatnonzero(unblocked(x, gradient, run.cells(x)))
            if not len(free):
                return
            curvatures, axes = positive_definite(hessian[np.ix_(free, free)])
            run.reason = f"Newton step; condition number {curvatures.max() / curvatures.min():.3g}"
            tries: list[Array] = []
            while radius > TOLERANCE and len(tries) < MOST_TRIES:
                move = np.zeros(len(x))
                move[free] = damped_step(gradient[free], curvatures, axes, radius)
                tries.append(rounded(run, x + move))
                radius = float(np.linalg.norm(move)) / 3
            for i, ahead in enumerate(tries):
                if (yield from run.loss(ahead, tries[i + 1 : i + 3])) < loss:
                    x, radius = ahead, max(3 * float(np.linalg.norm(ahead - x)), run.radius / 100)
                    break
            else:
                return


def quadratic_model(run: Run, x: Array, difference: float) -> Routine[tuple[float, Array, Array]]:
    """The loss, gradient and Hessian at x. Whatever a failed trial hides is taken for 0."""
    n = len(x)
    a, b = offsets(run, x, difference)
    A, pairs = np.diag(a), list(itertools.combinations(range(n), 2))
    probes = [*(x + A), *(x + np.diag(b)), *(x + A[i] + A[j] for i, j in pairs)]
    loss = yield from run.loss(x, probes)
    if loss == np.inf:
        return loss, np.zeros(n), np.zeros((n, n))
    rises = (yield from run.losses(probes)) - loss
    with np.errstate(invalid="ignore", divide="ignore"):
        slope_a, slope_b = rises[:n] / a, rises[n : 2 * n] / b
        hessian = np.diag(2 * (slope_a - slope_b) / (a - b))
        for (i, j), rise in zip(pairs, rises[2 * n :], strict=True):
            hessian[i, j] = hessian[j, i] = (rise - rises[i] - rises[j]) / (a[i] * a[j])
    hessian = _finite(hessian)
    gradient = np.where(np.isfinite(slope_a), slope_a - hessian.diagonal() * a / 2, slope_b)
    return loss, _finite(gradient), hessian


def positive_definite(hessian: Array) -> tuple[Array, Array]:
    """The eigenvalues, with their signs dropped and a floor under them, and the eigenvectors."""
    curvatures, axes = np.linalg.eigh(hessian)
    floor = abs(curvatures).max() / LARGEST_CONDITION or 1 / LARGEST_CONDITION
    return np.maximum(abs(curvatures), floor), axes


def damped_step(gradient: Array, curvatures: Array, axes: Array, radius: float) -> Array:
    """-(H + λI)⁻¹ g, with about the least λ that keeps the step within the radius."""
    slopes, damping = axes.T @ gradient, 0.0
    while np.linalg.norm(step := slopes / (curvatures + damping)) > radius:
        damping = 1.3 * damping or 1e-3 * max(curvatures.min(), 1e-9 * abs(slopes).max() / radius)
    return -axes @ step


def _finite(numbers: Array) -> Array:
    return np.where(np.isfinite(numbers), numbers, 0.0)
