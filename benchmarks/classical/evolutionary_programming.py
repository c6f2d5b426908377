"""`ep` in the setting of Yao, Liu and Lin, Evolutionary Programming Made Faster (1999).

They ran self-adaptive Gaussian EP with μ = 100, q = 10 and first steps of 3, in 30 dimensions.
"""

import statistics
from collections.abc import Callable
from typing import NamedTuple

import click
import numpy as np

from benchmarks.driver import cube
from strategies import Outcome, Problem
from strategies.population.ep import EpOptions, EvolutionaryProgramming
from strategies.space.parameters import Array

DIMENSION, POPULATION = 30, 100


def sphere(x: Array) -> float:
    return x @ x


def ackley(x: Array) -> float:
    ripples = np.exp(np.cos(2 * np.pi * x).mean())
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(x @ x / len(x))) - ripples


def griewank(x: Array) -> float:
    return 1 + x @ x / 4000 - np.cos(x / np.sqrt(np.arange(1, len(x) + 1))).prod()


class Case(NamedTuple):
    function: Callable[[Array], float]
    bound: float
    generations: int
    published: float  # the mean best of 50 runs


CASES = (
    Case(sphere, 100, 1500, 2.2e-4),
    Case(ackley, 32, 1500, 9.2),
    Case(griewank, 600, 2000, 0.086),
)


def best_of_run(case: Case, seed: int) -> float:
    problem, width = Problem(cube(DIMENSION), seed), 2 * case.bound
    options = EpOptions(population=POPULATION, step=3 / width).resolved(problem)
    strategy, rng = EvolutionaryProgramming(problem, options), np.random.default_rng(seed)
    best = np.inf
    for generation in range(case.generations):
        for each in strategy.propose(POPULATION, [], rng):
            loss = case.function(width * each.point - case.bound)
            strategy.observe(Outcome(each.point, (loss,), each.memo, entropy=(seed, generation)))
            best = min(best, loss)
    return best


@click.command(help=__doc__)
@click.option("--seeds", default=2, show_default=True)
def main(seeds: int) -> None:
    print("| function | generations | published mean | our mean |\n|---|---|---|---|")
    for case in CASES:
        ours = statistics.mean(best_of_run(case, seed) for seed in range(seeds))
        cells = case.function.__name__, case.generations, f"{case.published:.2g}", f"{ours:.2g}"
        print("|", *(f"{cell} |" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
