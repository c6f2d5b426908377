import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal

from benchmarks.driver import Driver, cube
from strategies import Problem
from strategies.surrogate.classifier import Classifier
from strategies.surrogate.inputs import Inputs
from strategies.surrogate.kernel import Hyperparameters


def test_the_evidence_and_its_gradient_agree_with_exact_answers(monkeypatch):
    monkeypatch.setattr("strategies.surrogate.classifier.SETTLED", 0)
    points = np.random.default_rng(0).random((6, 2))
    failed = points.sum(axis=1) > 1

    def settled(logs):
        classifier = Classifier(Inputs(cube(2)), points, failed)
        return classifier, classifier.settle(
            Hyperparameters(np.exp(logs[:2]), noise=np.exp(logs[2]))
        )

    logs = np.log([0.5, 0.8, 0.2])
    classifier, evidence = settled(logs)
    signs = np.where(failed, -1, 1)
    orthant = multivariate_normal(cov=np.outer(signs, signs) * classifier._covariance + np.eye(6))
    assert evidence == pytest.approx(np.log(orthant.cdf(np.zeros(6))), abs=0.05)
    slopes = approx_fprime(logs, lambda logs: settled(logs)[1], 1e-5)
    np.testing.assert_allclose(classifier._gradient(), slopes, atol=1e-3)


def run(dimension, function, fails, seed):
    driver, losses = Driver("auto", Problem(cube(dimension), seed)), []
    for _ in range(60):
        proposal = driver.ask()
        losses.append(np.inf if fails(proposal.point) else function(proposal.point))
        driver.tell(proposal, *filter(np.isfinite, losses[-1:]))
    return np.array(losses)


def test_the_search_backs_away_and_still_finds_the_edge():
    runs = np.array([run(1, lambda x: -x[0], lambda x: x[0] > 0.7, seed) for seed in range(3)])
    assert np.isinf(runs[:, 20:]).mean() < 0.15
    assert runs.min(axis=1).max() < -0.695


def test_bad_luck_is_not_taken_for_an_edge():
    luck = np.random.default_rng(0)
    bests = [
        run(4, lambda x: np.sum((x - 0.7) ** 2), lambda x: luck.random() < 0.25, seed).min()
        for seed in range(3)
    ]
    assert np.median(bests) < 1e-4
