"""Problems on which to count evaluations. None was among those that `auto` was tuned on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import ioh
import numpy as np

from objectives import drug_mixture
from strategies.space.parameters import Array

type Values = dict[str, Any]


@dataclass(frozen=True)
class Case:
    name: str
    group: str
    parameters: dict[str, Values]  # as in a campaign file
    loss: Callable[[Values], float]  # without noise
    budget: int
    noise: float = 0.0
    workers: int = 1

    @property
    def suits_local_methods(self) -> bool:
        is_plain = all(each.keys() == {"min", "max"} for each in self.parameters.values())
        return is_plain and self.workers == 1


def on_box(
    name: str, group: str, function: Callable[[Array], float], bounds: list[Any], **facts: Any
) -> Case:
    parameters = {f"x{i}": {"min": low, "max": high} for i, (low, high) in enumerate(bounds)}

    def loss(values: Values) -> float:
        return float(function(np.array([values[name] for name in parameters])))

    return Case(name, group, parameters, loss, **facts)


def bbob(name: str, group: str, number: int, dimension: int, **facts: Any) -> Case:
    function = ioh.get_problem(number, instance=1001, dimension=dimension)
    return on_box(name, group, function, [(-5, 5)] * dimension, **facts)


def dixon_price(x: Array) -> float:
    return (x[0] - 1) ** 2 + np.arange(2, len(x) + 1) @ (2 * x[1:] ** 2 - x[:-1]) ** 2


def trid(x: Array) -> float:
    return ((x - 1) ** 2).sum() - x[1:] @ x[:-1]


def zakharov(x: Array) -> float:
    weighted = np.arange(1, len(x) + 1) @ x / 2
    return x @ x + weighted**2 + weighted**4


def michalewicz(x: Array) -> float:
    return -np.sin(x) @ np.sin(np.arange(1, len(x) + 1) * x**2 / np.pi) ** 20


def therapy(doses: Array) -> float:
    killed, toxicity = drug_mixture.true_response(*doses)
    return toxicity - killed


CATALYSTS = {"Pd": (1.0, 0.3), "Ni": (0.3, 0.05), "Cu": (0.1, 0.2), "Fe": (0.6, 0.6)}


def lost_yield(values: Values) -> float:
    """The percentage that is not B after A → B → C, with rates that follow Arrhenius's law."""
    warmth = 1 / 350 - 1 / (values["temperature"] + 273)
    making, spoiling = np.exp([4000 * warmth, 7000 * warmth]) * CATALYSTS[values["catalyst"]] / 20
    making *= values["loading"] / (1 + values["loading"] ** 2 / 4)
    left = np.exp(-making * values["minutes"]) - np.exp(-spoiling * values["minutes"])
    return 100 - 100 * making / (spoiling - making) * left


@cache
def _regression_data() -> tuple[Array, Array]:
    from sklearn.datasets import make_friedman3

    features, targets = make_friedman3(500, noise=0.1, random_state=0)
    return (features - features.mean(axis=0)) / features.std(axis=0), targets


def _held_out_error(model: Any) -> float:
    features, targets = _regression_data()
    predicted = model.fit(features[:200], targets[:200]).predict(features[200:])
    return float(np.mean((predicted - targets[200:]) ** 2))


def support_vectors(values: Values) -> float:
    from sklearn.svm import NuSVR

    return _held_out_error(NuSVR(**values, max_iter=5000))


def boosting(values: Values) -> float:
    from sklearn.ensemble import GradientBoostingRegressor

    return _held_out_error(GradientBoostingRegressor(**values, n_estimators=12, random_state=0))


SUPPORT_VECTORS = {
    "C": {"min": 1e-3, "max": 1e3, "log": True},
    "gamma": {"min": 1e-4, "max": 100, "log": True},
    "nu": {"min": 0.05, "max": 1},
}
BOOSTING = {
    "learning_rate": {"min": 0.01, "max": 1, "log": True},
    "max_depth": {"min": 1, "max": 8, "type": "int"},
    "min_samples_leaf": {"min": 1, "max": 40, "type": "int"},
    "max_features": {"min": 1, "max": 4, "type": "int"},
    "subsample": {"min": 0.2, "max": 1},
}
REACTION: dict[str, Values] = {
    "catalyst": {"values": list(CATALYSTS)},
    "temperature": {"min": 20, "max": 140},
    "minutes": {"min": 1, "max": 240, "log": True},
    "loading": {"min": 0.1, "max": 5},
}
CASES = [  # the first of each group is in the quick run
    on_box("trid", "smooth", trid, [(-25, 25)] * 5, budget=60),
    on_box("dixon-price", "smooth", dixon_price, [(-6, 10)] * 4, budget=60),
    bbob("sharp ridge", "smooth", 13, 3, budget=60),
    bbob("rotated rastrigin", "rugged", 15, 3, budget=60),
    bbob("büche-rastrigin", "rugged", 4, 4, budget=80),
    on_box("michalewicz", "rugged", michalewicz, [(0, np.pi)] * 4, budget=80),
    Case("support vectors", "tuning", SUPPORT_VECTORS, support_vectors, budget=40),
    Case("boosting", "tuning", BOOSTING, boosting, budget=50),
    Case("reaction", "lab", REACTION, lost_yield, budget=48, noise=2, workers=4),
    on_box("therapy", "lab", therapy, [(0, 10)] * 3, budget=48, noise=0.02),
    on_box("zakharov", "parallel", zakharov, [(-5, 10)] * 4, budget=64, workers=8),
    bbob("bent cigar", "parallel", 12, 4, budget=96, workers=16),
]
LONG = [
    bbob(name, "rugged", number, 5, budget=1000)
    for name, number in {
        "rotated rastrigin": 15,
        "weierstrass": 16,
        "schaffer": 17,
        "schwefel": 20,
        "gallagher": 21,
        "lunacek": 24,
    }.items()
]
