import numpy as np
import pytest

from benchmarks.driver import Driver, cube
from strategies import Problem
from strategies.lagrangian import AugmentedLagrangian


def solve(name, trials, loss_unit=1.0, margin_unit=1.0):
    """Minimise |x - 0.8|² with Σx ≤ 1.5, whose multiplier is 0.6, and a slack x₀ ≤ 0.95."""
    driver = Driver(name, Problem(cube(3), constraints=2, budget=trials))
    for _ in range(trials):
        x = (proposal := driver.ask()).point
        margins = margin_unit * (x.sum() - 1.5), x[0] - 0.95
        driver.tell(proposal, loss_unit * ((x - 0.8) ** 2).sum(), margins=margins)
    feasible = [each.loss for each in driver.history if max(each.margins) <= 0]
    method = driver.strategy
    multipliers = method.lambdas * method.loss_scales / method.margin_scales
    return min(feasible) / loss_unit, multipliers * margin_unit / loss_unit


@pytest.mark.parametrize(
    "name", ["cma-es", "pso", "es", "ga", "hill-climb", "nelder-mead", "bfgs"]
)
def test_the_constrained_optimum_and_its_multiplier_are_found(name):
    best, multipliers = solve(name, 500)
    assert best == pytest.approx(0.27, rel=0.01)
    assert multipliers == pytest.approx([0.6, 0], abs=0.1)


def test_units_do_not_matter():
    best, multipliers = solve("hill-climb", 300, loss_unit=1e9, margin_unit=1e-6)
    assert best == pytest.approx(0.27, abs=1e-3)
    assert multipliers[0] == pytest.approx(0.6, abs=0.05)


def test_a_small_feasible_region_is_reached_against_the_slope():
    driver = Driver("cma-es", Problem(cube(4), constraints=1))
    for _ in range(500):
        x = (proposal := driver.ask()).point
        driver.tell(proposal, x.sum(), margins=(np.linalg.norm(x - 0.8) - 0.05,))
    feasible = [each.loss for each in driver.history if each.margins[0] <= 0]
    assert min(feasible) == pytest.approx(3.1, abs=0.02)


def test_a_strategy_that_needs_no_help_is_not_wrapped():
    problem = Problem(cube(2), constraints=1)
    assert not isinstance(Driver("sobol", problem).strategy, AugmentedLagrangian)
    assert isinstance(Driver("pso", problem).strategy, AugmentedLagrangian)
