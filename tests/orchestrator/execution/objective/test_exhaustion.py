"""Trials that run out of memory or disk."""

import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator.execution.objective import exhaustion
from orchestrator.execution.objective.messages import Task

MB = 1_000_000
FILLING = r"""
    import shutil
    from pathlib import Path
    from orchestrator.execution.objective.evaluator import Evaluator
    from orchestrator.execution.objective.job import make_job
    from orchestrator.execution.objective.messages import Task
    from orchestrator.spec.source import Source
    fill = "echo 5 > out; head -c {{n}} /dev/zero > big 2> /dev/null"
    for keys in (
        {"objective": "f.py:f"},
        {"command": ["sh", "-c", fill + " && echo '{\"y\": 1}'"]},
        {"command": ["sh", "-c", fill + "; true"], "results": {"y": {"file": "out"}}},
    ):
        keys |= {"parameters": {"n": {"min": 0, "max": 1}}, "minimize": "y"}
        spec = Source(keys, Path.cwd()).validate()
        worker = Evaluator(make_job(spec, Path.cwd(), Path("disk").resolve(), None))
        for id, size in enumerate([10, 2_000_000]):
            print(worker.start(Task(id, 0, {"n": size})).kind)
        worker.close()
        shutil.rmtree("disk/trials")
"""


def test_only_the_trial_that_holds_the_memory_fails(write, new_job, evaluator, monkeypatch):
    monkeypatch.setattr(exhaustion, "memory", lambda: exhaustion.Memory(150 * MB, 5 * MB))
    write("f.py", "import time\ndef f(p):\n held = b'x' * p['n']\n time.sleep(p['s'])\n return 1")
    worker = evaluator(new_job(objective="f.py:f"))
    greedy = worker.start(Task(1, 0, {"n": 100 * MB, "s": 60}))
    assert (greedy.kind, greedy.error[:13]) == ("failed", "out of memory")
    assert worker.start(Task(2, 0, {"n": MB, "s": 0.3})).answer == 1


@pytest.mark.skipif(sys.platform != "linux", reason="cgroups are Linux's")
def test_a_containers_limit_counts_and_its_cache_is_free(write, tmp_path, monkeypatch):
    monkeypatch.setattr(exhaustion, "CGROUPS", tmp_path)
    for controller, (limit, use, caches) in exhaustion.CGROUP_FILES.items():
        write(Path(controller, limit), str(100 * MB))
        write(Path(controller, use), str(90 * MB))
        write(Path(controller, "memory.stat"), f"{caches[0]} {20 * MB}")
    assert exhaustion.memory() == (100 * MB, 30 * MB)


def test_a_full_disk_is_not_the_trials_failure(write, tmp_path):
    in_own_mounts = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if sys.platform != "linux" or subprocess.run([*in_own_mounts, "true"], check=False).returncode:
        pytest.skip("needs Linux's unshare, to mount a small disk")
    write("f.py", "def f(params, trial):\n (trial.dir / 'big').write_bytes(bytes(params['n']))")
    write("try.py", FILLING)
    (tmp_path / "disk").mkdir()
    script = f"mount -t tmpfs -o size=1m tmpfs disk && {sys.executable} try.py"
    kinds = subprocess.check_output([*in_own_mounts, script], text=True).split()
    assert kinds == ["answered", "no_space"] * 3
