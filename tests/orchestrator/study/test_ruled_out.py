"""Values that an edit has ruled out: never proposed, yet recorded and learned from."""

import numpy as np
import pytest

from orchestrator import CampaignError
from orchestrator.study.replay import Replay
from strategies import registry

BEFORE = {
    "temp": {"values": [90, 105, 120]},
    "dose": {"min": 0, "max": 10},
    "ligand": {"values": ["a", "b", "c"]},
    "stir": {"min": 1, "max": 9, "type": "int", "when": 'ligand == "c"'},
    "depth": {"values": [1, 2, "auto"]},
}
NARROWINGS = {
    "a list held": {"temp": {"values": [120]}},
    "a list held as a range": {"temp": {"min": 105, "max": 105}},
    "the middle of a list": {"temp": {"values": [90, 120]}},
    "a range held": {"dose": {"min": 7, "max": 7}},
    "a range narrowed": {"dose": {"min": 4, "max": 5}},
    "a range listed": {"dose": {"values": [4, 5]}},
    "a label removed": {"ligand": {"values": ["c", "a"]}},
    "the label of a condition": {"ligand": {"values": ["b"]}},
    "a label among numbers": {"depth": {"values": [1, 2]}},
    "a conditional range held": {"stir": BEFORE["stir"] | {"min": 2, "max": 2}},
}
OTHER_EDITS = {
    "a range moved": {"dose": {"min": 9, "max": 14}},
    "a log scale": {"dose": {"min": 0.5, "max": 10, "log": True}},
    "a step": {"dose": {"min": 2, "max": 8, "type": "int"}},
    "a list becomes a range": {"temp": {"min": 100, "max": 110}},
    "a range becomes labels": {"dose": {"values": [5, "excess"]}},
    "a condition": {"dose": BEFORE["dose"] | {"when": "temp > 100"}},
}


def response(params):
    dose = params.get("dose", 5)
    dose = 10 if dose == "excess" else dose
    return 3 * "bac".index(params["ligand"]) + (dose - 7) ** 2 / 9 - params["temp"] / 15


@pytest.fixture
def before(new_campaign):
    campaign = new_campaign("c", parameters=BEFORE)
    for trial in campaign.ask(24):
        campaign.tell(trial.id, response(trial.params))
    campaign.add({"temp": 90, "dose": 0, "ligand": "a", "depth": 1}, 2.4)
    return campaign


def as_the_model_sees(campaign):
    state = campaign.store.refresh()
    outcomes = Replay(state, "", pool_replicates=False).new_outcomes()
    return state.spec.space.widen(np.array([outcome.point for outcome in outcomes]))


@pytest.mark.parametrize("edit", NARROWINGS.values(), ids=NARROWINGS)
def test_narrowing_leaves_every_trial_where_the_model_had_it(new_campaign, before, edit):
    points, parameters = as_the_model_sees(before), before.spec.space.parameters
    after = new_campaign("c", parameters=BEFORE | edit)
    assert after.spec.space.whole.parameters == parameters
    assert as_the_model_sees(after) == pytest.approx(points)
    assert as_the_model_sees(new_campaign("c", parameters=BEFORE)) == pytest.approx(points)


@pytest.mark.parametrize("edit", (NARROWINGS | OTHER_EDITS).values(), ids=NARROWINGS | OTHER_EDITS)
def test_what_is_ruled_out_is_seen_and_never_proposed(new_campaign, before, edit):
    after = new_campaign("c", parameters=BEFORE | edit)
    points, spec = as_the_model_sees(after), after.spec
    assert len(np.unique(points, axis=0)) == 25
    assert points.min() >= 0 and points.max() <= 1
    [(name, keys)] = edit.items()
    for params in [
        *(trial.params for trial in after.ask(8)),
        (after.recommended or {}).get("params"),
    ]:
        if params and name in params:
            value = params[name]
            assert (
                value in keys["values"]
                if "values" in keys
                else keys["min"] <= value <= keys["max"]
            )
    run = [trial.params for trial in before.trials[:25]]
    is_allowed = spec.space.allows(spec.space.encode(run))
    assert all(is_allowed[i] for i, params in enumerate(run) if spec.may_propose(params))
    if edit in NARROWINGS.values() and edit != NARROWINGS["a range listed"]:
        assert is_allowed.tolist() == list(map(spec.may_propose, run))


@pytest.mark.parametrize("strategy", registry.LOCATIONS)
def test_every_strategy_continues_after_narrowing(new_campaign, before, strategy):
    before.ask(3)
    edit = {"temp": {"values": [120]}, "ligand": {"values": ["b", "a"]}}
    edit |= {"dose": {"min": 4, "max": 5}, "depth": {"values": [1, 2]}}
    after = new_campaign("c", parameters=BEFORE | edit, strategy=strategy)
    for _ in range(2):
        [trial] = after.ask()
        assert after.spec.may_propose(trial.params)
        after.tell(trial.id, response(trial.params))


def test_a_sheet_with_what_has_since_been_ruled_out_is_recorded(new_campaign, before, write):
    edit = {"temp": {"values": [120]}, "ligand": {"values": ["a"]}, "depth": {"values": [1]}}
    after = new_campaign("c", parameters=BEFORE | edit)
    after.tell(write("old.csv", "temp,dose,ligand,stir,depth,y\n90,1,C,3,auto,5\n"))
    params = {"temp": 90, "dose": 1, "ligand": "c", "stir": 3, "depth": "auto"}
    assert after.trials[-1].params == after.add(params, 6).params == params
    with pytest.raises(CampaignError, match="not one of its values"):
        after.add(params | {"ligand": "d"}, 6)


def test_settings_may_still_name_a_removed_label(new_campaign):
    keys = {"start": [{"k": "a"}, {"k": "b"}], "constraints": 'k != "b" or k == "b"'}
    new_campaign("c", parameters={"k": {"values": list("abc")}}, **keys).ask()
    after = new_campaign("c", parameters={"k": {"values": ["c"], "previously": "b"}}, **keys)
    assert [trial.params for trial in after.ask(2)] == [{"k": "c"}]


def test_a_bound_that_no_trial_needs_is_forgotten(new_campaign):
    new_campaign("c", parameters={"x": {"min": 0, "max": 1000}}).add({"x": 0.5}, 1)
    space = new_campaign("c").spec.space
    assert space.whole is space


def test_a_removed_candidate_still_teaches_and_is_not_recommended(new_campaign):
    rows = [{"size": size, "kind": kind} for size, kind in zip(range(5), "aabcd", strict=True)]
    campaign = new_campaign("c", parameters=None, candidates=rows)
    for row in rows[:4]:
        campaign.add(row, abs(row["size"] - 1))
    after = new_campaign("c", parameters=None, candidates=[rows[0], *rows[3:]])
    assert len(as_the_model_sees(after)) == 4
    assert (after.best.params, after.recommended["params"]) == (rows[1], rows[0])
    assert [trial.params for trial in after.ask(2)] == rows[4:]


def test_predictions_and_proposals_use_what_was_learned_before(new_campaign, before):
    point = {"temp": 120, "dose": 7, "ligand": "a", "depth": 1}
    expected = before.predict(point)["y"]
    edit = {"temp": {"values": [120]}, "ligand": {"values": ["a", "c"]}}
    after = new_campaign("c", parameters=BEFORE | edit, strategy="auto")
    assert after.predict(point)["y"] == pytest.approx(expected, rel=1e-3)
    assert response(after.ask()[0].params) < response(point) + 0.3
