"""Databricks, as a mock: MLflow's own server behind a front that knows who is calling."""

import pytest
from mlflow import MlflowClient

from orchestrator import RunError
from tests.orchestrator.tracking.support import connect


@pytest.fixture
def workspace(unreliable, monkeypatch):
    monkeypatch.setenv("DATABRICKS_HOST", unreliable.uri)
    monkeypatch.setenv("DATABRICKS_TOKEN", "a token")
    return unreliable


@pytest.mark.parametrize(
    ("given", "path"), [("svm", "/Users/ada@example.org/svm"), ("/Shared/svm", "/Shared/svm")]
)
def test_an_experiment_is_named_by_a_path(new_campaign, workspace, server, given, path):
    me = b'{"userName": "ada@example.org"}'
    workspace.fault = lambda path: me if path.endswith("/Me") else None
    connect("databricks", new_campaign(), given)
    assert MlflowClient(server).get_experiment_by_name(path)


def test_a_workspace_that_names_no_user_is_explained(new_campaign, workspace):
    with pytest.raises(RunError, match="must be a path"):
        connect("databricks", new_campaign(), "svm")
