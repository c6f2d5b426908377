"""How soon each method fits a curve. Needs DFO-LS.

    python -m benchmarks.curves [--seeds 3] [smooth noisy basins workers]

A problem is solved once the true misfit of the best reading has made all but a share `tau` of the
way from the start to the least that any method found (Moré and Wild 2009).
"""

import argparse
import heapq
import logging
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import dfols
import numpy as np
from scipy.optimize import least_squares
from scipy.stats import gmean

from benchmarks.curves.problems import MORE_WILD, Task, odes, wave, with_basins
from orchestrator.study.study import Study
from strategies.space.parameters import Array

BUDGET = 30  # evaluations for each parameter and one; a miss counts as the whole budget


@dataclass
class Setting:
    tasks: Callable[[int], list[Task]]
    tau: float
    noise: float = 0.0
    workers: int = 1


SETTINGS = {
    "smooth": Setting(lambda seed: MORE_WILD + odes(seed), 1e-5),
    "noisy": Setting(lambda seed: MORE_WILD + odes(seed), 1e-3, noise=0.01),
    "basins": Setting(with_basins, 1e-3),
    "workers": Setting(lambda seed: MORE_WILD + odes(seed), 1e-5, workers=8),
}


class Over(Exception):
    """The budget is spent, or the problem is solved."""


class Meter:
    """Evaluates a task, and notes when the best reading has a true misfit below `enough`."""

    def __init__(self, task: Task, noise: float, seed: int, enough: float) -> None:
        self.task, self.noise, self.enough = task, noise, enough
        self.size = len(task.centre)
        self.budget = BUDGET * (self.size + 1)
        self.rng = np.random.default_rng(seed)
        self.count, self.least, self.is_solved = 0, np.inf, False
        self.time: float | None = None  # in mean durations of a trial, if it differs from count

    def __call__(self, unit: Array) -> Array:
        true = self.task.residuals(unit)
        values = true + self.task.target  # the noise is relative to what the model gives
        read = true + self.noise * values * self.rng.normal(size=len(true))
        self.count += 1
        if read @ read < self.least:
            self.least, self.is_solved = read @ read, true @ true <= self.enough
        if self.is_solved or (self.time or self.count) >= self.budget:
            raise Over
        return read

    def starts(self) -> Array:
        """The centre; and for a method that has stopped with budget left, random points."""
        return np.vstack([np.full(self.size, 0.5), self.rng.random((self.budget, self.size))])


def scipy_method(meter: Meter, *_: int) -> None:
    for start in meter.starts():
        least_squares(meter, start, bounds=(0, 1), diff_step=0.05 if meter.noise else None)


def dfo_ls(meter: Meter, *_: int) -> None:
    np.random.seed(meter.rng.integers(2**31))
    bounds = np.zeros(meter.size), np.ones(meter.size)
    for start in meter.starts():
        options = {"maxfun": meter.budget, "objfun_has_noise": bool(meter.noise)}
        dfols.solve(meter, start, bounds=bounds, rhobeg=0.1, rhoend=1e-6, **options)


def auto(meter: Meter, seed: int, workers: int) -> None:
    """On a simulated clock, with durations from half to one and a half times their mean."""
    names = [f"x{number}" for number in range(meter.size)]
    study = Study.in_memory(
        parameters={name: {"min": 0, "max": 1} for name in names},
        match={"r": np.zeros_like(meter.task.residuals(np.full(meter.size, 0.5)))},
        seed=seed,
    )
    now, running = 0.0, []
    while True:
        for trial in study.ask(workers - len(running)):
            unit = np.array([trial.params[name] for name in names])
            heapq.heappush(running, (now + meter.rng.uniform(0.5, 1.5), trial.id, unit))
        now, trial_id, unit = heapq.heappop(running)
        meter.time = now if workers > 1 else None
        study.tell(trial_id, {"r": meter(unit)})


METHODS = {"auto": auto, "least_squares": scipy_method, "DFO-LS": dfo_ls}


def goal_of(task: Task, tau: float) -> float:
    centre = np.full(len(task.centre), 0.5)
    first, least = np.sum(task.residuals(centre) ** 2), 0.0
    if np.isscalar(task.target):
        least = 2 * least_squares(task.residuals, centre, bounds=(0, 1), max_nfev=5000).cost
    return least + tau * (first - least)


def effort(method: str, task: Task, setting: Setting, seed: int) -> tuple[float, bool]:
    """Evaluations, or with workers the time. A peer's first n + 1 are then taken as parallel."""
    meter = Meter(task, setting.noise, seed, goal_of(task, setting.tau))
    with suppress(Over):
        METHODS[method](meter, seed, setting.workers)
    spent = meter.time or meter.count
    if setting.workers > 1 and method != "auto":
        rounds = np.ceil((meter.size + 1) / setting.workers)
        each_round = spent / (meter.size + 1) * (1 + np.ceil(meter.size / setting.workers))
        spent = spent - meter.size - 1 + rounds if method == "DFO-LS" else each_round
    return spent, meter.is_solved


def slowest_proposal(points: int = 10_000) -> float:
    """CPU seconds, over 60 trials of the damped wave, with the replay of each new result."""
    t, truth = np.linspace(0, 10, points), [2.1, 0.2, 2.3, 0.4, 0.3, -0.03]
    box = {"min": [0.5, 0.05, 1, -1, -1, -0.1], "max": [3, 0.6, 3, 1, 1, 0.1], "size": 6}
    study = Study.in_memory(parameters={"x": box}, match={"y": wave(truth, t)}, seed=0)
    seconds = []
    for _ in range(60):
        start = time.process_time()
        [trial] = study.ask(1)
        seconds.append(time.process_time() - start)
        study.tell(trial.id, wave(trial.params["x"], t))
    return max(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", choices=SETTINGS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    print(f"The slowest proposal for a 10,000-point curve took {slowest_proposal():.2f} s.")
    for name in options.settings or SETTINGS:
        setting, rows = SETTINGS[name], []
        print(f"\n{name:22}", *(f"{method:>14}" for method in METHODS))
        for tasks in zip(*map(setting.tasks, seeds), strict=True):
            pairs = list(zip(tasks, seeds, strict=True))
            rows.append([[effort(m, t, setting, seed) for t, seed in pairs] for m in METHODS])
            print_row(tasks[0].name, np.array(rows[-1]))
        print_row("all", np.concatenate(rows, axis=1))


def print_row(name: str, runs: Array) -> None:
    """Each method's geometric mean, and how many of its runs were solved."""
    cells = (f"{gmean(each[:, 0]):.1f} ({each[:, 1].sum():.0f}/{len(each)})" for each in runs)
    print(f"{name:22}", *(f"{cell:>14}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
