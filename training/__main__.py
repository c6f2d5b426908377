"""Record the decisions of `auto` on made-up problems, and fit a new judge to them."""

import multiprocessing
from pathlib import Path

import click
import numpy as np
from rich.progress import track
from threadpoolctl import threadpool_limits

from strategies.bayes.judge import WEIGHTS
from training.fitting import fit
from training.recording import Decisions, record

PASSES = 6


@click.command(help=__doc__)
@click.option("--problems", type=click.IntRange(1), default=30_000, show_default=True)
@click.option("--first-seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--output", type=Path, default=WEIGHTS, help="By default, the judge in use.")
def main(problems: int, first_seed: int, output: Path) -> None:
    with multiprocessing.Pool(initializer=threadpool_limits, initargs=[1]) as pool:
        runs = pool.imap(record, range(first_seed, first_seed + problems))
        decisions = Decisions.joined([each for run in track(runs, total=problems) for each in run])
    np.savez(output, **fit(decisions, PASSES))
    click.echo(f"Fitted {output} to {len(decisions.gains):,} decisions.")


if __name__ == "__main__":
    main()
