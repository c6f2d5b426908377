"""Each classical method against an outside implementation of it, on BBOB functions."""

import contextlib
from collections.abc import Sequence

import click
import ioh
import numpy as np

from benchmarks.classical.peers import PEERS, Function, Peer
from benchmarks.driver import Driver, cube
from benchmarks.measure import curve, geometric_mean, saving
from strategies import Problem
from strategies.space.parameters import Array

TRIALS_PER_PARAMETER = 100
TPE_TRIALS = 100  # whatever the dimension, as Optuna's time grows with the square of it
TIE = 1e-3  # of random search's final regret


class Spent(Exception):
    """The budget is used up."""


def bbob(number: int, dimension: int, seed: int) -> Function:
    """The regret of a BBOB function over the unit cube; each seed has its own instance."""
    problem = ioh.get_problem(number, instance=seed + 1, dimension=dimension)
    return lambda point: problem(10 * point - 5) - problem.optimum.y


def run_peer(peer: Peer, function: Function, ours: Driver) -> list[float]:
    losses: list[float] = []

    def counted(point: Array) -> float:
        if len(losses) == ours.problem.budget:
            raise Spent
        losses.append(function(point))
        return losses[-1]

    with contextlib.suppress(Spent):
        peer(counted, ours.problem.space.dimension, ours.problem.seed, ours.options)
    return losses


def savings(name: str, number: int, dimension: int, seeds: Sequence[int]) -> dict[str, float]:
    """Our saving over each peer on one function."""
    budget = TPE_TRIALS if name == "tpe" else TRIALS_PER_PARAMETER * dimension
    runs: dict[str, list[list[float]]] = {label: [] for label in ("ours", "random", *PEERS[name])}
    for seed in seeds:
        function = bbob(number, dimension, seed)
        driver = Driver(name, Problem(cube(dimension), seed, budget=budget))
        runs["ours"].append(driver.minimise(function, budget))
        uniform = np.random.default_rng(seed).random((budget, dimension))
        runs["random"].append([function(point) for point in uniform])
        for label, peer in PEERS[name].items():
            runs[label].append(run_peer(peer, function, driver))
    ours, tie = curve(runs["ours"]), TIE * curve(runs["random"])[-1]
    return {label: saving(ours, curve(runs[label]), tie) for label in PEERS[name]}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(PEERS)))
@click.option("--full", is_flag=True, help="All 24 functions in 2, 5, 10 and 20 dimensions.")
@click.option("--dimension", type=int, help="Only this number of dimensions.")
@click.option("--seeds", default=3, show_default=True)
@click.option("--first-seed", default=0, show_default=True)
def main(
    names: Sequence[str], full: bool, dimension: int | None, seeds: int, first_seed: int
) -> None:
    numbers, usual = (range(1, 25), [2, 5, 10, 20]) if full else (range(1, 25, 2), [2, 10])
    dimensions = [dimension] if dimension else usual
    print("| ours | peer |", *(f"{each}-D |" for each in dimensions), "all |")
    print("|---" * (3 + len(dimensions)) + "|")
    for name in names or PEERS:
        table = [
            [savings(name, n, size, range(first_seed, first_seed + seeds)) for n in numbers]
            for size in dimensions
        ]
        for label in PEERS[name]:
            means = [geometric_mean(each[label] for each in row) for row in table]
            cells = (f"{mean:.2f} |" for mean in (*means, geometric_mean(means)))
            print(f"| `{name}` | {label} |", *cells, flush=True)


if __name__ == "__main__":
    main()
