"""`auto` on residuals, and what its model says of the parameters, against SciPy's answers."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime, curve_fit

from strategies.surrogate.residuals.model import ResidualModel

T = np.linspace(0, 5, 30)
RANGES = {"a": {"min": 0.5, "max": 4}, "k": {"min": 0.1, "max": 10, "log": True}}
OFFSET = {"c": {"min": -1, "max": 1}}


def decay(t, a, k, c=0.0):
    return a * np.exp(-k * t) + c


@pytest.fixture
def fitted(new_campaign):
    def fit(model, target, trials, parameters=RANGES | OFFSET, at_once=1, **keys):
        campaign = new_campaign(
            parameters=parameters, match={"y": target}, strategy="auto", **keys
        )
        for _ in range(trials // at_once):
            for trial in campaign.ask(at_once):
                campaign.tell(trial.id, model(T, **trial.params))
        return campaign

    return fit


@pytest.mark.parametrize("se", [None, 0.05])
def test_the_fit_and_its_standard_errors_are_those_of_curve_fit(fitted, se):
    y = decay(T, 3, 0.6, 0.4) + np.random.default_rng(1).normal(0, 0.05, len(T))
    campaign = fitted(decay, {"values": y, "se": se}, 20)
    best, covariance = curve_fit(decay, T, y, sigma=se, absolute_sigma=bool(se))
    assert list(campaign.recommended["params"].values()) == pytest.approx(best, rel=2e-3)
    errors = list(campaign.fit["standard_errors"].values())
    assert errors == pytest.approx(np.sqrt(covariance.diagonal()), rel=0.05)
    assert campaign.fit["settled"] and not (campaign.fit["unidentifiable"] or campaign.fit["poor"])
    target, line, residuals = campaign.figures()["fit:y"].data
    assert residuals.y == pytest.approx((line.y - target.y) / (se or 1))


def test_parameters_that_only_act_together_or_not_at_all_are_named(fitted):
    parameters = RANGES | {"b": {"min": 0.5, "max": 2}} | OFFSET
    campaign = fitted(lambda t, a, k, b, c: decay(t, a * b, k), decay(T, 2, 0.6), 25, parameters)
    assert campaign.fit["unidentifiable"] == [["a", "b"], ["c"]]
    assert [name for name, error in campaign.fit["standard_errors"].items() if error] == ["k"]


def test_batches_keep_known_and_measured_limits(fitted):
    def model(t, a, k, c):
        return {"y": decay(t, a, k, c), "speed": k**2}

    limits = {"constraints": ["a + c <= 3", "speed <= 0.16"], "results": ["speed"]}
    best = fitted(model, decay(T, 3, 0.6, 0.4), 36, at_once=3, **limits).best.params
    [a], _ = curve_fit(lambda t, a: decay(t, a, 0.4, 3 - a), T, decay(T, 3, 0.6, 0.4))
    assert list(best.values()) == pytest.approx([a, 0.4, 3 - a], abs=0.02)


def test_it_finds_the_label_and_stays_out_of_failures(fitted):
    def model(t, a, k, law):
        return decay(t ** {"plain": 1, "stretched": 0.5}[law], a, k) if a < 3.1 else None

    parameters = RANGES | {"law": {"values": ["plain", "stretched"]}}
    campaign = fitted(model, model(T, 3, 0.6, "stretched"), 40, parameters)
    assert campaign.best.results["misfit"] < 1e-5
    assert sum(trial.state == "failed" for trial in campaign.trials) <= 8


def test_it_leaves_a_shallow_basin(fitted):
    campaign = fitted(lambda t, w: np.sin(w * t), np.sin(1.5 * T), 45, {"w": {"min": 0, "max": 9}})
    assert campaign.best.params["w"] == pytest.approx(1.5, abs=1e-3)


def test_a_reopened_campaign_proposes_the_same(fitted):
    kept = fitted(decay, decay(T, 3, 0.6), 8)
    for _ in range(8):
        reopened = fitted(decay, decay(T, 3, 0.6), 1, name="again")
    assert [t.params for t in reopened.trials] == [t.params for t in kept.trials]


def test_the_gradients_of_the_model_are_right():
    points = np.random.default_rng(0).random((9, 2))
    model = ResidualModel(points, np.array([decay(T, *point) for point in points]))
    slopes = approx_fprime(points[3] + 0.1, lambda point: model.mean(point[None])[0], 1e-6)
    assert model.tangent(points[3] + 0.1)[1] == pytest.approx(slopes, abs=1e-3)
    logs = np.array([3, 2, 0, 1, -4, -5, -3.0])
    slopes = approx_fprime(logs, lambda at: model._cost(at)[0])
    assert model._cost(logs)[1] == pytest.approx(slopes, abs=1e-3)


def test_it_gets_down_from_a_model_that_blows_up(fitted):
    parameters = {"a": {"min": 0.01, "max": 1}, "k": {"min": -16, "max": 2}}
    assert fitted(decay, decay(T, 0.4, -0.6), 40, parameters).best.results["misfit"] < 1e-4
