"""Copying a campaign to MLflow, and reading it back with MLflow's own client."""

import time

import psutil
from mlflow import MlflowClient

from orchestrator.tracking.copier import Copier
from orchestrator.tracking.database import open_database
from orchestrator.tracking.destination import Destination
from orchestrator.tracking.server import Server

_VERSIONED = (
    "CREATE TABLE alembic_version (version_num text); INSERT INTO alembic_version VALUES ('{}');"
)
_MLFLOWS = "CREATE TABLE experiments (name text); CREATE TABLE runs (name text);"
OTHER_SCHEMAS = {
    "from an older MLflow": _MLFLOWS + _VERSIONED.format("451aebb31d03"),
    "from a newer MLflow": _MLFLOWS + _VERSIONED.format("of the future"),
    "not MLflow's": _VERSIONED.format("of another program"),
}


class Shown:
    def __init__(self, uri, campaign, suffix=""):
        self.client = MlflowClient(uri)
        runs = self.client.search_runs(
            [each.experiment_id for each in self.client.search_experiments()],
            f"tags.`orchestrator.campaign` = '{campaign.store.state.id}{suffix}'",
            max_results=5_000,
        )
        [self.parent] = [run for run in runs if "orchestrator.trial" not in run.data.tags]
        children = [run for run in runs if run is not self.parent]
        self.trials = {int(run.data.tags["orchestrator.trial"]): run for run in children}
        assert len(self.trials) == len(children), "a trial has two runs"
        assert all(r.data.tags["mlflow.parentRunId"] == self.parent.info.run_id for r in children)

    @property
    def ids(self):
        return {id: run.info.run_id for id, run in [("parent", self.parent), *self.trials.items()]}

    def curve(self, run, key):
        history = self.client.get_metric_history(run.info.run_id, key)
        return sorted((point.step, point.value) for point in history)

    def files(self, run, folder=None):
        for each in self.client.list_artifacts(run.info.run_id, folder):
            yield from self.files(run, each.path) if each.is_dir else [each.path]


def assert_mirrored(uri, campaign):
    """For campaigns whose trials have all completed."""
    shown = Shown(uri, campaign)
    runs = {id: (r.info.status, r.data.params, r.data.metrics) for id, r in shown.trials.items()}
    assert runs == {
        trial.id: ("FINISHED", {k: str(v) for k, v in trial.params.items()}, trial.results)
        for trial in campaign.trials
    }
    return shown


def tell_some(campaign, count):
    with campaign.store.transaction():
        for trial in campaign.ask(count):
            campaign.tell(trial.id, trial.params["x"])


def mirror_processes():
    children = psutil.Process().children()
    alive = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in alive if "orchestrator.tracking.follower" in child.cmdline()]


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def connect(uri, campaign, experiment="shared"):
    """A copier in this process, which is much quicker to start than the mirror's own."""
    destination = Destination(uri, experiment)
    server = (open_database if destination.is_sql else Server)(destination, campaign.folder)
    copier = Copier(server, campaign.store, campaign.folder)
    list(copier.read_back())
    return copier
