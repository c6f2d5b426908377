"""Whole runs whose jobs are detached processes."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from orchestrator import CampaignError
from orchestrator.execution.batch import systems
from tests.orchestrator.execution.watching import eventually, is_gone

LOCAL = {"scheduler": "local", "poll": 0.05, "grace": 0.1}
GATED = {"command": "./sim {{trial.id}}", "jobs": LOCAL}
FILE = f"""
    command: ./sim {{{{trial.id}}}}
    parameters: {{x: {{min: 0, max: 1}}}}
    minimize: y
    strategy: random
    workers: 2
    budget: 3
    tracking: false
    jobs: {json.dumps(LOCAL)}
"""


class Killed(BaseException):
    pass


def endings(campaign):
    return list((campaign.folder / "jobs").glob("*/ending"))


def test_jobs_outlive_the_driver_and_are_collected(gate, write, command):
    write("a.yaml", FILE)
    with subprocess.Popen([sys.executable, "-m", "orchestrator", "run", "a.yaml"]) as driver:
        first, _ = gate.pid(1), gate.pid(2)
        driver.terminate()
    assert driver.returncode == 143
    gate.open(1)
    eventually(lambda: is_gone(first) and list(Path("a.campaign/jobs").glob("*-1/ending")))
    assert "1 running, 0 queued, 1 to collect" in command("status", "a.yaml").stdout
    assert "2 jobs out" in command("run", "a.yaml", "--once").stderr
    gate.pid(3)
    assert "jobs" in command("run", "a.yaml", "--fresh", status=2).stderr
    assert "jobs" in command("run", "a.yaml", "--set", "jobs=null", status=2).stderr
    gate.open()
    command("run", "a.yaml")
    trials = json.loads(command("trials", "a.yaml", "--json").stdout)
    assert [(t["results"], t["attempt"]) for t in trials] == [({"y": n}, 1) for n in (1, 2, 3)]
    assert gate.runs == [1, 2, 3]
    assert not any(Path("a.campaign/jobs").iterdir())


@pytest.mark.parametrize("is_submitted", [False, True])
def test_a_crash_around_submitting_doubles_nothing(gate, new_campaign, monkeypatch, is_submitted):
    def submit(self, folder, *rest, usual=systems.Local.submit):
        if is_submitted:
            usual(self, folder, *rest)
            folder.submitted.unlink()
        raise Killed

    campaign = new_campaign(budget=1, **GATED)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(systems.Local, "submit", submit)
        campaign.run()
    campaign.run(once=True)
    gate.open()
    assert (campaign.run().attempt, gate.runs) == (1, [1])


def test_withdraw_and_stop_now_cancel_jobs_with_no_run_to_do_it(gate, write, command):
    write("a.yaml", FILE)
    command("run", "a.yaml", "--once")
    first, second = gate.pid(1), gate.pid(2)
    write("sim", Path("sim").read_text() + "# edited\n")
    assert "--same-objective" in command("run", "a.yaml", status=2).stderr
    command("withdraw", "a.yaml", "--trial", 1)
    eventually(lambda: is_gone(first), 30)
    assert not is_gone(second)
    command("stop", "a.yaml", "--now")
    eventually(lambda: is_gone(second), 30)
    counts = json.loads(command("status", "a.yaml", "--json").stdout)["counts"]
    assert counts == {"withdrawn": 1, "pending": 1}


def test_a_killed_job_is_a_lost_attempt(gate, new_campaign):
    campaign = new_campaign(budget=1, **GATED)
    campaign.run(once=True)
    psutil.Process(pid := gate.pid(1)).parent().send_signal(signal.SIGKILL)
    eventually(lambda: is_gone(pid), 30)
    gate.open()
    best = campaign.run()
    assert (best.attempt, best.losses_charged) == (2, 1)


def test_labels_stay_text_and_secrets_stay_off_the_disk(write, new_campaign, monkeypatch):
    monkeypatch.setenv("THE_KEY", secret := os.urandom(8).hex())
    label = "a b'; touch hacked; $(touch hacked) \"`touch hacked`"

    def objective(params):
        print(os.environ["API_KEY"])
        return {"y": len(os.environ["API_KEY"]), "got": params["x"], "set": os.environ["MODULE"]}

    campaign = new_campaign(
        "it's 100%",
        parameters={"x": {"values": [label, label + "!"]}},
        budget=1,
        env={"API_KEY": "${THE_KEY}"},
        jobs=LOCAL | {"setup": ["echo loading", "export MODULE=loaded"]},
    )
    campaign.run(objective, once=True)
    eventually(lambda: endings(campaign), 30)
    written = b"".join(f.read_bytes() for f in campaign.folder.rglob("*") if f.is_file())
    assert secret.encode() not in written
    best = campaign.run(objective)
    assert (best.results, best.notes) == ({"y": 16}, {"got": best.params["x"], "set": "loaded"})
    assert "loading" in campaign.logs(1)[1]
    assert not list(Path().rglob("hacked"))


def test_a_broken_setup_spends_nothing(gate, new_campaign):
    jobs = LOCAL | {"setup": "no-such-module load solver"}
    campaign = new_campaign(budget=5, workers=1, **GATED | {"jobs": jobs})
    with pytest.raises(CampaignError, match="no-such-module: command not found"):
        campaign.run()
    assert campaign.status()["spent"] == 0


def test_a_result_file_may_appear_late(write, new_campaign):
    write("sim", """#!/bin/sh\n(sleep 0.5; echo '{"y": 3}' > result.json) >/dev/null 2>&1 &""")
    campaign = new_campaign(command="./sim", budget=1, jobs=LOCAL | {"grace": 20})
    assert campaign.run().results == {"y": 3}


def test_early_stopping_prunes_jobs(new_campaign):
    def objective(params, trial):
        for step in range(1, 10):
            trial.report(step, y=trial.id + 1 / step)
        return trial.id

    campaign = new_campaign(budget=3, workers=1, early_stopping="halving", jobs=LOCAL)
    campaign.run(objective)
    assert [trial.state for trial in campaign.trials] == ["completed", "pruned", "pruned"]
    assert [report["step"] for report in campaign.trials[0].curve] == list(range(1, 10))


def test_once_needs_jobs(new_campaign):
    with pytest.raises(CampaignError, match="jobs"):
        new_campaign(budget=1).run(lambda params: 0, once=True)
