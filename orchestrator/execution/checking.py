"""Trying a campaign file out, without Ray and without a trace."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from orchestrator.errors import CampaignError, RunError
from orchestrator.execution.objective import process_tree
from orchestrator.execution.objective.evaluator import Evaluator
from orchestrator.execution.objective.job import make_job
from orchestrator.execution.objective.messages import Ending, Job, Task
from orchestrator.execution.scheduling.outcomes import ended_record, with_output
from orchestrator.journal import folder as folders
from orchestrator.journal.store import Store
from orchestrator.learning import validated
from orchestrator.spec.model import Spec
from orchestrator.spec.source import Source
from orchestrator.study.edits import check_edit
from orchestrator.wording import counted, values_text

SAMPLES = 5
log = logging.getLogger("orchestrator")


def check_file(file: Path, folder: Path, changes: Sequence[str], *, trial: bool) -> dict[str, Any]:
    """Sample points, and with `trial` how the first one ended. Any fault is raised."""
    source = Source.read(file).changed(changes, {})
    with closing(Store(folder if folders.has_journal(folder) else None)) as store:
        spec = validated(source, store.state)
        with source.explained():
            if store.state.id:
                check_edit(store.state, spec)
    points = spec.space.sample(SAMPLES, np.random.default_rng(spec.seed or 0))
    samples = [*spec.starts_allowed, *spec.space.decode(points)][:SAMPLES]
    samples = list({spec.point(each): spec.with_carried(each) for each in samples}.values())
    found: dict[str, Any] = {"samples": samples, "trial": None, "read": _as_read(spec)}
    if spec.full and spec.strategy.name != "auto":
        log.info("Only auto uses coarse trials, so every trial has %s.", values_text(spec.full))
    with source.explained():
        if spec.objective or spec.command or trial:
            job = make_job(spec, source.base, folder, None)
            if process_tree.IS_SUPPORTED:
                found["trial"] = _try(job, spec, samples[0] if trial else None)
            elif trial:
                raise CampaignError("An objective cannot be run on Windows. Use WSL.")
            else:
                log.info("The objective was not loaded, since it cannot be run on Windows.")
    return found


def _as_read(spec: Spec) -> list[str]:
    """How each table of descriptors and each related campaign was understood."""
    lines = [
        "; ".join(
            [
                f"{name}: {counted(len(each.values or ()), 'label')} from {table.name}",
                *table.remarks,
            ]
        )
        for name, each in spec.parameters.items()
        if (table := each.descriptors)
    ]
    for lesson in spec.learn_from:
        what = f"{', '.join(lesson.scores)} by {', '.join(lesson.params)}"
        lines.append(
            "; ".join(
                [f"{lesson.name}: {counted(lesson.results, 'result')} of {what}", *lesson.remarks]
            )
        )
    return lines


def _try(job: Job, spec: Spec, params: dict[str, Any] | None) -> dict[str, Any] | None:
    with (
        TemporaryDirectory() as scratch,
        closing(Evaluator(replace(job, folder=Path(scratch)))) as evaluator,
    ):
        loaded = evaluator.load()
        if loaded.kind != "answered":
            error = with_output(loaded.error, loaded.output)
            raise CampaignError(f"The objective cannot be run:\n{error}")
        if params is None:
            return None
        reports, reply = [], evaluator.start(Task(1, 0, params))
        while not isinstance(reply, Ending):
            reports, reply = reply.reports, evaluator.proceed(True)
    last_report = next(reversed(reply.reports or reports), None)
    record = ended_record(reply, last_report, spec, params)
    if record["state"] == "failed":
        error = with_output(record["error"], reply.output)
        raise RunError(f"The trial at {values_text(params)} failed:\n{error}")
    return {"params": params, **record}
