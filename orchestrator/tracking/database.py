"""MLflow in a SQL database, with no server between. Opening one must never migrate it."""

import sqlite3
from contextlib import closing
from pathlib import Path
from uuid import uuid4

import mlflow
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import NullPool, create_engine, inspect

from orchestrator.errors import RunError
from orchestrator.tracking.destination import Destination
from orchestrator.tracking.server import LOCK_WAIT_SECONDS, File, Server

BULK_VERSIONS = ("3.19.",)  # those whose private tables `bulk` is tested against
MIGRATIONS = Path(mlflow.__file__).parent / "store" / "db_migrations"


def open_database(destination: Destination, artifacts: Path) -> Server:
    if not (path := destination.database):
        _refuse_other_versions(destination)
        return Server(destination, artifacts)
    create_tables(path)
    _refuse_other_versions(destination)
    if mlflow.__version__.startswith(BULK_VERSIONS):
        from orchestrator.tracking.bulk import BulkFile

        return BulkFile(destination, path)
    return File(destination, path)


def _refuse_other_versions(destination: Destination) -> None:
    """MLflow's client would upgrade an older schema for good, and lock its other users out."""
    with create_engine(destination.uri, poolclass=NullPool).connect() as connection:
        tables = set(inspect(connection).get_table_names())
        found = MigrationContext.configure(connection).get_current_revision()
    is_mlflows = {"experiments", "runs"} <= tables
    if not (found or is_mlflows or destination.database):
        return  # MLflow will make its tables
    latest, *earlier = (step.revision for step in ScriptDirectory(MIGRATIONS).walk_revisions())
    if found == latest:
        return
    ours = f"the one installed here ({mlflow.__version__})"
    if found in earlier or (is_mlflows and not found):
        cause = f"is from an older MLflow than {ours}"
        way_out = "Once all who use it have upgraded, run `mlflow db upgrade` on it"
    elif is_mlflows:
        cause = f"is from a newer MLflow than {ours}"
        way_out = "Upgrade MLflow here"
    else:
        cause, way_out = "is not MLflow's", "Check the URI"
    raise RunError(
        f"The database {destination} {cause}, so it was left untouched. {way_out}; or name "
        "another database, or the http:// address of a server, under `tracking`."
    )


def create_tables(path: Path) -> None:
    """Migrate in memory and copy in one commit: quicker, and safe from kills and rivals."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS, autocommit=True)) as database:
        if _has_tables(database):
            return
        in_memory = f"file:/{uuid4().hex}?vfs=memdb"
        with closing(sqlite3.connect(in_memory, uri=True)) as model:
            mlflow.MlflowClient(f"sqlite:///{in_memory}&uri=true").search_experiments()
            _begin, *statements, _commit = model.iterdump()
        database.execute("BEGIN IMMEDIATE")
        for statement in () if _has_tables(database) else statements:
            database.execute(statement)
        database.execute("COMMIT")


def _has_tables(database: sqlite3.Connection) -> bool:
    return bool(database.execute("SELECT 1 FROM sqlite_master").fetchall())
