"""Instant trials on two workers under random search: `python -m benchmarks.throughput`.

By default, beside bare calls of Ray actors. With `--tune`, the whole command with MLflow on,
beside Ray Tune. With `--long N`, one run of N trials, for its pace, memory and `status`.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from orchestrator import Campaign
from orchestrator.tracking.destination import NO_OUTSIDE_CALLS

COMMAND = str(Path(sys.executable).with_name("orchestrator"))
CAMPAIGN = """
objective: instant.py:loss
parameters: {x: {min: 0, max: 1}, y: {min: 0, max: 1}}
minimize: loss
strategy: random
workers: 2
"""
OBJECTIVE = "def loss(params):\n    return params['x'] ** 2 + params['y'] ** 2\n"


def tune(folder: str, trials: int) -> None:
    """Ray Tune with its actors reused and its MLflow callback, on the Ray that we start too."""
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback

    from orchestrator.execution.ray.connection import private

    with private(num_cpus=2):
        mlflow = MLflowLoggerCallback(f"sqlite:///{folder}/tune.db", experiment_name="tune")
        results = tune.Tuner(
            lambda params: {"loss": params["x"] ** 2 + params["y"] ** 2},
            param_space={"x": tune.uniform(0, 1), "y": tune.uniform(0, 1)},
            tune_config=tune.TuneConfig(num_samples=trials, reuse_actors=True),
            run_config=tune.RunConfig(storage_path=folder, callbacks=[mlflow], verbose=0),
        ).fit()
    ends = [each.metrics["timestamp"] for each in results]
    assert len(ends) == trials
    Path(folder, "rate").write_text(str(rate(ends)))


def bare_calls(calls: int) -> float:
    """Calls a second of two actors, each called again as soon as it answers."""
    import ray

    from orchestrator.execution.ray.connection import private

    @ray.remote
    class Bare:
        def loss(self, params: dict[str, float]) -> float:
            return params["x"] ** 2 + params["y"] ** 2

    with private(num_cpus=2):
        actors, point, ends = [Bare.remote(), Bare.remote()], {"x": 0.1, "y": 0.2}, []
        ray.get([actor.loss.remote(point) for actor in actors])
        running = {actor.loss.remote(point): actor for actor in actors}
        while len(ends) < calls:
            [done], _ = ray.wait(list(running))
            ray.get(done)
            ends.append(time.perf_counter())
            actor = running.pop(done)
            running[actor.loss.remote(point)] = actor
    return rate(ends)


def rate(ends: list[float]) -> float:
    """Trials a second, from the first result to the last."""
    return (len(ends) - 1) / (max(ends) - min(ends))


def timed(folder: Path, *command: str) -> float:
    began = time.perf_counter()
    env = os.environ | NO_OUTSIDE_CALLS | {"PYTHONPATH": str(Path(__file__).parents[1])}
    subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
    return time.perf_counter() - began


def endings(folder: Path) -> list[float]:
    with Campaign.load(folder / "instant.yaml", look=True) as campaign:
        return sorted(datetime.fromisoformat(t.ended).timestamp() for t in campaign.trials)


def beside_bare_calls(folder: Path, trials: int) -> None:
    timed(
        folder, COMMAND, "run", "instant.yaml", "--budget", str(trials), "--set", "tracking=false"
    )
    ours, bare = rate(endings(folder)), bare_calls(trials)
    print(f"trials a second          {ours:.0f}")
    print(f"bare Ray calls a second  {bare:.0f}")
    print(f"ratio                    {ours / bare:.0%}")


def beside_tune(folder: Path, trials: int) -> None:
    ours = timed(folder, COMMAND, "run", "instant.yaml", "--budget", str(trials))
    our_rate = rate(endings(folder))
    print(f"{trials} trials    trials a second  whole command")
    print(f"orchestrator  {our_rate:<17.1f}{ours:.1f} s", flush=True)
    code = f"from benchmarks.throughput import tune; tune({str(folder)!r}, {trials})"
    theirs = timed(folder, sys.executable, "-c", code)
    their_rate = float((folder / "rate").read_text())
    print(f"Ray Tune      {their_rate:<17.1f}{theirs:.1f} s")
    print(f"ratio         {our_rate / their_rate:<17.1f}{theirs / ours:.1f}")


def long_run(folder: Path, trials: int) -> None:
    words = [COMMAND, "run", "instant.yaml", "--budget", str(trials), "--set", "tracking=false"]
    peak = 0
    with subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with suppress(psutil.Error):
                for process in psutil.Process(run.pid).children(recursive=True):
                    if process.name().startswith("ray::Coord"):
                        peak = max(peak, process.memory_info().rss)
            time.sleep(0.5)
    ends, tenth = endings(folder), trials // 10
    assert (run.returncode, len(ends)) == (0, trials)
    print(f"trials a second, first tenth  {rate(ends[:tenth]):.0f}")
    print(f"trials a second, last tenth   {rate(ends[-tenth:]):.0f}")
    print(f"coordinator's peak memory     {peak / 1e6:.0f} MB")
    print(
        f"status                        {timed(folder, COMMAND, 'status', 'instant.yaml'):.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, help="5,000, or 200 beside Tune")
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--long", type=int, metavar="N")
    options = parser.parse_args()
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "instant.yaml").write_text(CAMPAIGN)
        (folder / "instant.py").write_text(OBJECTIVE)
        if options.long:
            long_run(folder, options.long)
        elif options.tune:
            beside_tune(folder, options.trials or 200)
        else:
            beside_bare_calls(folder, options.trials or 5000)


if __name__ == "__main__":
    main()
