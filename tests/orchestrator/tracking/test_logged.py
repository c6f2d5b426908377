"""The objective's own MLflow calls, from the trial's process to the trial's run."""

import shutil
import sys
from contextlib import closing

import mlflow
import pytest

from orchestrator.execution.objective.evaluator import Evaluator
from orchestrator.execution.objective.job import make_job
from orchestrator.execution.objective.messages import Task
from tests.orchestrator.tracking.support import Shown, connect

TRAINING = """
import os
import mlflow
from sklearn.dummy import DummyRegressor

mlflow.set_tracking_uri("sqlite:///mlflow.db")
mlflow.set_experiment("my own")
mlflow.sklearn.autolog(log_models=False, log_datasets=False, log_post_training_metrics=False)
client = mlflow.MlflowClient()

def train(params, trial):
    run = mlflow.start_run(experiment_id="12345")  # and never ended
    mlflow.log_params({"x": "rounded", "trial": trial.id, "login": "me " + os.environ["API_KEY"]})
    for step, loss in enumerate([float("nan"), 3, 2]):
        client.log_metric(run.info.run_id, "y", loss, step=step)
    mlflow.log_metric(f"only/{trial.id}", float("inf"))
    mlflow.log_text("hello", "notes/a.txt")
    model = DummyRegressor(strategy="constant", constant=trial.id).fit([[0], [1]], [0, 1])
    if trial.id == 2:
        mlflow.sklearn.log_model(
            model, name="model", registered_model_name="champion", pip_requirements=[],
            serialization_format="pickle",
        )
        with mlflow.start_run(run_name="fold", nested=True):
            mlflow.log_metric("score", 0.5)
            mlflow.log_text("inner", "b.txt")
    return 1.5
"""


@pytest.fixture
def evaluate(new_campaign, tmp_path):
    """Runs trials as a worker would, and tells their results."""

    def run(count, **keys):
        campaign = new_campaign(**{"tracking": True} | keys)
        job = make_job(campaign.given, tmp_path, campaign.folder, None)
        with closing(Evaluator(job)) as evaluator:
            assert evaluator.load().kind == "answered"
            for trial in campaign.study.ask(count):  # the study alone starts no mirror
                ending = evaluator.start(Task(trial.id, trial.seed, trial.params))
                assert ending.kind == "answered", ending.output
                campaign.study.tell(trial.id, ending.answer)
        return campaign

    return run


def shown(uri, campaign):
    list(connect(uri, campaign).catch_up(False))
    return Shown(uri, campaign)


def test_a_functions_calls_land_in_its_run_and_stay(evaluate, write, file_uri, server, tmp_path):
    write("training.py", TRAINING)
    env = {"API_KEY": "planted-secret"}
    campaign = evaluate(2, objective="training.py:train", env=env, artifacts=["*"])
    for folder in sorted(campaign.folder.glob("trials/**/"), reverse=True):
        if not any(folder.iterdir()):
            folder.rmdir()  # as on the way from another node

    def check(seen, results):
        for id, run in seen.trials.items():
            assert run.data.params["x"] == str(campaign.trials[id - 1].params["x"])
            assert run.data.params["trial"] == run.data.params["constant"] == str(id)
            assert run.data.params["login"] == "me ${API_KEY}"
            assert [key for key in run.data.metrics if "only" in key] == [f"only/{id}"]
            assert (
                str(seen.curve(run, "y")) == f"[(0, nan), (1, 3.0), (2, 2.0), (3, {results[id]})]"
            )
            assert sorted(seen.files(run)) == ["estimator.html", "notes/a.txt"]
        run = seen.trials[2]
        children = f"tags.`mlflow.parentRunId` = '{run.info.run_id}'"
        [fold] = seen.client.search_runs([run.info.experiment_id], children)
        assert (fold.info.run_name, fold.data.metrics) == ("fold", {"score": 0.5})
        assert list(seen.files(fold)) == ["b.txt"]
        [output] = seen.client.get_run(run.info.run_id).outputs.model_outputs
        assert seen.client.get_logged_model(output.model_id).source_run_id == run.info.run_id
        assert len(seen.client.search_model_versions("name = 'champion'")) == 1

    firsts = {uri: shown(uri, campaign) for uri in (file_uri, server)}
    for uri, first in firsts.items():
        assert shown(uri, campaign).ids == first.ids
        check(first, {1: 1.5, 2: 1.5})
    campaign.study.amend(2, {"y": 9})
    check(amended := shown(file_uri, campaign), {1: 1.5, 2: 9.0})
    shutil.rmtree(campaign.folder / "trials")
    assert shown(file_uri, campaign).ids == amended.ids
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", file_uri)
        for address in (f"runs:/{amended.ids[2]}/model", "models:/champion/1"):
            assert mlflow.sklearn.load_model(address).constant == 2
    assert not list(tmp_path.rglob("mlflow.db"))


def test_a_commands_calls_land_though_the_server_is_down(evaluate, write, file_uri, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:9")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "77")
    monkeypatch.setenv("PYTHONPATH", str(write("site/sitecustomize.py", "y = 4").parent))
    script = """
        import json, mlflow, sitecustomize
        for part in ("a", "b"):
            with mlflow.start_run():
                mlflow.log_metric(part, 1)
        print(json.dumps({"y": sitecustomize.y}))
    """
    write("train.py", script)
    campaign = evaluate(1, command=[sys.executable, "train.py"])
    assert shown(file_uri, campaign).trials[1].data.metrics == {"a": 1, "b": 1, "y": 4}


@pytest.mark.parametrize(
    "keys", [{"tracking": False}, {"env": {"MLFLOW_TRACKING_URI": "${MLFLOW_TRACKING_URI}"}}]
)
def test_a_scripts_own_set_up_can_be_left_alone(evaluate, write, monkeypatch, keys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:9")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    is_untouched = '[ "$MLFLOW_TRACKING_URI,$PYTHONPATH" = http://127.0.0.1:9, ]'
    campaign = evaluate(1, command=["sh", "-c", is_untouched + """ && echo '{"y": 1}'"""], **keys)
    assert campaign.best.results == {"y": 1}
