"""Any program as the objective."""

import json

import pytest

from orchestrator import CampaignError
from orchestrator.execution.objective.messages import Task
from tests.orchestrator.execution.watching import eventually, is_gone

TASK = Task(1, 5, {"x": 0.25})


def shell(script):
    return ["sh", "-c", script]


def test_values_reach_arguments_templates_and_params_json(write, new_job, evaluator, tmp_path):
    label = "a b; $(touch hacked) \"'{{x}}"
    write("sim.sh", 'printf %s "$1" > argument; echo "{\\"y\\": $2}"')
    (tmp_path / "in.txt").write_bytes(b"20 \xb0C\r\n{{ x }} {{trial.seed}}\r\n")
    job = new_job(
        parameters={"x": {"min": 0, "max": 1}, "the label": {"values": [label, "b"]}},
        command=["sh", "sim.sh", "{{the label}}", "{{x}}"],
        templates="in.txt",
    )
    params, folder = {"x": 0.1 + 0.2, "the label": label}, job.folder / "trials/1"
    assert evaluator(job).start(Task(1, 5, params)).answer == {"y": 0.1 + 0.2}
    assert (folder / "argument").read_text() == label
    assert (folder / "in.txt").read_bytes() == b"20 \xb0C\r\n0.30000000000000004 5\r\n"
    assert json.loads((folder / "params.json").read_text()) == params
    assert not (folder / "hacked").exists()


@pytest.mark.parametrize(
    ("script", "result"),
    [
        ("""echo '{"y": 2}' > result.json; echo '{"y": 9}'""", {}),
        ("""echo 7; echo '{"y": 2}'; echo; echo later >&2""", {}),
        ("""printf '{"y": 2}'""", {}),
        ("""sleep 100 & echo '{"y": 2}'""", {}),
        ("printf 'E = 5\\r\\nE = 0.2D+01\\r\\n' > out", {"file": "out", "pattern": r"^E = (\S+)"}),
        ("echo 2 > out", {"file": "out"}),
        ("echo E = 5; echo E = 2; yes | head -c 2000000", {"pattern": r"E = (\S+)"}),
    ],
)
def test_ways_to_answer(new_job, evaluator, script, result):
    job = new_job(command=shell(script), results={"y": result})
    assert evaluator(job).start(TASK).answer == {"y": 2}


@pytest.mark.parametrize(
    ("script", "result", "reason"),
    [
        ("echo 0.5", {}, "gave no result"),
        ("""echo '{"y": 2}'; exit 3""", {}, "exited with status 3"),
        ("echo '{y' > result.json", {}, "not a JSON object"),
        ("true", {"file": "out"}, "cannot read out"),
        ("echo E = '***'", {"pattern": r"E = (\S+)"}, "'***', which is not a number"),
        ("echo other > out", {"file": "out", "pattern": "E"}, "nothing in out matches"),
    ],
)
def test_ways_to_fail(new_job, evaluator, script, result, reason):
    ending = evaluator(new_job(command=shell(script), results={"y": result})).start(TASK)
    assert (ending.kind, reason in ending.error) == ("failed", True), ending


def test_a_command_reports_by_lines_and_can_be_pruned(new_job, evaluator):
    script = """echo '{"step": 1, "y": 4}'; sleep 100"""
    worker = evaluator(new_job(command=shell(script), early_stopping="halving"))
    assert worker.start(TASK).reports == [{"step": 1, "y": 4}]
    assert worker.proceed(False).kind == "pruned"


def test_an_edit_during_the_run_stops_it(write, new_job, evaluator):
    write("sim", """#!/bin/sh\necho '{"y": 1}'""")
    worker = evaluator(new_job(command="./sim"))
    assert worker.start(TASK).kind == "answered"
    write("sim", """#!/bin/sh\necho '{"y": 22}'""")
    ending = worker.start(Task(2, 5, {"x": 0.5}))
    assert (ending.kind, "edited during the run" in ending.error) == ("unusable", True)


def test_a_program_that_cannot_run_says_why(write, new_job, evaluator):
    write("sim", "").chmod(0o644)
    assert "chmod +x" in evaluator(new_job(command="./sim")).load().error
    assert "no executable nonsense" in evaluator(new_job(command="nonsense")).load().error


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"command": "echo {{xx}}"}, r"command #2: \{\{xx\}\} is not a parameter.*'x'"),
        ({"command": "echo", "templates": "in.txt"}, "there is no file"),
        ({"command": "echo", "results": {"y": {"file": "../out"}}}, "trial's own folder"),
        ({"command": "echo", "env": {"A": "${NOT_SET_ANYWHERE}"}}, "Export it first"),
        ({"objective": "missing.py:f"}, "there is no file"),
        ({}, "nothing to run"),
    ],
)
def test_mistakes_are_found_before_ray_starts(new_job, keys, message):
    with pytest.raises(CampaignError, match=message):
        new_job(**keys)


def test_one_that_has_finished_before_its_verdict_keeps_its_answer(new_job, evaluator):
    script = """echo $$ > pid; echo '{"step": 1, "y": 4}'; echo '{"y": 3}'"""
    worker = evaluator(job := new_job(command=shell(script), early_stopping="halving"))
    worker.start(TASK)
    eventually(lambda: is_gone((job.folder / "trials/1/pid").read_text()))
    assert worker.proceed(False).answer == {"y": 3}


CONDITIONAL = {
    "kernel": {"values": ["rbf", "poly"]},
    "degree": {"values": [2, 3], "when": 'kernel == "poly"'},
}


@pytest.mark.parametrize(
    ("argument", "active", "inactive"),
    [
        (["--degree", "{{degree}}"], "--degree,3,end,", "end,"),
        ("--degree={{degree}}", "--degree=3,end,", "end,"),
        ("{{degree|0}}", "3,end,", "0,end,"),
        ("{{degree|}}", "3,end,", ",end,"),
    ],
)
def test_an_inactive_parameter_leaves_no_gap(new_job, evaluator, argument, active, inactive):
    script = """printf '{"got": "'; printf %s, "$@"; echo '"}' """
    command = [*shell(script), "sh", argument, "end"]
    worker = evaluator(new_job(parameters=CONDITIONAL, command=command))
    assert worker.start(Task(1, 0, {"kernel": "poly", "degree": 3})).answer["got"] == active
    assert worker.start(Task(2, 0, {"kernel": "rbf"})).answer["got"] == inactive


@pytest.mark.parametrize("argument", ["{{degree}}", "d={{degree}}", "sim --degree {{degree}}"])
def test_a_gap_that_could_be_misread_is_refused(new_job, argument):
    with pytest.raises(CampaignError, match=r"command #3: degree is inactive.*--degree=\{\{"):
        new_job(parameters=CONDITIONAL, command=["echo", "--degree", argument])
