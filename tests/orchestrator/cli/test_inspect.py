import json
from pathlib import Path

import pytest

from orchestrator import Campaign
from orchestrator.cli import main

FILE = """
parameters:
  heat: {min: 20, max: 80, step: 1, unit: °C}
  solvent: {values: ["[bold]THF", "\\e[2J"]}
maximize: yield
budget: 20
tracking: false
"""


@pytest.fixture
def file(command):
    Path("lab.yaml").write_text(FILE, encoding="utf-8")
    return "lab.yaml"


@pytest.fixture
def played(file):
    with Campaign.load(file) as campaign:
        for heat in range(20, 81, 10):
            campaign.add({"heat": heat, "solvent": "[bold]THF"}, 90 - (heat - 50) ** 2 / 20)
        campaign.add({"heat": 30, "solvent": "\x1b[2J"}, 70)
        campaign.fail(campaign.ask()[0].id, "spilt")
    return file


def test_looking_at_a_new_campaign_makes_no_file(command, file):
    assert json.loads(command("trials", file, "--json").stdout) == []
    assert json.loads(command("best", file, "--json").stdout)["observed"] is None
    assert "not started" in command("status", file).stdout
    assert [path.name for path in Path().iterdir()] == [file]


def test_the_answer_is_given_both_ways(command, played):
    answer = json.loads(command("best", played, "--json").stdout)
    assert answer["observed"]["params"] == {"heat": 50, "solvent": "[bold]THF"}
    assert answer["recommended"]["params"]["heat"] == pytest.approx(50, abs=10)
    assert "best observed (trial 4)" in command("best", played).stdout


def test_a_prediction_brackets_the_truth(command, played):
    output = command("predict", played, "heat=45", "solvent=[bold]THF", "--json").stdout
    assert json.loads(output)["yield"]["low"] < 88.75 < json.loads(output)["yield"]["high"]
    assert "no value" in command("predict", played, "heat=45", status=2).stderr


def test_tables_show_text_as_text(command, played):
    table = command("trials", played).stdout
    assert "[bold]THF" in table
    assert "\x1b" not in table
    assert len(command("trials", played, "--state", "failed").stdout.splitlines()) == 2


def test_status_reads_the_folder_or_the_file_alike(command, played):
    text = command("status", played).stdout
    assert "1 of 20" in text
    assert "yield = 90 (trial 4)" in text
    assert command("status", "lab.campaign").stdout == text


def test_looking_ignores_a_half_made_edit(command, played):
    Path(played).write_text("parameters: [")
    assert len(json.loads(command("trials", played, "--json").stdout)) == 9


def test_wrong_input_is_one_message_and_status_2(command):
    assert command("status", "gone.yaml", status=2).stderr.startswith("Error: Cannot read gone")
    assert "Did you mean 'sobol'" in command("strategies", "sobel", status=2).stderr


def test_init_writes_a_valid_file_and_never_overwrites(command):
    command("init", "new.yaml")
    assert "0 of 40" in command("status", "new.yaml").stdout
    assert "already exists" in command("init", "new.yaml", status=2).stderr


def test_every_strategy_says_what_it_is_for(command):
    described = json.loads(command("strategies", "--json").stdout)
    assert len(described) > 15
    assert [each["name"] for each in described if not (each["what"] and each["when"])] == []
    assert "acquisition" in command("strategies", "bo").stdout


@pytest.mark.parametrize("name", main.commands)
def test_each_help_has_an_example(command, name):
    assert f"orchestrator {name}" in command(name, "--help").stdout.partition("Example")[2]


def test_no_summary_of_a_command_is_cut_short(command):
    assert "..." not in command("--help").stdout.partition("Commands:")[2]


def test_status_accounts_for_results_that_cost_no_budget(command):
    Path("own.yaml").write_text("parameters: {x: {min: 0, max: 1}}\nminimize: y\ntracking: false")
    command("tell", "own.yaml", "x=0.5", "y=1")
    assert "0 done, and 1 imported (1 completed)" in command("status", "own.yaml").stdout
