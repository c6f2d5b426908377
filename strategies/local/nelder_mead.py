"""The simplex method of Nelder and Mead (1965), with the coefficients of Gao and Han (2012)."""

from dataclasses import dataclass

import numpy as np

from strategies.base import option
from strategies.local.runs import TOLERANCE, LocalOptions, LocalSearch, Routine, Run
from strategies.space.parameters import Array

MOST_ITERATIONS = 300  # of one run, per parameter


@dataclass(frozen=True)
class NelderMeadOptions(LocalOptions):
    adaptive: bool = option(True, "gentler expansion and contraction in higher dimensions")


class NelderMead(LocalSearch):
    """The Nelder-Mead simplex: reflect, expand, contract, shrink.

    Use it for up to about ten noise-free numbers, where the objective may have kinks.
    """

    options_type = NelderMeadOptions

    def descend(self, run: Run) -> Routine[None]:
        x = run.start
        edges = np.maximum(run.radius, run.cells(x))
        simplex = np.vstack([x, x + np.diag(np.where(x + edges <= 1, edges, -edges))]).clip(0, 1)
        losses = yield from run.losses(list(simplex))
        first_spread = np.ptp(losses[np.isfinite(losses)]) if losses.min() < np.inf else 0.0
        for _ in range(MOST_ITERATIONS * len(x)):
            by_loss = np.argsort(losses, kind="stable")
            simplex, losses = simplex[by_loss], losses[by_loss]
            level = losses[-1] <= losses[0] + 1e-6 * first_spread
            least = np.maximum(run.radius / 200 if level else TOLERANCE, run.cells(simplex[0]) / 4)
            if (np.ptp(simplex, axis=0) < least).all() or losses[0] == losses[-1]:
                run.settled = losses[0] < losses[-1]
                return
            yield from self._iterate(run, simplex, losses)

    def _iterate(self, run: Run, simplex: Array, losses: Array) -> Routine[None]:
        """Replace the worst vertex, which is the last, or else shrink towards the best."""
        n = max(2, len(simplex) - 1) if self.options.adaptive else 2
        expansion, contraction, shrinkage = 1 + 2 / n, 0.75 - 0.5 / n, 1 - 1 / n
        centroid = simplex[:-1].mean(axis=0)
        reflected, expanded, outside, inside = (
            (centroid + reach * (centroid - simplex[-1])).clip(0, 1)
            for reach in (1, expansion, contraction, -contraction)
        )
        vertex, loss = reflected, (yield from run.loss(reflected, [inside, expanded, outside]))
        if loss < losses[0]:
            if (further := (yield from run.loss(expanded))) < loss:
                vertex, loss = expanded, further
        elif loss >= losses[-2]:
            vertex, bar = (outside, loss) if loss < losses[-1] else (inside, losses[-1])
            loss = yield from run.loss(vertex)
            if loss > bar or loss == losses[-1]:
                simplex[1:] = simplex[0] + shrinkage * (simplex[1:] - simplex[0])
                losses[1:] = yield from run.losses(list(simplex[1:]))
                return
        simplex[-1], losses[-1] = vertex, loss
