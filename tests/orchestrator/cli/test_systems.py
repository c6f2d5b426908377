"""Commands on Windows, as far as it can be imitated, and where they cannot write."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

CAMPAIGN = """
    parameters: {Δt: {min: 0, max: 9, step: 1}}
    maximize: yield
    strategy: random
    tracking: false
"""


def test_the_commands_of_the_bench_need_nothing_that_windows_lacks(tmp_path):
    past = "Δt,solvent,yield\r\n1,éther,5\r\n4,水,9\r\n9,éther,7\r\n2,水,3\r\n"
    (tmp_path / "old.csv").write_bytes(past.encode("utf-8-sig"))
    commands = [
        "init starter.yaml",
        "check starter.yaml",
        "init Δ.yaml --from old.csv",
        "check Δ.yaml",
        "ask Δ.yaml -n 2 -o plate.csv",
        "ask Δ.yaml --pending -o plate.xlsx",
        "tell Δ.yaml plate.xlsx",
        "tell Δ.yaml --trial 5 yield=6",
        "amend Δ.yaml --trial 1 Δt=3",
        *(f"{name} Δ.yaml" for name in ("best", "trials", "status", "history", "report")),
        "predict Δ.yaml Δt=3 solvent=水",
        "ask Δ.yaml --fresh",
        "ask Δ.yaml --dir drive-d/elsewhere",
        "best drive-d/elsewhere",
    ]
    script = Path(__file__).with_name("as_on_windows.py")
    done = subprocess.run(
        [sys.executable, script, json.dumps([each.split() for each in commands])],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    assert "Δt = 4, solvent = 水" in done.stdout
    assert (tmp_path / "plate.csv").read_bytes().startswith("\ufefftrial,Δt".encode())
    assert b"\r\r" not in (tmp_path / "plate.csv").read_bytes()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full, as on Linux")
@pytest.mark.parametrize("sink", ["a full disk", "a closed pipe"])
def test_a_batch_that_cannot_be_printed_is_not_lost(write, command, sink):
    write("a.yaml", CAMPAIGN)
    reader, writer = os.pipe()
    os.close(reader)
    with Path("/dev/full").open("w") as full, os.fdopen(writer, "w") as pipe:
        done = subprocess.run(
            [sys.executable, "-m", "orchestrator", "ask", "a.yaml"],
            stdout=full if sink == "a full disk" else pipe,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert done.returncode == 1
    assert done.stderr.endswith("`ask --pending` prints the batch again.\n")
    assert len(command("ask", "a.yaml", "--pending").stdout.splitlines()) == 2


def test_a_refused_ask_archives_nothing(write, command, monkeypatch):
    write("a.yaml", CAMPAIGN)
    command("ask", "a.yaml", "-o", "plate.csv")
    command("ask", "a.yaml", "--fresh", "-o", "plate.csv", status=2)
    command("ask", "a.yaml", "--fresh", "-n", "0", status=2)
    monkeypatch.setattr(
        os, "access", lambda path, mode: mode != os.W_OK
    )  # root may write anywhere
    assert "read-only" in command("ask", "a.yaml", "--fresh", "-o", "new.csv", status=2).stderr
    assert sorted(map(str, Path().iterdir())) == ["a.campaign", "a.yaml", "plate.csv"]


def test_a_sheet_that_does_not_fit_on_the_disk_is_removed(write, command):
    write("a.yaml", CAMPAIGN)
    command("ask", "a.yaml")
    limited = (
        "import resource; from orchestrator.cli import main; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9)); "
        "main(['trials', 'a.yaml', '-o', 'all.csv'])"
    )
    done = subprocess.run([sys.executable, "-Bc", limited], capture_output=True, text=True)
    assert done.stderr.startswith("Error: Cannot write all.csv: File too large.")
    assert not Path("all.csv").exists()
