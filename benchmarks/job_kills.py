"""SIGKILL the driver of a campaign of batch jobs at seeded random moments.

python -m benchmarks.job_kills [--kills 100]
sudo python deploy/local_slurm.py python -m benchmarks.job_kills --scheduler slurm
"""

import argparse
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.kills import PATIENCE_SECONDS, wait_for
from orchestrator import Campaign
from orchestrator.journal.folder import is_running

RUN = [sys.executable, "-m", "orchestrator", "run", "jobs.yaml"]
WORKERS = 4
CAMPAIGN = """
command: [sh, -c, 'echo $0 >> $1/runs; sleep 0.$(($2 % 9)); echo {\\"y\\": $0}',
          "{{trial.id}}", "{{campaign.base}}", "{{trial.seed}}"]
parameters: {x: {min: 0, max: 1}}
minimize: y
strategy: random
tracking: false
seed: 0
"""


def kill_a_run(folder: Path, rng: random.Random) -> None:
    """Every other kill comes early, while the driver reattaches, collects and submits."""
    with subprocess.Popen(RUN, cwd=folder, stderr=subprocess.DEVNULL) as run:
        wait_for(lambda: is_running(folder / "jobs.campaign") or run.poll() is not None)
        time.sleep(rng.uniform(0, rng.choice([0.3, 2])))
        run.kill()
    assert run.returncode < 0, "the run ended by itself"


def processes_in(folder: Path) -> int:
    count = 0
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            count += str(folder) in " ".join(process.cmdline())
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--scheduler", choices=["local", "slurm"], default="local")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    with TemporaryDirectory() as name:
        folder = Path(name)
        jobs = f"workers: {WORKERS}\njobs: {{scheduler: {options.scheduler}, poll: 0.5}}\n"
        (folder / "jobs.yaml").write_text(CAMPAIGN + jobs)
        for _ in range(options.kills):
            kill_a_run(folder, rng)
        with Campaign.load(folder / "jobs.yaml", look=True) as campaign:
            budget = len(campaign.trials) + WORKERS
            last = [*RUN, "--budget", str(budget)]
            subprocess.run(
                last, cwd=folder, capture_output=True, timeout=PATIENCE_SECONDS, check=True
            )
            trials = campaign.trials
        with suppress(TimeoutError):
            wait_for(lambda: not processes_in(folder))
        runs = Counter(map(int, (folder / "runs").read_text().split()))
        faults = {
            "trials off the budget": len(trials) - budget,
            "results lost or wrong": sum(trial.results != {"y": trial.id} for trial in trials),
            "trials not run exactly once": sum(runs[trial.id] != 1 for trial in trials),
            "jobs' folders left": len(list(folder.glob("jobs.campaign/jobs/*"))),
            "processes left": processes_in(folder),
        }
    if options.scheduler == "slurm":  # a new Slurm numbers its jobs from 1
        ids = subprocess.check_output(["squeue", "-h", "--states=all", "-o%i"], text=True)
        faults["jobs beyond one for each trial"] = max(map(int, ids.split())) - budget
    print(f"{options.kills} kills, {budget} trials")
    for fault, count in faults.items():
        print(f"{fault:32}{count}")
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
