"""The time of one ask and tell under `auto` and under Optuna's GP: 8 parameters, one thread."""

import time
import warnings
from collections.abc import Callable

import click
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.evaluations.peers import (
    AskAndTell,
    calls_of_campaign,
    calls_of_study,
    campaign_of,
    study_with,
)
from benchmarks.evaluations.problems import Values

PARAMETERS = {f"x{i}": {"min": 0.0, "max": 1.0} for i in range(8)}
MOST_FOR_OPTUNA = 1000  # results
type Clock = Callable[[], float]


def loss(values: Values) -> float:
    x = np.array([values[name] for name in PARAMETERS])
    return float(((x - 0.3) ** 2).sum() + 0.1 * np.sin(7 * x).sum())


def earlier_points(count: int) -> list[Values]:
    rows = np.random.default_rng(0).random((count, len(PARAMETERS))).tolist()
    return [dict(zip(PARAMETERS, row, strict=True)) for row in rows]


def mean_seconds(calls: AskAndTell, rounds: int, clock: Clock) -> float:
    """A mean, so that occasional refits count. The first round, which loads code, does not."""
    ask, tell = calls
    stamps = []
    for _ in range(rounds + 1):
        trial, values = ask()
        tell(trial, loss(values))
        stamps.append(clock())
    return (stamps[-1] - stamps[0]) / rounds


def time_auto(results: int, rounds: int, clock: Clock) -> float:
    with campaign_of(PARAMETERS, seed=0) as campaign:
        with campaign.store.transaction():
            for values in earlier_points(results):
                campaign.add(values, {"loss": loss(values)})
        return mean_seconds(calls_of_campaign(campaign), rounds, clock)


def time_optuna(results: int, rounds: int, clock: Clock) -> float:
    import optuna
    import torch

    torch.set_num_threads(1)
    study = study_with("GP", seed=0)
    ranges = dict.fromkeys(PARAMETERS, optuna.distributions.FloatDistribution(0, 1))
    for values in earlier_points(results):
        study.add_trial(
            optuna.create_trial(params=values, distributions=ranges, value=loss(values))
        )
    return mean_seconds(calls_of_study(study, PARAMETERS), rounds, clock)


@click.command(help=__doc__)
@click.option("--results", multiple=True, default=[30, 100, 1000, 100_000], show_default=True)
@click.option("--cpu-time", is_flag=True, help="For a busy machine; it leaves out the disk.")
def main(results: list[int], cpu_time: bool) -> None:
    clock = time.process_time if cpu_time else time.perf_counter
    click.echo("| results | auto | Optuna GP | times faster |\n|---|---|---|---|")
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for count in results:
            is_small = count < 500
            ours = time_auto(count, 30 if is_small else 100, clock)
            cells = " | "
            if count <= MOST_FOR_OPTUNA:
                theirs = time_optuna(count, 30 if is_small else 4, clock)
                cells = f"{theirs * 1000:,.0f} ms | {theirs / ours:.1f}"
            click.echo(f"| {count:,} | {ours * 1000:.1f} ms | {cells} |")


if __name__ == "__main__":
    main()
