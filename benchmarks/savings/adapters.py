"""What `auto` saves through each adapter, beside what it saves as a `Campaign`.

python -m benchmarks.savings.adapters [--seeds 5] [--budget 30]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import optuna
from ray import tune
from scipy import stats
from sklearn.base import BaseEstimator

from benchmarks.measure import curve, geometric_mean, saving
from orchestrator import Campaign, minimize
from orchestrator.cli.output import print_table
from orchestrator.integrations.optuna import Sampler
from orchestrator.integrations.sklearn import SearchCV
from orchestrator.integrations.tune import Searcher

type Function = Callable[..., float]
NAMES = ("a", "b", "c")
SHAPES: list[Function] = [
    lambda x: (x**2 * [1, 10, 100]).sum(),
    lambda x: (30 * (x[1:] - x[:-1] ** 2) ** 2 + x[:-1] ** 2).sum(),
    lambda x: (4 * x**2 + 0.3 * (1 - np.cos(12 * x))).sum(),
]


def by_campaign(loss: Function, budget: int, seed: int) -> None:
    keys = {"parameters": {name: {"min": 0, "max": 1} for name in NAMES}, "minimize": "y"}
    with (
        tempfile.TemporaryDirectory() as folder,
        Campaign(folder, budget=budget, seed=seed, tracking=False, **keys) as campaign,
    ):
        for _ in range(budget):
            [trial] = campaign.ask()
            campaign.tell(trial.id, loss(**trial.params))


def by_optuna(sampler: Any, loss: Function, budget: int, seed: int) -> None:
    study = optuna.create_study(sampler=sampler(seed=seed))
    study.optimize(lambda t: loss(*(t.suggest_float(n, 0, 1) for n in NAMES)), n_trials=budget)


def by_tune(loss: Function, budget: int, seed: int) -> None:
    """The calls that Tune makes of a searcher, without its cluster."""
    searcher = Searcher({name: tune.uniform(0, 1) for name in NAMES}, "y", "min", seed=seed)
    for name in map(str, range(budget)):
        searcher.on_trial_complete(name, {"y": loss(**searcher.suggest(name))})


class Settings(BaseEstimator):
    def __init__(self, a: float = 0, b: float = 0, c: float = 0) -> None:
        self.a, self.b, self.c = a, b, c

    def fit(self, *data: Any) -> Settings:
        return self


def by_sklearn(loss: Function, budget: int, seed: int) -> None:
    SearchCV(
        Settings(),
        dict.fromkeys(NAMES, stats.uniform()),
        n_iter=budget,
        scoring=lambda model, *_: -loss(**model.get_params()),
        cv=[([0], [1])],
        random_state=seed,
    ).fit(np.zeros((2, 1)))


def by_minimize(loss: Function, budget: int, seed: int) -> None:
    minimize(lambda x: loss(*x), [(0, 1)] * len(NAMES), budget, seed=seed)


WAYS = {
    "Optuna's default": partial(by_optuna, optuna.samplers.TPESampler),
    "Campaign": by_campaign,
    "Sampler": partial(by_optuna, Sampler),
    "Searcher": by_tune,
    "SearchCV": by_sklearn,
    "minimize": by_minimize,
}


def run(way: Any, shape: Function, budget: int, seed: int) -> tuple[list[float], float]:
    """The losses, and the seconds of CPU for each."""
    centre, losses = np.random.default_rng(seed).uniform(0.1, 0.9, len(NAMES)), []

    def loss(a: float, b: float, c: float) -> float:
        losses.append(float(shape([a, b, c] - centre)))
        return losses[-1]

    began = time.process_time()
    way(loss, budget, seed)
    return losses, (time.process_time() - began) / budget


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--budget", type=int, default=30)
    given = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    curves: dict[str, list[Any]] = {name: [] for name in WAYS}
    seconds: dict[str, list[float]] = {name: [] for name in WAYS}
    for shape in SHAPES:
        for name, way in WAYS.items():
            runs = [run(way, shape, given.budget, seed) for seed in range(given.seeds)]
            curves[name].append(curve([losses for losses, _ in runs]))
            seconds[name] += [each for _, each in runs]
    theirs = curves["Optuna's default"]
    rows = [
        (
            name,
            f"{geometric_mean(map(saving, curves[name], theirs, strict=True)):.2f}",
            f"{1000 * np.median(seconds[name]):.0f}",
        )
        for name in WAYS
    ]
    print_table(rows, ["", "saving over Optuna's default", "ms of CPU a trial"])


if __name__ == "__main__":
    main()
