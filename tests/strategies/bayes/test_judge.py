"""The judge's clues, and that its stored weights still fit them."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.driver import Driver, cube
from strategies import Outcome, Problem, Proposal, Space
from strategies.bayes.clues import Clues, table_of
from strategies.bayes.gp import Hyperparameters, Model
from strategies.bayes.judge import GAINS, MOST_PARAMETERS, MOST_PENDING, chances, most_results
from strategies.space.parameters import Labels, Range, Steps
from training.problems import MadeUp
from training.recording import Decisions, record

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
MIXED = Space([Range("a", 0, 1), Labels("b", tuple("pqr")), Steps("c", 1, 9), Range("d", 0, 1)])
GIVEN = Hyperparameters(np.array([0.3, 0.7, 1.5, 0.5]), noise=1e-3, power=0.5, shift=0.4)
POINTS = MIXED.sample(30, np.random.default_rng(0))
TRIED, PENDING, NEW = np.split(POINTS, [18, 20])
VALUES = np.sin(4 * TRIED[:, 0]) + TRIED[:, 1] * TRIED[:, 2]
UNSEEN = 10**9  # a seed far above those of training


def clues_of(order=(0, 1, 2, 3), values=VALUES, tried=TRIED):
    order = list(order)
    space = Space([MIXED.parameters[each] for each in order])
    given = replace(GIVEN, lengthscales=GIVEN.lengthscales[order])
    wide, local = (Model(space, tried[:n, order], values[:n], None, given) for n in (18, 12))
    clues = Clues(space, wide, local, PENDING[:, order])
    return np.append(clues.of_campaign, table_of(clues.of(NEW[:, order])))


def test_clues_do_not_depend_on_the_order_of_parameters():
    np.testing.assert_allclose(clues_of(order=(2, 0, 3, 1)), clues_of(), atol=1e-7)


@pytest.mark.parametrize(("scale", "shift"), [(1e-300, 0), (1e300, 0), (3.7, -1e3)])
def test_clues_do_not_depend_on_units(scale, shift):
    np.testing.assert_allclose(clues_of(values=scale * VALUES + shift), clues_of(), atol=1e-7)


@pytest.mark.parametrize("place", [1e6, NEW[0, 0]], ids=["far outside", "beside a candidate"])
def test_clues_are_finite_wherever_the_best_result_lies(place):
    tried = TRIED.copy()
    tried[VALUES.argmin()] = [place, *NEW[0, 1:]]
    assert np.isfinite(clues_of(tried=tried)).all()


@pytest.fixture(scope="module")
def decisions():
    return Decisions.joined([each for seed in range(25) for each in record(UNSEEN + seed)])


def test_its_chances_come_true_on_problems_it_has_not_seen(decisions):
    foreseen = chances(decisions.campaigns, decisions.points)
    passed = decisions.gains[..., None] > GAINS
    for low, high in (0, 0.1), (0.1, 0.3), (0.3, 0.6), (0.6, 1):
        alike = (foreseen > low) & (foreseen <= high)
        assert passed[alike].mean() == pytest.approx(foreseen[alike].mean(), abs=0.12)
    by_base_rate = passed.var(axis=(0, 1)).mean()
    assert np.mean((foreseen - passed) ** 2) < 0.95 * by_base_rate


def test_made_up_problems_know_their_optimum_nearly_always():
    def is_beaten(made_up):
        gaps = made_up.gaps(made_up.space.sample(300, np.random.default_rng(1)))
        assert np.isfinite(gaps).all()
        return gaps.min() < -made_up.negligible

    assert sum(is_beaten(MadeUp(seed)) for seed in range(100)) <= 5


@pytest.mark.parametrize(
    ("space", "results", "pending", "is_asked"),
    [
        (cube(3), most_results(3), MOST_PENDING, True),
        (cube(3), most_results(3) + 1, 0, False),
        (cube(3), 20, MOST_PENDING + 1, False),
        (cube(MOST_PARAMETERS + 1), 20, 0, False),
        (Space([Steps(name, 1, 5) for name in "xyz"]), 20, 0, False),
    ],
)
def test_it_is_asked_only_where_it_is_known_to_help(
    space, results, pending, is_asked, monkeypatch
):
    calls = []
    monkeypatch.setattr(
        "strategies.bayes.judge.chances", lambda *clues: calls.append(1) or chances(*clues)
    )
    strategy, rng = Driver("auto", Problem(space)).strategy, np.random.default_rng(0)
    for point in space.sample(results, rng):
        strategy.observe(Outcome(point, (point.sum(),)))
    strategy.propose(1, [Proposal(point) for point in space.sample(pending, rng)], rng)
    assert bool(calls) == is_asked
