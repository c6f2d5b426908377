import pandas
import pytest

from orchestrator import CampaignError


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
