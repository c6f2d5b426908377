"""The best point within the limits, by sequential quadratic programming on the models.

It is often a sharp corner, which a search of the acquisition score alone finds only roughly.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.optimize import minimize

from strategies.acquisition.search import Box
from strategies.space.cube import Space
from strategies.space.parameters import Array

DIFFERENCE = 1e-6


def best_corner(space: Space, outputs: Callable[[Array], Array], start: Array, box: Box) -> Array:
    """`outputs` gives a row of losses for some points, and then a row for each margin."""
    free = ~space.is_label & space.active(start[None])[0] & (box.low < box.high)
    if not free.any():
        return start
    offsets = np.vstack([np.zeros(len(start)), DIFFERENCE * np.eye(len(start))[free]])
    columns, point = np.append(True, free), start.clip(box.low, box.high)

    @lru_cache(maxsize=1)
    def tangents(*x: float) -> dict[str, Array]:
        """Rows of a value and its slopes, with the signs that SLSQP expects."""
        point[free] = x
        rows = outputs(point + offsets)
        rows[:, 1:] = (rows[:, 1:] - rows[:, :1]) / DIFFERENCE
        below, equal = (known[:, columns] for known in space.tangents(point))
        return {"loss": rows[0], "ineq": -np.vstack([rows[1:], below]), "eq": equal}

    def constraint(kind: str) -> dict[str, object]:
        return {
            "type": kind,
            "fun": lambda x: tangents(*x)[kind][:, 0],
            "jac": lambda x: tangents(*x)[kind][:, 1:],
        }

    point[free] = minimize(
        lambda x: (tangents(*x)["loss"][0], tangents(*x)["loss"][1:].copy()),
        point[free],
        jac=True,
        method="SLSQP",
        bounds=list(zip(box.low[free], box.high[free], strict=True)),
        constraints=[constraint("ineq"), constraint("eq")],
        options={"maxiter": 12, "ftol": 1e-7},
    ).x
    return np.where(np.isfinite(point), point, start)
