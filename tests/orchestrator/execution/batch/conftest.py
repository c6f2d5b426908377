"""A campaign whose jobs note that they ran, and end when they are let go."""

from pathlib import Path

import pytest

from tests.orchestrator.execution.watching import eventually

SIMULATOR = """
    #!/bin/sh
    cd "$ORCHESTRATOR_CAMPAIGN_BASE"
    echo $1 >> runs; echo $$ > pid-$1
    while [ -d "$PWD" ] && [ ! -e go ] && [ ! -e go-$1 ]; do sleep 0.05; done
    echo "{\\"y\\": $1}"
"""


class Gate:
    def pid(self, trial):
        """Waits until that trial runs."""
        file = Path(f"pid-{trial}")
        return int(eventually(lambda: file.exists() and file.read_text(), 30))

    def open(self, trial=None):
        Path(f"go-{trial}" if trial else "go").touch()

    @property
    def runs(self):
        return sorted(map(int, Path("runs").read_text().split()))


@pytest.fixture
def gate(write):
    write("sim", SIMULATOR)
    yield Gate()
    Gate().open()
