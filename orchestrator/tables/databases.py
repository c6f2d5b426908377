"""The SQLite files of Optuna and MLflow, as the tables that those tools would export.

They are read with plain queries, since both libraries may write to a database on opening it.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from orchestrator.errors import CampaignError, shown, suggestion

SIGNATURE = b"SQLite format 3\0"
NOT_FINITE = {"INF_POS": "inf", "INF_NEG": "-inf"}


def as_json(path: Path, wanted: str | None) -> bytes:
    """The one study or experiment that has trials, or else the `wanted` one."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            tables = {name for [name] in database.execute("SELECT name FROM sqlite_master")}
            if "trial_params" not in tables and "latest_metrics" not in tables:
                raise CampaignError(f"{path.name} is a database, but not of Optuna or MLflow.")
            is_optuna = "trial_params" in tables
            found = _optuna(database) if is_optuna else _mlflow(database)
    except sqlite3.Error as error:
        raise CampaignError(f"Cannot read {path}: {error}. Export its trials as CSV.") from None
    kind = "study" if is_optuna else "experiment"
    if not found:
        raise CampaignError(f"{path.name} holds no {kind} with trials.")
    if wanted is None and len(found) == 1:
        [wanted] = found
    if wanted not in found:
        fault = f"no {kind} {shown(wanted)}" if wanted else f"more than one {kind}"
        advice = suggestion(wanted or "", found)
        raise CampaignError(f"{path.name} holds {fault}. Name one, as FILE#NAME. {advice}")
    return json.dumps(found[wanted]).encode()


def _optuna(database: sqlite3.Connection) -> dict[str, list[dict[str, Any]]]:
    studies, rows = defaultdict(list), {}
    query = """SELECT study_name, trial_id, number, state, datetime_start
        FROM trials JOIN studies USING (study_id) ORDER BY trial_id"""
    for study, id, number, state, start in database.execute(query):
        rows[id] = {"number": number, "state": state, "datetime_start": start}
        studies[study].append(rows[id])
    query = "SELECT trial_id, param_name, param_value, distribution_json FROM trial_params"
    for id, name, value, distribution in database.execute(f"{query} ORDER BY param_id"):
        rows[id][f"params_{name}"] = _as_suggested(value, json.loads(distribution))
    query = """SELECT trial_id, objective, value, value_type,
        (SELECT count(*) FROM study_directions WHERE study_id = trials.study_id)
        FROM trial_values JOIN trials USING (trial_id) ORDER BY trial_id, objective"""
    for id, goal, value, kind, goals in database.execute(query):
        rows[id]["value" if goals == 1 else f"values_{goal}"] = NOT_FINITE.get(kind, value)
    return studies


def _as_suggested(value: float, distribution: dict[str, Any]) -> Any:
    if choices := distribution["attributes"].get("choices"):
        return str(choices[int(value)])
    return int(value) if distribution["name"].startswith("Int") else value


def _mlflow(database: sqlite3.Connection) -> dict[str, list[dict[str, Any]]]:
    experiments, rows = defaultdict(list), {}
    query = """SELECT experiments.name, run_uuid, status FROM runs JOIN experiments
        USING (experiment_id) WHERE runs.lifecycle_stage = 'active'
        AND run_uuid IN (SELECT run_uuid FROM params) ORDER BY start_time"""
    for experiment, id, status in database.execute(query):
        rows[id] = {"run_id": id, "status": status}
        experiments[experiment].append(rows[id])
    for id, name, value in _logged(database):
        rows.get(id, {})[name] = value
    return experiments


def _logged(database: sqlite3.Connection) -> Iterator[tuple[str, str, Any]]:
    yield from database.execute("SELECT run_uuid, 'params.' || key, value FROM params")
    yield from database.execute(
        "SELECT run_uuid, 'metrics.' || key, iif(is_nan, 'nan', value) FROM latest_metrics"
    )
