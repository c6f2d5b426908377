"""Handing over to CMA-ES when workers finish trials faster than a model can propose them."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from strategies.base import Outcome, Problem, Proposal
from strategies.population.cma import CmaEs, CmaOptions

MODELLED_FIRST = 300  # results, which cost a few seconds of modelling at most
SECONDS_TO_PROPOSE = 0.005  # nominal: a measured time would not replay
TIMED = 200


class CheapSearch:
    """Its memos are kept under "cheap"."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._search = CmaEs(problem, CmaOptions().resolved(replace(problem, workers=1)))
        self._seconds: deque[float] = deque(maxlen=TIMED)
        self._count, self._best = 0, np.inf

    @property
    def pays(self) -> bool:
        problem = self._problem
        # Under `synchronous` a campaign must repeat exactly, however its trials were timed.
        if not problem.dispatched or problem.synchronous or self._count < MODELLED_FIRST:
            return False
        if problem.goals > 1 or problem.constraints:  # which CMA-ES knows nothing of
            return False
        return bool(self._seconds) and fmean(self._seconds) / problem.workers < SECONDS_TO_PROPOSE

    def observe(self, outcome: Outcome) -> None:
        memo = (outcome.memo or {}).get("cheap")
        if memo or outcome.loss < self._best:
            self._search.observe(replace(outcome, memo=memo))
        if outcome.seconds is not None and not outcome.repeated:
            self._seconds.append(outcome.seconds)
        self._count += 1
        self._best = min(self._best, outcome.loss)

    def propose(
        self, count: int, pending: Sequence[Proposal], rng: np.random.Generator
    ) -> list[Proposal]:
        running = [Proposal(each.point, (each.memo or {}).get("cheap")) for each in pending]
        return [
            Proposal(each.point, {"cheap": each.memo}, "cma-es: trials are too quick for a model")
            for each in self._search.propose(count, running, rng)
        ]
