"""A database with no server before it: made as MLflow makes it, and never migrated."""

import sqlite3
from contextlib import closing
from pathlib import PureWindowsPath

import mlflow
import pytest

from orchestrator import RunError
from orchestrator.tracking import database as databases
from orchestrator.tracking.destination import Destination, sqlite_uri
from orchestrator.tracking.problems import refuse_folders
from tests.orchestrator.tracking.support import OTHER_SCHEMAS, assert_mirrored, connect, tell_some


def schema(path):
    with closing(sqlite3.connect(path)) as database:
        rows = database.execute("SELECT name, sql FROM sqlite_master").fetchall()
    # Migrations list a table's constraints in no fixed order.
    return {
        name: sorted(line.strip(", \t") for line in (sql or "").split("\n")) for name, sql in rows
    }


def test_a_new_database_is_just_as_mlflow_makes_it(new_database, tmp_path):
    new_database(tmp_path)
    mlflow.MlflowClient(f"sqlite:///{tmp_path}/theirs.db")
    assert schema(tmp_path / "mlflow.db") == schema(tmp_path / "theirs.db")


def test_the_installed_mlflow_is_one_that_is_written_in_bulk():
    assert mlflow.__version__.startswith(databases.BULK_VERSIONS)


def test_any_other_is_written_through_its_client(
    new_campaign, new_database, tmp_path, monkeypatch
):
    database = new_database(tmp_path)
    monkeypatch.setattr(databases, "BULK_VERSIONS", ())
    campaign, file = new_campaign(), tmp_path / "mlflow.db"
    tell_some(campaign, 2)
    copier = connect(database, campaign)
    empty = file.read_bytes()
    list(copier.catch_up(False))
    assert type(copier.server) is databases.File
    file.unlink()
    file.write_bytes(empty)
    assert not copier.is_current()
    list(connect(database, campaign).catch_up(False))
    assert_mirrored(database, campaign)


@pytest.mark.parametrize("words", OTHER_SCHEMAS)
@pytest.mark.parametrize("scheme", ["sqlite", "sqlite+pysqlite"])
def test_another_versions_file_is_left_untouched(new_campaign, tmp_path, scheme, words):
    file = tmp_path / "team.db"
    with closing(sqlite3.connect(file)) as theirs:
        theirs.executescript(OTHER_SCHEMAS[words])
    before = file.read_bytes()
    with pytest.raises(RunError, match=words):
        connect(f"{scheme}:///{file}", new_campaign())
    assert file.read_bytes() == before


def test_a_drive_letter_is_part_of_a_path():
    uri = sqlite_uri(PureWindowsPath(r"D:\lab\mlflow.db"))
    assert uri == "sqlite:///D:/lab/mlflow.db"
    assert Destination(uri, "").database.as_posix() == "D:/lab/mlflow.db"
    with pytest.raises(RunError, match="is a path"):
        refuse_folders(Destination(r"D:\lab\mlruns", ""))
