"""What relaxing each constraint would buy, from the Karush-Kuhn-Tucker conditions.

Nocedal and Wright (2006), "Numerical optimization", theorem 12.1 and section 12.8: at an optimum
the goal's gradient is balanced by those of the active constraints, and their weights are prices.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import lsq_linear

from strategies.space.cube import Space
from strategies.space.parameters import Array, Mask

STEP = 0.005  # of each range, for finite differences
NEAR = 0.03  # a limit this close, as a share of the ranges, is pressed against


def multipliers(
    space: Space, point: Array, outputs: Callable[[Array], Array], is_equality: Mask
) -> tuple[Mask, Array]:
    """Which constraints are active at a point, and the fall in loss per unit of relaxing each.

    `outputs` gives, for each of some points, the loss and then the constraints' margins.
    """
    point = point.clip(0, 1)
    steps = np.array([max(STEP, 1 / (each.levels or np.inf)) for each in space.parameters])
    free = np.flatnonzero(~space.is_label & space.active(point[None])[0])
    below, above = (_moved(space, point, free, way * steps) for way in (-1, 1))
    spans = (above - below).sum(axis=1)
    with np.errstate(all="ignore"):
        here, *others = outputs(np.vstack([point, below, above]))
        rises = np.reshape(others, (2, len(free), len(here)))
        slopes = np.nan_to_num((rises[1] - rises[0]) / spans[:, None], posinf=0, neginf=0)
    lengths = np.linalg.norm(slopes[:, 1:], axis=0)
    reach = np.maximum(NEAR * lengths, np.abs(slopes[:, 1:].T * spans / 2).max(axis=1, initial=0))
    is_active = (lengths > 0) & np.isfinite(here[1:]) & (here[1:] > -reach)
    prices = np.zeros(len(lengths))
    if is_active.any():
        walls = np.diag((point[free] > 1 - steps[free]) * 1.0 - (point[free] < steps[free]))
        normals = np.hstack([slopes[:, 1:][:, is_active] / lengths[is_active], walls])
        lowest = np.append(np.where(is_equality[is_active], -np.inf, 0), np.zeros(len(free)))
        scale = np.abs(slopes[:, 0]).max() or 1.0
        weights = lsq_linear(normals, -slopes[:, 0] / scale, (lowest, np.inf), method="bvls").x
        prices[is_active] = scale * weights[: is_active.sum()] / lengths[is_active]
    return is_active, prices


def _moved(space: Space, point: Array, columns: np.ndarray, steps: Array) -> Array:
    """One point for each column, moved along it to a value that it can take."""
    points = np.tile(point, (len(columns), 1))
    for row, column in enumerate(columns):
        position = (point + steps)[[column]].clip(0, 1)
        points[row, column] = space.parameters[column].snap(position)[0]
    return points
