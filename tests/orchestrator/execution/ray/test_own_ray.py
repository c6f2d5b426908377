"""The command in a process of its own, with the Ray that it starts: signals, kills and privacy."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from orchestrator import Campaign
from tests.orchestrator.execution.watching import eventually, is_gone

ROOT = Path(__file__).parents[4]
RUN = [str(Path(sys.executable).with_name("orchestrator")), "run", "a.yaml"]
FILE = """
    objective: objectives.py:f
    parameters: {x: {min: 0, max: 1}}
    minimize: y
    strategy: random
    workers: 1
    budget: 3
"""
WAITS_FOR_A_FILE = """
    import os, time
    def f(params, trial):
        open(f"began-{trial.id}", "w").close()
        while not os.path.exists(f"go-{trial.id}"):
            time.sleep(0.02)
        return params["x"]
"""


def interrupted_run(trial, presses, then=lambda: None):
    """Press Ctrl-C, as a terminal would, during a trial. Returns the states of the trials."""
    with subprocess.Popen(RUN, stderr=subprocess.PIPE, text=True, process_group=0) as run:
        try:
            eventually(Path(f"began-{trial}").exists)
            family = psutil.Process(run.pid).children(recursive=True)
            for expected in ["Press Ctrl-C again", "Stopping now"][:presses]:
                os.killpg(run.pid, signal.SIGINT)
                assert any(expected in line for line in run.stderr)
            then()
            assert "Traceback" not in run.stderr.read()
            assert run.wait() == 130
        finally:
            run.kill()
    eventually(lambda: all(is_gone(process.pid) for process in family))
    with Campaign.load("a.yaml") as campaign:
        return [each.state for each in campaign.trials]


def test_one_ctrl_c_lets_a_trial_finish_and_two_kill_it(write):
    write("a.yaml", FILE + "    tracking: false")
    write("objectives.py", WAITS_FOR_A_FILE)
    write("strategies.py", "raise SystemExit('this hides nothing of ours')")
    assert interrupted_run(1, presses=1, then=Path("go-1").touch) == ["completed"]
    assert interrupted_run(2, presses=2) == ["completed", "pending"]


@pytest.mark.skipif(sys.platform != "linux", reason="it adopts orphans, as only Linux can")
@pytest.mark.timeout(600)
def test_a_kill_of_every_kind_loses_nothing():
    kills = [sys.executable, "-m", "benchmarks.kills", "--kills", "6"]
    ordeal = subprocess.run(kills, cwd=ROOT, capture_output=True, text=True)
    assert ordeal.returncode == 0, ordeal.stdout + ordeal.stderr


def observed_in_isolation(tmp_path, *command):
    """Run in a network that has only loopback, with none of the caller's settings."""
    isolated = [
        "unshare",
        "--net",
        "--map-root-user",
        "sh",
        "-c",
        'ip link set lo up && exec "$@"',
    ]
    try:
        subprocess.run([*isolated, "-", "true"], check=True, capture_output=True)
    except OSError, subprocess.CalledProcessError:
        pytest.skip("needs network namespaces: Linux, apt install iproute2, and root or userns")
    (tmp_path / "home").mkdir()
    observer = [sys.executable, str(Path(__file__).with_name("observer.py"))]
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "home")}
    done = subprocess.run([*isolated, "-", *observer, *command], env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


TELLS_ITS_SETTINGS = """
    import os, time
    def f(params, trial):
        if trial.id == 1:
            time.sleep(3)
        return {"y": params["x"], "token": os.environ.get("RAY_AUTH_TOKEN", "withheld"),
                "mode": os.environ["RAY_AUTH_MODE"]}
"""


def test_a_run_calls_nobody_and_listens_on_loopback_alone(write, tmp_path):
    write("a.yaml", FILE)
    write("objectives.py", TELLS_ITS_SETTINGS)
    seen = observed_in_isolation(tmp_path, *RUN)
    assert seen["requests"] == []
    assert set(seen["listening"]) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert seen["listening"]
    assert (tmp_path / "mlflow.db").exists()
    assert not (tmp_path / "home/.ray").exists()
    with Campaign.load("a.yaml", look=True) as campaign:
        assert campaign.best.notes == {"token": "withheld", "mode": "token"}


def test_the_observer_does_see_ray_call_out_without_our_switch(write, tmp_path):
    code = """
        import contextlib, os, time
        from orchestrator.execution.ray import connection, internals
        internals._without_api_server = contextlib.nullcontext
        with connection.private(num_cpus=0):
            for _ in range(600):
                time.sleep(0 if os.path.exists("requested") else 0.1)
    """
    seen = observed_in_isolation(tmp_path, sys.executable, str(write("stock.py", code)))
    assert any("169.254.169.254" in request for request in seen["requests"])
