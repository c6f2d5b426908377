"""Cases for a real Slurm, which `test_slurm.py` starts."""

import shutil
import subprocess
from datetime import UTC, datetime

import pytest

from orchestrator import Campaign, RunError
from tests.orchestrator.execution.watching import eventually

SLURM = {"scheduler": "slurm", "poll": 0.3}
GATED = {"command": "./sim {{trial.id}}"}


def slurm(*words):
    return subprocess.check_output(words, text=True).split()


def live():
    return slurm("squeue", "--noheader", "--format=%i")


def test_a_job_waits_in_the_queue_and_then_spans_its_nodes(write, new_campaign):
    count = "$(srun printenv SLURMD_NODENAME | sort -u | wc -l)"
    write("sim", f"#!/bin/sh\necho nodes={count}")
    jobs = SLURM | {"nodes": 2, "tasks_per_node": 2, "walltime": "5m", "options": "--hold"}
    keys = {"command": "./sim", "results": {"y": {"pattern": r"nodes=(\d+)"}}}
    campaign = new_campaign(**keys, budget=1, jobs=jobs, resources={"memory": "1GB"})
    campaign.run(once=True)
    jobs = campaign.status()["jobs"]
    assert (jobs["queued"], jobs["running"], jobs["reasons"]) == (1, 0, ["JobHeldUser"])
    released = datetime.now(UTC)
    slurm("scontrol", "release", campaign.trials[0].job["id"])
    best = campaign.run()
    assert best.results == {"y": 2}
    assert datetime.fromisoformat(best.started) > released


def test_a_refusal_shows_slurms_words_and_costs_nothing(gate, new_campaign):
    campaign = new_campaign(budget=3, jobs=SLURM | {"queue": "nonsense"}, **GATED)
    with pytest.raises(RunError, match="nvalid partition"):
        campaign.run()
    assert campaign.status()["counts"] == {"pending": 3}


def test_preemption_and_a_failed_node_are_lost_attempts(gate, new_campaign):
    campaign = new_campaign(budget=2, jobs=SLURM, resources={"cpus": 4}, **GATED)
    campaign.run(once=True)
    gate.pid(1), gate.pid(2)
    nodes = [slurm("squeue", "-h", "-o%N", "-j", t.job["id"])[0] for t in campaign.trials]
    slurm("srun", "--partition=urgent", "--exclusive", f"--nodelist={nodes[0]}", "true")
    slurm("scontrol", "update", f"nodename={nodes[1]}", "state=down", "reason=test")
    slurm("scontrol", "update", f"nodename={nodes[1]}", "state=resume")
    eventually(lambda: not live(), 30)
    gate.open()
    campaign.run()
    told = [(t.state, t.attempt, t.losses_charged) for t in campaign.trials]
    assert told == [("completed", 2, 0), ("completed", 2, 1)]


def test_stop_now_and_withdraw_empty_the_queue(gate, new_campaign):
    campaign = new_campaign(budget=2, jobs=SLURM | {"options": "--hold"}, **GATED)
    campaign.run(once=True)
    with Campaign(shutil.copytree(campaign.folder, "copy")) as copy:
        copy.stop(now=True)
    assert len(live()) == 2
    campaign.withdraw(1)
    assert live() == [campaign.trials[1].job["id"]]
    assert campaign.stop(now=True)
    assert live() == []
