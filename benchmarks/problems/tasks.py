"""The problems. Those marked `tuned` were used while the strategy was being designed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from pymoo.problems import get_problem

from objectives import welded_beam

type Answer = tuple[Sequence[float], Sequence[float]] | None  # losses and margins, or a failure


@dataclass(frozen=True)
class Task:
    name: str
    parameters: dict[str, dict[str, Any]]  # as in a campaign file
    evaluate: Callable[[dict[str, Any]], Answer]
    budget: int
    goals: int = 1
    constraints: int = 0
    tuned: bool = False
    reference: tuple[float, ...] = ()  # of the hypervolume


def on_box(name: str, bounds: Any, function: Callable[..., Answer], **facts: Any) -> Task:
    parameters = {
        f"x{i}": {"min": float(low), "max": float(high)} for i, (low, high) in enumerate(bounds)
    }
    return Task(name, parameters, lambda params: function(*map(params.get, parameters)), **facts)


def from_pymoo(name: str, budget: int, size: int | None = None, **facts: Any) -> Task:
    problem = get_problem(name, n_var=size) if size else get_problem(name)

    def evaluate(*x: float) -> Answer:
        losses, margins = problem.evaluate(np.array(x), return_values_of=["F", "G"])
        return losses.tolist(), margins.tolist()

    facts |= {"budget": budget, "goals": problem.n_obj, "constraints": problem.n_ieq_constr}
    return on_box(name, zip(problem.xl, problem.xu, strict=True), evaluate, **facts)


def gramacy(x: float, y: float) -> Answer:
    """Gramacy et al. (2016)."""
    wave = 1.5 - x - 2 * y - 0.5 * np.sin(2 * np.pi * (x**2 - 2 * y))
    return [x + y], [wave, x**2 + y**2 - 1.5]


def spring(wire: float, coil: float, turns: float) -> Answer:
    """Arora (1989), the tension and compression spring."""
    stress = (4 * coil**2 - wire * coil) / (12566 * (coil * wire**3 - wire**4))
    return [(turns + 2) * coil * wire**2], [
        1 - coil**3 * turns / (71785 * wire**4),
        stress + 1 / (5108 * wire**2) - 1,
        1 - 140.45 * wire / (coil**2 * turns),
        (wire + coil) / 1.5 - 1,
    ]


def beam(weld: float, length: float, height: float, thickness: float) -> Answer:
    got = welded_beam.analyse(
        {"weld": weld, "length": length, "height": height, "thickness": thickness}
    )
    limits = [got["shear"] - 13600, got["bending"] - 30000, got["deflection"] - 0.25]
    return [got["cost"]], [*limits, 6000 - got["buckling_load"], weld - thickness]


def branin(u: float, v: float) -> float:
    x, y = 15 * u - 5, 15 * v
    valley = y - 5.1 / (4 * np.pi**2) * x**2 + 5 / np.pi * x - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x) + 10


def branin_currin(u: float, v: float) -> Answer:
    """Daulton, Balandat and Bakshy (2020)."""
    ratio = np.polyval([2300, 1900, 2092, 60], u) / np.polyval([100, 500, 4, 20], u)
    return [branin(u, v), (1 - np.exp(-0.5 / max(v, 1e-12))) * ratio], []


def four_bar_truss(a: float, b: float, c: float, d: float) -> Answer:
    """Problem RE2-4-1 of Tanabe and Ishibuchi (2020)."""
    volume = 200 * (2 * a + 2**0.5 * b + c**0.5 + d)
    return [volume, 0.01 * (2 / a + 2**1.5 / b - 2**1.5 / c + 2 / d)], []


def vehicle_safety(a: float, b: float, c: float, d: float, e: float) -> Answer:
    """Liao et al. (2008): mass, deceleration and intrusion in a crash."""
    mass = 1640.2823 + np.dot(
        [2.3573285, 2.3220035, 4.5688768, 7.7213633, 4.4559504], [a, b, c, d, e]
    )
    deceleration = 6.5856 + np.dot(
        [1.15, -1.0427, 0.9738, 0.8364, -0.3695, 0.0861, 0.3628, -0.1106, -0.3437, 0.1764],
        [a, b, c, d, a * d, a * e, b * d, a * a, c * c, d * d],
    )
    intrusion = -0.0551 + np.dot(
        [0.0181, 0.1024, 0.0421, -0.0073, 0.024, -0.0118, -0.0204, -0.008, -0.0241, 0.0109],
        [a, b, c, a * b, b * c, b * d, c * d, c * e, b * b, d * d],
    )
    return [mass, deceleration, intrusion], []


@cache
def _digits(rows: int) -> tuple[Any, Any]:
    from sklearn.datasets import load_digits

    pixels, digits = load_digits(return_X_y=True)
    return pixels[:rows] / 16, digits[:rows]


def svm_kernels(params: dict[str, Any]) -> Answer:
    """The held-out squared error of a support vector regression of 'is the digit odd?'."""
    from sklearn.svm import SVR

    pixels, digits = _digits(500)
    odd = digits % 2
    model = SVR(**params, max_iter=5000).fit(pixels[:200], odd[:200])
    return [np.mean((model.predict(pixels[200:]).clip(0, 1) - odd[200:]) ** 2)], []


def choice_of_models(params: dict[str, Any]) -> Answer:
    """The held-out squared error of four regressors on the first data set of Friedman (1991)."""
    from sklearn import datasets, kernel_ridge, linear_model, neighbors, tree

    features, targets = datasets.make_friedman1(400, n_features=7, noise=0.5, random_state=0)
    match params["model"]:
        case "ridge":
            model = linear_model.Ridge(params["penalty"])
        case "neighbours":
            model = neighbors.KNeighborsRegressor(params["k"], weights=params["weights"])
        case "tree":
            model = tree.DecisionTreeRegressor(
                max_depth=params["depth"], min_samples_leaf=params["leaf"], random_state=0
            )
        case _:
            model = kernel_ridge.KernelRidge(params["alpha"], kernel="rbf", gamma=params["gamma"])
    predicted = model.fit(features[:200], targets[:200]).predict(features[200:])
    return [np.mean((predicted - targets[200:]) ** 2)], []


def jenatton(params: dict[str, Any]) -> Answer:
    """Jenatton et al. (2017), the small balanced tree with shared parameters."""
    leaf = next(number for number in range(4) if f"leaf{number}" in params)
    return [params[f"leaf{leaf}"] ** 2 + 0.1 * (leaf + 1) + params[f"shared{leaf // 2}"]], []


def failing(function: Callable[..., float], fails: Callable[..., bool]) -> Callable[..., Answer]:
    return lambda *x: None if fails(*x) else ([function(*x)], [])


def bowl(*x: float) -> float:
    return float(np.sum((np.array(x) - 0.7) ** 2))


def _when(condition: str, low: float, high: float, **more: Any) -> dict[str, Any]:
    return {"min": low, "max": high, "when": condition, **more}


UNIT = [(0, 1)]
CONSTRAINED = [
    on_box("gramacy", UNIT * 2, gramacy, budget=40, constraints=2, tuned=True),
    from_pymoo("g4", 40, tuned=True),
    on_box(
        "welded beam",
        [(0.1, 2), (0.1, 10), (0.1, 10), (0.1, 2)],
        beam,
        budget=40,
        constraints=5,
        tuned=True,
    ),
    from_pymoo("g24", 40),
    from_pymoo("g9", 40),
    from_pymoo("pressure_vessel", 40),
    on_box("spring", [(0.05, 2), (0.25, 1.3), (2, 15)], spring, budget=40, constraints=4),
]
SEVERAL_GOALS = [
    on_box(
        "branin-currin", UNIT * 2, branin_currin, budget=50, goals=2, tuned=True, reference=(18, 6)
    ),
    from_pymoo("zdt1", 50, 5, tuned=True, reference=(1.1, 1.1)),
    from_pymoo("dtlz2", 50, 5, tuned=True, reference=(1.1, 1.1, 1.1)),
    from_pymoo("zdt3", 50, 4, tuned=True, reference=(1.1, 1.1)),
    on_box(
        "four-bar truss",
        [(1, 3), (2**0.5, 3), (2**0.5, 3), (1, 3)],
        four_bar_truss,
        budget=50,
        goals=2,
        tuned=True,
        reference=(3051, 0.0437),
    ),
    on_box(
        "vehicle safety",
        [(1, 3)] * 5,
        vehicle_safety,
        budget=50,
        goals=3,
        tuned=True,
        reference=(1698.55, 11.21, 0.29),
    ),
    from_pymoo("bnh", 50, reference=(150, 55)),
    from_pymoo("welded_beam", 50, reference=(40, 0.017)),
]
CONDITIONAL = [
    Task(
        "svm kernels",
        {
            "kernel": {"values": ["linear", "rbf", "poly", "sigmoid"]},
            "C": {"min": 1e-3, "max": 1e3, "log": True},
            "epsilon": {"min": 1e-3, "max": 0.5, "log": True},
            "gamma": _when('kernel != "linear"', 1e-5, 10, log=True),
            "degree": _when('kernel == "poly"', 2, 5, type="int"),
            "coef0": _when('kernel in ["poly", "sigmoid"]', -1, 1),
        },
        svm_kernels,
        budget=50,
        tuned=True,
    ),
    Task(
        "jenatton",
        {
            "root": {"values": ["left", "right"]},
            "left": {"values": ["a", "b"], "when": 'root == "left"'},
            "right": {"values": ["a", "b"], "when": 'root == "right"'},
            "shared0": _when('root == "left"', 0, 1),
            "shared1": _when('root == "right"', 0, 1),
            "leaf0": _when('left == "a"', -0.7, 1.3),
            "leaf1": _when('left == "b"', -0.7, 1.3),
            "leaf2": _when('right == "a"', -0.7, 1.3),
            "leaf3": _when('right == "b"', -0.7, 1.3),
        },
        jenatton,
        budget=50,
        tuned=True,
    ),
    Task(
        "choice of models",
        {
            "model": {"values": ["ridge", "neighbours", "tree", "kernel ridge"]},
            "penalty": _when('model == "ridge"', 1e-4, 1e3, log=True),
            "k": _when('model == "neighbours"', 1, 50, type="int"),
            "weights": {"values": ["uniform", "distance"], "when": 'model == "neighbours"'},
            "depth": _when('model == "tree"', 1, 12, type="int"),
            "leaf": _when('model == "tree"', 1, 30, type="int"),
            "alpha": _when('model == "kernel ridge"', 1e-7, 100, log=True),
            "gamma": _when('model == "kernel ridge"', 1e-4, 100, log=True),
        },
        choice_of_models,
        budget=50,
    ),
]
FAILING = [  # a third of each space fails
    on_box("edge, 1-d", UNIT, failing(lambda x: -x, lambda x: x > 2 / 3), budget=60, tuned=True),
    on_box(
        "branin, disc",
        UNIT * 2,
        failing(branin, lambda u, v: (u - 0.5) ** 2 + (v - 0.35) ** 2 < 1 / (3 * np.pi)),
        budget=60,
        tuned=True,
    ),
    on_box(
        "bowl beyond a slope, 4-d",
        UNIT * 4,
        failing(bowl, lambda *x: sum(x) > 2.26),
        budget=60,
        tuned=True,
    ),
    on_box("bowl beyond a wall, 6-d", UNIT * 6, failing(bowl, lambda *x: x[2] > 2 / 3), budget=60),
    on_box(
        "bowl between stripes, 3-d",
        UNIT * 3,
        failing(bowl, lambda *x: (2 * x[0]) % 1 > 2 / 3),
        budget=60,
    ),
]
