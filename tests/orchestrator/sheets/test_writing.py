"""What we write is safe to open, and comes back the same."""

import csv

import pytest
from openpyxl import load_workbook

from orchestrator import CampaignError
from orchestrator.sheets.writing import export, plate

LABELS = ["NA", "None", "007", "1-2", "=1+1", "-OMe", "-", "@home", "'=quoted", 'µ, "ν"', "1e3"]


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


@pytest.mark.parametrize("name", ["plate.csv", "plate.tsv", "plate.xlsx"])
def test_labels_come_back_unchanged(new_bench, tmp_path, name):
    campaign = new_bench(parameters={"additive": {"values": LABELS}}).campaign
    asked = campaign.ask(len(LABELS))
    sheet = plate(campaign.store.state, asked)
    for row in sheet.rows:
        row[0], row[2] = None, row[0]  # with no id, the label alone finds the trial
    sheet.save(tmp_path / name)
    campaign.tell(tmp_path / name)
    told = [(trial.params, trial.results["yield"]) for trial in campaign.trials]
    assert told == [(trial.params, trial.id) for trial in asked]


def test_a_code_is_known_again_without_its_zeros(new_bench):
    bench = new_bench(parameters={"lot": {"values": ["007", "012"]}})
    bench.tell("lot,yield\n7,5")
    assert bench.values("lot") == ["007"]


def test_no_text_becomes_a_formula(new_bench, tmp_path):
    campaign = new_bench(parameters={"=a": {"values": ["=1+1"]}, "x": {"values": [-1]}}).campaign
    campaign.ask(1, output=tmp_path / "a.xlsx")
    campaign.ask(pending=True, output=tmp_path / "a.csv")
    cells = [cell for row in load_workbook(tmp_path / "a.xlsx").active for cell in row]
    assert [cell.data_type for cell in cells if str(cell.value).startswith("=")] == ["s", "s"]
    [row] = rows_of(tmp_path / "a.csv")
    assert (row["'=a"], row["x"]) == ("'=1+1", "-1")


def test_a_workbook_has_bare_names_with_units_shown_and_a_frozen_header(bench, tmp_path):
    bench.campaign.ask(pending=True, output=tmp_path / "a.xlsx")
    sheet = load_workbook(tmp_path / "a.xlsx").active
    assert list(sheet.values)[:3:2] == [
        ("trial", "temperature", "solvent", "yield", "campaign", "batch"),
        (2, 43.2819, "1,4-dioxane", None, bench.campaign.store.state.id, 1),
    ]
    assert sheet["B1"].number_format.replace("\\", "") == "@ (°C)"
    assert sheet.freeze_panes == "B2"


def test_steps_are_written_as_they_are_dispensed(new_bench, tmp_path):
    campaign = new_bench(parameters={"x": {"min": 0.1, "max": 0.7, "step": 0.1}}).campaign
    campaign.ask(8, output=tmp_path / "a.csv")
    assert sorted(row["x"] for row in rows_of(tmp_path / "a.csv")) == [f"0.{n}" for n in "1234567"]


def test_rounding_keeps_constraints_and_narrow_ranges(new_bench, tmp_path):
    parameters = {name: {"min": 0, "max": 1} for name in "abc"}
    parameters["narrow"] = {"min": 1000.001, "max": 1000.002}
    campaign = new_bench(parameters=parameters, constraints="a + b + c == 1").campaign
    campaign.ask(8, output=tmp_path / "a.csv")
    rows = rows_of(tmp_path / "a.csv")
    assert [sum(float(row[name]) for name in "abc") for row in rows] == pytest.approx(
        [1] * 8, 1e-8
    )
    assert len({row["narrow"] for row in rows}) == 8


@pytest.mark.parametrize("name", ["taken.csv", "plate.pdf", "nowhere/plate.csv"])
def test_a_bad_output_is_refused_before_anything_is_proposed(new_bench, tmp_path, name):
    campaign = new_bench().campaign
    (tmp_path / "taken.csv").write_text("a day's work")
    with pytest.raises(CampaignError, match=name):
        campaign.ask(2, output=tmp_path / name)
    assert not campaign.trials
    assert (tmp_path / "taken.csv").read_text() == "a day's work"


@pytest.mark.parametrize("name", ["all.csv", "all.xlsx"])
def test_an_export_told_back_changes_nothing(new_bench, tmp_path, name):
    campaign = new_bench(asked=5, results=["error"]).campaign
    campaign.tell(1, {"yield": 1 / 3, "error": 2, "pH": 7, "note": "=SUM(A1)", "peaks": [1, 2]})
    campaign.fail(2, "it cracked\n\x1b[0m")
    campaign.tell(3, 99)
    campaign.withdraw(3)
    campaign.tell(4, {"yield": float("nan"), "error": "unknown"})
    export(campaign.store.state, campaign.trials).save(tmp_path / name)
    assert not campaign.tell(tmp_path / name).recorded


def test_an_export_without_its_ids_moves_results_to_another_campaign(bench, new_bench, tmp_path):
    bench.tell("trial,yield,note\n1,5,=A1\n2,failed: it cracked\n3,99")
    bench.campaign.withdraw(3)
    sheet, other = export(bench.campaign.store.state, bench.campaign.trials), new_bench()
    sheet.header, *sheet.rows = (row[1:-1] for row in (sheet.header, *sheet.rows))
    other.tell(sheet.text())
    moved = [(t.results, t.notes, t.error) for t in other.campaign.trials]
    assert moved == [({"yield": 5}, {"note": "=A1"}, None), ({}, None, "it cracked")]
