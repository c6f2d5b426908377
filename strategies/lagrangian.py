"""Measured constraints for a strategy that knows nothing of them: the method of multipliers.

See Nocedal and Wright, Numerical Optimization (2006), section 17.4. The subproblem's minimiser is
taken to be the best trial so far, as in Gramacy et al. (2016).
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from strategies.base import Options, Outcome, Problem, Proposal, Strategy
from strategies.space.parameters import Array

FIRST_PENALTY = 4.0  # mild, as a steep one makes a narrow valley along each active constraint
PENALTY_GROWTH = 2.0
LARGEST_PENALTY = 1e8
SAFETY = 1e-5  # aims this far inside, as the method would otherwise converge from outside
EPOCH_SHARE = 0.15  # of the history, which keeps the cost of all the replays linear
LARGEST = 1e100


class AugmentedLagrangian(Strategy):
    """Has `kind` minimise f + Σ ρ/2 max(0, g + λ/ρ)² - λ²/2ρ, and updates λ and ρ in epochs.

    Losses f and margins g are measured in their typical change across the cube. When an epoch
    ends, the inner strategy is rebuilt from the whole history under the new multipliers, exactly
    as if the results had been corrected, so none of its memories is stale.
    """

    def __init__(self, kind: type[Strategy], problem: Problem, options: Options) -> None:
        super().__init__(problem, options)
        self.kind = kind
        self.history: list[Outcome] = []
        self.loss_scales, self.margin_scales = np.ones(problem.goals), np.ones(problem.constraints)
        self.lambdas = np.zeros(problem.constraints)
        self.rhos = np.full(problem.constraints, FIRST_PENALTY)
        self.violations = np.full(problem.constraints, np.inf)  # when the last epoch ended
        self.measured: list[Outcome] = []
        self.epoch_end = 2
        self._rebuild()
        self.shortest_epoch = 10 + 4 * self.space.dimension

    @property
    def generation_size(self) -> int:
        return self.inner.generation_size

    def observe(self, outcome: Outcome) -> None:
        self.history.append(outcome)
        if _is_measured(outcome) and not (outcome.repeated or outcome.minibatch):
            self.measured.append(outcome)
        if len(self.measured) < self.epoch_end:
            self.inner.observe(self._penalised(outcome))
        else:
            self._end_epoch()
            self._rebuild()

    def propose(
        self, count: int, pending: Sequence[Proposal], rng: np.random.Generator
    ) -> list[Proposal]:
        return self.inner.propose(count, pending, rng)

    def _end_epoch(self) -> None:
        count = len(self.measured)
        losses = np.array([each.losses for each in self.measured]).clip(-LARGEST, LARGEST)
        margins = np.array([each.margins for each in self.measured]).clip(-LARGEST, LARGEST)
        if count < 2 * self.shortest_epoch:
            points = np.array([each.point for each in self.measured])
            self.loss_scales = _typical_slopes(points, losses)
            self.margin_scales = _typical_slopes(points, margins)
        if count < self.shortest_epoch:
            self.epoch_end = min(2 * count, self.shortest_epoch)
            return
        merits = (losses / self.loss_scales).mean(axis=1) + self._penalty(margins)
        g = self._scaled(margins[merits.argmin()])
        self.lambdas = np.maximum(0, self.lambdas + self.rhos * g)  # (17.39), for inequalities
        slow = g > np.maximum(self.violations / 4, SAFETY)
        self.rhos = np.minimum(np.where(slow, PENALTY_GROWTH, 1) * self.rhos, LARGEST_PENALTY)
        self.violations = abs(g)
        self.epoch_end = count + max(self.shortest_epoch, round(EPOCH_SHARE * count))

    def _rebuild(self) -> None:
        self.inner = self.kind(replace(self.problem, constraints=0), self.options)
        for outcome in self.history:
            self.inner.observe(self._penalised(outcome))

    def _scaled(self, margins: Array) -> Array:
        return (margins / self.margin_scales).clip(-1e6, 1e6) + SAFETY

    def _penalty(self, margins: Array) -> Array:
        g = np.maximum(self._scaled(margins), -self.lambdas / self.rhos)
        return (self.lambdas * g + self.rhos / 2 * g**2).sum(axis=-1)

    def _penalised(self, outcome: Outcome) -> Outcome:
        """The outcome as the inner strategy sees it. An own gradient lacks the penalty's."""
        losses = None
        if _is_measured(outcome):
            penalty = self._penalty(np.array(outcome.margins).clip(-LARGEST, LARGEST))
            losses = tuple((np.array(outcome.losses) + penalty * self.loss_scales).tolist())
        return replace(outcome, losses=losses, margins=(), gradient=None)


def _is_measured(outcome: Outcome) -> bool:
    """A trial that lacks a margin cannot be called feasible, so it counts as failed."""
    return (
        outcome.losses is not None
        and len(outcome.margins) > 0
        and not any(map(math.isnan, outcome.margins))
    )


def _typical_slopes(points: Array, values: Array) -> Array:
    """For each column, the median change per unit of distance between successive trials."""
    distances = np.linalg.norm(np.diff(points, axis=0), axis=1)
    slopes = abs(np.diff(values, axis=0))[distances > 0] / distances[distances > 0, None]
    return np.array([np.median(each[each > 0]) if each.any() else 1.0 for each in slopes.T])
