"""Trials as a pandas table."""

from collections.abc import Iterable
from typing import Any

import pandas

from orchestrator.journal.trial import Trial
from orchestrator.spec.model import Spec

DETAILS = ("state", "error", "reason", "seconds", "started", "ended")


def to_frame(trials: list[Trial], spec: Spec) -> pandas.DataFrame:
    """The user's names come first and stay as they are; a later column that clashes is renamed."""
    index = pandas.Index([trial.id for trial in trials], name="trial")

    def table(rows: list[dict[str, Any]], first: Iterable[str]) -> pandas.DataFrame:
        frame = pandas.DataFrame(rows, index)
        return frame.reindex(columns=list(dict.fromkeys([*first, *frame.columns])))

    frame = table([trial.params for trial in trials], spec.parameters)
    results = table([trial.results for trial in trials], spec.result_names)
    details = table([{key: getattr(trial, key) for key in DETAILS} for trial in trials], DETAILS)
    for more, suffix in ((results, "_result"), (details, "_of_trial")):
        frame = frame.join(more.rename(columns={name: name + suffix for name in frame}))
    return frame
