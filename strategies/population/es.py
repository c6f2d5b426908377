"""Schwefel's self-adaptive evolution strategy, as set out by Bäck and Schwefel (1993)."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from strategies.base import Memo, Options, Outcome, Problem, option
from strategies.population.pool import HANDLES, Pool, inherited, population_for
from strategies.restarts import Restarting
from strategies.space.moves import self_adapted
from strategies.space.parameters import Array

ANGLE_STEP = math.radians(5)  # β


@dataclass(frozen=True)
class EsOptions(Options):
    parents: int | None = option(None, "μ; by default a quarter of λ", low=1, high=100_000)
    offspring: int | None = option(
        None, "λ; by default 16 to 64, or the workers", low=1, high=100_000
    )
    selection: Literal["comma", "plus"] | None = option(
        None, "comma forgets the parents, plus keeps the best ever; plus only for several goals"
    )
    step: float = option(0.15, "the first step size, as a share of each range", low=1e-6, high=0.5)
    correlated: bool = option(False, "also evolve rotation angles, to follow slanted valleys")

    def __post_init__(self) -> None:
        if self.selection != "plus" and (self.parents or 1) >= (self.offspring or math.inf):
            raise ValueError(
                f"comma selection needs more offspring ({self.offspring}) than parents "
                f"({self.parents or 1}); raise offspring, or use selection: plus"
            )

    def resolved(self, problem: Problem) -> Self:
        several = problem.goals > 1
        selection = self.selection or ("plus" if several else "comma")
        offspring = self.offspring or max(population_for(problem, 16), 4 * (self.parents or 0))
        usual = offspring if several and selection == "plus" else max(1, offspring // 4)
        parents = self.parents or usual
        return replace(self, parents=parents, offspring=offspring, selection=selection)


class EvolutionStrategy(Restarting):
    """An evolution strategy, (μ,λ) or (μ+λ), whose step sizes evolve with its points.

    Use it for thousands of trials on noisy or rugged problems.
    """

    options_type = EsOptions
    handles = HANDLES

    def begin(self) -> None:
        options, goals = self.options, self.problem.goals
        if options.selection == "plus":
            self.pool = Pool(elites=options.parents, recent=0, goals=goals)
        else:
            self.pool = Pool(elites=0, recent=options.offspring, goals=goals)
        self.first_steps = [options.step] * self.space.dimension
        self.first_angles = [0.0] * math.comb(len(self.moves.numbers), 2)

    @property
    def generation_size(self) -> int:
        return self.options.offspring

    def absorb(self, outcome: Outcome) -> None:
        if outcome.memo and self.options.selection == "comma":
            self.pool.size = max(self.options.offspring, outcome.memo["crowd"])
        self.pool.add(outcome)

    def breed(self, pending: Sequence[Memo], rng: np.random.Generator) -> tuple[Array, Memo]:
        parents = self.pool.ranked()[: self.options.parents]
        if not parents or len(self.pool) < self.options.parents:
            return self.anywhere(rng), self._memo(self.first_steps, self.first_angles)
        point, steps = self.recombine(parents, rng)
        steps = self_adapted(steps, rng)
        move = steps * rng.standard_normal(len(point))
        angles = self.first_angles
        if self.options.correlated:
            mean = np.mean([inherited(each, "angles", angles) for each in parents], axis=0)
            angles = (mean + ANGLE_STEP * rng.standard_normal(len(angles))).tolist()
            move[self.moves.numbers] = rotated(move[self.moves.numbers].tolist(), angles)
        return self.moves.shift(point, move, steps, rng), self._memo(steps.tolist(), angles)

    def recombine(self, parents: list[Outcome], rng: np.random.Generator) -> tuple[Array, Array]:
        """Each variable from a parent drawn for it alone, and the parents' mean step sizes."""
        if self.problem.goals > 1:  # blending a whole front would lose its spread
            parents = [parents[i] for i in rng.integers(len(parents), size=2)]
        points = np.array([each.point for each in parents])
        donors = rng.integers(len(parents), size=self.space.dimension)
        steps = np.array([inherited(each, "steps", self.first_steps) for each in parents])
        return points[donors, np.arange(len(donors))], np.exp(np.log(steps).mean(axis=0))

    def _memo(self, steps: list[float], angles: list[float]) -> Memo:
        return {"steps": steps, "angles": angles} if self.options.correlated else {"steps": steps}


def rotated(move: list[float], angles: Sequence[float]) -> list[float]:
    """Turn a move, in place, through one angle in the plane of each pair of axes."""
    for (i, j), angle in zip(itertools.combinations(range(len(move)), 2), angles, strict=True):
        cos, sin = math.cos(angle), math.sin(angle)
        move[i], move[j] = cos * move[i] - sin * move[j], sin * move[i] + cos * move[j]
    return move
