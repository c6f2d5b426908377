import itertools

import numpy as np
import pytest

from strategies.acquisition.hypervolume import BEYOND_WORST, MOST_BOXES, Undominated
from strategies.ranking import is_on_front


def volume(points, reference):
    """By inclusion and exclusion, for each of a stack of sets of points."""
    subsets = (
        list(subset)
        for size in range(points.shape[1])
        for subset in itertools.combinations(range(points.shape[1]), size + 1)
    )
    return sum(
        -((-1) ** len(rows)) * (reference - points[:, rows].max(axis=1)).clip(0).prod(axis=1)
        for rows in subsets
    )


@pytest.mark.parametrize(("goals", "folded"), [(1, False), (1, True), (2, True), (3, False)])
def test_expected_gain_agrees_with_sampling(goals, folded):
    rng = np.random.default_rng(goals)
    losses = rng.uniform(0.2, 1, (5, goals))
    region = Undominated.of(losses, np.ones(5, dtype=bool))
    is_folded = np.arange(goals) < folded
    mean, deviation = np.full((1, goals), 0.3), np.full((1, goals), 0.25)
    draws = rng.normal(mean, deviation, (20_000, 1, goals))
    draws = np.where(is_folded, np.abs(draws), draws)
    reference = region.origin + region.unit * (1 + BEYOND_WORST)
    joined = np.concatenate([np.tile(losses, (len(draws), 1, 1)), draws], axis=1)
    gain = volume(joined, reference).mean() - volume(losses[None], reference)
    expected = np.exp(region.log_expected_gain(mean, deviation, is_folded)) * region.unit.prod()
    assert expected == pytest.approx(gain, rel=0.04)


def test_the_front_is_what_nothing_beats():
    losses = np.unique(np.random.default_rng(0).integers(0, 9, (80, 3)), axis=0)[::-1]
    unbeaten = [(losses <= row).all(axis=1).sum() == 1 for row in losses]
    assert is_on_front(losses).tolist() == unbeaten


def test_many_goals_take_bounded_room():
    region = Undominated.of(np.random.default_rng(0).random((200, 8)), np.ones(200, dtype=bool))
    assert len(region.lows) == MOST_BOXES
