"""A genetic algorithm's ways to choose a parent: each gives the chances of members, best first.

The rank and rank-space methods are those of Winston, Artificial Intelligence (1992), chapter 25.
"""

import numpy as np

from strategies.space.parameters import Array


def proportional(losses: Array) -> Array:
    """Chances in proportion to fitness, which is how far a loss lies below the worst."""
    fitness = losses.max() / 2 - losses / 2  # halved, so that no difference overflows
    fitness = fitness / fitness.max() if fitness.any() else np.ones(len(losses))
    return fitness / fitness.sum()


def by_rank(size: int, first: float) -> Array:
    """P, (1 - P)P, (1 - P)²P, ..., and all that is left for the last."""
    chances: Array = np.power(1 - first, np.arange(size))
    chances[:-1] *= first
    return chances


def tournament(size: int, entrants: int) -> Array:
    """The chance of being the best of so many, drawn with replacement."""
    none_better = (np.arange(size, -1, -1) / size) ** entrants
    return none_better[:-1] - none_better[1:]


def by_quality_and_diversity(distances: Array) -> list[int]:
    """Members reordered by the sum of their rank in quality and in distance from the chosen."""
    diversity_ranks = np.argsort(np.argsort(-distances, kind="stable"))
    return np.lexsort((diversity_ranks, np.arange(len(distances)) + diversity_ranks)).tolist()


def draw(chances: Array, rng: np.random.Generator) -> int:
    return min(int(chances.cumsum().searchsorted(rng.random(), "right")), len(chances) - 1)
