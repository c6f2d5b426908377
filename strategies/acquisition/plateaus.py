"""Keeping off plateaus, where a trial would only repeat a result that is known already.

Whole-number settings, saturated assays and scores on a small test set all give results that do not
change for a while. A smooth model cannot see that, and would take tiny steps there for ever.
"""

import numpy as np

from strategies.acquisition.improvement import Score
from strategies.space.parameters import Array
from strategies.surrogate.kernel import Metric
from strategies.surrogate.readings import Readings

WIDTHS = np.logspace(-4, 0, 24)  # squared, where a number's range is 1
CHANCE = 0.01  # of a tie that has nothing to do with distance, and of no tie at no distance
AVERSION = 2.5


def plateau_width(metric: Metric, readings: Readings) -> float:
    """The likeliest w if a result ties with its nearest forerunner's by exp(-distance² / w).

    It is 0 if there is no sign of plateaus. A floor of worst results is not one.
    """
    values = readings.values
    ordinary = values[values < values.max(initial=-np.inf)]
    if len(np.unique(ordinary)) == len(ordinary):
        return 0.0
    squares = metric.between(readings.points, readings.points)
    squares[np.triu_indices(len(values))] = np.inf
    gaps = squares.min(axis=1)
    is_tied = (values == values[squares.argmin(axis=1)]) & (values < values.max())
    chances = CHANCE + (1 - 2 * CHANCE) * np.exp(-gaps / WIDTHS[:, None])
    is_apart = gaps > 1e-12  # not a replicate
    best = np.log(np.where(is_tied, chances, 1 - chances))[:, is_apart].sum(axis=1).argmax()
    return WIDTHS[best] if best > 1 else 0.0


def novelty(metric: Metric, width: float, taken: Array) -> Score:
    """The log chance of a result that none of these points has, weighed by AVERSION."""

    def score(points: Array) -> Array:
        return AVERSION * np.log(1e-6 - np.expm1(-metric.between(points, taken) / width)).sum(1)

    return score
