"""Seeded random SIGKILLs during one campaign on a Ray of three nodes, with MLflow on.

Run it as `python -m benchmarks.kills [--kills 200]`, on Linux. It kills only its own descendants.
"""

import argparse
import ctypes
import json
import os
import random
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from orchestrator.journal.storage import Journal

VICTIMS = {"objective": 9, "worker": 8, "MLflow": 4, "coordinator": 2, "node": 1, "everything": 1}
TRIALS_PER_KILL = 6
PATIENCE_SECONDS = 240
PR_SET_CHILD_SUBREAPER = 36
CAMPAIGN = """
objective: paced.py:loss
parameters: {x: {min: 0, max: 1}}
minimize: loss
strategy: pso
workers: 2
retries: 1000
seed: 0
"""
OBJECTIVE = """
import os, subprocess, time

subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 100000"])

def loss(params, trial):
    while trial.id > int(os.readlink("allowed")):  # so that the budget outlasts the kills
        time.sleep(0.05)
    time.sleep(trial.seed % 50 / 1000)
    return (params["x"] - 0.3) ** 2
"""


def new_node(address: str) -> Any:
    """Add a node with one CPU to the Ray that this process has started."""
    import ray
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    settings = RayParams(
        gcs_address=address,
        num_cpus=1,
        object_store_memory=10**8,
        dashboard_agent_listen_port=0,
        temp_dir=ray._private.worker._global_node.temp_dir,
    )
    with suppress(Exception):  # on a crowded machine, Ray gives up on a slow start
        return Node(settings, head=False)
    return new_node(address)


def serve_cluster() -> None:
    """A head with no CPU and two nodes, which are replaced when they die, until input ends."""
    import select

    import ray

    from orchestrator.execution.ray.connection import private

    quick = {"health_check_period_ms": 500, "health_check_initial_delay_ms": 1000}
    with private(num_cpus=0, _system_config=quick):
        address = ray.get_runtime_context().gcs_address
        nodes = [new_node(address), new_node(address)]
        ours = {name: value for name, value in os.environ.items() if name.startswith("RAY_")}
        print(json.dumps([address, ours]), flush=True)
        while not select.select([sys.stdin], [], [], 0.2)[0]:
            nodes = [new_node(address) if node.dead_processes() else node for node in nodes]


def descendants(*words: str) -> list[psutil.Process]:
    """Those that are alive, and have these words in their command line."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            line = " ".join(process.cmdline())
            if process.status() != psutil.STATUS_ZOMBIE and all(word in line for word in words):
                found.append(process)
    return found


def kill_all(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def wait_for(condition: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("the campaign has stopped advancing")
        time.sleep(0.05)
    return value


class Ordeal:
    def __init__(self, folder: Path, budget: int, rng: random.Random) -> None:
        self.folder, self.budget, self.rng = folder, budget, rng
        self.acknowledged: dict[int, dict[str, Any]] = {}
        self.runs = 0
        (folder / "paced.yaml").write_text(f"{CAMPAIGN}budget: {budget}\n")
        (folder / "paced.py").write_text(OBJECTIVE)
        self.allow(0)
        self.start_cluster()
        self.start_run()

    def start_cluster(self) -> None:
        code = "from benchmarks.kills import serve_cluster; serve_cluster()"
        self.cluster = subprocess.Popen(
            [sys.executable, "-c", code],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"TMPDIR": str(self.folder)},
            cwd=Path(__file__).parents[1],
        )
        self.address, self.env = json.loads(self.cluster.stdout.readline())

    def start_run(self) -> None:
        self.runs += 1
        words = [sys.executable, "-m", "orchestrator", "run", "paced.yaml", "--address"]
        with (self.folder / "output").open("a") as output:
            self.run = subprocess.Popen(
                [*words, self.address],
                cwd=self.folder,
                env=os.environ | self.env,
                stdout=output,
                stderr=output,
            )

    def allow(self, trials: int) -> None:
        (self.folder / "next").symlink_to(str(trials))
        (self.folder / "next").replace(self.folder / "allowed")

    def endings(self) -> list[dict[str, Any]]:
        if not (self.folder / "paced.campaign/journal.db").exists():
            return []
        with closing(Journal(self.folder / "paced.campaign")) as journal:
            return [row.record.body() for row in journal.read() if row.kind == "ended"]

    def has_ended(self, trials: int) -> bool:
        if self.run.poll() is not None:
            raise RuntimeError((self.folder / "output").read_text()[-2000:])
        endings = self.endings()
        self.acknowledged = {each["id"]: each for each in endings} | self.acknowledged
        return len(endings) >= trials

    def kill(self, victim: str, number: int) -> None:
        """Let some more trials go, and strike while they are under way."""
        self.allow(TRIALS_PER_KILL * (number + 1))
        wait_for(lambda: self.has_ended(TRIALS_PER_KILL * number + 1))
        time.sleep(self.rng.uniform(0, 0.1))
        kill_all(wait_for(lambda: self.processes_of(victim)))
        if victim == "everything":
            while forked_meanwhile := descendants():
                kill_all(forked_meanwhile)
            self.start_cluster()
        if victim in ("coordinator", "everything"):
            self.run.wait(PATIENCE_SECONDS)
            self.start_run()

    def processes_of(self, victim: str) -> list[psutil.Process]:
        if victim == "everything":
            return descendants()
        word = {"MLflow": "tracking.follower", "coordinator": "ray::Coordinator"}.get(victim)
        if not (found := descendants(word or "objective.child")):
            return []
        process = self.rng.choice(found)
        with suppress(psutil.Error):
            if victim in ("worker", "node"):
                process = process.parent()
                if not process.name().startswith("ray::Worker"):
                    return []
            if victim == "node":
                raylet = process.parent()
                return [raylet, *raylet.children(recursive=True)] * (raylet.name() == "raylet")
            return [process]
        return []

    def finish(self) -> dict[str, Any]:
        self.allow(10 * self.budget)
        status = self.run.wait(PATIENCE_SECONDS)
        self.cluster.communicate()
        with suppress(TimeoutError):
            wait_for(lambda: not descendants())
        endings = self.endings()
        final = {each["id"]: each for each in endings}
        with closing(sqlite3.connect(self.folder / "mlflow.db")) as mlflow:
            rows = mlflow.execute(
                "SELECT value FROM tags JOIN runs USING (run_uuid) "
                "WHERE key = 'orchestrator.trial' AND lifecycle_stage = 'active'"
            )
            runs = Counter(int(value) for (value,) in rows)
        return {
            "exit status of the last run": status,
            "acknowledged results lost": sum(
                final.get(n) != e for n, e in self.acknowledged.items()
            ),
            "results doubled": len(endings) - len(final),
            "trials off the budget": len(final) - self.budget,
            "trials without exactly one MLflow run": sum(runs[id] != 1 for id in {*final, *runs}),
            "processes left": len(descendants()),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    further = rng.choices(list(VICTIMS), list(VICTIMS.values()), k=options.kills)
    victims = [*VICTIMS, *further][: options.kills]  # one of each comes first
    rng.shuffle(victims)
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # orphans stay our descendants
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        try:
            ordeal = Ordeal(Path(folder), TRIALS_PER_KILL * (options.kills + 1), rng)
            for number, victim in enumerate(victims):
                print(f"kill {number + 1}: {victim}", file=sys.stderr)
                ordeal.kill(victim, number)
            faults = ordeal.finish()
        finally:
            kill_all(descendants())
    print(", ".join(f"{victim} {count}" for victim, count in Counter(victims).most_common()))
    print(f"{ordeal.budget} trials in {ordeal.runs} runs")
    for name, count in faults.items():
        print(f"{name:40}{count}")
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
