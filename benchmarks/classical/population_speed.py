"""What a population method's proposal costs, and how soon a long `pso` campaign reopens."""

import tempfile
import time
from pathlib import Path

import click
import numpy as np

from benchmarks.classical.asynchrony import NAMES
from benchmarks.driver import Driver, cube
from orchestrator import Campaign
from strategies import Problem
from strategies.space.parameters import Array

DIMENSION = 10
BATCH = 48


def rastrigin(point: Array) -> float:
    x = 10 * point - 4
    return float((x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum())


def milliseconds_per_proposal(name: str, workers: int, calls: int = 2000) -> float:
    """CPU time for one point, after 1,000 results and with the other workers' trials pending."""
    driver = Driver(name, Problem(cube(DIMENSION), workers=workers))
    driver.minimise(rastrigin, 1000)
    pending = [driver.ask() for _ in range(workers - 1)]
    started = time.process_time()
    for _ in range(calls):
        driver.strategy.propose(1, pending, driver.rng)
    return 1000 * (time.process_time() - started) / calls


def seconds_to_reopen(trials: int) -> tuple[float, float]:
    """Wall and CPU time from opening a campaign of so many trials to its next proposal."""
    parameters = {f"x{i}": {"min": 0, "max": 1} for i in range(DIMENSION)}
    settings = {"parameters": parameters, "minimize": "loss", "seed": 0, "tracking": False}
    settings["strategy"] = {"name": "pso", "particles": BATCH}
    with tempfile.TemporaryDirectory() as folder:
        # One transaction spares the filling a wait for the disk after every trial.
        with Campaign(Path(folder, "swarm"), **settings) as campaign, campaign.store.transaction():
            for done in range(0, trials, BATCH):
                for trial in campaign.ask(min(BATCH, trials - done)):
                    campaign.tell(trial.id, rastrigin(np.array(list(trial.params.values()))))
        del campaign
        wall, cpu = time.perf_counter(), time.process_time()
        with Campaign(Path(folder, "swarm"), **settings) as campaign:
            campaign.ask()
            return time.perf_counter() - wall, time.process_time() - cpu


@click.command(help=__doc__)
@click.option("--trials", default=100_000, show_default=True)
def main(trials: int) -> None:
    print("| strategy | ms, 1 worker | ms, 32 workers |\n|---|---|---|")
    for name in NAMES:
        cells = (f"{milliseconds_per_proposal(name, workers):.3f} |" for workers in (1, 32))
        print(f"| `{name}` |", *cells, flush=True)
    wall, cpu = seconds_to_reopen(trials)
    print(f"\n{trials:,} pso trials: proposing {wall:.1f} s after reopening ({cpu:.1f} s of CPU)")


if __name__ == "__main__":
    main()
