"""A result that was complete before its run was lost is collected, and no other."""

from dataclasses import replace

import pytest

from orchestrator.execution.objective.messages import Task
from orchestrator.execution.objective.receipts import collect

TASK = Task(1, 5, {"x": 0.25})
WRITE = """echo '{"y": 1}' > result.json"""
PAUSE = """echo '{"step": 1}'; sleep 100"""  # at which its worker waits, and is then lost


def job_of(new_job, script):
    return new_job(command=["sh", "-c", script], early_stopping="halving")


@pytest.mark.parametrize("script", [f"{WRITE}; {PAUSE}", WRITE, """echo '{"y": 1}'"""])
def test_it_is_not_run_again(new_job, evaluator, script):
    job = job_of(new_job, f"echo run >> runs; {script}")
    (first := evaluator(job)).start(TASK)
    first.close()
    assert evaluator(job).start(TASK).answer == {"y": 1}
    assert (job.folder / "trials/1/runs").read_text() == "run\n"
    assert not collect(job, replace(TASK, params={"x": 0.5}))
    assert not collect(replace(job, fingerprint={}), TASK)


@pytest.mark.parametrize(
    "script",
    [
        f"""printf '{{"y": 1' > result.json; {PAUSE}""",
        f"""echo '{{"other": 1}}' > result.json; {PAUSE}""",
        f"{WRITE}; sleep 0.3; {WRITE}; sleep 0.1; {PAUSE}",
        f"last() {{ {WRITE}; }}; trap last TERM; {PAUSE}",
        f"{WRITE}; exit 1",
        PAUSE,
    ],
    ids=["cut short", "partial", "revised", "written when ended", "failed", "stale"],
)
def test_what_may_not_be_the_result_is_not_collected(new_job, evaluator, script):
    job = job_of(new_job, script)
    (job.folder / "trials/1").mkdir(parents=True)
    (job.folder / "trials/1/result.json").write_text('{"y": 9}')
    (first := evaluator(job)).start(TASK)
    first.close()
    assert not collect(job, TASK)
