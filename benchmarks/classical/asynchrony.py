"""How much sooner the population methods reach a target when no worker waits for a generation."""

import heapq
import statistics

import click
import numpy as np

from benchmarks.classical.comparison import bbob
from benchmarks.classical.peers import Function
from benchmarks.driver import Driver, cube
from benchmarks.measure import geometric_mean, simulate
from strategies import Problem, Proposal
from strategies.space.parameters import Array

NAMES = ("pso", "es", "ga", "ep", "cma-es")
WORKERS, SIGMA = 32, 1.0
type Run = tuple[Array, Array]  # losses and their times, in order of completion


def asynchronous(name: str, function: Function, problem: Problem, trials: int) -> Run:
    driver = Driver(name, problem)

    def finish(proposal: Proposal) -> float:
        driver.tell(proposal, loss := function(proposal.point))
        return loss

    return simulate(driver.ask, finish, trials, WORKERS, problem.seed, SIGMA)


def synchronous(name: str, function: Function, problem: Problem, trials: int) -> Run:
    driver, rng = Driver(name, problem), np.random.default_rng(problem.seed)
    ended: list[tuple[float, float]] = []
    while len(ended) < trials:
        generation = [driver.ask() for _ in range(driver.strategy.generation_size)]
        free_at = [max(ended)[0] if ended else 0.0] * WORKERS
        for proposal in generation:
            end = heapq.heappop(free_at) + rng.lognormal(sigma=SIGMA)
            heapq.heappush(free_at, end)
            driver.tell(proposal, loss := function(proposal.point))
            ended.append((end, loss))
    times, losses = np.array(sorted(ended)).T
    return losses, times


def time_to(target: float, runs: list[Run]) -> float:
    """The median time, where a run that never gets there takes for ever."""
    return statistics.median(times[losses <= target].min(initial=np.inf) for losses, times in runs)


def speed_up(name: str, number: int, dimension: int, seeds: int, generations: int) -> float:
    """The target is the synchronous form's median best. The other gets three times the trials."""
    trials = generations * WORKERS
    slow, fast = [], []
    for seed in range(seeds):
        function = bbob(number, dimension, seed)
        problem = Problem(cube(dimension), seed, workers=WORKERS)
        slow.append(synchronous(name, function, problem, trials))
        fast.append(asynchronous(name, function, problem, 3 * trials))
    target = statistics.median_high(losses.min() for losses, _ in slow)
    return time_to(target, slow) / time_to(target, fast)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--dimension", default=10, show_default=True)
@click.option("--seeds", default=5, show_default=True)
@click.option("--generations", default=30, show_default=True)
def main(names: tuple[str, ...], dimension: int, seeds: int, generations: int) -> None:
    numbers = (1, 2, 8, 10, 15, 17)
    print("| strategy |", *(f"f{number} |" for number in numbers), "all |")
    print("|---" * (2 + len(numbers)) + "|")
    for name in names or NAMES:
        ratios = [speed_up(name, number, dimension, seeds, generations) for number in numbers]
        overall = geometric_mean(ratios) if all(ratios) else 0.0
        print(f"| `{name}` |", *(f"{ratio:.1f} |" for ratio in (*ratios, overall)), flush=True)


if __name__ == "__main__":
    main()
