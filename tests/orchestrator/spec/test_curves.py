"""Curves and many targets, from the files that hold them to the misfit."""

import json
import math

import numpy as np
import pandas
import pytest

from orchestrator import Campaign, CampaignError

FILE = "parameters: {x: {min: 0, max: 1}}\nmatch: {trace: measured.csv}\ntracking: false\n"
MEASURED = "time,trace,trace_se\n0,1.5,0.5\n1,2.5,0.25\n3,4.5,2\n"


def misfit(campaign, answer):
    return campaign.tell(campaign.ask(1)[0].id, answer).results["misfit"]


@pytest.mark.parametrize(
    "text",
    [
        MEASURED,
        "Run 4\n\nTime (s);Trace (V);SD\n0;1,5;0,5\n1;2,5;0,25\n\n3;4,5;2\n",
        "# a logger\n# time signal sigma\n0  1.5 0.5\n1  2.5 0.25\n3  4.5 2\n",
        ",time,trace,se,note\n0,0,1.5,0.5,a\n1,1,2.5,0.25,b\n2,2,,,lost\n3,3,4.5,2,c\n",
    ],
)
def test_a_file_gives_weights_and_a_grid_to_interpolate_on(write, text):
    write("measured.csv", text)
    with Campaign.load(write("fit.yaml", FILE)) as campaign:
        expected = (1.5 / 0.5) ** 2 + (0.5 / 0.25) ** 2 + (1.5 / 2) ** 2
        assert misfit(campaign, {"trace": [8, 0], "trace_at": [4, 0]}) == pytest.approx(expected)


@pytest.mark.parametrize(
    "target",
    [
        [1, None, 3],
        np.array([1, np.nan, 3]),
        pandas.DataFrame({"t": [0, 1, 2], "y": [1, None, 3]}),
    ],
)
def test_a_list_with_a_gap_is_matched_by_a_bare_array(new_campaign, target):
    assert misfit(new_campaign(match={"trace": target}), np.array([2.0, 50, 6])) == 10


def test_the_target_outlives_its_file_and_a_new_one_rescores(write):
    measured, file = write("measured.csv", MEASURED), write("fit.yaml", FILE)
    with Campaign.load(file) as campaign:
        assert misfit(campaign, [2, 2.5, 4.5]) == 1
    measured.unlink()
    with Campaign.load(file) as campaign:
        assert misfit(campaign, [1.5, 3, 4.5]) == 4
        assert [event["event"] for event in campaign.history()] == ["created"]
    measured.write_text("1.5\n3\n4.5\n")
    with Campaign.load(file) as campaign:
        assert [trial.results["misfit"] for trial in campaign.trials] == [0.5, 0]
        assert campaign.best.id == 2
    measured.write_text("1\n2\n")
    with pytest.raises(CampaignError, match="trial 1: trace has 3 values, but its target has 2"):
        Campaign.load(file)


def test_a_curve_that_cannot_be_compared_says_why(new_campaign):
    campaign = new_campaign(match={"trace": {"values": [1, 2], "at": [0, 5], "axis": "t"}})
    [trial] = campaign.ask(1)
    for answer, why in [
        ([1, 2, 3], "has 3 values, but its target has 2. Give one for each, or its own grid as t"),
        ({"trace": [1, 2], "t": [0, 4]}, "covers t from 0 to 4, but its target runs from 0 to 5"),
        ({"trace": 3}, "must be a list of numbers"),
        ({"misfit": 3}, "is a result of this campaign"),
    ]:
        with pytest.raises(CampaignError, match=why):
            campaign.tell(trial.id, answer)
    failed = campaign.tell(trial.id, [1, math.nan])
    assert (failed.state, failed.error) == (
        "failed",
        "value 2 of trace is nan, not a finite number.",
    )


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({"match": {"y": {"values": [1, 2], "se": [1, 0]}}}, "standard error of 0 for value 2"),
        ({"match": {"y": {"values": [1, 2], "at": [1]}}}, "2 values but 1 of at"),
        ({"match": {"y": "nowhere.csv"}}, "Cannot read"),
        ({"match": {"y": [1, 2]}, "misfit": False}, "only counts in a misfit"),
        ({"match": {"x": [1, 2]}}, "already"),
    ],
)
def test_faulty_targets_are_refused(new_campaign, keys, why):
    with pytest.raises(CampaignError, match=why):
        new_campaign(**keys)


def test_more_than_four_targets_are_one_goal(new_campaign):
    series = {f"y{n}": n for n in range(5)}
    assert misfit(new_campaign(match=series), dict.fromkeys(series, 0)) == 30
    assert len(new_campaign(match=series, misfit=False).spec.goals) == 5
    assert len(new_campaign(match={"a": 1, "b": 2}).spec.goals) == 2


def test_targets_of_other_kinds_count_by_their_size_and_may_come_apart(new_campaign):
    campaign = new_campaign(match={"pH": 7, "viscosity": 800, "trace": [3, -3]})
    [trial] = campaign.ask(1)
    assert campaign.tell(trial.id, {"trace": [3, -2.7]}).state == "pending"
    told = campaign.tell(trial.id, {"pH": 7.7, "viscosity": 720})
    assert (told.state, told.results["misfit"]) == ("completed", pytest.approx(0.03))


def test_curves_are_told_by_hand_and_stay_off_status_and_sheets(write, command, tmp_path):
    write("measured.csv", MEASURED), write("fit.yaml", FILE)
    write("out.csv", "t,signal\n0,0\n4,8\n")
    command("ask", "fit.yaml", "-n", 3)
    command("tell", "fit.yaml", "--trial", 1, "trace=out.csv")
    command("tell", "fit.yaml", "--trial", 2, "trace=[2,2.5,4.5]")
    command("tell", "fit.yaml", write("sheet.csv", "trial,trace\n3,out.csv\n"))
    refusal = command("tell", "fit.yaml", "--trial", 2, "trace=[9,9,9]", status=2).output
    assert "already has misfit = 1" in refusal
    assert "trace" not in command("status", "fit.yaml", "--json").stdout
    command("trials", "fit.yaml", "-o", "all.csv")
    exported = pandas.read_csv(tmp_path / "all.csv")
    assert "trace" not in exported and list(exported["misfit"]) == [13.5625, 1, 13.5625]
    command("tell", "fit.yaml", "all.csv")
    best = json.loads(command("best", "fit.yaml", "--json").stdout)
    assert best["observed"]["notes"] == {"trace": [2, 2.5, 4.5]}


@pytest.mark.parametrize(
    ("printed", "keys"),
    [
        (r"other trace time\n7 0 0\n7 8 4", ""),
        (r"step,u,v\n1,9,0\n2,9,2\n3,9,6", ", column: v"),
        (r"v=0\nv=2.0D0\nv=6", ", pattern: 'v=(.+)'"),
    ],
)
def test_a_command_writes_its_curve_to_a_file(write, command, printed, keys):
    write("measured.csv", MEASURED), write("sim.sh", f"#!/bin/sh\nprintf '{printed}' > out.txt\n")
    write("fit.yaml", f"{FILE}command: ./sim.sh\nresults: {{trace: {{file: out.txt{keys}}}}}\n")
    assert "13.5625" in command("check", "fit.yaml", "--trial").output


@pytest.mark.parametrize("text", ["t,y\n0,nan\n1,nan\n3,nan\n", "0 inf\n1 inf\n3 inf\n"])
def test_the_axis_is_never_taken_for_a_curve_that_has_no_numbers(write, command, text):
    write("measured.csv", MEASURED), write("fit.yaml", FILE), write("out.txt", text)
    command("ask", "fit.yaml")
    assert "number" in command("tell", "fit.yaml", "--trial", 1, "trace=out.txt", status=2).output
