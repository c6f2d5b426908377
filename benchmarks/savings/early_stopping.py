"""The training example with and without early stopping."""

import argparse
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from orchestrator import Campaign
from orchestrator.execution.ray.connection import private

EXAMPLE = Path(__file__).parents[2] / "examples/early_stopping.yaml"


def measure(rule: str, seed: int, strategy: str) -> tuple[float, float, int, float]:
    """The best trial's loss and accuracy, and the epochs and seconds of all the training."""
    settings = {"seed": seed, "strategy": strategy, "workers": 1, "tracking": False}
    with (
        TemporaryDirectory() as folder,
        Campaign.load(EXAMPLE, dir=folder, set=[f"early_stopping={rule}"], **settings) as campaign,
    ):
        best = campaign.run(progress=False).results
        epochs = sum(len(trial.curve or ()) for trial in campaign.trials)
        return best["loss"], best["accuracy"], epochs, sum(t.seconds for t in campaign.trials)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--strategy", default="auto")
    parser.add_argument("--rules", nargs="+", default=["false", "halving", "median", "auto"])
    options = parser.parse_args()
    print("early_stopping  loss    accuracy  epochs  seconds  loss of each seed")
    with private(num_cpus=1):
        for rule in options.rules:
            runs = [measure(rule, seed, options.strategy) for seed in range(options.seeds)]
            loss, accuracy, epochs, seconds = map(median, zip(*runs, strict=True))
            each = " ".join(f"{run[0]:.4f}" for run in runs)
            print(
                f"{rule:16}{loss:<8.4f}{accuracy:<10.4f}{epochs:<8g}{seconds:<9.1f}{each}",
                flush=True,
            )


if __name__ == "__main__":
    main()
