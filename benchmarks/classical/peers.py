"""Outside implementations of the classical methods, each minimising over the unit cube.

A peer runs until its function raises. Where a method has a start, the peer gets ours: the centre,
the same first step, and random restarts.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from strategies.space.parameters import Array

type Function = Callable[[Array], float]
type Peer = Callable[[Function, int, int, Any], None]  # function, dimension, seed, our options


def _start(restart: int, dimension: int, seed: int) -> Array:
    centre = np.full(dimension, 0.5)
    return np.random.default_rng([seed, restart]).random(dimension) if restart else centre


def pycma(function: Function, dimension: int, seed: int, ours: Any) -> None:
    import cma

    for restart in itertools.count():
        settings = {"bounds": [0, 1], "seed": 1 + 100 * seed + restart, "verbose": -9}
        settings["popsize"] = ours.population * 2**restart
        search = cma.CMAEvolutionStrategy(_start(restart, dimension, seed), ours.step, settings)
        while not search.stop():
            points = search.ask()
            search.tell(points, [function(point) for point in points])


def optuna_tpe(multivariate: bool) -> Peer:
    def peer(function: Function, dimension: int, seed: int, ours: Any) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(seed=seed, multivariate=multivariate)
        study = optuna.create_study(sampler=sampler)
        while True:
            trial = study.ask()
            point = [trial.suggest_float(f"x{i}", 0, 1) for i in range(dimension)]
            study.tell(trial, function(np.array(point)))

    return peer


def scipy_simplex(adaptive: bool) -> Peer:
    def peer(function: Function, dimension: int, seed: int, ours: Any) -> None:
        from scipy.optimize import minimize

        for restart in itertools.count():
            x = _start(restart, dimension, seed)
            edges = np.diag(np.where(x + ours.step <= 1, ours.step, -ours.step))
            options = {"initial_simplex": np.vstack([x, x + edges]), "adaptive": adaptive}
            minimize(function, x, method="Nelder-Mead", bounds=[(0, 1)] * len(x), options=options)

    return peer


def pymoo(method: str, sizes: Callable[[Any], dict[str, int]] = lambda ours: {}) -> Peer:
    def peer(function: Function, dimension: int, seed: int, ours: Any) -> None:
        from pkgutil import resolve_name

        from pymoo.core.problem import Problem
        from pymoo.optimize import minimize

        class Cube(Problem):
            def _evaluate(self, points: Array, out: dict[str, Any], **_: Any) -> None:
                out["F"] = np.array([function(point) for point in points])

        kind = resolve_name(f"pymoo.algorithms.soo.nonconvex.{method.lower()}:{method}")
        for restart in itertools.count():
            problem = Cube(n_var=dimension, xl=0.0, xu=1.0)
            minimize(problem, kind(**sizes(ours)), seed=100 * seed + restart)

    return peer


PEERS: dict[str, dict[str, Peer]] = {
    "cma-es": {"cma": pycma},
    "tpe": {"Optuna, multivariate": optuna_tpe(True), "Optuna, independent": optuna_tpe(False)},
    "nelder-mead": {"SciPy": scipy_simplex(False), "SciPy, adaptive": scipy_simplex(True)},
    "pso": {
        "pymoo": pymoo("PSO"),
        "pymoo, our size": pymoo("PSO", lambda ours: {"pop_size": ours.particles}),
    },
    "es": {
        "pymoo": pymoo("ES"),
        "pymoo, our size": pymoo(
            "ES", lambda ours: {"pop_size": ours.parents, "n_offsprings": ours.offspring}
        ),
    },
    "ga": {
        "pymoo": pymoo("GA"),
        "pymoo, our size": pymoo("GA", lambda ours: {"pop_size": ours.population}),
    },
}
