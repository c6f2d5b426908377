import itertools

import numpy as np
import pytest

from benchmarks.driver import Driver, cube
from strategies import Problem, Space
from strategies.space.expressions import parse
from strategies.space.parameters import Labels, Range, Steps


def first_points(name, space, count, budget=None, **options):
    driver = Driver(name, Problem(space, budget=budget), **options)
    return np.array([each.point for each in driver.strategy.propose(count, [], driver.rng)])


def test_sobol_puts_one_point_in_each_cell_however_it_is_asked():
    driver = Driver("sobol", Problem(cube(2)))
    driver.minimise(sum, 7)
    pending = [driver.ask() for _ in range(9)]
    cells = {tuple((4 * each.point).astype(int)) for each in driver.history + pending}
    assert len(cells) == 16


def test_a_grid_of_given_points_is_every_combination_and_no_more():
    space = Space([Range("x", 0, 10), Steps("n", 1, 2, integer=True), Labels("c", tuple("pqrs"))])
    rows = space.decode(first_points("grid", space, 100, points=3))
    expected = itertools.product([0, 5, 10], [1, 2], "pqrs")
    assert sorted(tuple(row.values()) for row in rows) == list(expected)


def test_the_default_grid_fits_the_budget_and_is_then_refined():
    points = first_points("grid", cube(2), 49, budget=20)
    assert len(np.unique(points[:16, 0])) == 4
    assert len(np.unique(points[:, 0].round(9))) == 7
    assert len(np.unique(points, axis=0)) == 49


def test_a_vast_grid_varies_every_parameter_from_the_start():
    points = first_points("grid", cube(30), 40, points=10)
    assert min(len(np.unique(column)) for column in points.T) > 1


@pytest.mark.parametrize("name", ["random", "sobol", "grid"])
@pytest.mark.parametrize("rule", ["x0 + x1 + x2 <= 1", "x0 + x1 + x2 == 0.93"])
def test_designs_keep_known_constraints_themselves(name, rule):
    space = Space(cube(3).parameters, constraints=[parse(rule, cube(3).names)])
    points = first_points(name, space, 20)
    assert len(np.unique(points, axis=0)) == 20
    assert space.allows(points).all()


def test_a_grid_over_candidates_visits_each():
    rows = [{"x0": x / 7, "x1": x * x / 49} for x in range(8)]
    space = Space(cube(2).parameters, candidates=rows)
    assert len(np.unique(first_points("grid", space, 8), axis=0)) == 8
