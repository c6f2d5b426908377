"""Four plates of 24 on the arylation grid, with noise and one of the bench's troubles.

python -m benchmarks.lab.troubles direct_arylation.csv [--seeds 50] [--troubles none "low plate"]
python -m benchmarks.lab.troubles direct_arylation.csv --intervals | --speed

Each plate is told as a sheet. A run is scored by the true yield of its recommendation.
"""

import argparse
import tempfile
import time
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.lab.arylation import Grid
from orchestrator.analysis.predictions import predictor, recommend
from orchestrator.sheets.importing import tell_sheet
from orchestrator.study.study import Study

NOISE, LOW_BY, GOOD_ENOUGH = 3.0, 15.0, 98
PLATES = {"none": 4, "low plate": 4, "two plates": 2, "slip": 2, "censored": 4}


def parameters_of(grid: Grid) -> dict[str, Any]:
    return {name: {"values": levels} for name, levels in grid.levels.items()}


def true_yield(grid: Grid, trouble: str, seed: int, sheet: Path) -> tuple[float, bool, bool]:
    """Of the recommendation; and whether any receipt named a batch, and a slip."""
    rng, chooser = np.random.default_rng(seed), np.random.default_rng((seed, 1))
    controls = [grid.draw(chooser) for _ in range(2)]
    study = Study.in_memory(
        parameters=parameters_of(grid), maximize="yield", plate=24, controls=controls, seed=seed
    )
    plates, notices = PLATES[trouble], []
    bad_plate, bad_well = chooser.integers(plates), chooser.integers(22)
    for plate in range(plates):
        trials = study.ask(last=plate == plates - 1)
        values = np.array([grid.run(t.params) for t in trials]) + rng.normal(0, NOISE, 24)
        if plate == bad_plate:
            values -= LOW_BY * (trouble == "low plate")
            values[bad_well] *= 10 if trouble == "slip" else 1
        cells = [f"{value:.1f}" for value in values]
        if trouble == "censored":
            limit = np.quantile(values, 1 / 3)
            cells = [
                c if v > limit else f"<{limit:.1f}" for c, v in zip(cells, values, strict=True)
            ]
        rows = [f"{trial.id},{cell}" for trial, cell in zip(trials, cells, strict=True)]
        sheet.write_text("\n".join(["trial,yield", *rows]), encoding="utf-8")
        notices += tell_sheet(study.store, sheet).notices
    recommended = study.look(recommend)
    assert recommended
    named = [any(each.startswith(word) for each in notices) for word in ("Batch", "Trial")]
    return grid.run(recommended["params"]), named[0], named[1]


def intervals(grid: Grid, seed: int, strategy: str, told: int) -> tuple[float, float]:
    """Coverage and median width at 200 random reactions, after so many of a strategy's."""
    rng, results = np.random.default_rng(seed), {"yield": {"min": 0, "max": 100}}
    study = Study.in_memory(
        parameters=parameters_of(grid),
        maximize="yield",
        results=results,
        strategy=strategy,
        seed=seed,
    )
    for _ in range(told // 24):
        for trial in study.ask(24):
            study.tell(trial.id, grid.run(trial.params))
    points = [grid.draw(rng) for _ in range(200)]
    model, truths = predictor(study.store, "yield"), np.array(list(map(grid.run, points)))
    assert model
    _, low, high = model.predict(study.store.state.spec.space.encode(points), reading=True)
    return float(np.mean((low <= truths) & (truths <= high))), float(np.median(high - low))


def seconds_to_ask(wells: int) -> float:
    """CPU time for a plate, after 400 results on five parameters."""
    parameters: dict[str, Any] = {name: {"min": 0, "max": 1, "step": 0.02} for name in "xyz"}
    parameters |= {"ligand": {"values": list("abcdefghijkl")}, "base": {"values": list("abcd")}}
    keys = {"parameters": parameters, "maximize": "yield", "plate": 96, "seed": 0}
    study, rng = Study.in_memory(strategy="random", **keys), np.random.default_rng(0)
    for trial in study.ask(400):
        height = 20 * (1 + ord(trial.params["ligand"]) % 5)
        distance = sum((trial.params[name] - 0.6) ** 2 for name in "xyz")
        study.tell(trial.id, height * np.exp(-3 * distance) + rng.normal(0, NOISE))
    study.change(strategy="auto", plate=wells)
    start = time.process_time()
    study.ask()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grid", type=Path)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--troubles", nargs="+", choices=PLATES, default=list(PLATES))
    parser.add_argument("--intervals", action="store_true")
    parser.add_argument("--speed", action="store_true")
    arguments = parser.parse_args()
    grid, seeds = Grid(arguments.grid), range(arguments.seeds)
    if arguments.speed:
        print(*(f"| {wells} | {seconds_to_ask(wells):.1f} |" for wells in (96, 384)), sep="\n")
        return
    if arguments.intervals:
        for strategy, told in product(("auto", "random"), (48, 96)):
            found = [intervals(grid, seed, strategy, told) for seed in seeds]
            coverage, width = np.mean(found, axis=0)
            print(f"| {strategy} | {told} | {coverage:.1%} | {width:.0f} |", flush=True)
        return
    print(f"| trouble | plates | at least {GOOD_ENOUGH} | mean yield | batch named | slip named |")
    with tempfile.TemporaryDirectory() as folder:
        for trouble in arguments.troubles:
            runs = np.array([true_yield(grid, trouble, s, Path(folder, "a.csv")) for s in seeds])
            good, (batches, slips) = sum(runs[:, 0] >= GOOD_ENOUGH), runs[:, 1:].sum(axis=0)
            cells = trouble, PLATES[trouble], good, f"{runs[:, 0].mean():.1f}", f"{batches:.0f}"
            print("", *cells, f"{slips:.0f}", "", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
