import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import truncnorm

from benchmarks.driver import Driver, cube
from strategies import Problem, Space
from strategies.space.moves import Moves
from strategies.space.parameters import Labels, Range
from strategies.tpe import MOST_KEPT, Parzen


def test_the_density_and_the_samples_are_those_of_truncated_normals():
    space = Space([Range("x", 0, 1), Labels("c", ("p", "q"))])
    mixture = Parzen(Moves(space), np.array([[0.1, 0.25]]), np.ones(1), np.array([0.2, 0.4]))
    kernel, prior = truncnorm(-0.5, 4.5, 0.1, 0.2), truncnorm(-0.5, 0.5, 0.5, 1)
    x = np.linspace(0, 1, 5)
    density = np.exp(mixture.log_density(np.column_stack([x, np.full(5, 0.25)])))
    expected = (0.8 * kernel.pdf(x) + 0.5 * prior.pdf(x)) / 2
    assert density / np.sqrt(2 * np.pi) == pytest.approx(expected)
    means = space.snap(mixture.sample(20_000, np.random.default_rng(0))).mean(axis=0)
    assert means == pytest.approx([(kernel.mean() + 0.5) / 2, 0.425], abs=0.01)


def test_pending_trials_push_proposals_apart():
    driver = Driver("tpe", Problem(cube(2)))
    driver.minimise(lambda x: ((x - 0.3) ** 2).sum(), 15)
    blind = [driver.strategy.propose(1, [], driver.rng)[0].point for _ in range(16)]
    aware = [driver.ask().point for _ in range(16)]
    assert np.median(pdist(aware)) > 1.2 * np.median(pdist(blind))


def test_the_model_stays_bounded_and_keeps_the_best():
    driver = Driver("tpe", Problem(cube(2)), initial=10_000)
    losses = driver.minimise(sum, 3 * MOST_KEPT)
    kept = [outcome.loss for outcome in driver.strategy.outcomes]
    assert len(kept) <= MOST_KEPT
    assert sorted(kept)[:100] == sorted(losses)[:100]
