"""How often 50 experiments, in batches of 5, find a yield of 99 or more among 1,728 reactions.

python -m benchmarks.lab.arylation direct_arylation.csv [--seeds 50] [--methods auto optuna random]

The grid is that of Shields et al., Nature 590, 89 (2021). Our batches go out and come back as
CSV files. A run ends with the batch that succeeds.
"""

import argparse
import csv
import json
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import closing
from importlib.metadata import version
from itertools import count, islice
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.problems.peers import CACHE
from orchestrator import Campaign
from orchestrator.tables.candidates import read_candidates

BATCH, BATCHES, GOOD_ENOUGH = 5, 10, 99
type Batches = Iterator[list[float]]


class Grid:
    def __init__(self, path: Path) -> None:
        rows = read_candidates(path)
        names = [name for name in rows[0] if name not in ("entry", "yield")]
        self.levels = {name: sorted({row[name] for row in rows}) for name in names}
        self._yields = {tuple(row[name] for name in names): row["yield"] for row in rows}

    def draw(self, rng: Any) -> dict[str, Any]:
        return {name: levels[rng.integers(len(levels))] for name, levels in self.levels.items()}

    def run(self, settings: dict[str, Any]) -> float:
        point = (type(levels[0])(settings[name]) for name, levels in self.levels.items())
        return self._yields[tuple(point)]


def through_sheets(grid: Grid, strategy: str, seed: int) -> Batches:
    parameters = {name: {"values": levels} for name, levels in grid.levels.items()}
    keys = {"maximize": "yield", "strategy": strategy, "seed": seed, "tracking": False}
    with tempfile.TemporaryDirectory() as folder:
        for number in count():
            sheet = Path(folder, f"plate{number}.csv")
            with Campaign(Path(folder, "lab"), parameters=parameters, **keys) as campaign:
                campaign.ask(BATCH, output=sheet)
                _fill_in(sheet, grid)
                recorded = campaign.tell(sheet).recorded
            yield [trial.results["yield"] for trial in recorded]


def _fill_in(sheet: Path, grid: Grid) -> None:
    rows = list(csv.DictReader(sheet.read_text().splitlines()))
    with sheet.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"yield": grid.run(row)} for row in rows)


def through_optuna(grid: Grid, seed: int) -> Batches:
    """Its GP with the defaults. Numbers are given as ordered levels, as ours are."""
    import optuna

    def suggest(trial: Any, name: str, levels: list[Any]) -> Any:
        if isinstance(levels[0], str):
            return trial.suggest_categorical(name, levels)
        return levels[trial.suggest_int(name, 0, len(levels) - 1)]

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.GPSampler(seed=seed))
    while True:
        yields = {}
        for _ in range(BATCH):
            with warnings.catch_warnings(action="ignore"):
                trial = study.ask()
                settings = {name: suggest(trial, name, each) for name, each in grid.levels.items()}
            yields[trial.number] = grid.run(settings)
        for number, value in yields.items():
            study.tell(number, value)
        yield list(yields.values())


def until_good_enough(batches: Any) -> list[float]:
    yields: list[float] = []
    with closing(batches):
        for batch in islice(batches, BATCHES):
            yields += batch
            if max(batch) >= GOOD_ENOUGH:
                break
    return yields


def replay(grid: Grid, method: str, seed: int) -> list[float]:
    if method != "optuna":
        return until_good_enough(through_sheets(grid, method, seed))
    cached = CACHE / f"optuna-{version('optuna')}-GP-arylation-{seed}.json"
    if not cached.exists():
        CACHE.mkdir(exist_ok=True)
        cached.write_text(json.dumps(until_good_enough(through_optuna(grid, seed))))
    return json.loads(cached.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grid", type=Path)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--methods", nargs="+", default=["auto", "optuna", "random"])
    arguments = parser.parse_args()
    grid = Grid(arguments.grid)
    print(f"| method | seeds that reach {GOOD_ENOUGH} | within 30 | median best yield |")
    print("|---|---|---|---|")
    for method in arguments.methods:
        runs = [replay(grid, method, seed) for seed in range(arguments.seeds)]
        reached = [len(run) for run in runs if max(run) >= GOOD_ENOUGH]
        early, best = sum(length <= 30 for length in reached), median(map(max, runs))
        print(f"| {method} | {len(reached)} of {len(runs)} | {early} | {best:.1f} |", flush=True)


if __name__ == "__main__":
    main()
