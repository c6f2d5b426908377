"""What related campaigns, descriptors and a guess save, on generated problems.

python -m benchmarks.savings.knowledge [past|descriptors|guess|speed] [--seeds 20]
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from orchestrator.journal.store import Store
from orchestrator.learning import validated
from orchestrator.spec.source import Source
from orchestrator.study.study import Study, configure
from strategies.space.parameters import Array

BUDGET = 40
type Settings = dict[str, Any]
type Function = Callable[[Array], Array]
type Case = tuple[Callable[[dict[str, Any]], float], dict[str, Settings]]


def landscape(rng: np.random.Generator, dimension: int) -> tuple[Function, Array]:
    """A tilted basin with ripples, whose least value is 0, and where that lies in the cube."""
    best = rng.uniform(0.05, 0.95, dimension)
    axes = np.linalg.qr(rng.normal(size=(dimension, dimension)))[0] * rng.uniform(1, 3, dimension)

    def function(points: Array) -> Array:
        offsets = (points - best) @ axes
        return np.log1p((offsets**2 + 0.15 * (1 - np.cos(7 * offsets))).sum(axis=-1))

    return function, best


def box(dimension: int) -> Settings:
    return {f"x{i}": {"min": 0, "max": 1} for i in range(dimension)}


def past(rng: np.random.Generator, sources: int = 3, rows: int = 40) -> Case:
    """Each source is the function with its optimum moved, on another scale, with noise."""
    function, _ = landscape(rng, 5)

    def table(of: Function) -> pd.DataFrame:
        points = rng.random((rows, 5))
        values = of(points + rng.normal(0, 0.07, 5)) + rng.normal(0, 0.05, rows)
        return pd.DataFrame(points, columns=list(box(5))).assign(y=values * rng.uniform(1, 99))

    given = {
        "nothing": [],
        "related": [table(function) for _ in range(sources)],
        "unrelated": [table(landscape(rng, 5)[0]) for _ in range(sources)],
    }
    settings = {name: {"parameters": box(5), "learn_from": each} for name, each in given.items()}
    return lambda params: float(function(np.array(list(params.values())))), settings


def descriptors(rng: np.random.Generator) -> Case:
    """200 labels and a number. Two of six hidden traits matter, seen through 30 noisy columns."""
    function, _ = landscape(rng, 3)
    labels, traits = [f"label {i}" for i in range(200)], rng.random((200, 6))
    useful = traits[:, np.arange(30) % 6] + rng.normal(0, 0.06, (200, 30))
    own = rng.normal(0, 0.03, 200)
    every = [function(np.c_[traits[:, :2], np.full(200, x)]) + own for x in np.linspace(0, 1, 99)]

    def loss(params: dict[str, Any]) -> float:
        row = labels.index(params["label"])
        return float(function(np.r_[traits[row, :2], params["x0"]]) + own[row] - np.min(every))

    given = {
        "nothing": {"values": labels},
        "useful": {"descriptors": pd.DataFrame(useful, labels).add_prefix("d")},
        "random": {"descriptors": pd.DataFrame(rng.random((200, 30)), labels).add_prefix("d")},
    }
    return loss, {name: {"parameters": {"label": each} | box(1)} for name, each in given.items()}


def guess(rng: np.random.Generator) -> Case:
    """A good guess misses by a tenth of each range. A bad one is the worst of ten points."""
    function, best = landscape(rng, 5)
    draws = rng.random((10, 5))
    given = {
        "nothing": [None] * 5,
        "good": (best + rng.normal(0, 0.1, 5)).clip(0, 1).tolist(),
        "bad": draws[function(draws).argmax()].tolist(),
    }
    settings = {
        name: {
            "parameters": {
                n: r | {"guess": x} for (n, r), x in zip(box(5).items(), at, strict=True)
            }
        }
        for name, at in given.items()
    }
    return lambda params: float(function(np.array(list(params.values())))), settings


def study_of(settings: Settings, seed: int) -> Study:
    study = Study(Store(None), Path.cwd())
    keys = settings | {"minimize": "y", "seed": seed}
    configure(study.store, validated(Source(keys, Path.cwd())), name="benchmark")
    return study


def losses(study: Study, loss: Callable[[dict[str, Any]], float], count: int) -> Iterator[float]:
    for _ in range(count):
        [trial] = study.ask()
        yield study.tell(trial.id, loss(trial.params)).results["y"]


def saving(ours: Array, theirs: Array) -> float:
    """How many times sooner we reach the level that both reach, at half and at full budget."""
    levels = np.maximum(ours, theirs)[[BUDGET // 2 - 1, -1], None]
    ratios = ((theirs <= levels).argmax(axis=1) + 1) / ((ours <= levels).argmax(axis=1) + 1)
    return float(np.sqrt(ratios.prod()))


def compare(make: Callable[[np.random.Generator], Case], seeds: int) -> None:
    runs: dict[str, list[list[float]]] = {}
    for seed in range(seeds):
        loss, settings = make(np.random.default_rng(seed))
        for name, keys in settings.items():
            runs.setdefault(name, []).append(list(losses(study_of(keys, seed), loss, BUDGET)))
    curves = {n: np.minimum.accumulate(each, axis=1).mean(axis=0) for n, each in runs.items()}
    for name, curve in curves.items():
        regrets = " ".join(f"{each:.3f}" for each in curve[[4, 9, 19, -1]])
        saved = saving(curve, curves["nothing"])
        print(f"{make.__name__}, {name}: saves {saved:.2f}; after 5, 10, 20, 40: {regrets}")


def speed() -> None:
    loss, settings = past(np.random.default_rng(0), sources=50, rows=1_000)
    times = [time.process_time()]
    study = study_of(settings["related"], 0)
    times.append(time.process_time())
    times += [time.process_time() for _ in losses(study, loss, 30)]
    Study(study.store, Path.cwd()).ask()
    reading, *asks, fresh = np.diff([*times, time.process_time()])
    print(
        f"50 sources of 1,000 results, in CPU seconds: reading {reading:.1f}, a proposal "
        f"{np.median(asks):.2f} (at most {max(asks):.2f}), the first of a new study {fresh:.2f}"
    )


if __name__ == "__main__":
    cases: dict[str, Any] = {"past": past, "descriptors": descriptors, "guess": guess}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*cases, "speed"])
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    for name in arguments.names:
        speed() if name == "speed" else compare(cases[name], arguments.seeds)
