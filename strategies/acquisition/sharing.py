"""The `per_batch` values under which a whole batch is worth most.

A batch is worth the expected improvement of its best trial (Ginsbourger, Le Riche and Carraro
2010), here by sampling, with its trials chosen greedily (Wilson, Hutter and Deisenroth 2018).
"""

import numpy as np
from scipy.special import ndtr

from strategies.acquisition.outlook import Incumbent, Outlook
from strategies.acquisition.search import Box, Search
from strategies.space.parameters import Array
from strategies.surrogate.model import cholesky

MOST_OPTIONS = 8
SHORTLIST = 96  # points under each option
DRAWS = 256


def best_to_share(
    search: Search, outlook: Outlook, anchors: Array, count: int, boldness: float
) -> Array | None:
    """A point with those values. None while there is no single best result to improve on."""
    if not isinstance(outlook.standard, Incumbent):
        return None
    level, goal, whole = outlook.standard.level, outlook.goals[0], Box.whole(search.space)

    def by_promise(points: Array) -> Array:
        means, deviations = goal.predict(points)
        is_hopeless = (outlook.clearances(points) < -2).any(axis=0)
        return points[np.lexsort([means - 2 * boldness * deviations, is_hopeless])]

    ranked = np.vstack([anchors[:1], by_promise(search.candidates(anchors, whole))])
    _, firsts = np.unique(ranked[:, search.space.is_per_batch], axis=0, return_index=True)
    options, normals = (
        ranked[np.sort(firsts)[:MOST_OPTIONS]],
        search.rng.standard_normal((SHORTLIST, DRAWS)),
    )

    def worth(option: Array) -> tuple[int, float]:
        """First whether it leaves enough untried points to fill the batch."""
        search.share(option)
        untried = search.untried(np.unique(search.candidates(anchors, whole), axis=0))
        if not len(points := by_promise(untried)[:SHORTLIST] if len(untried) else untried):
            return 0, 0.0
        spread = goal.amplitude * cholesky(goal.covariance(points), 1e-9) @ normals[: len(points)]
        gains = level - (goal.predict(points)[0][:, None] + boldness * spread)
        gains *= ndtr(outlook.clearances(points)).prod(axis=0)[:, None]
        best = np.zeros(DRAWS)
        for _ in range(min(count, len(points))):
            better = np.maximum(gains, best)
            best = better[better.mean(axis=1).argmax()]
        return min(len(points), count, SHORTLIST), float(best.mean())

    return max(options, key=worth)
