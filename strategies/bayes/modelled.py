"""What the strategies that fit a model have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from strategies.acquisition.search import Search
from strategies.base import Feature, Outcome, Problem, Proposal, Strategy
from strategies.bayes.batch import Batch, Fits
from strategies.bayes.history import History
from strategies.bayes.start import REMEMBERED, advised, spread_out
from strategies.surrogate.knowledge.lessons import Panel


class Modelled(Strategy):
    """Spreads points out until there is something to learn from, and then asks its model."""

    handles = frozenset(Feature)
    takes_shortlist = True
    memo_version = 2

    def __init__(self, problem: Problem, options: Any) -> None:
        super().__init__(problem, options)
        self.history = History(problem)
        self._fits = Fits()
        self._panels = [Panel(problem.lessons, n, self.space) for n in range(problem.goals)]

    @property
    @abstractmethod
    def start_size(self) -> int:
        """How many points to spread out first."""

    @property
    def start_reach(self) -> float:
        """How far from the centre the first points go."""
        return 0.5

    @abstractmethod
    def propose_by_model(self, batch: Batch, count: int) -> list[Proposal]: ...

    def pass_over(self, count: int) -> None:
        self.history.count += count

    def observe(self, outcome: Outcome) -> None:
        self.history.add(outcome)
        self._fits.read(outcome.memo)

    def propose(
        self, count: int, pending: Sequence[Proposal], rng: np.random.Generator
    ) -> list[Proposal]:
        history = self.history
        points = np.reshape([each.point for each in pending], (-1, self.space.dimension))
        running = list(points[np.isfinite(points).all(axis=1)])
        search = Search(self.space, history.tried, running, rng)
        reason, reach = "start", self.start_reach
        if history.count >= self.start_size:
            reason, reach = "explore: no signal yet", 0.5
        started = history.count + len(running) >= self.start_size
        if started and history.count >= 2 and history.has_signal():
            fits = self._fits.including(pending)
            batch = Batch(self.problem, history, fits, search, running.copy(), self._panels)
            try:
                return self.propose_by_model(batch, count)
            except np.linalg.LinAlgError:
                reason = "fallback: no model fits the results"
        taken = [*history.points[-REMEMBERED:], *running]
        if reason == "start" and any(panel.teachers for panel in self._panels):
            return advised(self._panels, search, taken, count, reach)
        return [
            Proposal(point, reason=reason) for point in spread_out(search, taken, count, reach)
        ]
