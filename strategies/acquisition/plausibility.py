"""Where the optimum is likely to lie, apart from what a model says.

Its logarithm is added to that of expected improvement, as in Hvarfner et al. (2022), "πBO". An
unsure model finds corners and far places the most promising, and they seldom are. Unlike a box,
this gives way once the model has evidence, or expects little more near the best point.
"""

import numpy as np

from strategies.acquisition.improvement import Score
from strategies.space.cube import Space
from strategies.space.parameters import Array
from strategies.surrogate.inputs import is_coarse

# The cost, in natural logarithms, of each squared distance (where a number's range is 1).
FROM_CENTRE, FROM_BEST = 3.5, 3.0
FROM_GUESS, OFF_GUESS = 16.0, 0.7  # likewise, and of another label than the guessed one
GUESS_WORTH = 8  # results
BEATEN = 0.6  # what is left of the belief in a guess after each better result
OTHER_LABEL = 0.1


def plausibility(space: Space, best: Array, centring: float = 1.0) -> Score:
    """A few listed levels are all meant to be tried, so they cost nothing."""
    is_ranged = ~space.is_label & ~is_coarse(space)
    from_centre = centring * FROM_CENTRE * ~space.is_guessed
    best = best.clip(0, 1)  # an imported result may lie far outside

    def score(points: Array) -> Array:
        numbers = from_centre * (points - 0.5) ** 2 + FROM_BEST * (points - best) ** 2
        other_labels = (points != best)[:, space.is_label].sum(axis=1)
        return -numbers @ is_ranged - OTHER_LABEL * other_labels

    return score


def nearness_to_guess(space: Space, points: Array, ranks: Array) -> Score:
    """The user's own belief. It fades with each result, and quickly with those that beat it.

    As it fades, the liking for the centre returns.
    """
    distances = np.abs(points - space.centre).clip(max=1) @ space.is_guessed
    better = np.count_nonzero(ranks < ranks[distances.argmin()])
    belief = GUESS_WORTH / (GUESS_WORTH + len(ranks)) * BEATEN**better
    from_centre = FROM_CENTRE * (1 - belief) * (~space.is_label & ~is_coarse(space))

    def score(points: Array) -> Array:
        offsets = points - space.centre
        costs = np.where(space.is_label, OFF_GUESS * (offsets != 0), FROM_GUESS * offsets**2)
        return -(belief * costs + from_centre * (points - 0.5) ** 2) @ space.is_guessed

    return score
