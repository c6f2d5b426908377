"""What a coarse level saves: `python -m benchmarks.savings.fidelity`.

Each problem has a level that costs a fiftieth of the real thing. The saving is the cost that
`auto` needs with full trials alone, over its cost with both levels, for the same mean regret.
"""

import argparse
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from objectives.cooling_fin import root_temperature
from orchestrator.study.study import Study
from strategies.space.parameters import Array

type Simulator = Callable[[Array, bool], float]  # of a point in the cube, and whether in full

PRICE = 50
TOLERANCE = 0.002  # of the regret, where 1 is a typical point


def fin(x: Array, is_full: bool) -> float:
    shape = {"length": 0.3 + 3 * x[0], "taper": 4 * x[1], "belly": 4 * x[2] - 2, "tip": 3 * x[3]}
    return root_temperature(shape | {"cells": 200 if is_full else 4})


def wells(seed: int) -> Callable[[Array], float]:
    """A few overlapping wells of different depths, in four dimensions."""
    rng = np.random.default_rng(seed)
    centres, widths = rng.uniform(0.1, 0.9, (4, 4)), rng.uniform(2, 12, (4, 4))
    depths = np.array([1, 0.75, 0.6, 0.5])
    return lambda x: -float(depths @ np.exp(-(widths * (x - centres) ** 2).sum(axis=1)))


def biased(seed: int) -> Simulator:
    real, error = wells(seed), wells(seed + 1000)
    return lambda x, is_full: real(x) if is_full else 0.9 * real(x + 0.02) + 0.1 * error(x) + 0.1


def unrelated(seed: int) -> Simulator:
    real, other = wells(seed), wells(seed + 1000)
    return lambda x, is_full: real(x) if is_full else other(x)


PROBLEMS = {"fin": lambda seed: fin, "biased": biased, "unrelated": unrelated}


def regrets(simulator: Simulator, seed: int, budget: int, *, has_levels: bool) -> Array:
    """After each tenth of a full trial's cost."""
    names = [f"x{number}" for number in range(4)]
    level = {"level": {"values": [1, PRICE], "fidelity": True}} if has_levels else {}
    study = Study.in_memory(
        parameters={name: {"min": 0, "max": 1} for name in names} | level,
        minimize="y",
        cost="spent",
        budget={"cost": budget * PRICE},
        seed=seed,
    )
    costs, values = [0.0], [np.inf]
    while study.store.state.cost < budget * PRICE:
        [trial] = study.ask()
        price = trial.params.get("level", PRICE)
        y = simulator(np.array([trial.params[name] for name in names]), price == PRICE)
        study.tell(trial.id, {"y": y, "spent": price})
        costs.append(study.store.state.cost / PRICE)
        values.append(study.best.results["y"] if study.best else np.inf)
    sample = np.random.default_rng(0).random((300, 4))
    truths = np.array([simulator(x, True) for x in sample])
    starts = sample[truths.argsort()[:4]]
    best = min(minimize(simulator, x, (True,), bounds=[(0, 1)] * 4).fun for x in starts)
    scaled = ((np.array(values) - best) / (np.median(truths) - best)).clip(0, 1)
    return scaled[np.searchsorted(costs, np.arange(1, 10 * budget + 1) / 10 + 1e-9) - 1]


def saving(ours: Array, theirs: Array) -> float:
    """At half and at full budget, how much sooner the worse of the two levels was reached."""
    ratios = []
    for spent in (len(ours) // 2, len(ours)):
        level = max(ours[spent - 1], theirs[spent - 1]) + TOLERANCE
        ratios.append((np.argmax(theirs <= level) + 1) / (np.argmax(ours <= level) + 1))
    return float(np.sqrt(np.prod(ratios)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--budget", type=int, default=30, help="in full trials")
    options = parser.parse_args()
    print("problem    saving  regret at a sixth, a third, half and all: both levels; full alone")
    for name in options.problems:
        ours, theirs = (
            np.mean(
                [
                    regrets(PROBLEMS[name](seed), seed, options.budget, has_levels=has_levels)
                    for seed in range(options.seeds)
                ],
                axis=0,
            )
            for has_levels in (True, False)
        )
        marks = [len(ours) // part - 1 for part in (6, 3, 2, 1)]
        shown = f"{ours[marks].round(3)} {theirs[marks].round(3)}"
        print(f"{name:11}{saving(ours, theirs):<8.2f}{shown}", flush=True)


if __name__ == "__main__":
    main()
