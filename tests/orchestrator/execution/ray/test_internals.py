"""What a new release of Ray is checked against."""

import re
from pathlib import Path

import orchestrator


def test_private_api_is_used_in_one_file():
    private = re.compile(r"\bray\._|from ray[\w.]* import .*\b_")
    files = Path(orchestrator.__file__).parent.rglob("*.py")
    assert [f.name for f in files if private.search(f.read_text("utf-8"))] == ["internals.py"]
