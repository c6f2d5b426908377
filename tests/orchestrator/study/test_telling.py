import math
from dataclasses import fields, is_dataclass

import pandas
import pytest

from orchestrator import CampaignError
from orchestrator.journal import records
from orchestrator.study.replay import Replay


@pytest.fixture
def campaign(new_campaign):
    """With trial 1 pending at x = 0.5."""
    campaign = new_campaign(start={"x": 0.5}, results={"y": {"max": 100}})
    campaign.ask()
    return campaign


def test_a_parameter_among_the_results_is_what_was_run(campaign):
    trial = campaign.tell(1, {"x": 0.6, "y": 3})
    assert (trial.params, trial.proposed, trial.results) == ({"x": 0.6}, {"x": 0.5}, {"y": 3})


def test_a_value_recorded_as_run_is_not_undone_by_the_proposed_one(campaign):
    campaign.amend(1, {"x": 0.6})
    with pytest.raises(CampaignError, match=r"already has x = 0\.6.*amend"):
        campaign.tell(1, 3, params={"x": 0.5})
    assert campaign.tell(1, 3).params == {"x": 0.6}


def test_a_misspelt_correction_is_refused(campaign):
    campaign.tell(1, 3)
    with pytest.raises(CampaignError, match=r"'yy'.*Did you mean 'y'"):
        campaign.amend(1, {"yy": 4})
    assert campaign.amend(1, 4).results == {"y": 4}


def test_any_reason_is_kept_as_text_and_can_be_corrected(campaign):
    campaign.fail(1, "spilt")
    assert campaign.amend(1, {}, failed="cracked").error == "cracked"
    assert campaign.withdraw(1, OSError("no vial")).error == "no vial"


def test_an_impossible_result_is_named_once(campaign, tmp_path):
    with pytest.raises(CampaignError, match=r"^y = 853 is above its max of 100"):
        campaign.tell(1, 853)
    (tmp_path / "plate.csv").write_text("trial,y\n1,853\n")
    with pytest.raises(CampaignError, match="column y: '853' is above its max of 100"):
        campaign.tell(tmp_path / "plate.csv")


def test_a_trial_in_place_of_its_id_is_explained(campaign):
    with pytest.raises(CampaignError, match=r"Give trial\.id"):
        campaign.tell(campaign.trials[0], 3)


def test_a_closed_campaign_says_to_open_it_again(campaign):
    campaign.close()
    with pytest.raises(CampaignError, match="Open the campaign again"):
        campaign.tell(1, 3)


def test_pandas_tables_and_rows_are_taken_as_they_are(new_campaign):
    table = pandas.DataFrame({"name": ["A", "B", "C"], "mass": [10, 20, 30]})
    campaign = new_campaign(parameters={}, candidates=table)
    trial = campaign.add(table.iloc[1], pandas.Series({"y": 1.5}))
    assert (trial.params, trial.results) == ({"name": "B", "mass": 20}, {"y": 1.5})


def test_a_candidate_can_be_given_by_its_name(new_campaign):
    rows = [{"name": "A", "mass": 10}, {"name": "B", "mass": 20}]
    campaign = new_campaign(parameters={}, candidates=rows, start={"name": "B"})
    assert campaign.ask()[0].params == rows[1]
    assert campaign.add({"name": "A"}, 1).params == rows[0]
    with pytest.raises(CampaignError, match="names 0 of the candidates"):
        campaign.add({"name": "Z"}, 1)


def test_a_running_trial_is_left_to_its_worker(new_campaign, write):
    campaign = new_campaign()
    [trial] = campaign.ask()
    campaign.store.append(records.Started(trial.id, "worker"))
    for change in (
        lambda: campaign.tell(1, 0.5),
        lambda: campaign.fail(1),
        lambda: campaign.amend(1, {"x": 0.25}),
        lambda: campaign.amend(1, {"y": 1}),
        lambda: campaign.tell(write("sheet.csv", "trial,y\n1,0.5\n")),
    ):
        with pytest.raises(CampaignError, match="withdraw --trial 1"):
            change()
    assert campaign.amend(1, {"remark": "slow"}).params == trial.params
    assert campaign.withdraw(1).state == "withdrawn"


def test_nothing_given_or_returned_is_the_campaigns_own(new_campaign):
    def spoil(value):
        inner = vars(value) if hasattr(value, "model_dump") else value
        if is_dataclass(value):
            inner = [getattr(value, each.name) for each in fields(value)]
        if isinstance(inner, dict | list):
            for each in inner.values() if isinstance(inner, dict) else inner:
                spoil(each)
        if isinstance(value, dict | list):
            value.clear()

    def look():
        seen = [campaign.trials, campaign.best, campaign.pareto, campaign.recommended]
        return [*seen, campaign.status(), campaign.history(1), campaign.spec]

    parameters, answer = {"x": {"values": [1, 2, 3]}}, {"y": 1, "log": {"lines": ["a"]}}
    campaign = new_campaign(parameters=parameters, start=[{"x": 1}])
    campaign.ask()
    campaign.store.append(records.Reported(1, [{"step": 1, "y": 2}]))
    campaign.store.append(records.RunUpdated(1.0, 2))
    told = campaign.tell(1, answer, {"x": 2})
    as_it_was = repr(look()), repr(campaign.source.settings)
    spoil([parameters, answer, told, look()])
    assert (repr(look()), repr(campaign.source.settings)) == as_it_was


def test_a_pruned_trial_and_the_error_of_a_limited_result_reach_the_strategy(new_campaign):
    campaign = new_campaign(results=["a", "b"], constraints=["3 * a + 4 * b <= 9", "b >= 0"])
    campaign.ask(2)
    campaign.store.append(records.Ended(id=1, state="pruned", results={"y": 5, "b": 1}))
    campaign.tell(2, {"y": 1, "a": 1, "a_se": 0.1, "b": 1, "b_se": 0.1})
    pruned, whole = Replay(campaign.store.state, "", pool_replicates=False).new_outcomes()
    assert (pruned.losses, pruned.margin_errors) == ((5,), ())
    assert pruned.margins == pytest.approx((math.nan, -1), nan_ok=True)
    assert whole.margin_errors == pytest.approx((0.5, 0.1))
