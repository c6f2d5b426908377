"""The standard test functions, with their usual ranges and known minima.

Each reads the parameters x1, x2, ... and is named in a campaign file like any objective:
`objective: objectives.functions:branin`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

type Params = dict[str, float]


def _vector(params: Params) -> np.ndarray:
    return np.array([params[f"x{i + 1}"] for i in range(len(params))])


def sphere(params: Params) -> float:
    return float(np.sum(_vector(params) ** 2))


def rosenbrock(params: Params) -> float:
    x = _vector(params)
    return float(np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2))


def rastrigin(params: Params) -> float:
    x = _vector(params)
    return float(np.sum(x**2 + 10 * (1 - np.cos(2 * np.pi * x))))


def ackley(params: Params) -> float:
    x = _vector(params)
    funnel = 20 * (1 - np.exp(-0.2 * np.sqrt(np.mean(x**2))))
    return float(funnel + np.e - np.exp(np.mean(np.cos(2 * np.pi * x))))


def branin(params: Params) -> float:
    x1, x2 = _vector(params)
    valley = x2 - 5.1 / (4 * np.pi**2) * x1**2 + 5 / np.pi * x1 - 6
    return float(valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x1) + 10)


def six_hump_camel(params: Params) -> float:
    x1, x2 = _vector(params)
    return float((4 - 2.1 * x1**2 + x1**4 / 3) * x1**2 + x1 * x2 + 4 * (x2**2 - 1) * x2**2)


def hartmann3(params: Params) -> float:
    depths = np.array([1.0, 1.2, 3.0, 3.2])
    sharpness = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    centres = 1e-4 * np.array(
        [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    )
    return float(-depths @ np.exp(-np.sum(sharpness * (_vector(params) - centres) ** 2, axis=1)))


@dataclass(frozen=True)
class Known:
    """A function in one number of dimensions, with where its minimum lies."""

    objective: Callable[[Params], float]
    ranges: list[tuple[float, float]]
    minimiser: list[float]
    minimum: float

    @property
    def parameters(self) -> dict[str, dict[str, float]]:
        """The ranges as a campaign takes them."""
        return {
            f"x{i + 1}": {"min": low, "max": high} for i, (low, high) in enumerate(self.ranges)
        }


KNOWN = {
    "sphere": Known(sphere, [(-5.12, 5.12)] * 3, [0] * 3, 0),
    "rosenbrock": Known(rosenbrock, [(-2.048, 2.048)] * 3, [1] * 3, 0),
    "rastrigin": Known(rastrigin, [(-5.12, 5.12)] * 3, [0] * 3, 0),
    "ackley": Known(ackley, [(-32.768, 32.768)] * 3, [0] * 3, 0),
    "branin": Known(branin, [(-5, 10), (0, 15)], [np.pi, 2.275], 0.397887),
    "six_hump_camel": Known(six_hump_camel, [(-3, 3), (-2, 2)], [0.0898, -0.7126], -1.031628),
    "hartmann3": Known(hartmann3, [(0, 1)] * 3, [0.114614, 0.555649, 0.852547], -3.86278),
}
