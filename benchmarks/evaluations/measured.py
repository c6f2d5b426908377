"""How many times fewer evaluations `auto` needs than Optuna, on a table of your measurements.

Every column but the goal is a parameter, and a point gets the measurement nearest to it. Where
several rows share a point, a trial reads one of them at random and is judged by their mean.
"""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from benchmarks.evaluations.parts import Factors, altered, scale_option, without_option
from benchmarks.evaluations.peers import (
    AskAndTell,
    calls_of_campaign,
    calls_of_study,
    campaign_of,
    study_with,
)
from benchmarks.evaluations.problems import Values
from benchmarks.measure import saving
from strategies.space.parameters import Array

LISTED = 12  # a column with so few distinct numbers is a list of levels
TIE = 0.002


class Table:
    """Losses are regrets: 0 at the best point, and 1 at the median one."""

    def __init__(self, rows: pd.DataFrame, losses: pd.Series, logs: tuple[str, ...]) -> None:
        self.parameters = {name: _parameter(rows[name], name in logs) for name in rows}
        groups = losses.groupby([rows[name] for name in rows])
        means = groups.mean()
        best, typical = means.min(), means.median()
        self._readings = [(each.to_numpy() - best) / (typical - best) for _, each in groups]
        self._tree = KDTree(self._placed(means.index.to_frame()))

    def _placed(self, rows: Any) -> Array:
        columns = []
        for name, entry in self.parameters.items():
            values = np.atleast_1d(rows[name])
            if "values" in entry:
                columns += [values == level for level in entry["values"]]
            else:
                scale: Callable[[Any], Any] = np.log if entry["log"] else np.asarray
                low, high = scale([entry["min"], entry["max"]])
                columns.append((scale(values) - low) / (high - low))
        return np.column_stack(columns).astype(float)

    def run(self, calls: AskAndTell, budget: int, batch: int, seed: int) -> Array:
        """The least regret so far, after each trial."""
        (ask, tell), rng, regrets = calls, np.random.default_rng(seed), list[float]()
        while len(regrets) < budget:
            for trial, values in [ask() for _ in range(min(batch, budget - len(regrets)))]:
                readings = self._readings[self._tree.query(self._placed(values)[0])[1]]
                tell(trial, float(rng.choice(readings)))
                regrets.append(min(readings.mean(), 1))
        return np.minimum.accumulate(regrets)


def _parameter(column: pd.Series, is_log: bool) -> Values:
    if not pd.api.types.is_numeric_dtype(column) or column.nunique() <= LISTED:
        return {"values": sorted(column.drop_duplicates().tolist())}
    return {"min": float(column.min()), "max": float(column.max()), "log": is_log}


@click.command(help=__doc__)
@click.argument("path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("goal")
@click.option("--maximize", is_flag=True, help="Higher is better.")
@click.option("--by", help="A column that splits the rows into tasks, which seeds take in turn.")
@click.option("--ignore", multiple=True, help="A column that is no parameter.")
@click.option("--log", "logs", multiple=True, help="A parameter on a logarithmic scale.")
@click.option("--budget", default=40, show_default=True)
@click.option("--batch", default=4, show_default=True)
@click.option("--seeds", default=30, show_default=True)
@click.option("--peer", "peers", multiple=True, default=["Random", "TPE", "GP"], show_default=True)
@without_option
@scale_option
def main(
    path: Path,
    goal: str,
    maximize: bool,
    by: str | None,
    ignore: tuple[str, ...],
    logs: tuple[str, ...],
    budget: int,
    batch: int,
    seeds: int,
    peers: tuple[str, ...],
    without: str | None,
    scale: Factors,
) -> None:
    rows = pd.read_csv(path)
    others = [goal, *ignore, *filter(None, [by])]
    if missing := [name for name in (*others, *logs) if name not in rows]:
        raise click.UsageError(f"{path} has no column {missing[0]!r}, only {list(rows)}")
    rows = rows.dropna(subset=goal)
    tables = [
        Table(task.drop(columns=others), -task[goal] if maximize else task[goal], logs)
        for task in ([each for _, each in rows.groupby(by)] if by else [rows])
    ]
    runs: dict[str, list[Array]] = {name: [] for name in ("auto", *peers)}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"), altered(without, scale):
        for seed in range(seeds):
            table = tables[seed % len(tables)]
            with campaign_of(table.parameters, seed) as campaign, campaign.store.transaction():
                runs["auto"].append(table.run(calls_of_campaign(campaign), budget, batch, seed))
            for peer in peers:
                calls = calls_of_study(study_with(peer, seed), table.parameters)
                runs[peer].append(table.run(calls, budget, batch, seed))
    curves = {name: np.mean(each, axis=0) for name, each in runs.items()}
    click.echo("| method | regret halfway | at the end | saving of auto |\n|---|---|---|---|")
    for name, curve in curves.items():
        saved = saving(curves["auto"], curve, TIE)
        click.echo(f"| {name} | {curve[budget // 2 - 1]:.3f} | {curve[-1]:.3f} | {saved:.2f} |")


if __name__ == "__main__":
    main()
