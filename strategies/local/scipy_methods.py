"""SciPy's own L-BFGS-B, conjugate gradients and COBYQA, behind one adapter.

SciPy owns its loop, and COBYQA holds a global lock, so no thread is parked in it. Instead it is
rerun over the recorded results until it asks for a new point. That costs the square of a run's
length, so runs are short, and the next goes on from the best point.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import minimize

from strategies.local.differences import DifferenceOptions, Slopes, unblocked
from strategies.local.runs import TOLERANCE, LocalSearch, Routine, Run
from strategies.space.parameters import Array

MOST_ITERATIONS = 60  # of a run of a gradient method


class Unanswered(Exception):
    """SciPy has asked what the record lacks. The argument is a routine that waits for it."""


def recorded(function: Callable[[Array], Routine[Any]]) -> Callable[[Array], Any]:
    """A routine as a plain function for SciPy, which remembers, so that reruns are cheap."""
    answers: dict[bytes, Any] = {}

    def wait_for(x: Array) -> Routine[None]:
        answers[x.tobytes()] = yield from function(x)

    def answer(x: Array) -> Any:
        if x.tobytes() not in answers and next(waiting := wait_for(x.copy()), None):
            raise Unanswered(waiting)
        return answers[x.tobytes()]

    return answer


def rerun(minimise: Callable[[], object]) -> Routine[None]:
    """Call `minimise` again after each wait, until it returns."""
    while True:
        try:
            minimise()
            return
        except Unanswered as unanswered:
            (waiting,) = unanswered.args
        yield from waiting


class GradientMethod(LocalSearch):
    """The gradients are ours, so that their finite differences run in parallel."""

    options_type = DifferenceOptions
    method: ClassVar[str]
    settings: ClassVar[dict[str, float]]

    def descend(self, run: Run) -> Routine[None]:
        slopes = Slopes(run, self.options.difference)
        first = (yield from slopes.outcome(run.start)).loss
        # In this unit of loss, SciPy's first step is as long as the run's radius.
        unit = np.linalg.norm((yield from slopes.gradient(run.start))) / run.radius
        if unit == 0:
            return

        def loss(x: Array) -> Routine[float]:
            rise = ((yield from slopes.outcome(x)).loss - first) / unit
            return min(rise, 1.0)  # a failure is a wall, which the line search backs away from

        def gradient(x: Array) -> Routine[Array]:
            return unblocked(x, (yield from slopes.gradient(x)), run.cells(x)) / unit

        fun, jac = recorded(loss), recorded(gradient)
        bounds = [(0, 1)] * len(run.start) if self.method == "L-BFGS-B" else None
        options = {"maxiter": MOST_ITERATIONS, "gtol": 1e-9, **self.settings}
        yield from rerun(
            lambda: minimize(
                fun, run.start, method=self.method, jac=jac, bounds=bounds, options=options
            )
        )


class Bfgs(GradientMethod):
    """SciPy's L-BFGS-B: a quasi-Newton method that learns curvature from gradients.

    Use it to converge precisely on a smooth, noise-free objective.
    """

    method = "L-BFGS-B"
    settings: ClassVar = {"ftol": 1e-13, "maxls": 8}


class ConjugateGradients(GradientMethod):
    """SciPy's Polak-Ribière conjugate gradients.

    Use it for smooth, noise-free objectives of many numbers whose optimum is not at a bound.
    """

    method = "CG"
    settings: ClassVar = {}


class Cobyqa(LocalSearch):
    """SciPy's COBYQA: a quadratic model in a trust region, without derivatives.

    Use it for up to about twenty smooth, noise-free numbers on one worker.
    """

    def descend(self, run: Run) -> Routine[None]:
        n = len(run.start)
        radius = min(max(run.radius, run.cells(run.start).max()), 0.5)
        first_model = run.start + radius * np.vstack([np.eye(n), -np.eye(n)])
        is_inside = (first_model == first_model.clip(0, 1)).all()  # else COBYQA moves the start
        spare = list(first_model) if is_inside else []
        seen = [(yield from run.loss(run.start, spare))]
        if seen[0] == np.inf:
            return

        def loss(x: Array) -> Routine[float]:
            if (value := (yield from run.loss(x, spare))) == np.inf:
                return max(seen) + (float(np.ptp(seen)) or 1e-3 * abs(seen[0]) or 1.0)
            seen.append(value)
            return value

        fun = recorded(loss)
        options = {
            "maxfev": 40 + 15 * n,
            "initial_tr_radius": radius,
            "final_tr_radius": TOLERANCE,
        }
        yield from rerun(
            lambda: minimize(fun, run.start, method="COBYQA", bounds=[(0, 1)] * n, options=options)
        )
