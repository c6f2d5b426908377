"""The share of their time that workers spend evaluating: `python -m benchmarks.utilisation`.

By default, 16 real workers whose trials sleep for 0 to 2 s, with MLflow on. With `--simulated`,
1,024 workers whose trials take 30 to 90 s, on a clock that is charged the coordinator's real time.
"""

import argparse
import os
import random
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.simulation import Simulation, busy_share
from orchestrator import Campaign
from orchestrator.execution.objective.messages import Ending

SPACE = {f"x{n}": {"min": 0, "max": 1} for n in range(5)}
CENTRE = dict(zip(SPACE, (0.3, 0.62, 0.17, 0.81, 0.44), strict=True))


def bowl(params: dict[str, float]) -> float:
    return sum((params[name] - centre) ** 2 for name, centre in CENTRE.items())


def sleeps(params: dict[str, float], trial: Any) -> dict[str, float]:
    began = time.time()
    time.sleep(random.Random(trial.seed).uniform(0, 2))
    return {"loss": bowl(params), "began": began, "ended": time.time(), "worker": os.getpid()}


def on_ray(campaign: Campaign, workers: int) -> float:
    campaign.run(sleeps, progress=False)
    results = [trial.results for trial in campaign.trials]
    firsts = {each["worker"]: each["began"] for each in reversed(results)}
    assert len(firsts) == workers
    return busy_share([(r["began"], r["ended"]) for r in results], workers, max(firsts.values()))


def simulated(campaign: Campaign, workers: int) -> float:
    def behave(task: Any, seat: Any) -> Ending:
        return Ending(
            "answered", bowl(task.params), seconds=random.Random(task.seed).uniform(30, 90)
        )

    attempts = Simulation(campaign, behave, {"node": workers}).run().attempts
    firsts = {seat: start for start, _, _, seat in reversed(attempts)}
    print(f"(every worker had a trial after {max(firsts.values()):.1f} s)")
    return busy_share([each[:2] for each in attempts], workers, max(firsts.values()))


def report(run: Callable[[Campaign, int], float], strategy: str, **keys: Any) -> None:
    keys |= {"parameters": SPACE, "minimize": "loss", "strategy": strategy}
    with TemporaryDirectory() as folder, Campaign(Path(folder, "bowl"), **keys) as campaign:
        share = run(campaign, keys["workers"])
        losses = [trial.results["loss"] for trial in campaign.trials]
    below = next((f"trial {n}" for n, loss in enumerate(losses, 1) if loss < 1e-3), "none")
    print(f"{strategy:8}{share:.2%} busy; first below 1e-3: {below}; best {min(losses):.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulated", action="store_true")
    parser.add_argument("--strategies", nargs="+")
    parser.add_argument("--trials", type=int)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    if options.simulated:
        run, strategies = simulated, ["auto", "pso"]
        keys = {"workers": 1024, "budget": options.trials or 3072, "tracking": False}
    else:
        run, strategies = on_ray, ["auto"]
        keys = {"workers": 16, "budget": options.trials or 640, "resources": {"cpus": 0.1}}
    for strategy in options.strategies or strategies:
        report(run, strategy, seed=options.seed, **keys)


if __name__ == "__main__":
    main()
