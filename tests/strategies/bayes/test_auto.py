"""What `auto` and `bo` achieve, and that nothing a user can report breaks them."""

import json
import sys
from itertools import cycle, pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from benchmarks.driver import Driver, cube
from strategies import Options, Outcome, Problem, Proposal, Space
from strategies.acquisition.search import Box
from strategies.bayes.auto import Auto
from strategies.bayes.cheap import MODELLED_FIRST
from strategies.bayes.history import CAPACITY
from strategies.space.parameters import Labels, Range, Steps

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
LARGEST = sys.float_info.max
ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]


def bowl(x):
    return float(((x - 0.3) ** 2).sum())


def valley(x):
    return float(np.logspace(0, 3, 4) @ (ROTATION @ (x - 0.3)) ** 2)


def ripples(x):
    return bowl(x) + 0.02 * float((1 - np.cos(40 * (x - 0.3))).sum())


def driver(space, name="auto", options=None, **problem):
    space = cube(space) if isinstance(space, int) else space
    return Driver(name, Problem(space, **problem), **options or {})


def bare(problem):
    """In place of a driver, for a problem that no campaign in memory poses."""
    return SimpleNamespace(strategy=Auto(problem, Options()))


def give(search, points, losses, **more):
    for point, loss in zip(points, losses, strict=False):
        search.strategy.observe(Outcome(point, (loss,), **more))


def batch(search, count, pending=()):
    proposals = search.strategy.propose(count, pending, np.random.default_rng(0))
    json.dumps([(each.memo, each.expected) for each in proposals], allow_nan=False)
    return proposals, np.array([each.point for each in proposals])


def scattered(count, dimension):
    return np.random.default_rng(1).random((count, dimension))


@pytest.mark.parametrize(
    ("function", "dimension", "trials", "level"),
    [
        (bowl, 5, 30, 1e-5),
        (valley, 4, 45, 1e-4),
        (ripples, 3, 50, 1e-4),
        (lambda x: bowl(x[:3]), 20, 40, 1e-4),
    ],
    ids=["bowl", "rotated valley", "ripples", "3 of 20 matter"],
)
def test_it_is_no_worse_than_it_was(function, dimension, trials, level):
    bests = [min(driver(dimension, seed=seed).minimise(function, trials)) for seed in range(5)]
    assert np.median(bests) < level


def test_it_closes_in_on_a_noisy_optimum():
    regrets = []
    for seed in range(5):
        search, rng = driver(3, seed=seed), np.random.default_rng(seed)
        search.minimise(lambda x, rng=rng: bowl(x) + rng.normal(0, 0.03), 40)
        regrets.append(np.median([bowl(each.point) for each in search.history[-10:]]))
    assert np.median(regrets) < 0.03


@pytest.mark.parametrize("noise", [0, 0.1])
def test_its_preference_for_the_centre_gives_way_to_an_optimum_in_a_corner(noise):
    bests = []
    for seed in range(5):
        search, rng = driver(4, seed=seed), np.random.default_rng(seed)
        search.minimise(lambda x, rng=rng: float(x.sum() + rng.normal(0, noise)), 25)
        bests.append(min(each.point.sum() for each in search.history))
    assert np.median(bests) < 1e-9


def test_an_unsure_model_does_not_spend_trials_on_the_ends_of_the_ranges():
    search = driver(8)
    search.minimise(lambda x: ripples(x - 0.15), 16)
    points = np.array([each.point for each in search.history])
    assert np.isin(points, [0, 1]).mean() < 0.02


@pytest.mark.parametrize(
    "options",
    [{}, {"acquisition": "pi"}, {"acquisition": "ucb"}, {"surrogate": "forest"}],
    ids=str,
)
def test_the_textbook_method_descends_a_bowl(options):
    assert min(driver(2, "bo", options).minimise(bowl, 35)) < 1e-3


def test_a_heavier_weight_explores_more():
    def spread(weight):
        losses = driver(2, "bo", {"acquisition": "ucb", "weight": weight}).minimise(bowl, 25)
        return np.mean(losses[10:])

    assert spread(50) > 5 * spread(0.5)


@pytest.mark.parametrize("name", ["auto", "bo"])
@pytest.mark.parametrize(
    "losses",
    [
        [0.0],
        [0.0] * 11 + [1.0],
        [1.0, 2.0],
        [1e-300, 3e-300, 2e-300],
        [5e-324, 0.0, 1e-323],
        [LARGEST, -LARGEST, 0.0],
        [-1e300, *range(11)],
        np.logspace(-300, 300, 12).tolist(),
        [1e15, 1e15 + 0.125],
    ],
    ids=lambda losses: f"{losses[0]:g} to {losses[-1]:g}",
)
def test_awkward_results_still_give_new_points(name, losses):
    search = driver(2, name)
    give(search, scattered(24, 2), cycle(losses))
    _, points = batch(search, 4)
    assert cube(2).allows(points).all()
    assert pdist(np.vstack([points, scattered(24, 2)])).min() > 0


def test_results_all_alike_fill_the_space_and_say_so():
    search = driver(2)
    give(search, scattered(8, 2), cycle([0.0]))
    proposals, points = batch(search, 8)
    assert {each.reason for each in proposals} == {"explore: no signal yet"}
    assert pdist(points).min() > 0.1


def test_near_duplicate_points_do_not_break_the_factorisation():
    search = driver(3)
    points = np.vstack([0.4 + 1e-9 * scattered(60, 3), scattered(5, 3)])
    give(search, points, map(bowl, points))
    assert pdist(batch(search, 4)[1]).min() > 0


def test_a_model_that_cannot_be_factorised_gives_a_labelled_fallback(monkeypatch):
    monkeypatch.setattr("strategies.surrogate.model.JITTERS", ())
    search, points = driver(2), scattered(10, 2)
    give(search, points, map(bowl, points))
    assert search.ask().reason.startswith("fallback")


def test_the_best_of_a_long_list_of_candidates_is_found():
    rows = scattered(20_000, 3)
    parameters = cube(3).parameters
    space = Space(parameters, candidates=cube(3).decode(rows))
    assert min(driver(space).minimise(bowl, 25)) == pytest.approx(min(map(bowl, rows)))


@pytest.mark.parametrize(("scale", "shift"), [(2.0**-900, 0), (2.0**900, 0), (3.7, -1e3)])
def test_units_change_nothing(scale, shift):
    plain, changed, points = driver(3), driver(3), scattered(15, 3)
    give(plain, points, map(ripples, points))
    give(changed, points, [scale * ripples(point) + shift for point in points])
    np.testing.assert_allclose(batch(plain, 1)[1], batch(changed, 1)[1], atol=1e-3)


@pytest.mark.parametrize("penalty", [1e6, LARGEST])
def test_a_penalty_over_most_of_the_space_does_not_flatten_the_model(penalty):
    search, points = driver(2), scattered(30, 2)

    def penalised(x):
        return penalty if x.max() > 0.6 else bowl(x)

    give(search, points, map(penalised, points))
    assert min(search.minimise(penalised, 25)) < 1e-4


def test_scattered_failures_do_not_distort_the_model():
    search, points = driver(2), np.vstack([scattered(30, 2), 0.25 + scattered(12, 2) / 10])
    for number, point in enumerate(points):
        search.strategy.observe(Outcome(point, (bowl(point),) if number % 3 else None))
    assert min(search.minimise(bowl, 6)) < 1e-6


def test_a_pruned_trial_counts_against_its_region_however_good_its_last_report():
    search = driver(1)
    give(search, np.array([[0.05], [0.15], [0.35], [0.45]]), [3.0, 2.0, 2.0, 3.0])
    give(search, np.linspace(0.6, 1, 5)[:, None], cycle([0.0]), pruned=True)
    assert 0.15 < batch(search, 1)[1].item() < 0.35


@pytest.mark.parametrize("name", ["auto", "bo"])
@pytest.mark.parametrize("function", [bowl, lambda x: np.sin(25 * x[0])], ids=["bowl", "waves"])
def test_pending_trials_keep_later_ones_away(name, function):
    search, points = driver(1, name), scattered(10, 1)
    give(search, points, map(function, points))
    assert pdist([search.ask().point for _ in range(8)]).min() > 3e-3


def test_labels_alone_are_searched_without_a_repeat():
    space = Space([Labels(name, tuple("abcdefg")) for name in "wxyz"])
    search = driver(space)
    losses = search.minimise(lambda x: float(np.sin(40 * x + np.arange(4)).sum()), 60)
    best = np.sin(40 * space.every_point() + np.arange(4)).sum(axis=1).min()
    assert min(losses) == pytest.approx(best)
    assert not any(each.repeated for each in search.history)


def test_a_first_plate_uses_every_label_equally():
    space = Space(
        [Labels("ligand", tuple("abcd")), Labels("solvent", tuple("pqr")), Range("x", 0, 1)]
    )
    _, points = batch(driver(space), 12)
    assert np.unique(points[:, 0], return_counts=True)[1].tolist() == [3] * 4
    assert np.unique(points[:, 1], return_counts=True)[1].tolist() == [4] * 3


def test_a_box_reaches_the_next_level_whatever_the_rounding():
    for levels in range(2, 40):
        space = Space([Steps("x", 1, levels)])
        points = space.every_point()
        for lower, upper in pairwise(points):
            assert Box.around(space, lower, 0.0).high >= upper
            assert Box.around(space, upper, 0.0).low <= lower


def test_a_batch_shares_its_per_batch_value():
    space = Space([Range("oven", 0, 1), Range("x", 0, 1), Steps("y", 0, 9)], per_batch=["oven"])
    search, points = bare(Problem(space)), space.snap(scattered(12, 3))
    give(search, points, map(bowl, points))
    _, proposed = batch(search, 6)
    assert np.ptp(proposed[:, 0]) == 0
    assert pdist(proposed).min() > 0


def test_it_says_why_and_what_it_expects():
    search, proposals = driver(2), []
    for _ in range(90):
        proposals.append(search.ask())
        search.tell(proposals[-1], ripples(proposals[-1].point))
    assert {each.reason for each in proposals} == {"start", "explore", "refine", "restart"}
    expecting = [each for each in proposals if each.expected]
    inside = [each.expected[1] <= ripples(each.point) <= each.expected[2] for each in expecting]
    assert np.mean(inside) > 0.7


def test_a_restart_finds_a_deeper_basin_far_from_the_first():
    def two_basins(x):
        return min(bowl(x), 30 * float(((x - 0.85) ** 2).sum()) - 0.5)

    assert min(driver(2).minimise(two_basins, 300, target=-0.49)) < -0.49


def test_replay_repeats_every_proposal_through_restarts():
    live, rng = driver(2), np.random.default_rng
    live.minimise(bowl, 70)
    pending = [live.ask() for _ in range(3)]
    fresh = driver(2)
    for outcome in live.history:
        outcome.memo = json.loads(json.dumps(outcome.memo))
        fresh.strategy.observe(outcome)
    ours, theirs = (each.strategy.propose(6, pending, rng(1)) for each in (live, fresh))
    assert "restart" in {each.reason for each in ours}
    assert [each.point.tolist() for each in ours] == [each.point.tolist() for each in theirs]


def test_a_huge_campaign_is_modelled_in_bounded_memory_and_keeps_its_best():
    search, points = driver(200), scattered(3 * CAPACITY, 200)
    points[0] = 0.3
    give(search, points, map(bowl, points))
    [proposal], _ = batch(search, 1, [Proposal(point) for point in 1 - scattered(1024, 200)])
    assert len(search.strategy.history.points) <= CAPACITY
    assert search.strategy.history.losses().min() == 0
    assert bowl(proposal.point) < min(map(bowl, points[1:]))


@pytest.mark.parametrize(
    ("seconds", "problem", "hands_over"),
    [
        (0.001, {"dispatched": True}, True),
        (1.0, {"dispatched": True, "workers": 1000}, True),
        (1.0, {"dispatched": True, "workers": 16}, False),
        (0.001, {"dispatched": True, "synchronous": True}, False),
        (0.001, {}, False),
    ],
)
def test_only_quick_dispatched_trials_are_handed_to_cma_es(seconds, problem, hands_over):
    search, points = bare(Problem(cube(3), **problem)), scattered(MODELLED_FIRST, 3)
    give(search, points, map(bowl, points), seconds=seconds)
    assert batch(search, 1)[0][0].reason.startswith("cma-es") == hands_over


def test_the_search_goes_on_after_the_handover():
    search, points = driver(3, dispatched=True), scattered(MODELLED_FIRST, 3)
    give(search, points, map(bowl, points), seconds=0.001)
    assert min(search.minimise(bowl, 400)) < 1e-6


def test_a_large_batch_is_not_spent_on_the_blind_start_of_a_restart(new_campaign):
    campaign = new_campaign(strategy="auto")
    for _ in range(80):
        with campaign.store.transaction():
            [trial] = campaign.ask()
            campaign.tell(trial.id, (trial.params["x"] - 0.5) ** 2)
        if trial.reason == "restart":
            break
    assert 0 < [trial.reason for trial in campaign.ask(48)].count("restart") <= 10
