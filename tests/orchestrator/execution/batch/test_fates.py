"""What a batch system says of a job, and what becomes of its trial. Its commands are scripts."""

import json
import os
from pathlib import Path

import pytest

from orchestrator import RunError

QUICK = {"poll": 0.01, "grace": 0.05}


@pytest.fixture
def program(write, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")

    def install(name, text):
        write(f"bin/{name}", f'#!/bin/sh\necho "$@" >> {name}.calls\n{text}\n')

    for name in ("sacct", "scancel", "qselect"):
        install(name, "")
    for name, answer in {"sbatch": "7;cluster", "qsub": "7.pbs", "bsub": "Job <7> is in"}.items():
        install(name, f"echo '{answer}'")
    return install


def listing(text):
    """Prints the text, with the name of the job that is out."""
    return f"name=$(ls c/jobs | head -1); cat <<END\n{text}\nEND"


def pbs(status):
    job = {"Job_Name": "$name", "job_state": "F", "Exit_status": status}
    return "qstat", json.dumps({"Jobs": {"7.pbs": job}})


def lsf(reason):
    job = {"JOBID": "7", "JOB_NAME": "$name", "STAT": "EXIT", "PEND_REASON": ""}
    return "bjobs", json.dumps({"RECORDS": [job | {"EXIT_REASON": reason}]})


@pytest.mark.parametrize(
    ("scheduler", "answer", "error"),
    [
        ("slurm", ("squeue", "7|OUT_OF_MEMORY|OutOfMemory|$name"), "out of memory"),
        ("slurm", ("squeue", "7|NODE_FAIL|NodeDown|$name"), "lost 1 time: a node of its job"),
        ("slurm", ("sacct", "7|TIMEOUT|0:0|$name"), "wall time"),
        ("slurm", ("sacct", "7|CANCELLED by 0|0:0|$name"), "lost 1 time: its job was cancelled"),
        ("slurm", ("sacct", ""), "lost 1 time: its job was cut short"),
        ("pbs", pbs(-29), "wall time"),
        ("lsf", lsf("TERM_MEMLIMIT: job killed"), "out of memory"),
    ],
)
def test_a_failure_says_what_ended_the_job(program, new_campaign, scheduler, answer, error):
    program("squeue", "")
    program(answer[0], listing(answer[1]))
    campaign = new_campaign("c", budget=1, retries=0, jobs={"scheduler": scheduler, **QUICK})
    with pytest.raises(RunError):
        campaign.run(lambda params: 0)
    assert campaign.trials[0].error.startswith(error)


def test_a_silent_scheduler_loses_nothing_and_one_query_covers_all(program, new_campaign, caplog):
    campaign = new_campaign("c", budget=5, workers=5, jobs="slurm")
    program("squeue", "echo 'Unable to contact slurm controller' >&2; exit 1")
    for _ in range(2):
        campaign.run(lambda params: 0, once=True)
    assert "Unable to contact" in caplog.text
    assert [(trial.state, trial.attempt) for trial in campaign.trials] == [("running", 1)] * 5
    assert len(Path("sbatch.calls").read_text().splitlines()) == 5
    assert len(Path("squeue.calls").read_text().splitlines()) == 2


def test_a_queue_limit_is_waited_out(program, new_campaign):
    program("sbatch", "[ -e full ] && { echo QOSMaxSubmitJob >&2; exit 1; }; touch full; echo 7")
    accepted = "find c/jobs -name submitted -size +0 | cut -d/ -f3"
    program("squeue", f"{accepted} | sed 's/^/7|PENDING|Priority|/'")
    campaign = new_campaign("c", budget=2, workers=2, jobs={"scheduler": "slurm", **QUICK})
    campaign.run(lambda params: 0, once=True)
    assert campaign.status()["jobs"]["queued"] == 2
    assert "QOSMaxSubmitJob" in campaign.status()["jobs"]["reasons"]
    Path("full").unlink()
    campaign.run(lambda params: 0, once=True)
    assert [(trial.job["id"], trial.attempt) for trial in campaign.trials] == [("7", 1)] * 2
