"""The mirror against PostgreSQL."""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from sqlalchemy import NullPool, create_engine, inspect

from orchestrator import RunError
from tests.orchestrator.tracking.support import OTHER_SCHEMAS, Shown, connect, tell_some

INITDB = shutil.which("initdb") or max(
    Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
)
pytestmark = pytest.mark.skipif(not INITDB, reason="needs PostgreSQL: apt install postgresql")


@pytest.fixture(scope="module")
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


def test_a_campaign_and_its_corrections_reach_postgresql(new_campaign, postgresql):
    campaign = new_campaign()
    tell_some(campaign, 5)
    campaign.fail(campaign.ask()[0].id, "binary \x00 output")
    list(connect(postgresql, campaign).catch_up(False))
    before = Shown(postgresql, campaign)
    campaign.amend(2, {"y": -1e-300})
    list(connect(postgresql, campaign).catch_up(False))
    after = Shown(postgresql, campaign)
    assert {id: run.data.metrics for id, run in after.trials.items()} == {
        trial.id: trial.results for trial in campaign.trials
    }
    assert after.trials[6].info.status == "FAILED"
    assert after.parent.data.metrics == {"best_y": -1e-300}
    assert {id for id, run in after.ids.items() if run != before.ids[id]} == {"parent", 2}


def test_a_teams_older_database_is_not_migrated(new_campaign, postgresql):
    uri = postgresql.replace("/postgres?", "/template1?")
    team = create_engine(uri, poolclass=NullPool)
    with team.begin() as connection:
        connection.exec_driver_sql(OTHER_SCHEMAS["from an older MLflow"])
    with pytest.raises(RunError, match=r"older MLflow.*untouched"):
        new_campaign(tracking=uri).ui()
    assert sorted(inspect(team).get_table_names()) == ["alembic_version", "experiments", "runs"]
