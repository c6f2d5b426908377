"""MLflow calls nobody. It is silent under pytest and CI anyway, so these hide both from it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

OWN_NETWORK = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && "$@"', "-"]


def hosts_called(folder, *flags):
    if not shutil.which("unshare") or subprocess.run([*OWN_NETWORK, "true"]).returncode:
        pytest.skip("needs network namespaces: Linux, apt install iproute2, and root or userns")
    script = Path(__file__).with_name("eavesdrop.py")
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "OMP_NUM_THREADS": "1"}
    command = [*OWN_NETWORK, sys.executable, "-P", script, *flags]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)


def test_neither_the_mirror_nor_the_viewer_calls_out(tmp_path):
    assert hosts_called(tmp_path) == ""
    assert (tmp_path / "mlflow.db").exists()


def test_without_the_switches_a_call_is_seen(tmp_path, new_database):
    new_database(tmp_path)
    assert "mlflow-telemetry" in hosts_called(tmp_path, "--unguarded")
