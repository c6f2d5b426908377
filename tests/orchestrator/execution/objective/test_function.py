"""Python objectives in their child process."""

import functools
import os
import threading

import pytest

from orchestrator import CampaignError
from orchestrator.execution.objective.logs import KEPT_AT_EACH_END, read_logs
from orchestrator.execution.objective.messages import Ending, Progress, Task


def task(id=1, **params):
    return Task(id, 100 + id, params)


def test_it_is_imported_once_and_finds_its_neighbours(write, new_job, evaluator, monkeypatch):
    write("data/x.csv", "7")
    write("strategies.py", "OFFSET = 1")
    write(
        "objectives.py",
        """
        import os, threading
        import strategies
        LOCK = threading.Lock()
        def f(params):
            return {"y": params["x"] + strategies.OFFSET + int(open("data/x.csv").read()),
                    "pid": os.getpid(), "parent": os.getppid()}
        """,
    )
    job = new_job(objective="objectives.py:f")
    monkeypatch.chdir("/")
    worker = evaluator(job)
    first, second = (worker.start(task(id, x=id)).answer for id in (1, 2))
    assert (first["y"], second["y"]) == (9, 10)
    assert first["pid"] == second["pid"]
    assert first["parent"] == os.getpid()
    assert not (job.folder / "trials").exists()
    assert not (job.folder / "logs").exists()


def test_each_way_of_failing_has_its_reason_and_spares_the_next_trial(write, new_job, evaluator):
    write(
        "f.py",
        """
        import ctypes, os, sys
        class Awkward(Exception):
            def __init__(self, a, b):
                super().__init__(f"{a} and {b}")
        def f(params):
            exec(params["code"])
            return 1.0
        """,
    )
    job = new_job(objective="f.py:f")
    worker = evaluator(job)
    cases = [
        ("raise Awkward(1, 2)", "failed", "Awkward: 1 and 2"),
        ("sys.exit(0)", "failed", "the objective called sys.exit(0)"),
        ("input()", "failed", "EOFError"),
        ("os._exit(3)", "failed", "exited with status 3"),
        ("ctypes.string_at(0)", "failed", "killed by SIGSEGV"),
        ("os.kill(os.getpid(), 9)", "failed", "killed by SIGKILL"),
        ("os.kill(os.getpid(), 15)", "lost", "killed by SIGTERM"),
    ]
    for id, (code, kind, reason) in enumerate(cases, 1):
        ending = worker.start(task(id, code=code))
        assert (ending.kind, reason in ending.error) == (kind, True), ending
    assert worker.start(task(99, code="")).answer == 1
    traceback = read_logs(job.folder, 1)[1]
    assert 'f.py", line 6' in traceback
    assert "execution/objective" not in traceback


@pytest.mark.parametrize(
    ("code", "reason"),
    [("import nonsense", "No module named 'nonsense'"), ("f = 3", "not a function"), ("", "'f'")],
)
def test_an_objective_that_cannot_load_is_unusable(write, new_job, evaluator, code, reason):
    write("broken.py", code)
    ending = evaluator(new_job(objective="broken.py:f")).load()
    assert (ending.kind, reason in ending.error) == ("unusable", True)


def test_the_trial_gives_its_seed_and_a_folder_that_survives_a_retry(new_job, evaluator):
    def objective(params, trial):
        import random

        with (trial.dir / "checkpoint").open("a") as file:
            file.write("x")
        return [trial.id, trial.seed, random.random(), (trial.dir / "checkpoint").read_text()]

    worker = evaluator(new_job(objective))
    first, again, other = (worker.start(task(id)).answer for id in (1, 1, 2))
    assert (first[:2], again) == ([1, 101], [*first[:3], "xx"])
    assert other[2] != first[2]


def test_a_second_argument_with_a_default_is_left_alone(new_job, evaluator):
    def objective(offset, params, scale=2):
        return offset + scale * params["x"]

    assert evaluator(new_job(functools.partial(objective, 1))).start(task(x=3)).answer == 7


def test_what_cannot_be_pickled_is_refused_at_once(new_job):
    lock = threading.Lock()
    with pytest.raises(CampaignError, match=r"cannot be sent to workers.*FILE:FUNCTION"):
        new_job(lambda params: lock.locked())


def test_a_replaced_process_keeps_the_code_that_the_run_began_with(write, new_job, evaluator):
    write("helper.py", "VALUE = 1")
    write("f.py", "import os\ndef f(params):\n import helper\n return [helper.VALUE, os.getpid()]")
    worker = evaluator(new_job(objective="f.py:f", restart_after=2))
    answers = [worker.start(task()).answer for _ in range(2)]
    write("helper.py", "VALUE = 2222")
    answers.append(worker.start(task()).answer)
    values, pids = zip(*answers, strict=True)
    assert values == (1, 1, 1)
    assert pids[0] == pids[1] != pids[2]


def test_its_environment_has_the_users_variables_and_none_of_ours(new_job, evaluator, monkeypatch):
    for name in ("RAY_AUTH_TOKEN", "MLFLOW_RUN_ID", "OUTER", "OMP_NUM_THREADS"):
        monkeypatch.setenv(name, "64")
    job = new_job(lambda _: dict(os.environ), env={"A": "x${OUTER}"}, resources={"cpus": 2})
    seen = evaluator(job).start(task()).answer
    assert (seen["A"], seen["OMP_NUM_THREADS"]) == ("x64", "2")
    assert not seen.keys() & {"RAY_AUTH_TOKEN", "MLFLOW_RUN_ID"}


def test_output_is_capped_and_secrets_are_kept_out(new_job, evaluator):
    def objective(params):
        print("first", os.environ["KEY"])
        print(("x" * 99 + "\n") * 50_000)
        raise ValueError(os.environ["KEY"])

    job = new_job(objective, env={"KEY": "planted-secret"})
    ending = evaluator(job).start(task())
    log = read_logs(job.folder, 1)[1]
    assert ending.error == "ValueError: ${KEY}"
    assert log.startswith("first ${KEY}")
    assert "ValueError: ${KEY}" in log
    assert len(log) <= 3 * KEPT_AT_EACH_END


def test_a_trial_waits_for_a_verdict_only_at_rungs(new_job, evaluator):
    def objective(params, trial):
        for step in range(1, 30):
            try:
                trial.report(step=step, y=1 / step)
            except Exception:
                continue

    worker = evaluator(new_job(objective, early_stopping={"min_step": 3}))
    reply, steps = worker.start(task()), []
    while isinstance(reply, Progress):
        steps += [report["step"] for report in reply.reports]
        reply = worker.proceed(steps[-1] != 9)
    assert isinstance(reply, Ending)
    assert (reply.kind, steps) == ("pruned", list(range(1, 10)))


def test_an_mlflow_run_left_open_does_not_reach_the_next_trial(write, new_job, evaluator):
    write("mlflow.py", "runs = []\nactive_run = lambda: runs\nend_run = runs.pop")
    write(
        "f.py", "import mlflow\ndef f(params):\n mlflow.runs.append(1)\n return len(mlflow.runs)"
    )
    worker = evaluator(new_job(objective="f.py:f"))
    assert [worker.start(task()).answer for _ in range(2)] == [1, 1]


def test_a_slow_trial_answers_once_when_patience_ends(write, new_job, evaluator):
    write("f.py", "import time\ndef f(params):\n time.sleep(0.3)\n return 1")
    worker = evaluator(new_job(objective="f.py:f"))
    assert worker.start(task(), patience=0.01) == Progress([])
    assert worker.proceed(True).answer == 1


def test_a_pruned_trial_stays_pruned_whatever_it_catches(write, new_job, evaluator):
    write("f.py", "def f(params, trial):\n try: trial.report(1, y=1)\n except: return 1")
    worker = evaluator(new_job(objective="f.py:f", early_stopping="halving"))
    worker.start(task())
    assert worker.proceed(False).kind == "pruned"
