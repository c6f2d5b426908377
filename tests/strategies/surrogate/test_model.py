"""The Gaussian process, its warp and its gradients, against independent answers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, linalg, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from benchmarks.driver import cube
from strategies import Space
from strategies.acquisition.improvement import log_expected_improvement
from strategies.space.parameters import Labels, Range
from strategies.surrogate.fitting import Posterior, fit
from strategies.surrogate.inputs import Inputs
from strategies.surrogate.kernel import (
    LEVEL,
    NOISE,
    Hyperparameters,
    Kernel,
    Metric,
    Pairs,
    matern,
)
from strategies.surrogate.model import MOST_BELIEVED, Model, cholesky
from strategies.surrogate.prior import Beliefs, Prior
from strategies.surrogate.readings import Readings
from strategies.surrogate.warp import Heights, Warp

GIVEN = Hyperparameters(np.array([0.3, 0.7, 1.5]), noise=1e-3, power=0.5, shift=0.4)
CUBE = Inputs(cube(3))
MIXED = Space([Range("a", 0, 1), Labels("b", ("p", "q", "r")), Range("c", 0, 1), Range("d", 0, 1)])


def sample(space, count, seed=0):
    points = space.sample(count, np.random.default_rng(seed))
    return Readings(points, np.exp(np.sin(4 * points[:, 0]) + points[:, 1] * points[:, 2]))


def fitted(space, readings):
    return Model(Inputs(space), readings, fit(Inputs(space), readings))


def reference(model, targets, noise=GIVEN.noise):
    kernel = (Matern(GIVEN.lengthscales, nu=2.5) + LEVEL) * ConstantKernel(model.amplitude**2)
    process = GaussianProcessRegressor(kernel, alpha=noise * model.amplitude**2, optimizer=None)
    return process.fit(model.points, targets - model.mean)


def test_predictions_equal_scikit_learns():
    model = Model(CUBE, sample(cube(3), 30), GIVEN)
    new = sample(cube(3), 20, seed=1)[0]
    means, deviations = reference(model, model.warped).predict(new, return_std=True)
    np.testing.assert_allclose(model.predict(new), [means + model.mean, deviations], rtol=1e-7)


def test_the_prior_variance_is_the_diagonal_of_a_valid_covariance():
    inputs, points = Inputs(MIXED), sample(MIXED, 40).points
    kernel = Kernel(inputs, Hyperparameters(np.array([0.3, 1, 2, 9]), effects=0.5, trend=0.2))
    pairs = Pairs.of(inputs, points, points)
    covariance = kernel(pairs)[0]
    np.testing.assert_allclose(kernel.variances(pairs.features_of_a), covariance.diagonal())
    assert linalg.eigvalsh(covariance).min() > 0


def test_main_effects_foretell_combinations_of_labels_that_were_never_tried():
    space = Space([Labels(name, tuple("abcdef")) for name in "xyz"])
    points = np.random.default_rng(0).permutation(space.every_point())
    values = np.sin(40 * points + np.arange(3)).sum(axis=1)
    model = fitted(space, Readings(points[:30], values[:30]))
    np.testing.assert_allclose(model.unwarp(model.predict(points)[0]), values, atol=0.1)


def test_the_cost_moves_as_scikit_learns_likelihood_with_the_jacobian():
    readings, prior = sample(cube(3), 30), Prior(CUBE, Beliefs())
    posterior, values = Posterior(CUBE, readings, 0.0, prior), readings.values
    sums = []
    for power, noise in (0.5, 1e-5), (1.4, 1e-6), (0.0, 1e-7):
        given = replace(GIVEN, power=power, noise=noise)
        model = Model(CUBE, readings, given)
        likelihood = reference(model, model.warped, noise).log_marginal_likelihood()
        at = values.clip(min=np.sort(values)[1])  # the best result takes the runner-up's slope
        jacobian = np.log((model.warp(at) - model.warp(at - 1e-7)) / 1e-7).sum()
        cost = posterior.cost(given.as_vector())[0] - prior.cost(given.as_vector())[0]
        sums.append(cost + likelihood + jacobian)
    assert np.ptp(sums) < 1e-4


@pytest.mark.parametrize("tilt", [0, 1])
@pytest.mark.parametrize("noise", [1e-5, 0.3])  # the second makes the shift fall short
def test_the_gradient_equals_finite_differences(tilt, noise):
    prior = Prior(Inputs(MIXED), Beliefs(tilt_spread=tilt))
    posterior = Posterior(Inputs(MIXED), sample(MIXED, 25), np.linspace(0, 0.01, 25), prior)
    vector = prior.mode + np.random.default_rng(0).normal(0, 0.3, len(prior.mode))
    vector[NOISE] = np.log(noise)
    differences = [
        (posterior.cost(vector + step)[0] - posterior.cost(vector - step)[0]) / 2e-5
        for step in 1e-5 * np.eye(len(vector))
    ]
    np.testing.assert_allclose(posterior.cost(vector)[1], differences, rtol=1e-4, atol=1e-6)


def test_tilts_are_a_matrix_exponential():
    points = sample(cube(3), 5)[0]
    matrix = linalg.expm(np.array([[0, 0.5, -1], [0.5, 0, 0.2], [-1, 0.2, 0]]))
    metric = Metric(CUBE, GIVEN.lengthscales, np.array([0.5, -1, 0.2]))
    expected = Matern(nu=2.5)(points / GIVEN.lengthscales @ matrix)
    np.testing.assert_allclose(matern(metric.between(points, points))[0], expected, atol=1e-9)


def test_all_labels_are_equally_far_apart():
    points = MIXED.encode([{"a": 0, "b": label, "c": 0, "d": 0} for label in "pqr"])
    covariance = matern(Metric(Inputs(MIXED)).between(points, points))[0]
    assert covariance[0, 1] == covariance[0, 2] < covariance[0, 0] == 1


@pytest.mark.parametrize("count", [4, MOST_BELIEVED])
def test_believing_equals_observing_the_mean(count):
    model, pending = Model(CUBE, sample(cube(3), 20), GIVEN), sample(cube(3), count + 3, 1).points
    believer = model.believing(pending[:-3]).believing(pending[-3:])
    assert (believer.points[-4:] == pending[-4:]).all()
    assert len(believer.points) <= 20 + MOST_BELIEVED
    targets = np.append(model.warped, model.predict(believer.points[20:])[0])
    new = sample(cube(3), 10, seed=2).points
    means, deviations = reference(believer, targets).predict(new, return_std=True)
    np.testing.assert_allclose(believer.predict(new), [means + model.mean, deviations], rtol=1e-6)


def test_leaving_one_out_equals_a_model_without_it():
    model = Model(CUBE, sample(cube(3), 15), GIVEN)
    noises = np.where(np.arange(15) == 4, 1e12, GIVEN.noise)
    [mean] = reference(model, model.warped, noises).predict(model.points[[4]])
    assert model.leave_one_out()[0][4] == pytest.approx(mean + model.mean)


def test_a_fit_finds_the_noise_and_the_parameter_that_does_not_matter():
    rng = np.random.default_rng(0)
    points = rng.random((120, 3))
    values = np.sin(5 * points[:, 0]) + np.cos(4 * points[:, 1]) + rng.normal(0, 0.1, 120)
    model = fitted(cube(3), Readings(points, values))
    *short, long = model.hyperparameters.lengthscales
    _, low, high = model.expect(points[0])
    assert long > 5 * max(short)
    assert (high - low) / 4 == pytest.approx(0.1, rel=0.3)


def test_a_reading_with_a_large_standard_error_counts_for_little():
    points, values = np.linspace(0, 1, 15)[:, None], np.linspace(0, 1, 15)
    values[7], errors = 1.0, np.where(np.arange(15) == 7, 2.0, 0.01)
    model = fitted(cube(1), Readings(points, values, errors))
    assert model.expect(points[7])[0] == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("power", [-1, 0, 0.5, 3])
def test_the_warp_rises_and_can_be_undone_beyond_the_results_too(power):
    warp = Warp(Heights(np.array([3.0, 4, 7, 20])), power, shift=0.2)
    values = np.linspace(-10, 50, 61)
    assert (np.diff(warp.forward(values)) > 0).all()
    np.testing.assert_allclose(warp.backward(warp.forward(values)), values, atol=1e-8)


@pytest.mark.parametrize(
    "values",
    [[1e-12, 2e-11, 1e-10, 1e-9, 1e-7, 1e-2, 0.1, 0.5, 1], [5, 5 + 1e-15, 5 + 2e-15, 6, 7]],
    ids=["converged", "tied but for rounding"],
)
def test_ordinary_results_above_a_tight_cluster_are_not_taken_for_penalties(values):
    assert (np.diff(Heights(np.array(values)).observed[-3:]) > 0).all()


@pytest.mark.parametrize("z", [-30, -5, -1, 0, 0.5, 8])
def test_log_expected_improvement_equals_its_integral(z):
    scaled, _ = integrate.quad(lambda gain: gain * np.exp(gain * z - gain**2 / 2), 0, 40)
    [found] = log_expected_improvement(np.array([-2.0 * z]), np.array([2.0]), 0.0)
    assert found == pytest.approx(np.log(2 * scaled) + stats.norm.logpdf(z))


def test_a_singular_covariance_gets_jitter():
    factor = cholesky(np.ones((5, 5)), 0.0)
    np.testing.assert_allclose(factor @ factor.T, 1, atol=1e-7)
