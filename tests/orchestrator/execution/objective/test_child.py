"""What a function finds in its process, whatever earlier trials did there."""

import sys
from textwrap import dedent
from types import ModuleType

import pytest

from orchestrator.execution.objective.logs import read_logs
from orchestrator.execution.objective.messages import Task

TASK = Task(1, 5, {})


@pytest.mark.parametrize(("method", "scale"), [(None, 10), ("spawn", 1), ("forkserver", 1)])
def test_a_pool_has_the_code_that_the_run_began_with(write, new_job, evaluator, method, scale):
    code = f"""
        import multiprocessing
        SCALE = 1
        def square(x): return SCALE * x * x
        def f(params):
            global SCALE
            SCALE = 10
            if {method!r}:
                multiprocessing.set_start_method({method!r})
            with multiprocessing.Pool(1) as pool:
                return sum(pool.map(square, [1, 2]))
    """
    write("f.py", code)
    worker = evaluator(new_job(objective="f.py:f"))
    write("f.py", code.replace("x * x", "1000"))
    assert [worker.start(TASK).answer for _ in range(2)] == [5 * scale] * 2


@pytest.mark.parametrize("method", [None, "spawn"])
def test_a_scripts_own_functions_can_go_to_a_pool(new_job, evaluator, monkeypatch, method):
    monkeypatch.setitem(sys.modules, "__main__", script := ModuleType("__main__"))
    code = f"""
        import dataclasses, multiprocessing
        @dataclasses.dataclass
        class Scale:
            factor: OnlyForTheTypeChecker = 3
        def square(x: OnlyForTheTypeChecker): return Scale().factor * x * x
        def f(params: OnlyForTheTypeChecker):
            with multiprocessing.get_context({method!r}).Pool(1) as pool:
                return sum(pool.map(square, [1, 2]))
    """
    exec(dedent(code), vars(script))
    assert evaluator(new_job(script.f)).start(TASK).answer == 15


def test_annotations_are_never_evaluated(write, new_job, evaluator):
    write("f.py", "def f(params: Params, trial: missing.Trial) -> Loss:\n return trial.id")
    assert evaluator(new_job(objective="f.py:f")).start(TASK).answer == 1


def test_each_trial_starts_from_the_same_folder_streams_and_variables(write, new_job, evaluator):
    write("data.txt", "right")
    write("sub/data.txt", "wrong")
    write("late.py", "import os\nos.environ['SET_ON_IMPORT'] = 'kept'")
    write(
        "f.py",
        r"""
        import io, os, signal, sys
        def f(params):
            import late
            print("out")
            os.write(2, b"err\n")
            seen = [open("data.txt").read(), os.getenv("LEFT"), os.environ["SET_ON_IMPORT"]]
            seen += ["PATH" in os.environ, os.umask(0), signal.alarm(0), sys.stdin.read()]
            exec(params["code"])
            return [*seen, os.getpid()]
        """,
    )
    job = new_job(objective="f.py:f")
    worker = evaluator(job)
    codes = [
        *("os.chdir('sub')", "os.environ['LEFT'] = '1'", "os.environ.clear()", "signal.alarm(99)"),
        *("sys.stdout.close()", "sys.stdin.close()", "sys.stdout = io.StringIO()", "os.close(2)"),
        *("sys.stdout = io.TextIOWrapper(sys.stdout.buffer)", "sys.stdout.detach()"),
        *("os.dup2(os.open(os.devnull, os.O_WRONLY), 1)", ""),
    ]
    answers = [worker.start(Task(id, 0, {"code": code})).answer for id, code in enumerate(codes)]
    assert answers[0][:3] == ["right", None, "kept"]
    assert answers == [answers[0]] * len(codes)
    logs = read_logs(job.folder, None).values()
    assert [sorted(log.split()) for log in logs] == [["err", "out"]] * len(codes)


def test_numpy_is_seeded_even_if_the_trial_imports_it(write, new_job, evaluator):
    write("f.py", "def f(params):\n import numpy\n return numpy.random.random()")
    worker = evaluator(new_job(objective="f.py:f"))
    assert 0 < worker.start(TASK).answer == worker.start(TASK).answer
