"""What a trial logged by its own MLflow calls, read from the file store in the trial's folder.

MLflow has frozen that layout. Its own reader is far slower, and needs empty folders, which do not
travel between machines. A trial may have been killed while it wrote, so broken parts are skipped.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from orchestrator.tracking.content import NAME_TAG, OURS, PARENT_TAG, Metric, Run, storable

STATUS = {3: "FINISHED", 4: "FAILED"}  # any other run was cut short
READY = 2
VERSIONS_TAG, SOURCE_TAG = "mlflow.modelVersions", "mlflow.source.name"


@dataclass(frozen=True)
class LoggedRun:
    run: Run  # with the id that it has in the folder
    parent: str | None  # None if it is the trial's own
    files: Path


@dataclass(frozen=True)
class LoggedModel:
    id: str
    name: str
    kind: str | None
    run_id: str | None
    params: dict[str, str]
    tags: dict[str, str]
    registered_as: list[str]
    files: Path


def runs_in(spool: Path) -> list[LoggedRun]:
    """Parents come before their children."""
    found = []
    for folder, meta in _described(spool, "*/*"):
        if "start_time" in meta and meta.get("lifecycle_stage") == "active":
            start, status = meta["start_time"], STATUS.get(meta.get("status", 0), "KILLED")
            tags, end = _values(folder / "tags"), meta.get("end_time") or start
            parent, name = tags.pop(PARENT_TAG, None), tags.pop(NAME_TAG, "")
            if tags.get(SOURCE_TAG) == "-c":  # the process in which functions run
                del tags[SOURCE_TAG]
            params, metrics = _values(folder / "params"), _metrics(folder / "metrics")
            run = Run(name, status, start, end, params, tags, metrics, folder.name)
            found.append(LoggedRun(run, parent, folder / "artifacts"))
    ids = {each.run.id for each in found}
    found = [each if each.parent in ids else replace(each, parent=None) for each in found]
    return sorted(found, key=lambda each: (each.run.start, bool(each.parent)))


def models_in(spool: Path) -> Iterator[LoggedModel]:
    for folder, meta in _described(spool, "*/models/*"):
        if meta.get("status") == READY:
            params, tags = _values(folder / "params"), _values(folder / "tags")
            names = [each["name"] for each in json.loads(tags.pop(VERSIONS_TAG, "") or "[]")]
            about = meta["name"], meta.get("model_type"), meta.get("source_run_id")
            yield LoggedModel(folder.name, *about, params, tags, names, folder / "artifacts")


def _described(spool: Path, pattern: str) -> Iterator[tuple[Path, dict[str, Any]]]:
    for file in sorted(spool.glob(f"{pattern}/meta.yaml")) if spool.exists() else ():
        with suppress(OSError, YAMLError):
            if isinstance(meta := YAML(typ="safe").load(file), dict):
                yield file.parent, meta


def _texts(folder: Path) -> dict[str, str]:
    files = (file for file in folder.rglob("*") if file.is_file() and not file.is_symlink())
    texts = {f.relative_to(folder).as_posix(): f.read_text("utf-8", "replace") for f in files}
    return {key: text for key, text in texts.items() if not key.startswith(OURS)}


def _values(folder: Path) -> dict[str, str]:
    return {key: storable(text) for key, text in _texts(folder).items()}


def _metrics(folder: Path) -> list[Metric]:
    metrics = []
    for key, text in _texts(folder).items():
        for line in text.split("\n")[:-1]:
            with suppress(ValueError):
                time, value, step, *_ = line.split()
                metrics.append(Metric(key, float(value), int(time), int(step)))
    return sorted({(m.key, m.rank()): m for m in metrics}.values(), key=Metric.rank)
