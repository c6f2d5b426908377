"""What the population methods share."""

import math
from typing import Any

import numpy as np

from strategies.base import Feature, Outcome, Problem
from strategies.ranking import order, ranked
from strategies.space.parameters import Array

HANDLES = frozenset({Feature.SEVERAL_GOALS, Feature.ONLY_LABELS})


def population_for(problem: Problem, least: int) -> int:
    """A default size: larger for a long campaign or a front to cover, and one for every worker."""
    for_budget = min(4 * least, round(least * math.sqrt((problem.budget or 0) / 1000)))
    return max(least * min(problem.goals, 2), for_budget, problem.workers)


def inherited(outcome: Outcome, trait: str, default: Any) -> Array:
    """What an individual carries in its memo; a foreign one has the default."""
    return np.array(outcome.memo[trait] if outcome.memo else default)


class Pool:
    """The `elites` best outcomes so far, and the `recent` latest of the others.

    This is survival one result at a time. After a whole generation it equals the textbook's:
    with no elites (μ,λ), with nothing but elites (μ+λ).
    """

    def __init__(self, *, elites: int, recent: int, goals: int) -> None:
        self.elites, self.size, self.goals = elites, elites + recent, goals
        self.members: list[Outcome] = []  # oldest first

    def __len__(self) -> int:
        return len(self.members)

    def add(self, outcome: Outcome) -> None:
        if outcome.repeated and self.elites:  # copies would crowd out the other elites
            return
        self.members.append(outcome)
        while len(self.members) > self.size:
            ranking = order(self.members, self.goals)
            # Imports come in no meaningful order, so of them the best are kept, not the latest.
            del self.members[min(ranking[self.elites :]) if outcome.memo else ranking[-1]]

    def ranked(self) -> list[Outcome]:
        """The members that did not fail, best first."""
        return [each for each in ranked(self.members, self.goals) if each.losses is not None]
