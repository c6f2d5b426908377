"""How long `orchestrator report` takes, as a whole command, on large campaigns.

python -m benchmarks.report_speed [--size TRIALS PARAMETERS]...
"""

import os
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from orchestrator import Campaign
from orchestrator.journal import records

SIZES = ((100, 2), (1_000, 20), (10_000, 2), (10_000, 20), (1_000, 200), (100_000, 20))
WORKERS = 16
FAILING_EVERY = 50


def build(folder: Path, trials: int, dimension: int) -> None:
    """Journal a run on a noisy bowl, with a measured constraint and some failures."""
    rng, begin = np.random.default_rng(0), datetime(2026, 1, 1, tzinfo=UTC)
    names = [f"x{i}" for i in range(dimension)]
    points = rng.random((trials, dimension))
    losses = (points - 0.3) ** 2 @ 0.7 ** np.arange(dimension) + rng.normal(0, 0.01, trials)
    campaign = Campaign(
        folder,
        parameters={name: {"min": 0, "max": 1} for name in names},
        minimize="loss",
        results=["heat"],
        constraints=["heat <= 1.5"],
        tracking=False,
    )
    with campaign, campaign.store.transaction():
        append = campaign.store.append
        for id, (point, loss) in enumerate(zip(points.tolist(), losses, strict=True), 1):
            started, ended = (begin + timedelta(seconds=id + s) for s in (0, WORKERS - 1))
            times = {"started": started.isoformat(), "ended": ended.isoformat()}
            ending = {"state": "completed", "results": {"loss": loss, "heat": sum(point[:2])}}
            if id % FAILING_EVERY == 0:
                ending = {"state": "failed", "error": f"diverged at step {id}"}
            append(
                records.Proposed(params=dict(zip(names, point, strict=True)), origin="dispatched")
            )
            append(records.Started(id=id, worker=f"worker {id % WORKERS}"))
            append(records.Ended(id=id, seconds=WORKERS - 1, **times, **ending))


def measure(folder: Path, output: Path) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    command = [sys.executable, "-m", "orchestrator", "report", folder, "-o", output]
    started, spent = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started, sum(os.times()[2:4]) - spent


@click.command()
@click.option("--size", "sizes", type=(int, int), multiple=True, default=SIZES)
def main(sizes: tuple[tuple[int, int], ...]) -> None:
    print("| trials | parameters | seconds | CPU seconds | file (MB) |\n|--:|--:|--:|--:|--:|")
    for trials, dimension in sizes:
        with TemporaryDirectory() as scratch:
            folder, output = Path(scratch, "bowl"), Path(scratch, "report.html")
            build(folder, trials, dimension)
            seconds, cpu = measure(folder, output)
            size = output.stat().st_size / 1e6
        print(f"| {trials:,} | {dimension} | {seconds:.1f} | {cpu:.1f} | {size:.1f} |", flush=True)


if __name__ == "__main__":
    main()
