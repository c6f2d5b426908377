"""The mirror against an MLflow server that keeps its runs in PostgreSQL."""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.orchestrator.tracking.servers import served
from tests.orchestrator.tracking.support import Shown, connect, tell_some

INITDB = shutil.which("initdb") or max(
    Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
)
pytestmark = pytest.mark.skipif(not INITDB, reason="needs PostgreSQL: apt install postgresql")


@pytest.fixture
def postgresql():
    """The URI of an empty database, reached through a socket in its own folder."""
    programs = Path(INITDB).resolve().parent
    user = "nobody" if os.getuid() == 0 else None  # it refuses to run as root
    with TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, stdout=subprocess.DEVNULL, check=True)

        if user:
            shutil.chown(folder, user)
        run("initdb", "--no-sync", "-A", "trust", "-U", "mlflow", "-E", "UTF8", "--no-locale")
        run("pg_ctl", "-l", "log", "-o", f"-h '' -k {folder} -F", "start")
        yield f"postgresql+psycopg://mlflow@/postgres?host={folder}"
        run("pg_ctl", "-m", "immediate", "stop")


def test_a_campaign_and_its_corrections_reach_postgresql(new_campaign, postgresql, tmp_path):
    campaign = new_campaign()
    tell_some(campaign, 5)
    campaign.fail(campaign.ask()[0].id, "binary \x00 output")
    with served(postgresql, tmp_path) as server:
        list(connect(server, campaign).catch_up(False))
        before = Shown(server, campaign)
        campaign.amend(2, {"y": -1e-300})
        list(connect(server, campaign).catch_up(False))
        after = Shown(server, campaign)
    assert {id: run.data.metrics for id, run in after.trials.items()} == {
        trial.id: trial.results for trial in campaign.trials
    }
    assert after.trials[6].info.status == "FAILED"
    assert after.parent.data.metrics == {"best_y": -1e-300}
    assert {id for id, run in after.ids.items() if run != before.ids[id]} == {"parent", 2}
