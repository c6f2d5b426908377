"""The time of whole `ask` and `tell` commands on a campaign with 200 results, without MLflow.

python -m benchmarks.lab.speed [--results 200] [--repeats 3]
"""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from openpyxl import load_workbook

from orchestrator import Campaign

EXAMPLE = Path(__file__).parents[2] / "examples" / "coupling.yaml"


def made_up_yield(params: dict) -> float:
    bonus = sum(map(ord, params["ligand"] + params["solvent"])) % 20
    distance = ((params["temperature"] - 85) / 40) ** 2 + (params["base"] - 2.2) ** 2
    return round((60 + bonus + 4 * params["catalyst"]) / (1 + distance), 1)


def prepare(folder: Path, results: int) -> None:
    file = folder / EXAMPLE.name
    file.write_text(f"{EXAMPLE.read_text()}seed: 0\ntracking: false\n")
    with Campaign.load(file) as campaign:
        for start in range(0, results, 8):
            for trial in campaign.ask(min(8, results - start)):
                campaign.tell(trial.id, made_up_yield(trial.params))


def fill_in(path: Path) -> None:
    book = load_workbook(path)
    header, *rows = book.active.rows
    for row in rows:
        cells = {name.value: cell for name, cell in zip(header, row, strict=True)}
        cells["yield"].value = made_up_yield({name: cell.value for name, cell in cells.items()})
    book.save(path)


def timed(folder: Path, verb: str, *arguments: str) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    cpu, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    command = [sys.executable, "-m", "orchestrator", verb, EXAMPLE.name, *arguments]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def measure(prepared: Path) -> dict[str, tuple[float, float]]:
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (Path(shutil.copytree(prepared, Path(scratch, name))) for name in "ab")
        times = {
            "ask -n 8": timed(small, "ask", "-n", "8", "-o", "plate.xlsx"),
            "ask -n 96": timed(large, "ask", "-n", "96", "-o", "plate.xlsx"),
        }
        fill_in(large / "plate.xlsx")
        return times | {"tell of 96 rows": timed(large, "tell", "plate.xlsx")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder), arguments.results)
        runs = [measure(Path(folder)) for _ in range(arguments.repeats)]
    print("| command | seconds | CPU seconds |\n|---|---|---|")
    for name in runs[0]:
        clock, cpu = map(median, zip(*(run[name] for run in runs), strict=True))
        print(f"| {name} | {clock:.2f} | {cpu:.2f} |")


if __name__ == "__main__":
    main()
