"""The bench's commands, as a chemist types them."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest
from openpyxl import load_workbook

EXAMPLE = Path(__file__).parents[3] / "examples" / "coupling.yaml"


@pytest.fixture
def lab(command):
    """Runs a command on the example campaign."""
    Path("lab.yaml").write_text(f"{EXAMPLE.read_text()}seed: 0\ntracking: false\n")
    return lambda verb, *arguments, **options: command(verb, "lab.yaml", *arguments, **options)


def printed(result):
    return json.loads(result.stdout)


def test_a_plate_goes_out_and_comes_back(lab):
    lab("ask", "-n", 4, "-o", "plate1.xlsx")
    book = load_workbook("plate1.xlsx")
    for row, result in enumerate([12.5, 85.3, "failed"], 2):
        book.active[f"G{row}"] = result
    book.save("plate1.xlsx")
    assert "Would record 3 trials" in lab("tell", "plate1.xlsx", "--dry-run").stdout
    told = lab("tell", "plate1.xlsx").stdout
    assert "Still pending: 1 trial (4)" in told
    assert "New best: trial 2, yield = 85.3 %" in told
    assert "Nothing new" in lab("tell", "plate1.xlsx").stdout
    assert "already exists" in lab("ask", "-o", "plate1.xlsx", status=2).stderr

    rows = list(csv.DictReader(lab("ask", "-n", 3).stdout.splitlines()))
    assert [row["trial"] for row in rows] == ["5", "6", "7"]
    assert len({row["temperature"] for row in rows}) == 1
    assert [trial["id"] for trial in printed(lab("ask", "--pending", "--json"))] == [4, 5, 6, 7]
    lab("trials", "-o", "all.csv", "--state", "completed")
    assert len(Path("all.csv").read_text().splitlines()) == 3


def test_a_sheet_can_be_piped_in_and_ray_is_never_loaded(lab):
    lab("ask", "-n", 1)
    program = (
        "import sys; from orchestrator.cli import main;"
        "main(['tell', 'lab.yaml'], standalone_mode=False); sys.exit('ray' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], input=b"trial,yield\n1,40\n", check=True)
    assert printed(lab("trials", "--json"))[0]["results"] == {"yield": 40}


def test_values_are_told_on_the_command_line(lab):
    lab("ask", "-n", 2)
    lab("tell", "--trial", 1, "Yield=85,3", "base=1.23", "colour=dark red")
    lab("tell", "--trial", 2, "--failed")
    own = ("ligand=dppf", "solvent=THF", "catalyst=1", "base=2", "temperature=60", "yield=7")
    for _ in range(2):
        lab("tell", *own)
    first, second, third = printed(lab("trials", "--json"))
    assert (first["results"], first["params"]["base"]) == ({"yield": 85.3}, 1.23)
    assert first["notes"] == {"colour": "dark red"}
    assert (second["state"], third["origin"]) == ("failed", "imported")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("tell", "--trial", 1, "yeild=5"), "Did you mean 'yield'"),
        (("tell", "--trial", 1, "yield=<LOD"), "needs its limit"),
        (("tell", "--trial", 1, "yield=lots"), "is not a number"),
        (("tell", "--trial", 1), "No result is given"),
        (("tell", "--trial", 9, "yield=5"), "no trial 9"),
        (("tell", "--failed"), "needs a value"),
        (("tell", "missing.csv"), "Cannot read missing.csv"),
        (("amend", "--trial", 1), "NAME=VALUE"),
        (("amend", "--trial", 1, "conversion=5"), "has no 'conversion'"),
        (("amend", "--trial", 1, "yield=853"), "above its max"),
        (("amend", "--trial", 1, "yield=-"), "has no value"),
        (("ask", "-n", 0), "Cannot ask for 0"),
        (("history", "--trial", 9), "no trial 9"),
    ],
)
def test_wrong_input_is_explained_and_changes_nothing(lab, arguments, cause):
    asked = printed(lab("ask", "--json"))
    assert cause in lab(*arguments, status=2).stderr
    assert printed(lab("trials", "--json")) == asked


def test_corrections_move_the_best_and_stay_on_record(lab):
    lab("ask", "-n", 3)
    for trial, result in enumerate((99, 50, 70), 1):
        lab("tell", "--trial", trial, f"yield={result}")
    assert "amend" in lab("tell", "--trial", 1, "yield=9.9", status=2).stderr
    assert "Best so far: trial 3" in lab("amend", "--trial", 1, "yield=9.9").stdout
    assert "Best so far: trial 2" in lab("withdraw", "--trial", 3, "--reason", "wet").stdout
    Path("lab.yaml").write_text(Path("lab.yaml").read_text().replace("max: 110", "max: 120"))
    lab("ask")

    _, amended, withdrawn, edited = printed(lab("history", "--json"))
    assert amended["changes"] == {"yield": {"old": 99, "new": 9.9}}
    assert withdrawn["changes"]["reason"]["new"] == "wet"
    assert edited["differences"] == ["parameters.temperature.max: 110.0 -> 120.0"]
    assert "yield: 99 -> 9.9" in lab("history").stdout
    story = printed(lab("history", "--trial", 1, "--json"))
    assert [event["event"] for event in story] == ["proposed", "recorded", "amended"]


def test_equal_results_are_called_no_signal(lab):
    lab("ask", "-n", 8)
    Path("zeros.csv").write_text("trial,yield\n" + "".join(f"{n},0\n" for n in range(1, 9)))
    lab("tell", "zeros.csv")
    assert "no signal yet" in lab("ask", "-n", 8).stderr


def test_a_small_space_runs_out(command):
    text = "parameters: {a: {values: [p, q]}, b: {values: [1, 2]}}\nminimize: y\ntracking: false"
    Path("small.yaml").write_text(text)
    command("ask", "small.yaml", "-n", 3)
    last = command("ask", "small.yaml", "-n", 3, "--json")
    assert len(printed(last)) == 1
    assert "all remaining points are pending" in last.stderr


def test_init_announces_its_guesses_and_mirrors_the_past(command, monkeypatch):
    nudges = []
    monkeypatch.setattr(
        "orchestrator.tracking.mirror.Mirror.nudge", lambda mirror: nudges.append(mirror)
    )
    Path("old.csv").write_text("time,cost,who\n1,5,A\n4,3,B\n2,4,A\n")
    talk = command("init", "new.yaml", "--from", "old.csv").stderr
    assert "Minimise: cost\n" in talk
    assert "Kept as notes: who" in talk
    assert nudges
    assert len(printed(command("trials", "new.yaml", "--json"))) == 3
