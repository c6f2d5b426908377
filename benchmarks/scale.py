"""Time every command and Python call on campaigns of growing size.

python -m benchmarks.scale [--trials 10 1000 100000] [--parameters 2 20]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

from orchestrator import Campaign
from orchestrator.cli.output import print_table


def build(folder: Path, trials: int, parameters: int) -> Path:
    """A campaign file under `auto`, with random trials on a bowl already recorded."""
    file = folder / "bowl.yaml"
    ranges = "".join(f"  x{i}: {{min: 0, max: 1}}\n" for i in range(parameters))
    file.write_text(f"parameters:\n{ranges}minimize: y\nseed: 0\ntracking: false\n")
    with Campaign.load(file, strategy="random") as campaign, campaign.store.transaction():
        for trial in campaign.ask(trials):
            campaign.tell(trial.id, sum((x - 0.3) ** 2 for x in trial.params.values()))
    Campaign.load(file).close()  # which journals the change back to `auto`
    return file


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def time_commands(file: Path, trials: int, parameters: int) -> dict[str, float]:
    commands = {
        "--help": [],
        "status": [],
        "ask": [],
        "tell": ["--trial", str(trials + 1), "y=1"],
        "amend": ["--trial", "1", "y=2"],
        "best": [],
        "predict": [f"x{i}=0.5" for i in range(parameters)],
        "trials": ["--json"],
        "history": [],
        "report": [],
    }
    run = partial(subprocess.run, check=True, capture_output=True, cwd=file.parent)
    program = [sys.executable, "-m", "orchestrator"]
    return {
        name: seconds(partial(run, [*program, name, str(file), *arguments]))
        for name, arguments in commands.items()
    }


def time_calls(file: Path) -> dict[str, float]:
    times = {"Campaign.load": seconds(lambda: Campaign.load(file).close())}
    with Campaign.load(file) as campaign:
        times[".ask, first"] = seconds(campaign.ask)
        rounds = [seconds(lambda: campaign.tell(campaign.ask()[0].id, 1.0)) for _ in range(5)]
        times[".ask and .tell"] = sum(rounds) / len(rounds)
        for name in ("best", "recommended", "trials"):
            times[f".{name}"] = seconds(partial(getattr, campaign, name))
        times[".to_frame"] = seconds(campaign.to_frame)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, nargs="+", default=[10, 1_000])
    parser.add_argument("--parameters", type=int, nargs="+", default=[2, 20, 200])
    arguments = parser.parse_args()
    columns = {}
    for trials, parameters in product(arguments.trials, arguments.parameters):
        with tempfile.TemporaryDirectory() as folder:
            file = build(Path(folder), trials, parameters)
            times = time_commands(file, trials, parameters) | time_calls(file)
        columns[f"{trials:,} × {parameters}"] = times
    rows = [[name, *(f"{column[name]:.3f}" for column in columns.values())] for name in times]
    print_table(rows, ["seconds; trials × parameters", *columns])


if __name__ == "__main__":
    main()
