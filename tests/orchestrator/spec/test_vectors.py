"""A parameter with a `size` is a list to those who run trials."""

import json

import numpy as np
import pytest

from orchestrator import CampaignError

SHAPE = {"min": [0, 10, 20], "max": 30, "size": 3}


def test_a_vector_is_asked_for_told_and_constrained(new_campaign):
    campaign = new_campaign(
        "kept",
        parameters={"shape": SHAPE, "x": {"min": 0, "max": 1}},
        constraints=["shape[0] + shape[1] <= 15"],
        start={"shape": [1, 11, 21], "x": 0.5},
    )
    first, *others = campaign.ask(6)
    assert first.params == {"shape": [1, 11, 21], "x": 0.5}
    shapes = np.array([trial.params["shape"] for trial in others])
    assert (shapes >= [0, 10, 20]).all() and (shapes[:, :2].sum(axis=1) <= 15).all()
    campaign.tell(first.id, 2.0, {"shape": np.array([2, 12, 22])})
    campaign.add({"shape": (3, 12, 23), "x": 1}, 1.0)
    assert campaign.best.params["shape"] == [3, 12, 23]
    assert campaign.trials[0].params["shape"] == [2, 12, 22]
    with pytest.raises(CampaignError, match=r"shape is \[1, 2\]. Give a list of 3"):
        campaign.add({"shape": [1, 2], "x": 1}, 1.0)


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ("min: 2, max: 1, size: 2", "line 3: parameters.shape: min 2 is above max 1"),
        ("min: [0], max: 1, size: 2", r"min is [0]. Give a list of 2"),
        ("min: 0, max: 1, size: 0", "parameters.shape.size"),
    ],
)
def test_a_fault_is_shown_where_it_was_written(write, command, keys, why):
    write("a.yaml", f"minimize: y\nparameters:\n  shape: {{{keys}}}\n")
    assert why in command("check", "a.yaml", status=2).output


def test_objectives_get_the_list(write, command):
    head = "minimize: y\ntracking: false\nparameters: {shape: {values: [4], size: 2}}\n"
    write("f.py", "def f(params):\n    return sum(params['shape']) + 0.25\n")
    write("function.yaml", head + "objective: f.py:f\n")
    assert "8.25" in command("check", "function.yaml", "--trial").output
    write(
        "command.yaml", head + """command: [echo, '{"y": {{shape[1]}}.5, "got": {{shape}}}']\n"""
    )
    checked = command("check", "command.yaml", "--trial", "--json").stdout
    assert '"y": 4.5' in (text := json.dumps(json.loads(checked))) and '"got": [4, 4]' in text


def test_sheets_and_best_show_each_element(write, command):
    write("a.yaml", "minimize: y\ntracking: false\nparameters: {s: {min: 0, max: 9, size: 2}}\n")
    assert "s[0],s[1],y" in command("ask", "a.yaml").stdout
    command("tell", "a.yaml", write("done.csv", "s[0],s[1],y\n1,2,3\n"))
    assert ["s[1]", "2", "2"] in map(str.split, command("best", "a.yaml").stdout.splitlines())
    best = json.loads(command("best", "a.yaml", "--json").stdout)
    assert best["observed"]["params"] == {"s": [1, 2]}
