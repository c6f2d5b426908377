"""The point that the user would run today."""

import numpy as np

from strategies.space.cube import Space
from strategies.space.parameters import Params


def guessed_point(space: Space, guesses: Params) -> Params:
    """With the middle of each range that has no guess, moved as far as the constraints need."""
    point = space.centre[None]
    repaired = space.repair(point, np.random.default_rng(0), space.is_guessed)
    [params] = space.decode(repaired)
    is_kept = dict(zip(space.names, (repaired == point)[0] & space.is_guessed, strict=True))
    # Decoding can move a float by its last digit.
    return {name: guesses[name] if is_kept[name] else value for name, value in params.items()}
