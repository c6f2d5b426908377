import json
import logging

import pytest

from orchestrator import Campaign, CampaignError
from orchestrator.study.proposer import Proposer

HEAT = {"min": 20, "max": 80, "unit": "°C"}
BEFORE = {"heat": HEAT, "solvent": {"values": ["THF", "DMF"]}}


@pytest.fixture
def history(new_campaign):
    campaign = new_campaign("c", parameters=BEFORE, strategy="auto")
    for trial in campaign.ask(8):
        campaign.tell(trial.id, trial.params["heat"])
    return campaign.trials


def test_an_edit_is_shown_and_keeps_the_history(new_campaign, history, caplog):
    after = {"heat": HEAT | {"min": 60}, "solvent": {"values": ["water", "THF"]}}
    with caplog.at_level(logging.INFO, "orchestrator"):
        campaign = new_campaign("c", parameters=after, strategy="auto")
    assert "parameters.heat.min: 20.0 -> 60.0" in caplog.text
    assert [t.params for t in campaign.trials] == [t.params for t in history]
    for trial in campaign.ask(6):
        assert trial.params["heat"] >= 60
        assert trial.params["solvent"] != "DMF"


def test_an_added_parameter_takes_its_earlier_value(new_campaign, history):
    stir = {"min": 0, "max": 900, "previously": 300}
    campaign = new_campaign("c", parameters=BEFORE | {"stir": stir})
    assert [t.params for t in campaign.trials] == [t.params | {"stir": 300} for t in history]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"maximize": "y"}, "minimize y"),
        ({"parameters": {"heat": HEAT}}, "solvent was removed"),
        ({"parameters": BEFORE | {"stir": {"min": 0, "max": 9}}}, "previously"),
        ({"parameters": BEFORE | {"heat": HEAT | {"unit": "K"}}}, "in °C"),
        ({"parameters": BEFORE | {"solvent": {"min": 0, "max": 1}}}, "labels"),
        ({"minimize": "cost"}, "did not measure"),
    ],
)
def test_an_edit_that_changes_the_past_is_refused(new_campaign, history, edit, message):
    with pytest.raises(CampaignError, match=f"{message}.*--fresh"):
        new_campaign("c", **{"parameters": BEFORE} | edit)
    assert len(new_campaign("c", parameters=BEFORE).trials) == len(history)


@pytest.fixture
def file(tmp_path):
    file = tmp_path / "svm.yaml"
    file.write_text("parameters: {x: {min: 0, max: 1}}\nminimize: y\ntracking: false\n")
    with Campaign.load(file) as campaign:
        campaign.add({"x": 0.5}, 1)
    return file


def test_fresh_archives_and_never_deletes(file):
    with Campaign.load(file, fresh=True) as campaign:
        assert campaign.trials == []
    [archive] = file.parent.glob("svm.campaign.*")
    with Campaign.load(archive) as old:
        assert old.best.params == {"x": 0.5}


def test_a_renamed_file_is_told_how_to_find_its_history(file):
    with pytest.raises(CampaignError, match=r"mv .*svm.campaign .*tuned.campaign"):
        Campaign.load(file.rename(file.with_name("tuned.yaml")))


def test_a_conflicted_copy_is_reported(file, caplog):
    (file.with_suffix(".campaign") / "journal (conflicted copy).db").touch()
    Campaign.load(file).close()
    assert "conflicted copy).db looks like" in caplog.text


def test_a_change_late_in_a_long_list_is_shown(new_campaign, caplog):
    labels = list("abcdefghij")
    new_campaign("c", parameters={"k": {"values": labels}})
    with caplog.at_level(logging.INFO, "orchestrator"):
        new_campaign("c", parameters={"k": {"values": [*labels[:-1], "z"]}})
    assert "parameters.k.values: added 'z'; removed 'j'" in caplog.text


def test_a_corrected_earlier_value_reaches_only_the_trials_that_assumed_it(new_campaign, history):
    def with_stir(previously):
        stir = {"min": 0, "max": 900, "previously": previously}
        return new_campaign("c", parameters=BEFORE | {"stir": stir})

    campaign = with_stir(30)
    campaign.amend(1, {"stir": 500})
    campaign.add({"heat": 50, "solvent": "THF", "stir": 30}, 1)
    assert [t.params["stir"] for t in with_stir(300).trials] == [500, *[300] * 7, 30]


def test_a_trial_no_longer_waits_for_a_goal_that_was_dropped(new_campaign):
    campaign = new_campaign("c", minimize=["y", "cost"])
    campaign.tell(campaign.ask(2)[0].id, {"y": 1})
    assert [t.state for t in new_campaign("c").trials] == ["completed", "pending"]


def test_a_label_among_numbers_can_be_removed_if_it_was_never_tried(new_campaign):
    new_campaign("c", parameters={"k": {"values": [1, 2, "auto"]}}).add({"k": 1}, 5)
    assert new_campaign("c", parameters={"k": {"values": [1, 2]}}).ask()[0].params == {"k": 2}


def test_the_recommendation_keeps_to_a_narrowed_range(new_campaign):
    campaign = new_campaign("c")
    for x in (0.1, 0.3, 0.6, 0.9):
        campaign.add({"x": x}, x)
    campaign = new_campaign("c", parameters={"x": {"min": 0.5, "max": 1}})
    assert (campaign.best.params, campaign.recommended["params"]) == ({"x": 0.1}, {"x": 0.6})


def test_looking_follows_an_edit_without_journalling_it(file, command):
    command("tell", file, "x=0.9", "y=2")
    before = file.read_text()
    file.write_text(before + "constraints: x >= 0.7\n")
    assert json.loads(command("best", file, "--json").stdout)["observed"]["id"] == 2
    assert json.loads(command("status", file, "--json").stdout)["best"]["id"] == 2
    assert "edited" not in command("history", file).stdout


def test_looking_explains_an_edit_that_will_be_refused(file, command):
    file.write_text(file.read_text().replace("minimize", "maximize"))
    result = command("best", file, "--json")
    assert "earlier settings" in result.stderr
    assert json.loads(result.stdout)["observed"]["id"] == 1


def test_a_campaign_driven_by_hand_can_start_again(file, command):
    file.write_text(file.read_text().replace("minimize", "maximize"))
    assert "--fresh" in command("ask", file, status=2).stderr
    assert json.loads(command("ask", file, "--fresh", "--json").stdout)[0]["id"] == 1
    assert len(list(file.parent.glob("svm.campaign.*"))) == 1


@pytest.mark.parametrize(
    "edit", [{"constraints": "x <= 0.5"}, {"parameters": {"x": {"min": 0, "max": 0.89}}}]
)
def test_a_point_that_an_edit_rules_out_is_neither_replicated_nor_resumed(new_campaign, edit):
    campaign = new_campaign("c", replicates=3, start={"x": 0.9})
    campaign.ask()
    Proposer(campaign.store, campaign.folder, "dispatched").ask(1)
    campaign = new_campaign("c", replicates=3, **edit)
    assert [trial.state for trial in campaign.trials] == ["pending", "withdrawn"]
    assert campaign.ask()[0].params["x"] < 0.9


def test_a_result_can_become_a_parameter_and_back(new_campaign):
    campaign = new_campaign("c")
    campaign.add({"x": 0.1}, {"y": 1, "humidity": 40, "lot": "A"})
    campaign.add({"x": 0.2}, {"y": 2, "lot": "B"})
    x, lot, humidity = {"min": 0, "max": 1}, {"values": ["A", "B"]}, {"min": 0, "max": 100}
    with pytest.raises(CampaignError, match="humidity has no value in trial 2"):
        new_campaign("c", parameters={"x": x, "humidity": humidity})
    humidity["previously"] = 55
    first, second = new_campaign("c", parameters={"x": x, "humidity": humidity, "lot": lot}).trials
    assert (first.params, first.results) == ({"x": 0.1, "humidity": 40, "lot": "A"}, {"y": 1})
    assert second.params == {"x": 0.2, "humidity": 55, "lot": "B"}
    first, _ = new_campaign("c", parameters={"x": x, "lot": lot}, results="humidity").trials
    assert (first.params, first.results) == ({"x": 0.1, "lot": "A"}, {"y": 1, "humidity": 40})
