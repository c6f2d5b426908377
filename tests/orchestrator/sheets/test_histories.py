import json
import sqlite3
from contextlib import closing
from pathlib import Path

import optuna
import pytest

from orchestrator import Campaign

FILE = "parameters: {x: {min: 0, max: 2}}\nminimize: y\ntracking: false\nstrategy: random"


def trials(command):
    return json.loads(command("trials", "a.yaml", "--json").stdout)


def test_an_optuna_storage_starts_a_campaign(command, monkeypatch):
    def objective(trial):
        rate = trial.suggest_float("rate", 1e-5, 1, log=True)
        trial.suggest_int("depth", 1, 9), trial.suggest_categorical("kind", ["a", None])
        return float("nan") if trial.number == 2 else rate

    monkeypatch.setattr("orchestrator.tracking.mirror.Mirror.nudge", lambda _: None)
    for name in ("other", "mine"):
        sampler = optuna.samplers.RandomSampler(len(name))
        study = optuna.create_study(storage="sqlite:///o.db", study_name=name, sampler=sampler)
        study.optimize(objective, n_trials=8)
    before, start = Path("o.db").read_bytes(), ["init", "a.yaml", "--minimize", "value", "--from"]
    assert "other, mine" in command(*start, "o.db", status=2).stderr
    command(*start, "sqlite:///o.db", "--sheet", "mine")
    assert [(t["params"], t["results"].get("value")) for t in trials(command)] == [
        (t.params | {"kind": str(t.params["kind"])}, t.value) for t in study.trials
    ]
    Path("b.yaml").write_text(Path("a.yaml").read_text() + "learn_from: [o.db#other]\n")
    command("ask", "b.yaml")
    assert "has gone" not in command("ask", "b.yaml").stderr
    with Campaign("b.campaign") as campaign:
        assert campaign.spec.learn_from[0].scores
    assert Path("o.db").read_bytes() == before


def test_an_mlflow_experiment_is_told_without_its_deleted_runs(write, command):
    with closing(sqlite3.connect("mlflow.db")) as database:
        database.executescript("""
            CREATE TABLE experiments AS SELECT 1 experiment_id, 'mine' name;
            CREATE TABLE runs (run_uuid, experiment_id, status, lifecycle_stage, start_time);
            INSERT INTO runs VALUES ('a', 1, 'FINISHED', 'active', 1),
                ('b', 1, 'FINISHED', 'deleted', 2), ('c', 1, 'FAILED', 'active', 3);
            CREATE TABLE params (run_uuid, key, value);
            INSERT INTO params VALUES ('a', 'x', '0.5'), ('b', 'x', '0.6'), ('c', 'x', '0.7');
            CREATE TABLE latest_metrics (run_uuid, key, value, is_nan);
            INSERT INTO latest_metrics VALUES ('a', 'y', 3.5, 0), ('b', 'y', 1.0, 0);
        """)
    command("tell", write("a.yaml", FILE), "mlflow.db")
    assert [(t["params"]["x"], t["state"], t["results"]) for t in trials(command)] == [
        (0.5, "completed", {"y": 3.5}),
        (0.7, "failed", {}),
    ]


@pytest.mark.parametrize("form", ["as asked", "flat", "lines"])
def test_tell_takes_json(write, command, form):
    asked = json.loads(command("ask", write("a.yaml", FILE), "-n", 2, "--json").stdout)
    rows = [{"trial": 1, "y": 1.234}, {"trial": 2, "y": 2.5e-7}]
    text = {
        "as asked": json.dumps(
            [t | {"results": {"y": r["y"]}} for t, r in zip(asked, rows, strict=True)], indent=2
        ),
        "flat": json.dumps(rows),
        "lines": "\n".join(map(json.dumps, rows)) + "\n",
    }[form]
    command("tell", "a.yaml", write("told.json", text))
    assert [(t["params"], t["results"]["y"]) for t in trials(command)] == [
        (t["params"], r["y"]) for t, r in zip(asked, rows, strict=True)
    ]
    assert "not valid JSON" in command("tell", "a.yaml", write("b", text[:-3]), status=2).stderr
