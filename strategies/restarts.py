"""Starting again once a stochastic search has converged."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from strategies.base import Memo, Outcome, Problem, Proposal, Strategy
from strategies.ranking import beats, usable
from strategies.space.moves import Moves
from strategies.space.parameters import Array

RESOLUTION = 1e-7  # points closer than this in every coordinate are as good as one


class Restarting(Strategy):
    """A search that runs in eras, each from scratch.

    `propose` decides on a restart and writes it in the memo; `observe` only follows. So replaying
    corrected results cannot move a restart and orphan the trials after it.

    A memo's `crowd` is how many trials were out at once. They all sample the same state, so a
    method with a shorter memory than that would waste most of a large batch.
    """

    def __init__(self, problem: Problem, options: Any) -> None:
        super().__init__(problem, options)
        self.moves = Moves(self.space)
        self._enter(0)

    @abstractmethod
    def begin(self) -> None:
        """Bind fresh state for `self.era`."""

    @abstractmethod
    def absorb(self, outcome: Outcome) -> None:
        """Take in an outcome of this era, or a foreign one. `self.best` is not yet updated."""

    @abstractmethod
    def breed(self, pending: Sequence[Memo], rng: np.random.Generator) -> tuple[Array, Memo]:
        """One more point and its memo, given the memos of this era's pending trials."""

    @property
    def patience(self) -> int:
        """How many results without progress end an era."""
        return (20 + 2 * self.space.dimension) * self.generation_size

    @property
    def converged(self) -> bool:
        if self.problem.goals > 1:  # a front is never finished
            return False
        return self.stalled > self.patience or self.huddled > 10 + self.generation_size

    def observe(self, outcome: Outcome) -> None:
        era = outcome.memo["era"] if outcome.memo else self.era
        if era > self.era:
            self._enter(era)
        if era == self.era and usable(outcome, self.space):
            self.absorb(outcome)
            self._track_progress(outcome)

    def propose(
        self, count: int, pending: Sequence[Proposal], rng: np.random.Generator
    ) -> list[Proposal]:
        memos = [each.memo for each in pending if each.memo]
        era = max([self.era + int(self.converged), *(memo["era"] for memo in memos)])
        search = self
        if era > self.era:
            search = copy.copy(self)
            search._enter(era)
        memos = [memo for memo in memos if memo["era"] == era]
        crowd = len(memos) + count
        proposals = []
        for _ in range(count):
            point, memo = search.breed(memos, rng)
            memo |= {"era": era, "crowd": crowd}
            memos.append(memo)
            proposals.append(Proposal(point, memo))
        return proposals

    def anywhere(self, rng: np.random.Generator) -> Array:
        return self.space.sample(1, rng)[0]

    def _enter(self, era: int) -> None:
        self.era = era
        self.best: Outcome | None = None
        self.stalled = 0  # own results since the best point last moved
        self.huddled = 0  # own results in a row at the best point
        self.begin()

    def _track_progress(self, outcome: Outcome) -> None:
        apart = self.best is None or abs(outcome.point - self.best.point).max() > RESOLUTION
        if outcome.memo:
            self.stalled += 1
            self.huddled = 0 if apart else self.huddled + 1
        if beats(outcome, self.best):
            self.best = outcome
            if apart:
                self.stalled = self.huddled = 0
