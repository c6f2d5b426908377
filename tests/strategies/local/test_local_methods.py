import itertools
import math
import threading
from collections import Counter

import numpy as np
import pytest
from scipy.optimize import minimize, rosen

from benchmarks.driver import Driver, cube
from orchestrator import Campaign
from strategies import Outcome, Problem, Space
from strategies.local import scipy_methods
from strategies.local.gradient import GradientOptions, minibatches
from strategies.space.expressions import parse
from strategies.space.parameters import Steps

DETERMINISTIC = ["nelder-mead", "gradient", "newton", "bfgs", "cg", "cobyqa"]


def valley(point):
    return rosen(4 * point - 2.1)


def bowl(point):
    return ((point - 0.3) ** 2).sum()


def tried(driver):
    return np.array([each.point for each in driver.history if not each.repeated])


def scipy_trail(function, dimension, **settings):
    trail = []

    def noted(x):
        trail.append(x.copy())
        return function(x)

    minimize(noted, np.full(dimension, 0.5), bounds=[(0, 1)] * dimension, **settings)
    return np.array(trail)


@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.parametrize(
    "function", [valley, lambda x: np.sin(50 * x * [1, 2, 3]).sum() + bowl(x)]
)
def test_nelder_mead_takes_scipys_steps(function, adaptive):
    simplex = 0.5 + np.vstack([np.zeros(3), 0.2 * np.eye(3)])
    options = {"initial_simplex": simplex, "adaptive": adaptive}
    expected = scipy_trail(function, 3, method="Nelder-Mead", options=options)[:60]
    driver = Driver("nelder-mead", Problem(cube(3)), adaptive=adaptive)
    driver.minimise(function, 60)
    assert tried(driver) == pytest.approx(expected)


def test_cobyqa_takes_scipys_steps_and_parks_no_thread():
    options = {"initial_tr_radius": 0.2, "final_tr_radius": 1e-7, "maxfev": 20}
    expected = scipy_trail(valley, 2, method="COBYQA", options=options)
    driver, threads = Driver("cobyqa", Problem(cube(2))), threading.active_count()
    driver.minimise(valley, 20)
    assert tried(driver) == pytest.approx(expected)
    assert threading.active_count() == threads


@pytest.mark.parametrize("name", ["nelder-mead", "newton", "bfgs", "cg"])
def test_a_curved_valley_is_followed_to_its_end(name):
    assert min(Driver(name, Problem(cube(2))).minimise(valley, 400, 1e-3)) < 1e-3


@pytest.mark.parametrize("name", DETERMINISTIC)
def test_an_optimum_on_a_bound_is_found(name):
    losses = Driver(name, Problem(cube(2))).minimise(
        lambda x: (x[0] - 0.83) ** 2 + x[1], 150, 1e-6
    )
    assert min(losses) < 1e-6


def test_a_replay_reruns_only_the_live_run(monkeypatch):
    driver = Driver("bfgs", Problem(cube(2)))
    driver.minimise(bowl, 200)
    assert driver.history[-1].memo["start"]["run"] > 5
    reruns = []
    monkeypatch.setattr(
        scipy_methods, "minimize", lambda *a, **k: reruns.append(1) or minimize(*a, **k)
    )
    fresh = Driver("bfgs", Problem(cube(2)))
    for outcome in driver.history:
        fresh.strategy.observe(outcome)
    fresh.ask()
    assert len(reruns) <= 2


def test_spare_workers_get_differences_and_then_further_starts():
    driver = Driver("bfgs", Problem(cube(3)))
    points = np.array([driver.ask().point for _ in range(8)])
    assert points[1:4] - points[0] == pytest.approx(1e-5 * np.eye(3))
    assert abs(points[4] - points[0]).max() > 0.05
    assert abs(points[5:] - points[4]) == pytest.approx(1e-5 * np.eye(3))


def test_spare_workers_shorten_nelder_mead():
    def rounds(workers):
        driver = Driver("nelder-mead", Problem(cube(3)))
        count = 0
        while not count or driver.strategy.best.loss > 1e-6:
            count += 1
            for proposal in [driver.ask() for _ in range(workers)]:
                driver.tell(proposal, bowl(proposal.point))
        return count

    assert rounds(4) < 0.7 * rounds(1)


def test_a_difference_is_one_whole_step_and_inwards_at_a_bound():
    space = Space([Steps("a", 1, 1000, log=True, integer=True), Steps("b", 0, 1, step=0.25)])
    driver = Driver("gradient", Problem(space))
    driver.strategy.observe(Outcome(space.encode([{"a": 3, "b": 1.0}])[0], (1.0,)))
    probes = space.decode(np.array([driver.ask().point for _ in range(2)]))
    assert probes == [{"a": 4, "b": 1.0}, {"a": 3, "b": 0.75}]


def test_one_newton_step_solves_a_quadratic_and_reports_its_condition():
    hessian, optimum = np.array([[50.5, 49.5], [49.5, 50.5]]), np.array([0.3, 0.6])
    driver = Driver("newton", Problem(cube(2)))
    driver.minimise(lambda x: (x - optimum) @ hessian @ (x - optimum) / 2, 6)
    step = driver.ask()
    assert step.point == pytest.approx(optimum)
    assert step.reason.endswith("condition number 100")


def test_newton_goes_downhill_where_the_curvature_is_negative():
    losses = Driver("newton", Problem(cube(2))).minimise(lambda x: -bowl(x), 7)
    assert losses[-1] < losses[0] - 0.1


@pytest.mark.parametrize("schedule", ["constant", "decay"])
def test_descent_follows_its_learning_rate_on_a_given_gradient(schedule):
    driver = Driver("gradient", Problem(cube(2)), learning_rate=0.1, schedule=schedule, decay=1)
    expected = np.full(2, 0.5)
    for k in range(6):
        proposal = driver.ask()
        assert proposal.point == pytest.approx(expected)
        driver.tell(proposal, bowl(proposal.point), gradient=2 * (proposal.point - 0.3))
        expected -= 0.1 / (1 + k * (schedule == "decay")) * 2 * (expected - 0.3)


def test_minibatches_are_shuffled_balanced_epochs():
    classes = ["a"] * 30 + ["b"] * 10
    batches = list(itertools.islice(minibatches(classes, 8, np.random.default_rng(0)), 10))
    assert sorted(itertools.chain(*batches[:5])) == list(range(40))
    assert batches[:5] != batches[5:]
    assert all(Counter(classes[i] for i in batch) == {"a": 6, "b": 2} for batch in batches)


def test_minibatch_descent_finds_the_mean_by_full_results():
    examples = np.random.default_rng(0).normal(0.3, 0.1, (200, 2))
    driver = Driver("gradient", Problem(cube(2)), examples=200, batch_size=20)
    for _ in range(300):
        proposal = driver.ask()
        used = examples[proposal.batch or slice(None)]
        driver.tell(proposal, ((used - proposal.point) ** 2).mean())
    assert sum(each.minibatch for each in driver.history) > 250
    assert not driver.strategy.best.minibatch
    assert driver.strategy.best.point == pytest.approx(examples.mean(axis=0), abs=0.01)


def test_class_labels_must_match_the_examples():
    with pytest.raises(ValueError, match="labels has 2 entries"):
        GradientOptions(examples=3, labels=("a", "b"))


@pytest.mark.parametrize("name", DETERMINISTIC)
def test_the_search_sets_out_from_the_users_start(name, tmp_path):
    settings = {"minimize": "loss", "strategy": name, "tracking": False, "start": [{"x": 30.0}]}
    parameters = {"x": {"min": 1e-9, "max": 1e9, "log": True}}
    with Campaign(tmp_path / "c", parameters=parameters, **settings) as campaign:
        first, second = (trial.params["x"] for trial in campaign.ask(2))
    assert first == 30
    assert 1e-6 < abs(math.log10(second / first)) <= 0.2 * 18 + 1e-6


def test_annealing_accepts_at_the_metropolis_rate():
    driver = Driver("annealing", Problem(cube(1)), initial_temperature=2.0)
    current = Outcome(np.zeros(1), (0.0,))
    worse = (Outcome(np.ones(1), (1.0,), {}, entropy=(i,)) for i in range(4000))
    rate = np.mean([driver.strategy.accepts(each, current) for each in worse])
    assert rate == pytest.approx(math.exp(-1 / 2), abs=0.025)


def test_annealing_cools_geometrically():
    temperatures = {"initial_temperature": 100.0, "final_temperature": 0.01, "horizon": 40}
    driver = Driver("annealing", Problem(cube(5)), **temperatures)
    for expected in (10, 1, 0.1, 0.01, 0.01):
        driver.minimise(bowl, 10)
        assert driver.strategy.temperature == pytest.approx(expected)


def test_annealing_is_the_same_in_any_unit_of_loss():
    plain, scaled = (Driver("annealing", Problem(cube(2))) for _ in range(2))
    plain.minimise(valley, 100)
    scaled.minimise(lambda x: 2**30 * valley(x), 100)
    assert tried(plain) == pytest.approx(tried(scaled))


@pytest.mark.parametrize("name", DETERMINISTIC)
@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
def test_the_scale_of_the_losses_changes_nothing(name, scale):
    plain, scaled = (Driver(name, Problem(cube(2))) for _ in range(2))
    plain.minimise(valley, 20)
    scaled.minimise(lambda point: scale * valley(point), 20)
    np.testing.assert_array_equal(tried(scaled), tried(plain))


def test_newton_descends_within_a_stepped_mixture():
    parts = [Steps(name, 0, 100, step=0.5) for name in "abcde"]
    space = Space(parts, constraints=[parse("a + b + c + d + e == 100", list("abcde"))])

    def loss(point):
        [params] = space.decode(point[None])
        return ((np.array([*params.values()]) - [10, 40, 0, 30, 20]) ** 2).sum()

    assert min(Driver("newton", Problem(space)).minimise(loss, 150, 5)) < 5


def test_a_learning_rate_that_bounces_between_the_bounds_ends_the_run():
    driver = Driver("gradient", Problem(cube(2)), learning_rate=1000)
    driver.minimise(bowl, 15)
    assert max(run.steps for _, run in driver.strategy._runs.values()) < 100
    assert max(each.memo["start"]["run"] for each in driver.history if each.memo) > 0


@pytest.mark.parametrize("name", ["gradient", "bfgs", "newton"])
def test_a_run_that_ends_at_a_failing_region_is_followed_by_a_new_start(name):
    driver = Driver(name, Problem(cube(3)))
    while len(driver.history) < 1000 and not any(o.loss < 0.05 for o in driver.history[-1:]):
        proposal = driver.ask()
        loss = ((proposal.point - [0.3, 0.6, 0.8]) ** 2).sum()
        driver.tell(proposal, *([loss] if proposal.point.sum() <= 1.55 else []))
    assert min(each.loss for each in driver.history) < 0.05  # it first meets the edge at 0.078
