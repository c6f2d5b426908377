"""Fogel's evolutionary programming, as set out by Bäck and Schwefel (1993).

Meta-EP mutates its step sizes log-normally, as in Yao, Liu and Lin (1999).
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from strategies.base import Memo, Options, Outcome, Problem, option
from strategies.population.pool import HANDLES, inherited, population_for
from strategies.ranking import ranked
from strategies.restarts import Restarting
from strategies.space.moves import WIDEST_STEP, self_adapted
from strategies.space.parameters import Array


@dataclass(frozen=True)
class EpOptions(Options):
    population: int | None = option(
        None, "μ; by default 6 to 24, or the workers", low=1, high=100_000
    )
    variant: Literal["meta", "classical"] = option(
        "meta", "step sizes evolve (meta), or variance is linear in the parent's loss (classical)"
    )
    opponents: int = option(10, "q: how many rivals each member meets", low=1, high=1000)
    step: float = option(0.15, "the first step size, as a share of each range", low=1e-6, high=0.5)
    least_step: float | None = option(
        None, "the smallest step size; by default 1e-5 (meta) or 0.02", low=1e-9, high=0.5
    )

    def resolved(self, problem: Problem) -> Self:
        return replace(
            self,
            population=self.population or population_for(problem, 6),
            least_step=self.least_step or (1e-5 if self.variant == "meta" else 0.02),
        )


class EvolutionaryProgramming(Restarting):
    """Evolutionary programming: mutation alone, and survival by tournament.

    Use it for thousands of trials where mixing two good points makes no sense.
    """

    options_type = EpOptions
    handles = HANDLES

    def begin(self) -> None:
        self.parents: list[Outcome] = []  # best first
        self.offspring: list[Outcome] = []
        self.generation = 0
        self.first_spread = 0.0  # of the losses: the unit of classical EP's fitness
        self.first_steps = [self.options.step] * self.space.dimension

    @property
    def generation_size(self) -> int:
        return self.options.population

    def absorb(self, outcome: Outcome) -> None:
        size, goals = self.options.population, self.problem.goals
        if outcome.memo is None or len(self.parents) < size:
            if outcome.losses is not None and not outcome.repeated:
                self.parents = ranked([*self.parents, outcome], goals)[:size]
                self.first_spread = max(self.first_spread, self._fitness(self.parents[-1]))
            return
        self.offspring.append(outcome)
        if len(self.offspring) == size:
            rivals = self.parents + [each for each in self.offspring if not each.repeated]
            rivals = [each for each in ranked(rivals, goals) if each.losses is not None]
            wins = tournament_wins(len(rivals), self.options.opponents, outcome.rng())
            survivors = np.sort(np.argsort(-wins, kind="stable")[:size])
            self.parents, self.offspring = [rivals[i] for i in survivors], []
            self.generation += 1

    def breed(self, pending: Sequence[Memo], rng: np.random.Generator) -> tuple[Array, Memo]:
        if 2 * len(self.parents) <= self.options.population:
            return self.anywhere(rng), {"steps": self.first_steps}
        place = self._next_parent(pending)
        parent = self.parents[place]
        if self.options.variant == "meta":
            steps = self_adapted(inherited(parent, "steps", self.first_steps), rng)
            steps = steps.clip(min=self.options.least_step)
        else:
            steps = np.full(self.space.dimension, self.classical_step(parent))
        memo = {"steps": steps.tolist(), "generation": self.generation, "parent": place}
        return self.moves.mutate(parent.point, steps, rng), memo

    def classical_step(self, parent: Outcome) -> float:
        """√(β F + γ), where the fitness F is 0 for the best parent and 1 for the first worst."""
        fitness = self._fitness(parent) / (self.first_spread or 1.0)
        variance = self.options.step**2 * fitness + self.options.least_step**2
        return min(math.sqrt(variance), WIDEST_STEP)

    def _fitness(self, parent: Outcome) -> float:
        return abs(parent.loss / 2 - self.parents[0].loss / 2)  # halved against overflow

    def _next_parent(self, pending: Sequence[Memo]) -> int:
        """The best of those with the fewest children in this generation."""
        memos = [*pending, *(each.memo or {} for each in self.offspring)]
        children = Counter(
            [memo["parent"] for memo in memos if memo.get("generation") == self.generation]
        )
        return min(range(len(self.parents)), key=children.__getitem__)


def tournament_wins(size: int, opponents: int, rng: np.random.Generator) -> Array:
    """For members ranked best first: how many random opponents each is no worse than."""
    drawn = rng.integers(size, size=(size, opponents))
    return (drawn >= np.arange(size)[:, None]).sum(axis=1, dtype=float)
