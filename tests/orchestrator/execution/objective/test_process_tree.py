"""No process outlives its trial."""

import subprocess
import sys

from orchestrator.execution.objective import process_tree
from orchestrator.execution.objective.messages import Task
from tests.orchestrator.execution.watching import eventually, is_gone

# One descendant ignores TERM, one leaves the session and its parent, one drops its variables,
# and one does both.
STUBBORN = """
    #!/bin/sh
    (trap '' TERM; exec sleep 1000) & echo $! >> "$1"
    (setsid sleep 1000 & echo $! >> "$1")
    (env -i sleep 1000 & echo $! >> "$1")
    (env -i setsid sleep 1000 & echo $! >> "$1")
    trap 'echo "{\\"y\\": 0}" > result.json; exit 0' TERM
    echo $$ >> "$1"
    wait
"""


def test_a_timeout_ends_every_descendant(write, new_job, evaluator, tmp_path, monkeypatch):
    monkeypatch.setattr(process_tree, "GRACE_SECONDS", 0.3)
    write("sim", STUBBORN)
    job = new_job(command=["./sim", str(tmp_path / "pids")], timeout=1.5)
    ending = evaluator(job).start(Task(1, 0, {}))
    assert (ending.kind, ending.error[:7]) == ("failed", "timeout")
    assert list(map(is_gone, (tmp_path / "pids").read_text().split())) == [True] * 5


def test_the_guard_ends_them_when_their_owner_is_killed(write):
    write("sim", STUBBORN)
    pids = write("pids", "")
    code = (
        "import os;"
        "from orchestrator.execution.objective.process_tree import ProcessTree, Guard;"
        "tree = ProcessTree(['./sim', 'pids'], os.environ, Guard()); tree.leader.wait()"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as owner:
        eventually(lambda: len(pids.read_text().split()) == 5)
        owner.kill()
    eventually(lambda: all(map(is_gone, pids.read_text().split())))
