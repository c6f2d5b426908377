"""Where the optimum is likely to lie, apart from what a model says.

Its logarithm is added to that of expected improvement, as in Hvarfner et al. (2022), "πBO". An
unsure model finds corners and far places the most promising, and they seldom are. Unlike a box,
this gives way once the model has evidence, or expects little more near the best point.
"""

from strategies.acquisition.improvement import Score
from strategies.space.cube import Space
from strategies.space.parameters import Array
from strategies.surrogate.inputs import is_coarse

# The cost, in natural logarithms, of each squared distance (where a number's range is 1).
FROM_CENTRE, FROM_BEST = 3.2, 3.1
OTHER_LABEL = 0.12


def plausibility(space: Space, best: Array, strength: float = 1.0) -> Score:
    """A few listed levels are all meant to be tried, so they cost nothing."""
    is_ranged = ~space.is_label & ~is_coarse(space)
    best = best.clip(0, 1)  # an imported result may lie far outside

    def score(points: Array) -> Array:
        numbers = FROM_CENTRE * (points - 0.5) ** 2 + FROM_BEST * (points - best) ** 2
        other_labels = (points != best)[:, space.is_label].sum(axis=1)
        return -strength * numbers @ is_ranged - OTHER_LABEL * other_labels

    return score
