import numpy as np
import pytest

from orchestrator import CampaignError

GRID = np.linspace(0, 1, 41).tolist()


def test_one_lucky_reading_is_not_recommended(new_campaign):
    campaign, rng = new_campaign(maximize="y"), np.random.default_rng(0)
    for x in GRID:
        campaign.add({"x": x}, 10 - 12 * (x - 0.7) ** 2 + rng.normal(0, 0.5))
    campaign.add({"x": 0.31}, 11.5)
    assert campaign.best.params == {"x": 0.31}
    recommended = campaign.recommended
    assert recommended["params"]["x"] == pytest.approx(0.7, abs=0.13)
    of_truth, of_reading = (
        recommended["predicted"]["y"],
        campaign.predict(recommended["params"])["y"],
    )
    assert of_reading["low"] < of_truth["low"] < 10 < of_truth["high"] < of_reading["high"]


def test_without_noise_the_best_observed_is_recommended(new_campaign):
    campaign = new_campaign()
    for x in [*GRID, 0.50001]:
        campaign.add({"x": x}, (x - 0.500011) ** 2)
    assert campaign.recommended["trial"] == campaign.best.id


def test_a_limit_kept_by_luck_is_not_recommended(new_campaign):
    campaign = new_campaign(maximize="y", results=["harm"], constraints=["harm <= 0.5"])
    for x, noise in zip(GRID, np.random.default_rng(0).normal(0, 0.05, 41), strict=True):
        campaign.add({"x": x}, {"y": x, "harm": x + noise})
    campaign.add({"x": 0.71}, {"y": 0.71, "harm": 0.49})
    assert 0.4 <= campaign.recommended["params"]["x"] <= 0.55


def test_several_goals_get_an_even_compromise(new_campaign):
    campaign = new_campaign(minimize=["a", "b"])
    for x in GRID:
        campaign.add({"x": x}, {"a": 1000 * x**2, "b": (1 - x) ** 2})
    assert campaign.recommended["params"] == {"x": 0.5}


def test_with_few_results_there_is_a_recommendation_but_no_prediction(new_campaign):
    campaign = new_campaign(constraints=["x <= 0.5"])
    assert campaign.recommended is None
    campaign.add({"x": 0.5}, 1)
    assert campaign.recommended == {"params": {"x": 0.5}, "trial": 1, "predicted": {}}
    assert campaign.active_constraints == []
    with pytest.raises(CampaignError, match="at least 3"):
        campaign.predict({"x": 0.5})


def test_multipliers_are_those_of_the_linear_programme(new_campaign):
    parameters = {name: {"min": 0, "max": 4, "step": 0.5} for name in "abc"}
    constraints = ["a + b + c == 4", "harm <= 2", "b <= 3.9 + a"]
    campaign = new_campaign(
        parameters=parameters, maximize="y", results=["harm"], constraints=constraints
    )
    for a, b, c in [(1, 3, 0), *np.random.default_rng(0).integers(0, 5, (30, 3)).tolist()]:
        campaign.add({"a": a, "b": b, "c": c}, {"y": 5 * a + 2 * b + c, "harm": 2 * a})
    prices = {each["constraint"]: each["multiplier"] for each in campaign.active_constraints}
    assert prices == pytest.approx({"a + b + c == 4": 2, "harm <= 2": 1.5}, rel=0.05)
