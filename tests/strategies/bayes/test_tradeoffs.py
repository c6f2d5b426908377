import sys

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from benchmarks.driver import Driver, cube
from orchestrator import CampaignError
from strategies import Options, Outcome, Problem
from strategies.bayes.auto import Auto
from strategies.bayes.history import CAPACITY, History

SQUARE = {"x": {"min": 0, "max": 1}, "y": {"min": 0, "max": 1}}


def spend(campaign, objective, trials, batch=1):
    for _ in range(trials // batch):
        for trial in campaign.ask(batch):
            campaign.tell(trial.id, objective(**trial.params))
    return campaign


@pytest.fixture
def auto(new_campaign):
    return lambda **keys: new_campaign(**{"parameters": SQUARE, "strategy": "auto"} | keys)


def test_a_measured_limit_is_learned_and_priced(auto):
    campaign = auto(maximize="gain", results=["cost"], constraints=["cost <= 0.5", "x <= 2"])
    spend(campaign, lambda x, y: {"gain": x + y, "cost": x * x + y * y}, 25)
    assert 0.998 < campaign.best.results["gain"] <= 1 + 1e-9
    [active] = campaign.active_constraints
    assert active["constraint"] == "cost <= 0.5"
    assert active["multiplier"] == pytest.approx(1, rel=0.05)  # d sqrt(2 c) / dc


def test_a_tiny_feasible_region_is_found_even_if_the_goal_is_flat(auto):
    campaign = auto(minimize="loss", results=["gap"], constraints=["gap <= 0.001"])
    spend(campaign, lambda x, y: {"loss": 1, "gap": (x - 0.8) ** 2 + (y - 0.1) ** 2}, 20)
    assert campaign.best is not None


def test_a_measured_equality(auto):
    campaign = auto(minimize="loss", results=["pH"], constraints=["pH == 7.4 +- 0.05"])
    spend(campaign, lambda x, y: {"loss": x * x + y * y, "pH": 4 + 4 * x + 2 * y}, 25)
    assert campaign.best.results["loss"] == pytest.approx(3.35**2 / 20, rel=0.01)


def test_targets_are_matched_in_few_trials(auto):
    campaign = auto(match={"a": 1.0, "b": 0.2})
    spend(campaign, lambda x, y: {"a": np.exp(x) * y, "b": x * x - y / 10}, 20)
    misses = [abs(t.results["a"] - 1) + abs(t.results["b"] - 0.2) for t in campaign.pareto]
    assert min(misses) < 0.01


@pytest.mark.parametrize("penalty", [None, sys.float_info.max])
def test_two_goals_spread_along_the_front(auto, penalty):
    def objective(x, y):
        if penalty and y > 0.6:
            return {"a": penalty, "b": penalty}
        return {"a": x + (y - 0.3) ** 2, "b": 1 - x + (y - 0.3) ** 2}

    campaign = spend(auto(minimize=["a", "b"]), objective, 40, batch=4)
    found = sorted(t.params["x"] for t in campaign.pareto if abs(t.params["y"] - 0.3) < 0.15)
    assert np.diff([0, *found, 1]).max() < 0.2


def test_a_restart_changes_no_proposal(auto):
    parameters = {"x": {"min": 0.1, "max": 1}, "y": {"min": 0, "max": 1}}
    keys = {"parameters": parameters, "minimize": ["a", "b"], "constraints": ["a * b >= 0.1"]}

    def objective(x, y):
        return {"a": x + y, "b": 1 / x - y} if y < 0.8 else {"a": np.nan, "b": np.nan}

    straight = spend(auto(**keys), objective, 24, batch=2)
    for trials in (10, 8, 6):
        with auto(name="resumed", **keys) as resumed:
            points = [trial.params for trial in spend(resumed, objective, trials, batch=2).trials]
    assert points == [trial.params for trial in straight.trials]


def test_running_trials_keep_later_ones_away(auto):
    campaign = auto(minimize=["a", "b"])
    spend(campaign, lambda x, y: {"a": x + y, "b": 1 - x + y}, 10)
    points = [list(campaign.ask(1)[0].params.values()) for _ in range(8)]
    assert pdist(points).min() > 0.01


def test_more_limits_than_models():
    driver = Driver("auto", Problem(cube(2), constraints=30))
    angles = np.linspace(0, 2 * np.pi, 30, endpoint=False)
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    for _ in range(20):
        proposal = driver.ask()
        margins = normals @ (proposal.point - 0.3) - 0.1
        driver.tell(proposal, proposal.point[0], margins=tuple(margins))
    assert min(each.loss for each in driver.history if max(each.margins) <= 0) < 0.21


def test_memory_is_bounded_and_keeps_the_best_feasible_result():
    history, rng = History(Problem(cube(1), constraints=1)), np.random.default_rng(0)
    history.add(Outcome(np.array([0.5]), (0.5,), margins=(0.0,)))
    for x in rng.random(2 * CAPACITY):
        history.add(Outcome(np.array([x]), (x,), margins=(0.5 - x,)))
    assert len(history.points) <= CAPACITY
    assert history.losses()[history.ranks().argmin()] == 0.5


@pytest.mark.parametrize("initial", [3, 8])
def test_bo_keeps_its_number_of_initial_points(auto, initial):
    campaign = auto(minimize=["a", "b"], strategy={"name": "bo", "initial": initial})
    spend(campaign, lambda x, y: {"a": x + y, "b": y - x}, 9)
    assert [trial.reason for trial in campaign.trials].count("start") == initial


@pytest.mark.parametrize("option", [{"acquisition": "ucb"}, {"surrogate": "forest"}])
def test_bo_refuses_the_options_that_it_cannot_keep(auto, option):
    with pytest.raises(CampaignError, match="bo has only"):
        auto(minimize=["a", "b"], strategy={"name": "bo", **option})


def test_a_limit_that_never_binds_changes_no_proposal():
    runs = []
    for limits in (0, 1):
        driver = Driver("auto", Problem(cube(2), constraints=limits))
        for _ in range(20):
            proposal = driver.ask()
            loss = ((proposal.point - 0.3) ** 2).sum()
            driver.tell(proposal, loss, margins=(proposal.point[0] - 5,) * limits)
        runs.append([each.point.tolist() for each in driver.history])
    assert runs[0] == runs[1]


def next_point(outcomes):
    strategy = Auto(Problem(cube(1), constraints=1), Options())
    for outcome in outcomes:
        strategy.observe(outcome)
    return strategy.propose(1, [], np.random.default_rng(0))[0].point.item()


def test_a_trial_without_margins_teaches_the_goal():
    ends = [Outcome(np.array([x]), (1 - x,), margins=(-0.1 - x,)) for x in (0, 0.1, 0.2, 0.3)]
    pruned = [
        Outcome(np.array([x]), (x * 3,), margins=(np.nan,), pruned=True) for x in (0.6, 0.8, 1)
    ]
    assert next_point(ends + pruned) < 0.4 < next_point(ends)


def test_a_margin_with_a_large_standard_error_counts_for_little():
    def outcomes(error):
        sure = [
            Outcome(np.array([x]), (-x,), margins=(x - 0.8,), margin_errors=(0.001,))
            for x in (0, 0.1, 0.2, 0.3, 0.4, 0.5)
        ]
        return [*sure, Outcome(np.array([0.6]), (-0.6,), margins=(0.3,), margin_errors=(error,))]

    assert next_point(outcomes(0.001)) < 0.6 < next_point(outcomes(3.0))
