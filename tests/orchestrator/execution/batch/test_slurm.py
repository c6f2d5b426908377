"""Runs the cases of `on_slurm.py` beside a real Slurm."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[4]


def test_on_real_slurm():
    if not (shutil.which("slurmctld") and shutil.which("ip") and os.geteuid() == 0):
        pytest.skip("needs root, and: apt install slurmctld slurmd slurm-client munge iproute2")
    cases = [sys.executable, "-m", "pytest", "-q", str(Path(__file__).with_name("on_slurm.py"))]
    words = [sys.executable, "deploy/local_slurm.py", *cases]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
