import numpy as np
import pytest

from benchmarks.driver import Driver, cube
from benchmarks.evaluations.parts import altered
from strategies import Problem
from strategies.acquisition.plateaus import plateau_width
from strategies.surrogate.inputs import Inputs
from strategies.surrogate.kernel import Metric
from strategies.surrogate.readings import Readings

POINTS = np.random.default_rng(0).random((60, 2))


def terraces(points, count):
    return (np.floor(points * count) / count - 0.31) ** 2 @ [1, 1.37, 1.71][: points.shape[-1]]


def width(points, values):
    return plateau_width(Metric(Inputs(cube(2))), Readings(points, values))


@pytest.mark.parametrize("count", [4, 10])
def test_the_width_is_about_that_of_a_terrace(count):
    assert 0.3 < np.sqrt(width(POINTS, terraces(POINTS, count))) * count < 1.5


def test_neither_replicates_nor_a_floor_of_worst_results_is_a_plateau():
    smooth = POINTS.sum(axis=1)
    assert width(POINTS.repeat(2, axis=0), smooth.repeat(2)) == 0
    assert width(POINTS, smooth.clip(max=0.8)) == 0


def test_fewer_trials_are_spent_on_a_terrace_that_is_known():
    def distinct_results():
        drivers = [Driver("auto", Problem(cube(3), seed)) for seed in range(3)]
        runs = [each.minimise(lambda x: terraces(x, 5), 25) for each in drivers]
        return sum(len(set(losses)) for losses in runs)

    with altered("plateaus"):
        without = distinct_results()
    assert distinct_results() > 1.2 * without
