import os

import pytest

from orchestrator.tracking.destination import NO_OUTSIDE_CALLS

os.environ.update(NO_OUTSIDE_CALLS)  # before the tests import MLflow to read it


@pytest.fixture(scope="session")
def new_database(tmp_path_factory):
    """Puts an empty mlflow.db in a folder, and gives its URI. Making one anew takes seconds."""
    from orchestrator.tracking.database import create_tables

    create_tables(model := tmp_path_factory.mktemp("model") / "mlflow.db")
    return lambda folder: f"sqlite:///{model.copy_into(folder)}"


@pytest.fixture(scope="session")
def file_uri(new_database, tmp_path_factory):
    return new_database(tmp_path_factory.mktemp("file"))


@pytest.fixture(scope="session")
def server(new_database, tmp_path_factory):
    """The address of a real MLflow server."""
    from tests.orchestrator.tracking.servers import served

    folder = tmp_path_factory.mktemp("server")
    with served(new_database(folder), folder) as address:
        yield address


@pytest.fixture
def unreliable(server):
    from tests.orchestrator.tracking.servers import Unreliable

    with Unreliable(server) as front:
        yield front


@pytest.fixture
def database(tmp_path):
    """The URI that campaigns of `new_campaign` have by default."""
    return f"sqlite:///{tmp_path}/mlflow.db"
