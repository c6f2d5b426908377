"""No credential leaves a trial, or enters the journal."""

import pytest

from orchestrator import Campaign
from orchestrator.execution.objective.job import make_job
from orchestrator.execution.objective.messages import Task
from orchestrator.spec.fields import Mistake

ENV = {"KEY": "${KEY}", "DB": "postgres://u:${PASS}@db/x"}
OUTSIDE = {"KEY": "Xkey\\Xpart", "PASS": "Xpw", "MLFLOW_TRACKING_PASSWORD": "Xinherited"}


@pytest.fixture(autouse=True)
def outside(monkeypatch):
    for name, value in OUTSIDE.items():
        monkeypatch.setenv(name, value)


def leaks(folder, *things):
    files = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    return [word for word in ("Xkey", "Xpart", "Xpw", "Xinh") if word in str([things, files])]


@pytest.mark.parametrize("ending", ["return {'y': 1, 'n': [known]}", "raise ValueError(known)"])
def test_a_function_gives_none_away(write, new_job, evaluator, ending):
    write(
        "f.py",
        f"""
        import os
        def f(params, trial):
            known = {{os.environ["KEY"]: [os.environ[name] for name in {[*OUTSIDE]}]}}
            print(known, *known, os.environ["DB"])
            trial.report(1, **{{os.environ["KEY"]: 1}})
            {ending}
        """,
    )
    job = new_job(objective="f.py:f", env=ENV)
    result = evaluator(job).start(Task(1, 0, {}))
    assert "${MLFLOW_TRACKING_PASSWORD}" in str(result.answer or result.error)
    assert not leaks(job.folder, result)


def test_nor_does_a_command_or_a_message_that_is_cut_short(write, new_job, evaluator):
    write("sim", """#!/bin/sh\necho "$@"; printf '%030d%s%099d' 0 "$KEY" 0 > result.json""")
    job = new_job(command=["./sim", "--password=Xpw2", "db://u:Xpw3@h"], env=ENV)
    result = evaluator(job).start(Task(1, 0, {}))
    (job.folder / "trials/1/result.json").unlink()
    assert result.output == "--password=*** db://u:***@h\n"
    assert not leaks(job.folder, result)


def test_a_command_is_never_run_with_its_credential_hidden(new_job, tmp_path):
    folder = new_job(command="echo --password=Xpw2").folder
    with Campaign(folder) as campaign, pytest.raises(Mistake, match="never recorded"):
        make_job(campaign.given, tmp_path, folder, None)
