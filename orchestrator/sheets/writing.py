"""Trials as sheets: a batch to fill in, or an export of everything."""

import csv
import io
import json
import math
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.errors import CampaignError, RunError
from orchestrator.journal.state import CampaignState
from orchestrator.journal.trial import Trial
from orchestrator.sheets.layout import (
    BATCH,
    CAMPAIGN,
    DETAILS,
    TRIAL,
    WELL,
    detail_heading,
    setting_names,
)
from orchestrator.spec.model import Spec
from orchestrator.spec.parameter import ParameterSpec
from orchestrator.tables.cells import escaped, key
from orchestrator.wording import values_text

SUFFIXES = (".csv", ".tsv", ".xlsx")
DIGITS = 6  # significant ones, for a parameter with no step


@dataclass
class Sheet:
    spec: Spec
    header: list[str]
    rows: list[list[Any]]
    laid_out: Sequence[Trial] = ()  # a workbook draws these on their plates

    def text(self, separator: str = ",") -> str:
        stream = io.StringIO()
        csv.writer(stream, delimiter=separator, lineterminator="\n").writerows(
            [escaped(value) if isinstance(value, str) else cell_text(value) for value in row]
            for row in (self.header, *self.rows)
        )
        return stream.getvalue()

    def _wells(self) -> dict[int, dict[str, str]]:
        """For each batch, what goes in each well."""
        plates: dict[int, dict[str, str]] = {}
        for trial in self.laid_out:
            params = printed_params(self.spec, trial.params)
            lines = [values_text({name: params[name]}, self.spec.units) for name in params]
            title = f"trial {trial.id}{' (control)' * (trial.reason == 'control')}"
            plates.setdefault(trial.plate or 0, {})[trial.well or ""] = "\n".join([title, *lines])
        return plates

    def save(self, path: Path) -> None:
        check_output(path)
        if path.suffix.lower() == ".xlsx":
            from orchestrator.sheets.styling import workbook_bytes

            content = workbook_bytes(self.spec, self.header, self.rows, self._wells())
        else:
            text = self.text("\t" if path.suffix.lower() == ".tsv" else ",")
            # Excel reads a file as UTF-8 only if it begins with the mark.
            content = text.encode("ascii" if text.isascii() else "utf-8-sig", errors="replace")
        try:
            with path.open("xb") as stream:
                stream.write(content)
        except OSError as error:
            if not isinstance(error, FileExistsError):
                with suppress(OSError):
                    path.unlink()  # a part of a sheet would be taken for the whole
            raise RunError(
                f"Cannot write {path}: {error.strerror}. Nothing is lost: `ask --pending` and "
                "`trials` can write the sheet again."
            ) from None


def check_output(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise CampaignError(f"Cannot write {path}. End the name with {', '.join(SUFFIXES)}.")
    if path.exists():
        raise CampaignError(f"{path} already exists, and may hold results. Choose another name.")
    if not path.parent.is_dir():
        raise CampaignError(f"Cannot write {path}: there is no folder {path.parent}. Make it.")
    if not os.access(path.parent, os.W_OK):
        raise CampaignError(f"Cannot write {path}: its folder is read-only. Choose another.")


def plate(state: CampaignState, trials: Sequence[Trial]) -> Sheet:
    """What to run, with an empty column for each result."""
    spec = state.spec
    names = [*setting_names(spec), *(spec.fit.curves if spec.fit else ())]
    names += filter(spec.told_names.__contains__, spec.result_names)
    names += ["steps"] * spec.pricing.counts_steps
    values = [
        printed_params(spec, state.trials[trial.id].params) | trial.results | trial.as_typed
        for trial in trials
    ]
    for trial, row in zip(trials, values, strict=True):
        row |= {TRIAL: trial.id, CAMPAIGN: state.id} | _places(trial, names)
    laid_out = [state.trials[trial.id] for trial in trials if trial.well and spec.plate]
    batch = [] if BATCH in map(key, names) else [BATCH]
    header = [TRIAL, *[WELL] * bool(laid_out), *names, CAMPAIGN, *batch]
    return Sheet(spec, header, [list(map(row.get, header)) for row in values], laid_out)


def _places(trial: Trial, taken: Collection[str]) -> dict[str, Any]:
    places = {BATCH: trial.plate, WELL: trial.well}
    return {name: place for name, place in places.items() if place and name not in taken}


def export(state: CampaignState, trials: Sequence[Trial]) -> Sheet:
    """Everything on record, unrounded. Telling it back changes nothing."""
    spec = state.spec
    found = [name for trial in trials for name in trial.results]
    found += [name for trial in trials for name in spec.without_curves(trial.notes)]
    found += [name for trial in trials if trial.well for name in (BATCH, WELL)]
    names = list(dict.fromkeys([*setting_names(spec), *spec.result_names, *found]))
    names = [name for name in names if name not in (TRIAL, CAMPAIGN)]
    details = [detail_heading(detail, names) for detail in DETAILS]

    def row(trial: Trial) -> list[Any]:
        notes = {name: cell_text(note) for name, note in spec.without_curves(trial.notes).items()}
        values = (
            _places(trial, spec.result_names)
            | notes
            | state.trials[trial.id].params
            | trial.results
            | trial.as_typed
        )
        if trial.error:  # a note such as `nan` would not be read back as a result
            values |= {name: trial.results.get(name) for name in spec.result_names}
        about = (getattr(trial, detail) for detail in DETAILS)
        return [trial.id, *map(values.get, names), *about, state.id]

    return Sheet(spec, [TRIAL, *names, *details, CAMPAIGN], list(map(row, trials)))


def printed_params(spec: Spec, params: dict[str, Any]) -> dict[str, Any]:
    """Rounded for people, unless the rounded values could break a bound or a constraint."""
    rounded = params | {
        name: _rounded(parameter, params[name])
        for name, parameter in spec.parameters.items()
        if isinstance(params.get(name), float) and not (parameter.values or parameter.step)
    }
    may_break = (each.is_equality or each.margin(rounded) > 0 for each in spec.scoring.known)
    return params if any(may_break) else rounded


def cell_text(value: Any) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def _rounded(parameter: ParameterSpec, value: float) -> float:
    low, high = parameter.bounds
    narrowness = abs(value) / (high - low) if high > low else 1
    digits = DIGITS + int(math.log10(max(1, narrowness)))
    rounded = float(f"{value:.{digits}g}")
    return rounded if low <= rounded <= high else value
