"""Particle swarm optimisation with inertia (Kennedy and Eberhart 1995; Shi and Eberhart 1998)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from strategies.base import Memo, Options, Outcome, Problem, option
from strategies.population.pool import HANDLES, Pool, population_for
from strategies.ranking import beats, order, ranked
from strategies.restarts import Restarting
from strategies.space.parameters import Array

TOP_SPEED = 0.25


@dataclass(frozen=True)
class PsoOptions(Options):
    particles: int | None = option(
        None, "the size of the swarm; by default 12 to 48, or the workers", low=2, high=100_000
    )
    inertia: float = option(0.6, "the share of its velocity that a particle keeps", low=0, high=1)
    personal: float = option(1.6, "the pull of a particle's own best point", low=0, high=4)
    social: float = option(1.6, "the pull of its neighbourhood's best point", low=0, high=4)
    neighbourhood: Literal["global", "ring"] = option(
        "global", "whom a particle follows; a ring is slower and harder to trap"
    )
    lifetime: int = option(30, "moves without progress before a particle is reborn", low=1)

    def resolved(self, problem: Problem) -> Self:
        return replace(self, particles=self.particles or population_for(problem, 12))


@dataclass(slots=True)
class Particle:
    position: Array
    velocity: Sequence[float]
    best: Outcome
    stuck: int = 0  # moves since `best`


class ParticleSwarm(Restarting):
    """Particle swarm: points fly towards their own best and their neighbours' best.

    Use it for hundreds to many thousands of cheap trials on many workers.
    """

    options_type = PsoOptions
    handles = HANDLES

    def begin(self) -> None:
        self.swarm: dict[int, Particle] = {}
        self.turns = dict.fromkeys(range(self.options.particles))  # who has waited longest first
        self.front = Pool(elites=self.options.particles, recent=0, goals=self.problem.goals)

    @property
    def generation_size(self) -> int:
        return self.options.particles

    def breed(self, pending: Sequence[Memo], rng: np.random.Generator) -> tuple[Array, Memo]:
        flying = Counter([memo["particle"] for memo in pending])
        idle = next((each for each in self.turns if each not in flying), None)
        index = min(self.turns, key=flying.__getitem__) if idle is None else idle
        particle = self.swarm.get(index)
        if particle is None or self._is_dead(particle):
            return self.anywhere(rng), {"particle": index}
        point, velocity = self._fly(particle, self._leader(index, rng).point, rng)
        return point, {"particle": index, "velocity": velocity.tolist()}

    def absorb(self, outcome: Outcome) -> None:
        if self.problem.goals > 1:
            self.front.add(outcome)
        index = outcome.memo["particle"] if outcome.memo else self._place_for(outcome)
        if index is None:
            return
        self.turns[index] = self.turns.pop(index)
        velocity = outcome.memo and outcome.memo.get("velocity")
        particle = self.swarm.get(index)
        if particle is None or not velocity:
            if particle is None or self._is_dead(particle) or not beats(particle.best, outcome):
                still = [0.0] * self.space.dimension
                self.swarm[index] = Particle(outcome.point, still, outcome)
            return
        particle.position, particle.velocity = outcome.point, velocity
        particle.stuck += 1
        if outcome.losses != particle.best.losses and not beats(particle.best, outcome):
            particle.best, particle.stuck = outcome, 0

    def _place_for(self, newcomer: Outcome) -> int | None:
        """The particle that a foreign result replaces: one unborn, or else the worst."""
        if len(self.swarm) < self.options.particles:
            return next(index for index in self.turns if index not in self.swarm)
        bests = [particle.best for particle in self.swarm.values()]
        return [*self.swarm, None][order([*bests, newcomer], self.problem.goals)[-1]]

    def _is_dead(self, particle: Particle) -> bool:
        stuck = particle.stuck >= self.options.lifetime and particle.best is not self.best
        return stuck or self.best is None

    def _leader(self, index: int, rng: np.random.Generator) -> Outcome:
        if self.options.neighbourhood == "ring":
            ring = [(index + side) % self.options.particles for side in (-1, 0, 1)]
            bests = [self.swarm[each].best for each in ring if each in self.swarm]
            return ranked(bests, self.problem.goals)[0]
        if front := self.front.ranked():
            return front[rng.integers(len(front), size=2).min()]
        return self.best or self.swarm[index].best

    def _fly(
        self, particle: Particle, leader: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """The next position and velocity: v ← w v + c₁ r₁ (own - x) + c₂ r₂ (leader - x)."""
        options, x = self.options, particle.position
        own = leader if particle.best.losses is None else particle.best.point
        r_1, r_2 = rng.random((2, len(x)))
        pulls = options.personal * r_1 * (own - x) + options.social * r_2 * (leader - x)
        velocity = options.inertia * np.array(particle.velocity) + pulls
        if not velocity.any():  # a leader at rest would never leave its place
            velocity = TOP_SPEED * (r_1 - r_2) * rng.random() ** 2
        velocity = velocity.clip(-TOP_SPEED, TOP_SPEED)
        point = self.moves.stir(x + velocity, 0.0, rng)
        velocity[(point == 0) | (point == 1)] *= -0.5
        if len(labels := self.moves.labels):
            copied = np.where(r_1 < r_2, leader, own)[labels]
            point[labels] = self.moves.relabel(copied, 0.0, rng)
            velocity[labels] = 0
        return point, velocity
