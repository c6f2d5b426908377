"""NAME=VALUE on the command line, read by the same rules as a row of a sheet."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from orchestrator.errors import CampaignError, shown, suggestion
from orchestrator.journal.state import CampaignState
from orchestrator.journal.store import Store
from orchestrator.sheets.entries import Entry, EntryReader, as_value
from orchestrator.sheets.importing import REFUSAL, Options, tell_entries
from orchestrator.sheets.receipt import Receipt
from orchestrator.sheets.wells import with_trials
from orchestrator.spec.readings import side_of
from orchestrator.tables.cells import DASHES, tidy
from orchestrator.tables.grid import Grid
from orchestrator.tables.table import Table


def tell_text(
    store: Store, trial: int | None, values: Mapping[str, str], *, failed: bool, dry_run: bool
) -> Receipt:
    """With no `trial`, the values are those of an experiment of the user's own."""
    state = store.refresh()
    known = None if trial is None else state.trial(trial)
    reader, entry = _read(state, values)
    entry.trial = str(known.id) if known else entry.trial
    [entry] = with_trials(reader, [entry], None) or [entry]
    entry.error = entry.error or ("failed" if failed else None)
    if not (entry.has_outcome or (known and (entry.params or (entry.notes and known.results)))):
        reader.table.refuse_if_faulty(REFUSAL)
        advice = suggestion(next(iter(entry.notes), ""), state.spec.result_names)
        raise CampaignError(f"No result is given as NAME=VALUE, and nor is --failed. {advice}")
    return tell_entries(store, reader, [entry], Options(dry_run, repeats=True))


def read_corrections(
    state: CampaignState, trial: int, values: Mapping[str, str]
) -> tuple[dict[str, Any], str | None]:
    """The corrected values, and why the trial failed if they say that it did."""
    old = state.trial(trial)
    reader, entry = _read(state, values)
    corrected = {name: as_value(v) for name, v in (entry.params | entry.results).items()}
    corrected |= entry.curves
    for name, text in entry.notes.items():
        corrected[name] = text
        if name in entry.results:  # a bound, or a yes or no
            corrected[name] = f"{text[0]}{entry.results[name]}" if side_of(text) else text
        elif name in old.results:  # one that an objective returned without its being declared
            with suppress(ValueError):
                corrected[name] = float(text)
        elif name not in {"note", "notes", *state.spec.context, *(old.notes or ())}:
            advice = suggestion(name, [*old.params, *state.spec.result_names, "notes"])
            reader.table.object_to_row(0, f"trial {trial} has no {shown(name)}. {advice}")
    for name in values:
        if not values[name] or (values[name] in DASHES and values[name] not in corrected.values()):
            reader.table.object_to_row(0, f"{name} has no value. To drop a result, `withdraw` it.")
    reader.table.refuse_if_faulty("Nothing was amended")
    return corrected, entry.error


def _read(state: CampaignState, values: Mapping[str, str]) -> tuple[EntryReader, Entry]:
    """As row 0, which messages do not number."""
    table = Table(Grid("the command line", [(0, list(values))]), 0)
    table.rows.append((0, list(map(tidy, values.values()))))
    reader = EntryReader(table, state)
    return reader, reader.entry(table.rows[0])
