"""Wells, controls, and limits for one batch."""

from itertools import combinations

import pytest
from openpyxl import load_workbook

from orchestrator import CampaignError

PARAMETERS = {
    "ligand": {"values": ["L1", "L2", "L3"]},
    "dose": {"min": 0, "max": 9, "step": 0.1},
    "heat": {"min": 60, "max": 120, "step": 10, "per_batch": True},
}
CONTROL = {"ligand": "L1", "dose": 2}
SIX = "Reader 3000\n\n,1,2,3\nA,1,2,3\nB,4,5,6\n"


@pytest.fixture
def plated(new_bench):
    return lambda **keys: new_bench(**{"parameters": PARAMETERS, "plate": 6} | keys)


def by_well(campaign, plate, name="yield"):
    trials = sorted((t for t in campaign.trials if t.plate == plate), key=lambda t: t.well)
    return [trial.results.get(name) for trial in trials]


def test_each_plate_is_full_with_its_control_and_replicates_apart(plated):
    trials = plated(plate=24, replicates=3, controls=[CONTROL]).campaign.ask(48)
    for number, plate in enumerate((trials[:24], trials[24:]), 1):
        assert {t.well for t in plate} == {f"{r}{c}" for r in "ABCD" for c in range(1, 7)}
        assert {(t.plate, t.params["heat"]) for t in plate} == {(number, plate[0].params["heat"])}
        assert (plate[-1].reason, plate[-1].params["dose"]) == ("control", 2)
        for a, b in combinations(plate[:-1], 2):
            rows, columns = (abs(ord(x) - ord(y)) for x, y in zip(a.well, b.well, strict=True))
            assert a.params != b.params or (rows and columns and rows + columns > 2)
    assert trials[24].params == trials[26].params != trials[22].params
    assert [t.well for t in trials[:24]] != [t.well for t in trials[24:]]


def test_the_workbook_has_a_map_and_can_be_told(plated, tmp_path):
    bench = plated(controls=CONTROL)
    control = bench.campaign.ask(output=tmp_path / "a.xlsx")[-1]
    book = load_workbook(tmp_path / "a.xlsx")
    cell = book["plate 1"].cell("AB".index(control.well[0]) + 2, int(control.well[1]) + 1)
    assert cell.value.startswith("trial 6 (control)\nligand = L1\ndose = 2\n")
    header = [each.value for each in book["trials"][1]]
    assert header == ["trial", "well", "ligand", "dose", "heat", "yield", "campaign", "batch"]
    book["trials"]["F2"] = 5
    [trial] = bench.tell(book, "a.xlsx").recorded
    assert (trial.results, trial.notes) == ({"yield": 5}, None)


@pytest.mark.parametrize(
    "sheet",
    [
        SIX,
        "Temp;;01;02;03;\n25,1;a;1,0;2;3;600\n;b;4;5;6;600\n",
        "Well,Yield\na01,1\nA02,2\nA3,3\nB1,4\nB2,5\nB3,6",
    ],
)
def test_readings_by_well_reach_their_trials_once(plated, sheet):
    bench = plated(asked=6)
    bench.tell(sheet)
    bench.campaign.ask()
    assert not bench.tell(sheet).recorded
    assert by_well(bench.campaign, 1) == [1, 2, 3, 4, 5, 6]


def test_an_unclear_plate_is_refused(plated):
    bench = plated(asked=12, maximize=["yield", "purity"])
    assert "row 5 has more cells" in bench.refusal(SIX.replace("4,", "4,5,"))
    assert "which result is which" in bench.refusal(SIX)
    both = SIX.replace(",1,2,3\nA", "yield,1,2,3\nA") + "purity\n,1,2,3\nA,9,9,9\nB,8,8,8"
    assert "--batch with one of: 1, 2" in bench.refusal(both)
    assert "well B2, column yield: 'OVER'" in bench.refusal(both.replace("5", "OVER"), batch=2)
    bench.tell(both, batch=2)
    assert by_well(bench.campaign, 2, "purity") == [9, 9, 9, 8, 8, 8]


def test_limits_hold_for_one_batch_and_change_no_setting(plated):
    campaign = plated(plate=24, controls=[CONTROL, CONTROL | {"ligand": "L2"}]).campaign
    settings = campaign.spec.for_record()
    for _ in range(2):
        trials = campaign.ask(fix={"heat": "120"}, without={"ligand": "l2"})
        assert len(trials) == 24
        assert {(t.params["heat"], t.params["ligand"]) for t in trials} == {
            (120, "L1"),
            (120, "L3"),
        }
    assert "L2" in {trial.params["ligand"] for trial in campaign.ask()}
    assert campaign.spec.for_record() == settings


@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        ({"fix": {"heet": 60}}, "Did you mean 'heat'"),
        ({"fix": {"heat": 600}}, "not among its values"),
        ({"without": {"dose": 1}}, "is a range"),
        ({"without": {"ligand": ["L1", "L2", "L3"]}}, "no value left"),
        ({"fix": {"dose": 9}}, "Nothing can be proposed"),
    ],
)
def test_impossible_limits_are_refused(plated, limits, cause):
    campaign = plated(constraints="dose <= 8").campaign
    with pytest.raises(CampaignError, match=cause):
        campaign.ask(**limits)
    assert not campaign.trials


def test_a_candidate_can_be_left_out_by_name(new_bench):
    candidates = [{"name": name, "mass": mass} for mass, name in enumerate("abc")]
    campaign = new_bench(parameters={}, candidates=candidates).campaign
    assert {t.params["name"] for t in campaign.ask(3, without={"name": "b"})} == {"a", "c"}
