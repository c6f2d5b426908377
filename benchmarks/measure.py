"""How many evaluations one optimiser saves over another, and a clock to run them on."""

import heapq
import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from strategies.space.parameters import Array

MOST_SAVED = 8.0  # so that one problem cannot decide an average


def curve(runs: Sequence[Sequence[float]] | Array) -> Array:
    """The best value after each evaluation, as the median of equally long runs."""
    return np.median([np.minimum.accumulate(run) for run in runs], axis=0)


def saving(ours: Array, theirs: Array, tolerance: float = 0.0) -> float:
    """2 if our curve gets in N / 2 evaluations where theirs gets in N; 0.5 the other way round.

    It is the geometric mean of two readings, at half of the budget and at all of it.
    """
    ends = len(ours) // 2, len(ours)
    return geometric_mean(_saving_at_end(ours[:end], theirs[:end], tolerance) for end in ends)


def _saving_at_end(ours: Array, theirs: Array, tolerance: float) -> float:
    """The one behind is charged every evaluation; in a tie, each is charged up to its arrival."""
    level = max(ours[-1], theirs[-1]) + tolerance

    def charge(own: Array, other: Array) -> int:
        behind = own[-1] > other[-1] + tolerance
        return len(own) if behind else int(np.count_nonzero(own > level)) + 1

    return min(max(charge(theirs, ours) / charge(ours, theirs), 1 / MOST_SAVED), MOST_SAVED)


def geometric_mean(ratios: Iterable[float]) -> float:
    return statistics.geometric_mean(ratios)


def simulate(
    ask: Callable[[], Any],
    finish: Callable[[Any], float],
    budget: int,
    workers: int = 1,
    seed: int = 0,
    sigma: float = 0.5,
) -> tuple[Array, Array]:
    """Run trials of log-normal length on a simulated clock, with no worker left idle.

    `ask` starts a trial; `finish` gets what it returned, tells the optimiser and gives the value
    to record. Returns those values and their times, in order of completion.
    """
    lengths = np.random.default_rng(seed).lognormal(sigma=sigma, size=budget)
    running = [(lengths[number], number, ask()) for number in range(min(workers, budget))]
    heapq.heapify(running)
    values, times = [], []
    for number in range(workers, workers + budget):
        now, _, trial = heapq.heappop(running)
        values.append(finish(trial))
        times.append(now)
        if number < budget:
            heapq.heappush(running, (now + lengths[number], number, ask()))
    return np.array(values), np.array(times)
