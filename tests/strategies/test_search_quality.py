"""That the classical methods find what they should, on their defaults."""

import statistics

import numpy as np
import pytest

from benchmarks.driver import Driver, cube
from strategies import Feature, Outcome, Problem, Space, registry
from strategies.space.parameters import Labels, Range, Steps

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ADAPTIVE = [n for n in registry.LOCATIONS if n not in {"auto", "bo", "random", "sobol", "grid"}]
every_method = pytest.mark.parametrize("name", ADAPTIVE)


def bowl(point):
    return ((10 * point - 5 - [1.3, -2.1, 0.4]) ** 2).sum()


@every_method
def test_a_bowl_falls_below_a_thousandth_in_500_trials(name):
    drivers = (Driver(name, Problem(cube(3), seed, budget=500)) for seed in range(3))
    assert statistics.median(min(each.minimise(bowl, 500, 1e-3)) for each in drivers) < 1e-3


@every_method
def test_labels_and_integers_are_optimised_with_the_numbers(name):
    space = Space([Range("x", -5, 5), Steps("n", 0, 20, integer=True), Labels("c", tuple("pqrs"))])

    def loss(point):
        [params] = space.decode(point[None])
        return (params["x"] - 1) ** 2 + (params["n"] - 13) ** 2 + 2 * (params["c"] != "s")

    assert min(Driver(name, Problem(space)).minimise(loss, 400, 0.01)) < 0.01


@every_method
def test_the_search_ends_on_the_edge_of_a_failing_region(name):
    driver = Driver(name, Problem(cube(1), budget=90))
    for _ in range(90):
        proposal = driver.ask()
        driver.tell(proposal, *([-proposal.point[0]] if proposal.point[0] <= 0.63 else []))
    assert -min(outcome.loss for outcome in driver.history) > 0.61


@every_method
def test_the_search_keeps_out_of_a_failing_region(name):
    driver = Driver(name, Problem(cube(3), budget=100))
    for _ in range(100):
        proposal = driver.ask()
        driver.tell(proposal, *([bowl(proposal.point)] if proposal.point[1] < 0.5 else []))
    assert np.mean([outcome.losses is None for outcome in driver.history[-50:]]) < 0.3


@every_method
def test_imported_results_are_built_on(name):
    driver = Driver(name, Problem(cube(3)))
    imported = np.vstack([[0.65, 0.3, 0.55], np.random.default_rng(1).random((60, 3))])
    for point in imported:
        driver.strategy.observe(Outcome(point, (bowl(point),)))
    assert np.median(driver.minimise(bowl, 20)) < np.median([*map(bowl, imported)]) / 2


@pytest.mark.parametrize("name", [name for name in ADAPTIVE if name != "tpe"])
def test_a_converged_search_starts_again(name):
    driver = Driver(name, Problem(cube(1)))
    losses = driver.minimise(lambda x: (x[0] - 0.3) ** 2, 100 if name == "cobyqa" else 1500)
    converged = int(np.argmax(np.array(losses) < 1e-9))
    later = [each for each in driver.history[converged:] if each.memo and not each.repeated]
    assert min(losses) < 1e-9
    assert max(each.loss for each in later) > 0.01


@pytest.mark.parametrize("name", ["cma-es", "pso", "es", "ga", "ep"])
def test_batches_larger_than_the_population_are_put_to_use(name):
    drivers = [Driver(name, Problem(cube(3), seed)) for seed in range(3)]
    for driver in drivers * 10:
        for proposal in driver.ask_for(96):
            driver.tell(proposal, bowl(proposal.point))
    assert np.median([min(each.loss for each in driver.history) for driver in drivers]) < 0.005


@pytest.mark.parametrize(
    "name", [name for name in ADAPTIVE if Feature.SEVERAL_GOALS in registry.find(name).handles]
)
def test_several_goals_give_a_whole_front(name):
    ends = np.array([[0.2, 0.3, 0.3, 0.3], [0.8, 0.3, 0.3, 0.3]])

    def distance_to_front(strategy):
        driver = Driver(strategy, Problem(cube(4), goals=2))
        for _ in range(400):
            proposal = driver.ask()
            driver.tell(proposal, *np.linalg.norm(proposal.point - ends, axis=1))
        tried = np.array([outcome.point for outcome in driver.history])
        return np.linalg.norm(np.linspace(*ends, 20)[:, None] - tried, axis=2).min(axis=1).mean()

    assert distance_to_front(name) < distance_to_front("random") / 2
