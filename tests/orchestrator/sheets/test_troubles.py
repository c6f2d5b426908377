"""Results that are not plain numbers, are missing, or are disturbed."""

import numpy as np
import pytest

from orchestrator.study.mending import mending_of

X = {"x": {"min": 0, "max": 1, "step": 0.01}}
GRID = np.linspace(0, 1, 21).round(2).tolist()


def hill(x):
    return 0.2 + 0.5 * np.exp(-(((x - 0.7) / 0.25) ** 2))


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


def noisy(seed=0):
    rng = np.random.default_rng(seed)
    return lambda x: round(hill(x) + rng.normal(0, 0.01), 3)


@pytest.fixture
def lab(new_bench):
    return lambda **keys: new_bench(**{"parameters": X, "strategy": "auto"} | keys)


def test_bounds_are_kept_as_typed_until_they_are_amended(lab, command, tmp_path):
    bench = lab(asked=3, results={"yield": {"lod": 0.5, "unit": "%"}})
    sheet = "trial;yield\n1;<LOD\n2;≥90%\n3;< 0,25"
    assert "trial 2: yield = ≥90%\n" in "\n".join(bench.tell(sheet).lines())
    assert bench.yields == [0.5, 90, 0.25]
    assert not bench.tell(sheet).recorded
    command("trials", bench.campaign.folder, "-o", "all.csv")
    assert ",<LOD," in (tmp_path / "all.csv").read_text(encoding="utf-8")
    assert not bench.campaign.tell(tmp_path / "all.csv").recorded
    command("amend", bench.campaign.folder, "--trial", 1, "yield=>=0,7")
    assert bench.campaign.trials[0].as_typed == {"yield": ">0.7"}
    assert bench.campaign.amend(2, {"yield": 90}).as_typed == {}


def test_the_model_follows_a_slope_beyond_a_bound(lab):
    bench = lab()
    bench.tell(table("x,yield", [(x, x if x <= 0.6 else ">0.6") for x in GRID]))
    assert bench.campaign.predict({"x": 0.8})["yield"]["mean"] > 0.65


def test_a_yes_or_no_result_is_a_constraint_with_a_probability(lab):
    bench = lab(results={"clear": {"values": ["yes", "no"]}}, constraints='clear == "yes"')
    assert "'maybe' is neither yes nor no" in bench.refusal("x,yield,clear\n0,1,maybe")
    bench.tell(table("x,yield,clear", [(x, x, "Y" if x < 0.52 else "no") for x in GRID]))
    campaign = bench.campaign
    assert (campaign.best.params, campaign.best.as_typed) == ({"x": 0.5}, {"clear": "yes"})
    chances = [campaign.predict({"x": x})["clear"]["mean"] for x in (0.2, 0.8)]
    assert 1 >= chances[0] > 0.8 > 0.2 > chances[1] >= 0
    assert campaign.add({"x": 0.51}, {"yield": 0.51, "clear": False}).as_typed == {"clear": "no"}
    assert campaign.ask()[0].params["x"] < 0.6


def test_numbered_columns_are_replicates(lab):
    bench = lab(asked=2, maximize="OD")
    sheet = "trial,OD 1,OD 2,OD 3\n1,0.5,0.6,0.7\n2,0.58,5.97,0.62"
    assert "OD 2 is 5.97" in bench.tell(sheet).notices[0]
    assert [trial.results for trial in bench.campaign.trials] == [
        {"OD": 0.6, "OD_se": pytest.approx(0.1 / 3**0.5, rel=1e-5)},
        {"OD": 0.6, "OD_se": 0.02},
    ]
    assert not bench.tell(sheet).recorded
    assert "no column named OD" in bench.refusal("trial,OD 600,OD 750\n1,0.5,0.6")


@pytest.mark.parametrize("role", [{"minimize": "haze"}, {"constraints": "haze <= 5"}])
def test_a_trial_completes_without_an_optional_result(lab, command, role):
    bench = lab(results={"haze": {"optional": True}}, **role)
    rows = [(x, hill(x), "" if n % 5 else 1 + x) for n, x in enumerate(GRID)]
    bench.tell(table("x,yield,haze", rows))
    assert set(bench.states) == {"completed"}
    assert bench.campaign.best.params == {"x": 0.7}
    assert len(bench.campaign.ask(2)) == 2
    assert "not measured" in command("best", bench.campaign.folder).stdout
    for name in ("status", "report"):
        command(name, bench.campaign.folder)


def test_a_result_teaches_before_the_others_are_in(lab):
    bench = lab(maximize=["yield", "purity"])
    bench.tell(table("x,yield,purity", [(x, hill(x), "") for x in GRID]))
    assert set(bench.states) == {"pending"}
    assert bench.campaign.predict({"x": 0.72})["yield"]["mean"] == pytest.approx(0.7, abs=0.02)
    assert bench.campaign.ask()[0].params["x"] == pytest.approx(0.7, abs=0.15)


def test_a_goal_can_be_added_midway(lab):
    bench = lab(name="a")
    bench.tell(table("x,yield", [(x, hill(x)) for x in GRID]))
    campaign = lab(name="a", minimize="cost").campaign
    [trial] = campaign.ask()
    assert campaign.tell(trial.id, {"yield": 0.1}).state == "pending"
    campaign.tell(trial.id, {"cost": 3})
    assert [each.params["x"] for each in campaign.pareto] == [0.7, trial.params["x"]]


@pytest.mark.parametrize("is_true", [False, True])
def test_a_far_reading_is_named_and_repeated_and_wins_only_if_true(lab, is_true):
    bench, read = lab(), noisy()
    rows = [(x, 2.03 if x == 0.2 else read(x)) for x in GRID]
    [notice] = bench.tell(table("x,yield", rows)).notices
    assert "`amend --trial 5 yield=0.203`" in notice
    campaign = bench.campaign
    assert campaign.recommended["params"]["x"] == pytest.approx(0.7, abs=0.06)
    *others, repeat = campaign.ask(4)
    assert (repeat.params, repeat.reason[:17]) == ({"x": 0.2}, "repeat of trial 5")
    assert all(abs(trial.params["x"] - 0.2) > 0.1 for trial in others)
    bench.tell(f"trial,yield\n{repeat.id},{2.05 if is_true else 0.21}", "b.csv")
    assert (campaign.recommended["params"]["x"] == 0.2) == is_true
    assert campaign.ask()[0].params != {"x": 0.2}


@pytest.mark.parametrize("offset", [0, -0.15])
def test_a_plate_that_reads_low_is_noticed_and_allowed_for(lab, offset):
    bench, read = lab(plate=12, controls={"x": 0.5}, strategy="random"), noisy()
    for plate in (1, 2, 3):
        rows = [(t.id, read(t.params["x"]) + offset * (plate == 3)) for t in bench.campaign.ask()]
        notices = bench.tell(table("trial,yield", rows)).notices
    assert [notice[:17] for notice in notices] == ["Batch 3 reads low"] * bool(offset)
    assert bool(mending_of(bench.campaign.store.state).changes) == bool(offset)
    predicted = bench.campaign.predict({"x": 0.5})["yield"]
    assert predicted["mean"] == pytest.approx(hill(0.5), abs=0.015)
    assert predicted["high"] - predicted["low"] < 0.1


def test_context_is_learned_from_and_never_proposed(lab):
    damp = {"humidity": {"min": 20, "max": 80}}
    bench, read = lab(name="a", parameters=X | damp), noisy()
    humidity = np.random.default_rng(1).permutation(np.linspace(20, 80, 21))
    rows = [(x, h, read(x) + (50 - h) / 100) for x, h in zip(GRID, humidity, strict=True)]
    bench.tell(table("x,humidity,yield", rows))
    campaign = lab(name="a", context="humidity").campaign
    assert campaign.recommended["params"]["x"] == pytest.approx(0.7, abs=0.06)
    means = [campaign.predict({"x": 0.7} | h)["yield"]["mean"] for h in ({}, {"humidity": 70})]
    assert means == pytest.approx([0.7, 0.5], abs=0.05)
    assert list(campaign.ask()[0].params) == ["x"]


def test_a_parameter_of_the_bench_can_be_dropped_midway(lab):
    bench = lab(name="a", parameters=X | {"stir": {"min": 0, "max": 9, "step": 1}})
    first, second = bench.campaign.ask(2)
    sheet = table("trial,stir,yield", [(first.id, first.params["stir"], 5)])
    bench.tell(sheet)
    bench = lab(name="a")
    bench.tell(f"{sheet}\n{second.id},{second.params['stir']},6")
    assert bench.yields == [5, 6]
    assert bench.campaign.best.results["stir"] == second.params["stir"]
    assert list(bench.campaign.ask()[0].params) == ["x"]


def test_the_effect_of_an_oven_is_not_taken_for_a_bad_day_or_the_weather(lab):
    oven = {"oven": {"values": [60, 90, 120], "per_batch": True}}
    bench = lab(
        parameters=X | oven, plate=12, controls={"x": 0.5}, context="rain", strategy="sobol"
    )
    read, gains = noisy(), {60: 0, 90: 0.3, 120: 0.1}
    for rain, heat in enumerate((90, 120, 60, 90, 120)):
        trials = bench.campaign.ask(fix={"oven": heat})
        rows = [
            (t.id, read(t.params["x"]) + gains[heat] - 0.2 * (rain == 4), rain) for t in trials
        ]
        notices = bench.tell(table("trial,yield,rain", rows)).notices
        assert [notice[:17] for notice in notices] == ["Batch 5 reads low"] * (rain == 4)
    for heat, gain in gains.items():
        predicted = bench.campaign.predict({"x": 0.5, "oven": heat})["yield"]
        assert predicted["mean"] == pytest.approx(hill(0.5) + gain, abs=0.03)


def test_intervals_keep_to_the_declared_limits(lab):
    bench = lab(results={"yield": {"min": 0, "max": 100}})
    bench.tell("x,yield\n0,0\n0.1,90\n0.2,1\n0.3,99")
    predicted = bench.campaign.predict({"x": 0.9})["yield"]
    assert 0 <= predicted["low"] < predicted["mean"] < predicted["high"] <= 100


def test_a_last_batch_stays_where_it_can_win_and_confirms_the_best(lab):
    oven = {"oven": {"values": [60, 90, 120], "per_batch": True}}
    bench, read = lab(parameters=X | oven), noisy()
    rows = [(x, 120, read(x)) for x in GRID[::2]] + [(x, 60, read(x) / 4) for x in GRID[::5]]
    bench.tell(table("x,oven,yield", rows))
    trials = bench.campaign.ask(8, last=True)
    assert {trial.params["oven"] for trial in trials} == {120}
    assert [trial.reason for trial in trials[-2:]] == ["confirms trial 8"] * 2
    assert np.median([abs(trial.params["x"] - 0.7) for trial in trials]) < 0.1


def test_a_shared_value_is_one_whose_candidates_fill_the_batch(lab):
    rows = [{"x": x, "oven": 60} for x in GRID] + [{"x": x, "oven": 90} for x in (0.6, 0.7)]
    bench = lab(parameters=X | {"oven": {"values": [60, 90], "per_batch": True}}, candidates=rows)
    told = [(x, 60, hill(x)) for x in GRID[::4]] + [(0.6, 90, 0.8)]
    bench.tell(table("x,oven,yield", told))
    assert [trial.params["oven"] for trial in bench.campaign.ask(4)] == [60] * 4
