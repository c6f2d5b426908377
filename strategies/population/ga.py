"""A real-coded genetic algorithm, with the blend crossover of Eshelman and Schaffer (1993)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from strategies.base import Memo, Options, Outcome, Problem, option
from strategies.population import selection
from strategies.population.pool import HANDLES, Pool, population_for
from strategies.ranking import beats
from strategies.restarts import Restarting
from strategies.space.moves import WIDEST_STEP, steered
from strategies.space.parameters import Array

BLEND = 0.35  # α: how far beyond its parents a child may lie, as a share of their distance
STUCK_GENERATIONS = 5  # without progress, after which half the mutations are widened


@dataclass(frozen=True)
class GaOptions(Options):
    population: int | None = option(
        None, "children per generation; by default 12 to 48, or the workers", low=2, high=100_000
    )
    elites: int | None = option(
        None, "how many of the best survive besides; by default half that", low=0, high=100_000
    )
    selection: Literal["tournament", "rank", "proportional"] = option(
        "tournament", "how parents are chosen"
    )
    entrants: int = option(4, "the size of a tournament", low=1, high=1000)
    first_chance: float = option(0.25, "P: rank selection's chance for the best", low=0.01, high=1)
    diversity: bool = option(False, "rank mates by their distance as well as their quality")
    crossover: float = option(0.9, "the chance that a child has two parents", low=0, high=1)
    mutation: float | None = option(
        None, "the chance that a gene mutates; by default 1 / parameters", low=0, high=1
    )
    step: float = option(0.15, "the first mutation step, as a share of range", low=1e-6, high=0.5)

    def resolved(self, problem: Problem) -> Self:
        population = self.population or population_for(problem, 12)
        elites = population if problem.goals > 1 else population // 2
        return replace(
            self,
            population=population,
            elites=elites if self.elites is None else self.elites,
            mutation=1 / problem.space.dimension if self.mutation is None else self.mutation,
        )


class GeneticAlgorithm(Restarting):
    """A genetic algorithm: selection, crossover and mutation, with elitism.

    Use it for hundreds of trials or more, on spaces with many labels and integers.
    """

    options_type = GaOptions
    handles = HANDLES

    def begin(self) -> None:
        options = self.options
        self.pool = Pool(
            elites=options.elites, recent=options.population, goals=self.problem.goals
        )
        self.step: float = options.step

    @property
    def generation_size(self) -> int:
        return self.options.population

    def absorb(self, outcome: Outcome) -> None:
        if outcome.memo and "step" in outcome.memo:
            rivals = sum(beats(each, outcome) for each in self.pool.members)
            success = outcome.losses is not None and rivals <= len(self.pool) // 4
            damping = self.options.population / 4
            self.step = steered(
                self.step, outcome.memo["step"], success, rate=0.3, damping=damping
            )
        self.pool.add(outcome)

    def breed(self, pending: Sequence[Memo], rng: np.random.Generator) -> tuple[Array, Memo]:
        members = self.pool.ranked()
        if not members or len(self.pool) < self.options.population // 2:
            return self.anywhere(rng), {}
        chances = self.chances(members)
        parent = child = members[selection.draw(chances, rng)].point
        if len(members) > 1 and rng.random() < self.options.crossover:
            child = self.cross(parent, self._mate(parent, members, chances, rng), rng)
        mutates = rng.random(len(child)) < self.options.mutation
        if child is parent and self.options.mutation:  # a plain copy would be a wasted turn
            mutates[rng.integers(len(child))] = True
        step = self.mutation_step(rng)
        child = self.moves.mutate(child, step * mutates, rng)
        return child, {"step": step} if mutates.any() else {}

    def chances(self, members: list[Outcome]) -> Array:
        if self.options.selection == "tournament":
            return selection.tournament(len(members), self.options.entrants)
        if self.options.selection == "rank":
            return selection.by_rank(len(members), self.options.first_chance)
        if self.problem.goals > 1:  # with no single loss, the place in the ranking stands in
            return selection.proportional(np.arange(float(len(members))))
        return selection.proportional(np.array([each.loss for each in members]))

    def cross(self, one: Array, other: Array, rng: np.random.Generator) -> Array:
        """Numbers blended between the parents and a little beyond; labels from either."""
        shares = rng.uniform(-BLEND, 1 + BLEND, len(one))
        shares[self.moves.labels] = shares[self.moves.labels] > 0.5
        return one + shares * (other - one)

    def mutation_step(self, rng: np.random.Generator) -> float:
        """The adapted step or, ever more often while stuck, any between that and the widest."""
        stuck = self.stalled / self.options.population if self.problem.goals == 1 else 1
        if rng.random() < stuck / (stuck + STUCK_GENERATIONS):
            return self.step * (WIDEST_STEP / self.step) ** rng.random() ** 0.5
        return self.step

    def _mate(
        self, parent: Array, members: list[Outcome], chances: Array, rng: np.random.Generator
    ) -> Array:
        others = [each.point for each in members if each.point is not parent] or [parent]
        place = min(selection.draw(chances, rng), len(others) - 1)
        if self.options.diversity:
            gaps = np.array(others) - parent
            distances = np.where(self.space.is_label, gaps != 0, gaps**2).sum(axis=1)
            place = selection.by_quality_and_diversity(distances)[place]
        return others[place]
