"""Bayesian optimisation as it is taught.

Jones, Schonlau and Welch (1998) for expected improvement; Kushner (1964) for its probability;
Srinivas et al. (2010) for the confidence bound; Hutter, Hoos and Leyton-Brown (2011) for forests.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from strategies.acquisition.improvement import (
    Score,
    crowding,
    log_expected_improvement,
    log_probability_of_improvement,
)
from strategies.acquisition.outlook import Attitude
from strategies.base import Options, Problem, Proposal, option
from strategies.bayes.batch import Batch
from strategies.bayes.caution import caution
from strategies.bayes.modelled import Modelled
from strategies.bayes.view import ANCHORS, MOST_FITTED, View, has_front
from strategies.space.parameters import Array
from strategies.surrogate.forest import Forest
from strategies.surrogate.model import Model
from strategies.surrogate.prior import ABSENT, WIDE
from strategies.surrogate.readings import informative

PLAIN = WIDE.unwarped()._replace(effects=ABSENT, trend=ABSENT)
WORTHWHILE = 0.01  # of the results' spread: without it, `pi` takes ever smaller steps


@dataclass(frozen=True)
class TextbookOptions(Options):
    acquisition: Literal["ei", "pi", "ucb"] = option(
        "ei", "expected improvement, probability of improvement, or a confidence bound"
    )
    weight: float = option(2.0, "standard deviations of optimism, under ucb", low=0, high=100)
    surrogate: Literal["gp", "forest"] = option(
        "gp", "a Gaussian process, or trees for a large discrete space"
    )
    initial: int = option(10, "points spread out before the model is used", low=2)

    def resolved(self, problem: Problem) -> Self:
        if _has_tradeoffs(problem) and (self.acquisition, self.surrogate) != ("ei", "gp"):
            raise ValueError(
                "with several goals, targets or measured constraints, bo has only "
                "'acquisition: ei' and 'surrogate: gp'; remove the other choice"
            )
        return self


def _has_tradeoffs(problem: Problem) -> bool:
    return has_front(problem) or problem.constraints > 0


class BayesianOptimisation(Modelled):
    """Textbook Bayesian optimisation: one model, and one acquisition function.

    Use it to reproduce or teach the standard method; `auto` needs fewer trials.
    """

    options_type = TextbookOptions
    options: TextbookOptions

    @property
    def start_size(self) -> int:
        return self.options.initial

    def propose_by_model(self, batch: Batch, count: int) -> list[Proposal]:
        rows, risk = self.history.learnable(np.arange(len(self.history))), caution(batch)
        if _has_tradeoffs(self.problem):
            view = View(batch, "gp", rows, PLAIN)
            return [view.propose(Attitude(), [risk], "ei", {}) for _ in range(count)]
        readings, process = self.history.goal(0), None
        if self.options.surrogate == "gp":
            rows = rows[informative(batch.ranks[rows], MOST_FITTED)]
            process = batch.model("gp", readings.take(rows), PLAIN)
        model = process or Forest(batch.inputs, readings.take(rows), batch.rng)
        anchors = self.space.snap(model.points[np.argsort(model.fitted, kind="stable")[:ANCHORS]])
        proposals = []
        for _ in range(count):
            score = self._score(batch, model, risk)
            point = batch.search.maximise(score, anchors, polish=process is not None)
            proposals.append(batch.proposal(point, self.options.acquisition, process))
        return proposals

    def _score(self, batch: Batch, model: Model | Forest, risk: Score) -> Score:
        pending = batch.latest_pending
        acquisition = self._acquisition(
            model.believing(pending) if len(pending) else model, pending
        )
        if isinstance(model, Forest):
            return lambda points: acquisition(points) + risk(points)
        cost = crowding(model, pending)
        return lambda points: acquisition(points) + risk(points) - cost(points)

    def _acquisition(self, model: Model | Forest, pending: Array) -> Score:
        best, spread = model.fitted.min(), model.fitted.std() or 1.0
        if len(pending):
            best = min(best, model.predict(pending)[0].min())

        def score(points: Array) -> Array:
            means, deviations = model.predict(points)
            if self.options.acquisition == "ei":
                return log_expected_improvement(means, deviations, best)
            if self.options.acquisition == "pi":
                return log_probability_of_improvement(
                    means, deviations, best - WORTHWHILE * spread
                )
            return (self.options.weight * deviations - means) / spread

        return score
