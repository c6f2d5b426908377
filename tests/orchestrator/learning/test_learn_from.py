import json
import shutil

import numpy as np
import pandas as pd
import pytest

from orchestrator import Campaign, CampaignError

BOX = {"a": {"min": 0, "max": 1}, "b": {"min": 0, "max": 1}, "k": {"values": ["p", "q", "r"]}}
FILE = f"parameters: {json.dumps(BOX)}\nminimize: y\ntracking: false\nseed: 0\n"


def loss(params):
    return (params["a"] - 0.85) ** 2 + (params["b"] - 0.15) ** 2 + 0.3 * (params["k"] != "r")


def results(count=40, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"a": rng.random(count), "b": rng.random(count)})
    table["k"] = rng.choice(list("pqr"), count)
    return table.assign(y=500 + 30 * loss(table))


def run(campaign, count):
    return [
        campaign.tell(t.id, loss(t.params)).results["y"]
        for _ in range(count)
        for t in campaign.ask()
    ]


@pytest.fixture
def learner(new_campaign):
    return lambda *sources, **keys: new_campaign(
        **{"parameters": BOX, "strategy": "auto", "learn_from": list(sources)} | keys
    )


def test_the_first_proposals_use_a_source_whose_results_are_not_the_campaigns(learner):
    campaign = learner(results())
    assert (campaign.trials, campaign.best, campaign.status()["spent"]) == ([], None, 0)
    plate = campaign.ask(8)
    assert loss(plate[0].params) < 0.1
    assert np.median([loss(trial.params) for trial in plate]) < 0.35  # a random point has 0.6
    assert len({tuple(trial.params.values()) for trial in plate}) == 8


def test_trust_is_learned_and_a_misleading_source_is_overcome(learner):
    wrong = results(seed=1)
    campaign = learner(results(), wrong.assign(y=-wrong.y))
    assert [each["trust"] for each in campaign.status()["learn_from"]] == [0.5, 0.5]
    assert min(run(campaign, 14)) < 0.03
    good, bad = campaign.status()["learn_from"]
    assert good["trust"] > 0.6 > 0.1 > bad["trust"]


def test_a_source_can_be_added_midway_under_several_goals_and_a_constraint(learner):
    keys = {"name": "c", "minimize": ["y", "z"], "results": "w", "constraints": "w <= 0.7"}
    campaign, table = learner(**keys), results()
    for trial in campaign.ask(2):
        campaign.tell(trial.id, {"y": loss(trial.params), "z": trial.params["b"], "w": 0})
    campaign = learner(table.assign(z=table.b, w=table.a), **keys)
    assert (
        "learn_from: not set -> ['table 1 (40 results)']" in campaign.history()[-1]["differences"]
    )
    [lesson] = campaign.spec.learn_from
    assert lesson.infeasible == np.flatnonzero(table.a > 0.7).tolist()
    assert len(campaign.ask(4)) == 4
    first = learner(table.assign(z=table.b, w=table.a), **keys | {"name": "d"}).ask()[0]
    assert first.params["a"] < 0.8 and first.params["b"] < 0.4


def test_another_space_goal_and_direction_are_matched(learner, new_campaign):
    wider = {"A": {"min": -1, "max": 2}, "k": {"values": list("pRs")}, "extra": BOX["a"]}
    source = new_campaign(parameters=wider, maximize="accuracy")
    for trial in source.ask(40):
        at = {"a": trial.params["A"], "b": 0.15, "k": trial.params["k"].lower()}
        source.tell(trial.id, -loss(at))
    campaign = learner(source)
    [lesson] = campaign.spec.learn_from
    assert "maximize accuracy, stands for y" in " ".join(lesson.remarks)
    params = campaign.ask()[0].params
    assert params["k"] == "r" and params["a"] > 0.6


def test_a_source_is_only_read_and_may_change_or_go(write, command):
    march, sheet = write("march.yaml", FILE), write("old.csv", results(10, 1).to_csv(index=False))
    with Campaign.load(march) as source:
        source.tell(write("all.csv", results().to_csv(index=False)))
    folder = march.with_suffix(".campaign")
    before = {file: (file.stat().st_mtime_ns, file.read_bytes()) for file in folder.iterdir()}
    april = write("april.yaml", FILE + "learn_from: [march.yaml, old.csv]\n")
    assert "march.yaml: 40 results of y by a, b, k" in command("check", april).output
    command("ask", april)
    assert before == {f: (f.stat().st_mtime_ns, f.read_bytes()) for f in folder.iterdir()}

    sheet.write_text(results(12, 1).to_csv(index=False))
    shutil.rmtree(folder)
    command("tell", april, "--trial", 1, "y=1")
    sources = json.loads(command("status", april, "--json").stdout)["learn_from"]
    assert [(x["source"], x["results"]) for x in sources] == [("march.yaml", 40), ("old.csv", 12)]
    assert "old.csv: trust 50%" in command("status", april).stdout
    with Campaign.load(april) as campaign:
        assert "Related campaigns" in campaign.report().read_text(encoding="utf-8")


def test_a_sheet_as_people_save_it_is_read_as_a_clean_one(learner, write):
    clean = write("clean.csv", "a,b,k,y\n0.1,0.2,p,3.5\n0.5,0.5,q,2\n0.9,0.1,r,1.25\n")
    rows = "0,1;0,2;P;3,5;\n\n0,5;0,5;q;2;hm\n0,3;0,3;q;failed;\n0,9;0,1;r;1,25;\n0,2;;r;1;\n"
    messy = write("messy.csv", f"March\nA;B;K;Y (mg);Remarks\n{rows}")
    one, other = learner(clean, messy).spec.learn_from
    assert (one.params, one.scores) == (other.params, other.scores)


def test_a_long_source_is_kept_at_a_bounded_size_with_its_best(learner):
    table = results(5_000)
    [lesson] = learner(table).spec.learn_from
    assert (lesson.results, len(lesson.params["a"])) == (5_000, 160)
    assert table.a[table.y.idxmin()] in lesson.params["a"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,cost,time\n0.1,1,2\n0.2,2,3\n", "no result named y.*'cost', 'time'"),
        ("u,v,y\n0.1,1,2\n0.2,2,3\n", "shares no parameter"),
        ("a,y\n0.1,1\n0.2,1\n", "two that differ"),
        ("a,y\n0.1,1\n0.2,1o\n0.3,2\n", "row 3, column y: '1o' is not a number"),
        ("a (K),y\n0.1,1\n0.2,2\n", "has a in K"),
        (None, "Cannot read"),
    ],
)
def test_what_is_unclear_is_refused(learner, write, text, message):
    parameters = BOX | {"a": BOX["a"] | {"unit": "°C"}}
    with pytest.raises(CampaignError, match=f"learn_from #1(?s:.*){message}"):
        learner(write("old.csv", text) if text else "none.csv", parameters=parameters)


def test_a_campaign_cannot_be_its_own_source(learner):
    campaign = learner(name="c")
    run(campaign, 2)
    with pytest.raises(CampaignError, match="is this campaign"):
        learner(campaign.folder, name="c")
