"""python -m benchmarks.problems [SECTION ...] [--seeds N] [--table CSV]

Optuna's runs are cached in the temporary folder. Making them takes a few minutes a seed.
"""

import argparse
import time
import warnings
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import curve, geometric_mean, saving
from benchmarks.problems import tasks
from benchmarks.problems.ours import driver_for, progress, run_auto, run_trial
from benchmarks.problems.peers import run_optuna
from benchmarks.problems.tasks import Task
from strategies import Space
from strategies.space.parameters import Range
from strategies.surrogate.predictor import Predictor

TIE = 1e-3  # results that differ by less than this share are equally good


def show(*cells: object) -> None:
    texts = [f"{cell:.5g}" if isinstance(cell, float) else str(cell) for cell in cells]
    print("|", " | ".join(texts), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    show(*cells)
    show(*["---"] * len(cells))


def label(task: Task) -> str:
    return task.name + " *" * task.tuned


def against_optuna(suite: list[Task], samplers: list[str], seeds: int) -> None:
    """Median results at the budget, savings, and when ours passed the best of theirs."""
    savings_over = [f"saving over {sampler}" for sampler in samplers]
    heading("problem", "trials", "auto", *samplers, *savings_over, "auto gets there at")
    table = []
    for task in suite:
        ours = curve([progress(task, run_auto(task, seed)) for seed in range(seeds)])
        theirs = [
            curve([progress(task, run_optuna(task, sampler, seed)) for seed in range(seeds)])
            for sampler in samplers
        ]
        ends = np.array([each[-1] for each in (ours, *theirs)])
        tolerance = TIE * abs(ends.min())
        table.append([saving(ours, each, tolerance) for each in theirs])
        arrivals = np.flatnonzero(ours <= ends[1:].min() + tolerance) + 1
        shown = ends if task.goals == 1 else np.abs(ends)
        ratios = [f"{ratio:.2f}" for ratio in table[-1]]
        show(label(task), task.budget, *shown, *ratios, min(arrivals, default="never"))
    means = [f"{geometric_mean(column):.2f}" for column in zip(*table, strict=True)]
    show("geometric mean", *[""] * (2 + len(samplers)), *means, "")


def failures(seeds: int) -> None:
    heading("problem", "failed after the first 20", "median best")
    for task in tasks.FAILING:
        runs = [run_auto(task, seed) for seed in range(seeds)]
        failed = np.mean([[answer is None for answer in run[20:]] for run in runs])
        show(label(task), f"{failed:.1%}", curve([progress(task, run) for run in runs])[-1])


def cost(seeds: int) -> None:
    """CPU time of trials 101 to 120, beside the same function's with the feature taken away."""
    heading("feature", "problem", "ms a proposal", "plain", "ratio")
    bowl = tasks.on_box("bowl", tasks.UNIT * 6, lambda *x: ([tasks.bowl(*x)], []), budget=120)
    for feature, task, plain in [
        ("2 constraints", tasks.CONSTRAINED[0], None),
        ("5 constraints", tasks.CONSTRAINED[2], None),
        ("2 goals", tasks.SEVERAL_GOALS[1], None),
        ("3 goals", tasks.SEVERAL_GOALS[2], None),
        ("conditions", tasks.CONDITIONAL[1], bowl),
        ("failures", tasks.FAILING[3], bowl),
    ]:
        times = [
            np.median([_milliseconds(each, seed) for seed in range(min(seeds, 3))])
            for each in (task, plain or _last_goal_only(task))
        ]
        show(feature, task.name, *(f"{each:.1f}" for each in (*times, times[0] / times[1])))


def _last_goal_only(task: Task) -> Task:
    def evaluate(params: dict[str, float]) -> tasks.Answer:
        answer = task.evaluate(params)
        return answer and (answer[0][-1:], [])

    return replace(task, evaluate=evaluate, goals=1, constraints=0)


def _milliseconds(task: Task, seed: int) -> float:
    driver = driver_for(task, seed)
    for _ in range(100):
        run_trial(driver, task)
    started = time.process_time()
    for _ in range(20):
        run_trial(driver, task)
    return (time.process_time() - started) / 20 * 1000


def coverage(path: str, seeds: int) -> None:
    """How often the 95% interval holds an unseen row. The last column is the result."""
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    settings, results = table[:, :-1], table[:, -1]
    points = (settings - settings.min(axis=0)) / np.ptp(settings, axis=0)
    space = Space([Range(str(column), 0, 1) for column in range(points.shape[1])])
    heading("rows learned from", "covered", "least of the splits", "most")
    for size in (30, 100, len(table) // 4, len(table) * 4 // 5):
        shares = []
        for seed in range(seeds):
            seen, unseen = np.split(np.random.default_rng(seed).permutation(len(table)), [size])
            predictor = Predictor(space, points[seen], results[seen], sign=-1)
            _, low, high = predictor.predict(points[unseen], reading=True)
            shares.append(np.mean((low <= results[unseen]) & (results[unseen] <= high)))
        show(size, *(f"{summary(shares):.1%}" for summary in (np.mean, min, max)))


def main() -> None:
    sections = {
        "constraints": lambda seeds: against_optuna(tasks.CONSTRAINED, ["GP", "TPE"], seeds),
        "goals": lambda seeds: against_optuna(tasks.SEVERAL_GOALS, ["GP", "TPE", "NSGAII"], seeds),
        "conditions": lambda seeds: against_optuna(tasks.CONDITIONAL, ["GP", "TPE"], seeds),
        "failures": failures,
        "cost": cost,
    }
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(sections))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--table", help="a CSV of numbers, for the coverage of `predict`")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Solver terminated early")  # the SVM's effort is capped
    with threadpool_limits(1):
        if arguments.table:
            coverage(arguments.table, arguments.seeds)
        for name in arguments.sections or ([] if arguments.table else sections):
            sections[name](arguments.seeds)


if __name__ == "__main__":
    main()
