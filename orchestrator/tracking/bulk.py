"""MLflow in a SQLite file, read and written many runs at a time.

The client takes four commits for each run, and would fall far behind quick trials. This
is the only module that uses MLflow's private tables, and only for `database.BULK_VERSIONS`.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from mlflow.store.tracking.dbmodels import models
from mlflow.utils.uri import append_to_uri_path
from sqlalchemy import Select, create_engine, select
from sqlalchemy.dialects.sqlite import insert

from orchestrator.errors import RunError
from orchestrator.tracking.content import NAME_TAG, Metric, Run, finite
from orchestrator.tracking.destination import Destination
from orchestrator.tracking.server import File

type Rows = list[dict[str, Any]]


class BulkFile(File):
    runs_at_once = 500

    def __init__(self, destination: Destination, path: Path) -> None:
        super().__init__(destination, path)
        self._engine = create_engine(self.uri)

    def pages_of_runs(self, tag: str, value: str) -> Iterator[list[Run]]:
        ours: Select[Any] = (
            select(models.SqlRun.__table__)
            .join(models.SqlTag)
            .filter_by(key=tag, value=value)
            .where(models.SqlRun.experiment_id == int(self.experiment.experiment_id))
            .where(models.SqlRun.lifecycle_stage == "active")
        )
        with self._engine.connect() as connection:
            rows = connection.execute(ours).all()
        for first in range(0, len(rows), self.runs_at_once):
            yield self._with_data(rows[first : first + self.runs_at_once])

    def _with_data(self, rows: Sequence[Any]) -> list[Run]:
        runs = {
            r.run_uuid: Run(r.name, r.status, r.start_time, r.end_time, {}, {}, [], r.run_uuid)
            for r in rows
        }
        with self._engine.connect() as connection:
            params, tags, metrics = (
                connection.execute(select(table.__table__).where(table.run_uuid.in_(runs))).all()
                for table in (models.SqlParam, models.SqlTag, models.SqlLatestMetric)
            )
        for row in params:
            runs[row.run_uuid].params[row.key] = row.value
        for row in tags:
            runs[row.run_uuid].tags[row.key] = row.value
        for row in metrics:
            runs[row.run_uuid].metrics.append(Metric(row.key, row.value, row.timestamp, row.step))
        return list(runs.values())

    def write(self, runs: Sequence[Run]) -> list[str]:
        ids = [run.id or uuid4().hex for run in runs]
        runs = [run if run.id else _named(run, id) for run, id in zip(runs, ids, strict=True)]
        upsert = insert(models.SqlRun)
        changing = {name: upsert.excluded[name] for name in ("status", "start_time", "end_time")}
        upsert = upsert.on_conflict_do_update(["run_uuid"], set_=changing)
        deleted: Select[Any] = select(models.SqlRun.name).where(
            models.SqlRun.run_uuid.in_(ids), models.SqlRun.lifecycle_stage != "active"
        )
        with self._engine.begin() as connection:
            connection.execute(upsert, list(map(self._run_row, runs)))
            if name := connection.scalar(deleted):
                raise RunError(f"MLflow's run {name!r} was deleted while it was being written.")
            for table, rows in _data_rows(runs).items():
                if rows:
                    connection.execute(insert(table).prefix_with("OR REPLACE"), rows)
        return ids

    def _run_row(self, run: Run) -> dict[str, Any]:
        artifacts = self.experiment.artifact_location
        return {
            "run_uuid": run.id,
            "name": run.name,
            "status": run.status,
            "start_time": run.start,
            "end_time": run.end,
            "experiment_id": int(self.experiment.experiment_id),
            "artifact_uri": append_to_uri_path(artifacts, run.id, "artifacts"),
            "user_id": "unknown",
        }


def _named(run: Run, id: str) -> Run:
    return replace(run, id=id, tags=run.tags | {NAME_TAG: run.name})


def _data_rows(runs: Sequence[Run]) -> dict[Any, Rows]:
    metrics = [_metric_row(run, each) for run in runs for each in run.metrics]
    return {
        models.SqlParam: [row for run in runs for row in _pairs(run, run.params)],
        models.SqlTag: [row for run in runs for row in _pairs(run, run.tags)],
        models.SqlMetric: metrics,
        models.SqlLatestMetric: list({(m["run_uuid"], m["key"]): m for m in metrics}.values()),
    }


def _metric_row(run: Run, metric: Metric) -> dict[str, Any]:
    stored = {"value": finite(metric.value), "is_nan": math.isnan(metric.value)}
    return {"run_uuid": run.id, **metric._asdict(), **stored}


def _pairs(run: Run, values: dict[str, str]) -> Rows:
    return [{"run_uuid": run.id, "key": key, "value": value} for key, value in values.items()]
