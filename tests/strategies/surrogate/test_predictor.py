import sys

import numpy as np
import pytest

from benchmarks.driver import cube
from strategies.surrogate.predictor import MOST_MODELLED, Predictor

NOISES = {
    "even": lambda truth, normal: truth + 0.3 * normal,
    "proportional": lambda truth, normal: truth * np.exp(0.1 * normal),
}


def surface(points):
    return np.exp(2 * points[:, 0]) + np.sin(5 * points[:, 1]) + 1


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize("noise", NOISES)
def test_intervals_cover_new_readings(noise, repeats, sign):
    rng = np.random.default_rng(0)
    points = np.vstack([rng.random((80, 2)).repeat(repeats, axis=0), rng.random((1000, 2))])
    values = NOISES[noise](surface(points), rng.standard_normal(len(points)))
    predictor = Predictor(cube(2), points[:-1000], values[:-1000], sign=sign)
    mean, low, high = predictor.predict(points[-1000:], reading=True)
    assert 0.9 < np.mean((low < values[-1000:]) & (values[-1000:] < high)) < 0.995
    assert np.abs(mean - surface(points[-1000:])).mean() < 0.25
    assert not predictor.is_exact


def test_the_luckiest_of_a_few_unrelated_readings_is_not_taken_for_the_truth():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(20):
        points, values = rng.random((5, 2)), rng.normal(50, 5, 5)
        _, [low], [high] = Predictor(cube(2), points, values).predict(points[[values.argmin()]])
        covered += low < 50 < high
    assert covered >= 16


def test_results_too_sparse_to_show_their_noise_are_not_called_exact():
    rng = np.random.default_rng(0)
    points = rng.random((1000, 200))
    values = ((points[:, :3] - 0.3) ** 2).sum(axis=1) + rng.normal(0, 0.01, 1000)
    assert not Predictor(cube(200), points, values).is_exact


@pytest.mark.parametrize("noise", [0, 0.1])
def test_close_neighbours_tell_ripples_from_noise(noise):
    rng = np.random.default_rng(0)
    points = np.vstack([rng.random((30, 2)), rng.normal(0.3, 1e-5, (5, 2))])
    values = (np.abs(points - 0.3) + 0.1 * np.sin(200 * points)).sum(axis=1)
    assert Predictor(cube(2), points, rng.normal(values, noise)).is_exact == (noise == 0)


def test_a_result_that_never_varies_has_no_noise():
    points = np.random.default_rng(0).random((8, 2))
    predictor = Predictor(cube(2), points, np.ones(8))
    assert predictor.is_exact
    np.testing.assert_allclose(predictor.predict(points, reading=True), 1, atol=0.01)


def test_a_reading_with_a_large_standard_error_counts_for_little():
    points, values, errors = (
        np.linspace(0, 1, 11)[:, None],
        np.linspace(0, 1, 11),
        np.full(11, 0.01),
    )
    values[5], errors[5] = 3, 5
    predictor = Predictor(cube(1), points, values, errors)
    assert predictor.predict(points[[5]]).mean == pytest.approx(0.5, abs=0.05)


def test_a_huddle_at_the_optimum_does_not_spoil_the_rest():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.random((25, 2)), rng.normal(0.3, 1e-4, (40, 2))])
    predictor = Predictor(cube(2), points, ((points - 0.3) ** 2).sum(axis=1))
    assert predictor.predict(np.array([[0.6, 0.7]])).mean == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("values", [[0] * 6, [1, 2, 3, 4, 5, sys.float_info.max]])
def test_awkward_results_give_finite_predictions(values):
    points = np.array([[0], [0.2], [0.4], [0.6], [1], [1]])
    predictor = Predictor(cube(1), points, np.array(values, dtype=float))
    assert np.isfinite(predictor.predict(points, reading=True)).all()


def test_very_many_results_make_a_model_of_bounded_size():
    points = np.random.default_rng(0).random((100_000, 2))
    measured, mean, _, _ = Predictor(cube(2), points, surface(points)).cross_validate()
    assert len(measured) <= MOST_MODELLED
    np.testing.assert_allclose(mean, measured, atol=0.05)
