"""What a point is worth trying for, given a normal prediction. Higher is better."""

from collections.abc import Callable

import numpy as np
from scipy.special import erfcx, log_ndtr

from strategies.space.parameters import Array
from strategies.surrogate.model import Model

type Score = Callable[[Array], Array]  # from points, as rows, to one number each
ELBOW_ROOM = 0.12


def log_expected_improvement(means: Array, deviations: Array, best: Array | float) -> Array:
    """Ament et al. (2023), "Unexpected improvements to expected improvement", equation 9."""
    z = (best - means) / deviations
    # h(z) = φ(z) + z Φ(z) equals z + h(-z), so only the lower tail needs care.
    tail = np.minimum(np.abs(z), 1e6)
    ratio = np.maximum(0.3989422804014327 - tail * erfcx(tail / np.sqrt(2)) / 2, 1e-13)
    log_h = np.log(ratio) - z**2 / 2
    above = z > 0
    log_h[above] = np.log(z[above] + np.exp(log_h[above]))
    return log_h + np.log(deviations)


def log_probability_of_improvement(means: Array, deviations: Array, best: Array | float) -> Array:
    return log_ndtr((best - means) / deviations)


def crowding(model: Model, pending: Array) -> Score:
    """A steep cost of being much nearer to a pending trial than results there are to it.

    Believing alone allows that where the model is very sure, and the second trial is then wasted.
    """
    if not len(pending):
        return lambda points: np.zeros(len(points))
    to_results = np.sort(model.kernel.metric.between(pending, model.points), axis=1)
    neighbour = min(pending.shape[1] + 1, len(model.points) - 1)
    room = ELBOW_ROOM**2 * to_results[:, neighbour] + 1e-30

    def cost(points: Array) -> Array:
        nearness = (model.kernel.metric.between(points, pending) / room).min(axis=1)
        return 1e6 * np.maximum(1 - nearness, 0) ** 2

    return cost
