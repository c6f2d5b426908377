import math
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import pytest

from orchestrator import Campaign, CampaignError


def test_results_and_notes_survive_reopening(new_campaign):
    campaign = new_campaign()
    first, second, _ = campaign.ask(3)
    campaign.tell(first.id, {"y": np.float32(0.5), "cost": 3, "log": "fine", "curve": np.ones(2)})
    campaign.fail(second.id, "spilt")
    with Campaign(campaign.folder) as reopened:
        done, failed, pending = reopened.trials
    assert (done.results, done.notes) == ({"y": 0.5, "cost": 3}, {"log": "fine", "curve": [1, 1]})
    assert (failed.state, failed.error, pending.state) == ("failed", "spilt", "pending")
    assert datetime.fromisoformat(done.started) <= datetime.fromisoformat(done.ended)
    assert len({done.seed, failed.seed, pending.seed}) == 3


@pytest.mark.parametrize(("goal", "best"), [("minimize", 1), ("maximize", 2)])
def test_what_is_not_a_number_fails_and_is_never_best(new_campaign, goal, best):
    campaign = new_campaign(strategy="auto", **{goal: "y"})
    answers = [math.nan, math.inf, -math.inf, None, 10**400, 1, 2]
    for trial, answer in zip(campaign.ask(7), answers, strict=True):
        campaign.tell(trial.id, answer)
    assert [trial.state for trial in campaign.trials] == ["failed"] * 5 + ["completed"] * 2
    assert campaign.best.results == {"y": best}
    assert len(campaign.ask(2)) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.tell(9, 1.0), "no trial 9"),
        (lambda c: c.tell(2, "good"), "must be a number"),
        (lambda c: c.tell(2, {"Y": 1}), "Did you mean 'y'"),
        (lambda c: c.tell(1, 2.0), "amend"),
        (lambda c: c.fail(1, "no"), "amend"),
        (lambda c: c.add({"x": 8}, 1.0), "outside its range"),
        (lambda c: c.add({"z": 0}, 1.0), "not a parameter"),
        (lambda c: c.add({}, 1.0), "no value"),
        (lambda c: c.ask(0), "Ask for 1"),
    ],
)
def test_wrong_input_is_refused_and_changes_nothing(new_campaign, call, message):
    campaign = new_campaign()
    campaign.ask(2)
    campaign.tell(1, 1.0)
    before = campaign.status()
    with pytest.raises(CampaignError, match=message):
        call(campaign)
    assert campaign.status() == before


def test_changing_a_returned_trial_does_not_change_the_record(new_campaign):
    campaign = new_campaign()
    [trial] = campaign.ask()
    x = trial.params.pop("x")
    assert campaign.tell(trial.id, 1).params == {"x": x}


def test_only_own_ended_trials_spend_the_budget(new_campaign):
    campaign = new_campaign(budget=3)
    campaign.add({"x": 0.5}, 1)
    done, failed, withdrawn, _ = campaign.ask(4)
    campaign.tell(done.id, 1)
    campaign.fail(failed.id)
    campaign.tell(withdrawn.id, 1)
    campaign.withdraw(withdrawn.id)
    assert campaign.status()["spent"] == 2


def test_a_correction_is_as_if_it_had_been_told_so(new_campaign):
    def play(second):
        campaign = new_campaign(
            strategy="auto", parameters={n: {"min": 0, "max": 1} for n in "ab"}
        )
        for trial, y in zip(campaign.ask(4), [3, second, 2, 5], strict=True):
            campaign.tell(trial.id, y)
        return campaign

    mistyped, right = play(853), play(0.853)
    mistyped.amend(2, {"y": 0.853})
    assert mistyped.best.id == 2
    assert mistyped.ask()[0].params == right.ask()[0].params != play(853).ask()[0].params


def test_the_frame_has_the_users_names(new_campaign):
    campaign = new_campaign()
    assert list(campaign.to_frame().columns[:3]) == ["x", "y", "state"]
    campaign.add({"x": 0.25}, {"y": 2, "seconds": 7})
    assert campaign.to_frame().loc[1, ["x", "y", "seconds"]].tolist() == [0.25, 2, 7]


def test_secrets_stay_out_of_the_journal(tmp_path):
    keys = {"env": {"KEY": "hunter2"}, "tracking": {"uri": "http://me:hunter2@127.0.0.1:9"}}
    Campaign(tmp_path, parameters={"x": {"values": [1]}}, minimize="y", **keys).store.close()
    journal = (tmp_path / "journal.db").read_bytes()
    assert b"127.0.0.1:9" in journal
    assert b"hunter2" not in journal


def test_threads_may_share_a_campaign_and_it_can_be_read_once_closed(new_campaign):
    campaign = new_campaign()

    def work(_):
        [trial] = campaign.ask()
        campaign.tell(trial.id, trial.params["x"])
        return campaign.best

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(64)))
    campaign.close()
    with Campaign(campaign.folder) as reopened:
        assert reopened.trials == campaign.trials
    assert len({trial.results["y"] for trial in campaign.trials}) == 64


def test_reopening_with_some_keys_changes_only_those(new_campaign):
    with Campaign(new_campaign(budget=5).folder, budget=9) as campaign:
        assert (campaign.spec.budget.trials, campaign.spec.strategy.name) == (9, "random")


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_campaign_opened_for_looking_refuses_every_write(write, has_begun):
    file = write("a.yaml", "parameters: {x: {min: 0, max: 1}}\nminimize: y\ntracking: false")
    if has_begun:
        with Campaign.load(file) as campaign:
            campaign.ask()
    with Campaign.load(file, look=True, budget=7) as campaign:
        assert campaign.status()["budget"] == {"trials": 7}
        writes = [
            campaign.ask,
            lambda: campaign.add({"x": 0.5}, 1),
            lambda: campaign.tell(1, 1),
            lambda: campaign.withdraw(1),
            lambda: campaign.run(print),
            lambda: Campaign.load(file, look=True, fresh=True),
        ]
        for attempt in writes:
            with pytest.raises(CampaignError, match="look=True"):
                attempt()
    with Campaign.load(file, look=True) as campaign:
        assert campaign.status()["budget"] == {}
        assert [trial.state for trial in campaign.trials] == ["pending"] * has_begun


def test_a_reason_is_capped_like_a_note(tmp_path):
    settings = {"parameters": {"x": {"min": 0, "max": 1}}, "minimize": "y", "tracking": False}
    with Campaign(tmp_path / "long", strategy="random", **settings) as campaign:
        campaign.ask(2)
        assert len(campaign.fail(1, "z" * 10**6).error) == 10_000
        assert len(campaign.withdraw(2, "z" * 10**6).error) == 10_000


def test_candidates_whose_columns_are_named_by_wavelength(tmp_path):
    rows = [f"dye{n},0.{n},0.5{n},0.{9 - n},0.1{n},1.{n}" for n in range(1, 5)]
    (table := tmp_path / "dyes.csv").write_text("\n".join(["dye,400,450,500,550,600", *rows]))
    settings = {"candidates": str(table), "maximize": "y", "strategy": "random", "tracking": False}
    with Campaign(tmp_path / "dyes", **settings) as campaign:
        assert sorted(trial.params["400"] for trial in campaign.ask(4)) == [0.1, 0.2, 0.3, 0.4]
