"""The default strategy. It decides whose turn it is; `docs/auto.md` has the whole method."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from strategies.acquisition.improvement import Score
from strategies.base import Outcome, Problem, Proposal
from strategies.bayes.batch import Batch
from strategies.bayes.calibration.turns import FIRST_REACH, Calibration, Record
from strategies.bayes.caution import caution
from strategies.bayes.cheap import CheapSearch
from strategies.bayes.costs import thrift
from strategies.bayes.modelled import Modelled
from strategies.bayes.restart import Restart, stalled_for
from strategies.bayes.turns import Turns
from strategies.bayes.view import has_front

START, START_REACH = 3, 0.22
FRONT_START = 5
RESOLUTION = 1e-3  # a smaller move of the best point is no progress
PATIENCE = 6  # results per parameter
RESTART_SHARE = 0.7
LATEST = 0.35  # the last result's weight in a rate of success
LEAST_SHARE = 0.25  # of the turns, for each model


class Auto(Modelled):
    """Bayesian optimisation that adapts itself to the problem, with nothing to set.

    The default: use it unless you need a particular method.
    """

    def __init__(self, problem: Problem, options: Any) -> None:
        super().__init__(problem, options)
        self._cheap = CheapSearch(problem)
        self._successes = {"explore": 0.0, "refine": 0.0}  # recent rates of finding a new best
        self._best, self._modelled = np.inf, 0
        self._descents = Record()

    @property
    def start_size(self) -> int:
        return FRONT_START if self.problem.goals > 1 else START

    @property
    def start_reach(self) -> float:
        if self.problem.has_residuals:
            return FIRST_REACH
        return 0.5 if self.problem.goals > 1 else START_REACH  # a front's ends lie far apart

    def observe(self, outcome: Outcome) -> None:
        super().observe(outcome)
        self._cheap.observe(outcome)
        loss = outcome.loss if all(margin <= 0 for margin in outcome.margins) else np.inf
        if turn := (outcome.memo or {}).get("turn"):
            self._successes[turn] += LATEST * ((loss < self._best) - self._successes[turn])
            self._modelled += 1
        self._best = min(self._best, loss)
        self._descents.observe(outcome, loss)

    def propose(
        self, count: int, pending: Sequence[Proposal], rng: np.random.Generator
    ) -> list[Proposal]:
        self._descents.running = [(each.memo or {}).get("descent") for each in pending]
        if self._cheap.pays:
            return self._cheap.propose(count, pending, rng)
        return super().propose(count, pending, rng)

    def propose_by_model(self, batch: Batch, count: int) -> list[Proposal]:
        fitting = []
        if self.problem.has_residuals:
            calibration = Calibration(batch, self._descents)
            fitting = list(filter(None, (calibration.propose() for _ in range(count))))
        rest = count - len(fitting)
        return fitting + (self._search_globally(batch, rest) if rest else [])

    def _search_globally(self, batch: Batch, count: int) -> list[Proposal]:
        rows, risk = np.arange(len(self.history)), self._bonus(batch)
        if has_front(self.problem):
            turns = Turns(batch, rows, risk)
            return [turns.extend_front(self.start_reach) for _ in range(count)]
        if self.problem.is_last:
            (turns := Turns(batch, rows, risk)).share(count)
            return [turns.finish() for _ in range(count)]
        stalled = min(stalled_for(batch, rows, RESOLUTION), self._modelled)
        is_stalled = stalled > 20 + PATIENCE * self.space.dimension
        restarts = batch.rng.binomial(count, RESTART_SHARE) if is_stalled else 0
        if restarts:
            restart = Restart(batch, int(self.history.restarts.max()), self.problem.seed, risk)
            restarts = min(restarts, restart.room)
        proposals = []
        if restarts < count:
            turns = Turns(batch, rows, risk)
            turns.share(count)
            proposals += [self._take_turn(turns, batch) for _ in range(count - restarts)]
        return proposals + [restart.propose() for _ in range(restarts)]

    def _bonus(self, batch: Batch) -> Score:
        """For being unlikely to fail, and for being cheap."""
        safety, saving = caution(batch), thrift(batch, self.left.share)
        return lambda points: safety(points) + saving(points)

    def _take_turn(self, turns: Turns, batch: Batch) -> Proposal:
        share = (self._successes["refine"] + 0.01) / (sum(self._successes.values()) + 0.02)
        if turns.can_refine and batch.rng.random() < np.clip(share, LEAST_SHARE, 1 - LEAST_SHARE):
            return turns.refine({"turn": "refine"})
        return turns.explore({"turn": "explore"})
