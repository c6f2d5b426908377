"""Recording a sheet: all of it, or nothing."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from orchestrator.errors import CampaignError, shown
from orchestrator.journal.snapshot.lazy import at_hand
from orchestrator.journal.store import Store
from orchestrator.journal.trial import Trial
from orchestrator.sheets.changes import Changes
from orchestrator.sheets.checking import checked_params, checked_results
from orchestrator.sheets.doubts import doubts
from orchestrator.sheets.entries import Entry, EntryReader, as_value
from orchestrator.sheets.layout import BATCH, CAMPAIGN, TRIAL, WELL, Names, results_table
from orchestrator.sheets.matching import Matcher
from orchestrator.sheets.receipt import Receipt
from orchestrator.sheets.wells import as_column, with_trials
from orchestrator.sheets.writing import cell_text
from orchestrator.spec.model import Spec
from orchestrator.spec.readings import LONGEST_NOTE, Reading
from orchestrator.study import telling
from orchestrator.tables.cells import tidy
from orchestrator.tables.files import read_grids
from orchestrator.tables.grid import Grid
from orchestrator.tables.table import Table
from orchestrator.wording import counted, value_text, values_text

REFUSAL = "Nothing was recorded"


@dataclass(frozen=True)
class Options:
    dry_run: bool = False
    as_run: bool = False  # believe the parameters, however scrambled they look
    repeats: bool = False  # a row with no id that differs from the record is a new measurement


class _RolledBack(Exception):
    """Ends the transaction of a dry run."""


def tell_sheet(
    store: Store,
    path: Path,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    read: Sequence[str] = (),
    skip: Sequence[str] = (),
    batch: int | None = None,
    **options: bool,
) -> Receipt:
    """Record a CSV or xlsx file, or for the path - standard input."""
    grids = read_grids(path, sheet, encoding, read, skip)
    reader = EntryReader(_table_to_tell(grids, store.refresh().spec), store.state)
    entries = with_trials(reader, list(reader.entries()), batch)
    return tell_entries(store, reader, entries, Options(**options))


def _table_to_tell(grids: Sequence[Grid], spec: Spec) -> Table:
    """The table of results if it has any, or else a plate of readings."""
    try:
        table = results_table(grids, spec)
    except CampaignError:
        if not (plate := as_column(grids, spec)):
            raise
    else:
        found = enumerate(map(Names(spec).find, table.header))
        is_filled = any(any(table.column(at)) for at, (n, _) in found if n in spec.result_names)
        if is_filled or not (plate := as_column(grids, spec)):
            return table
    return Table(plate, 0)


def tell_past(store: Store, table: Table) -> Receipt:
    """Record experiments from before the campaign, whatever ids they had then."""
    reader = EntryReader(table, store.state)
    entries = [replace(entry, is_own_number=True) for entry in reader.entries()]
    return tell_entries(store, reader, entries, Options())


def tell_entries(
    store: Store, reader: EntryReader, entries: list[Entry], options: Options
) -> Receipt:
    with suppress(_RolledBack), store.transaction():
        receipt = _Import(store, reader, entries, options).run()
        receipt.notices[:0] = doubts(store.state, receipt.recorded)
        if options.dry_run:
            raise _RolledBack
    return receipt


class _Import:
    """Checks and journals each row in turn, and raises at the end if any had a problem."""

    def __init__(
        self, store: Store, reader: EntryReader, entries: list[Entry], options: Options
    ) -> None:
        self.store, self.state, self.spec = store, store.state, store.state.spec
        self.reader, self.table, self.entries = reader, reader.table, entries
        self.options = options
        self.matcher = Matcher(self.state, entries, self.table.grid.file, options.repeats)
        self.notices = self.table.notices
        self._row_that_told: dict[int, int] = {}  # by trial id
        self._idle_rows: list[int] = []
        self._annotated: set[int] = set()  # trials that gained only notes

    def run(self) -> Receipt:
        start, losses = self.state.last_record, self.store.incumbents.best_losses
        fresh = [entry for entry in self.entries if entry.number not in self.matcher.as_imported]
        self._refuse_foreign([entry for entry in fresh if not entry.is_own_number])
        changes = self._changes([entry for entry in fresh if entry.names_a_trial])
        corrected = set() if self.options.repeats else self._object_to_corrections(fresh)
        unchanged = 0
        for entry in self.entries:
            before = self.state.last_record
            if entry.number not in corrected:
                self._take(entry, changes.by_row.get(entry.number, {}))
            is_known = entry.number in self.matcher.trial_of and entry.has_outcome
            unchanged += is_known and self.state.last_record == before
        self.table.refuse_if_faulty(REFUSAL, can_be_mended=True)
        if idle := self._idle_rows:
            self.notices.append(
                f"Skipped {counted(len(idle), 'row')} with no trial id and no result, "
                f"first row {idle[0]}."
            )
        if self._annotated:
            self.notices.append(f"Added notes to {counted(len(self._annotated), 'trial')}.")
        incumbents = self.store.incumbents
        return Receipt(
            recorded=[
                t.copy()
                for t in at_hand(self.state)
                if t.changed > start and t.id not in self._annotated
            ],
            unchanged=unchanged,
            pending=[trial.id for trial in self.state.open.values() if trial.state == "pending"],
            best=incumbents.best,
            is_new_best=incumbents.best_losses != losses,
            notices=self.notices,
            dry_run=self.options.dry_run,
            spec=self.spec,
        )

    def _refuse_foreign(self, entries: list[Entry]) -> None:
        for entry in entries:
            if entry.campaign and not self.state.is_named(entry.campaign, entry.trial):
                cell = entry.row[1][self.reader.columns[CAMPAIGN]]
                raise CampaignError(
                    f"{REFUSAL}: {self.table.grid} is from another campaign. Row {entry.number} "
                    f"has the campaign {shown(str(cell))}, and this one is {self.state.id}. To "
                    "learn from its results anyway, delete its trial and campaign columns."
                )

    def _changes(self, entries: list[Entry]) -> Changes:
        trial_of = self.matcher.trial_of
        pairs = [(entry, trial_of[entry.number]) for entry in entries if entry.number in trial_of]
        changes = Changes(self.spec, pairs, is_displayed=self.table.header_row > 0)
        if not self.options.as_run and (sign := changes.scrambling()):
            self.table.object_to_row(0, f"{sign} If it is really what was run, add --as-run.")
        for entry, name in changes.blanks_under_a_change():
            self.reader.object_to(entry, name, "is below a changed value. Fill in what was run.")
        return changes

    def _object_to_corrections(self, entries: list[Entry]) -> set[int]:
        rows = set()
        entries = [entry for entry in entries if not self.table.is_faulty(entry.number)]
        for entry, trial, names in self.matcher.corrections(entries):
            rows.add(entry.number)
            was = {name: (trial.params | trial.results)[name] for name in names}
            self.reader.object_to(
                entry,
                names[0] if names else None,
                f"conflicts with trial {trial.id}, which came from this sheet and has "
                f"{values_text(was) or f'the state {trial.state}'}. To correct that, use "
                f"`amend --trial {trial.id}`. If this is a new experiment, add --repeats.",
            )
        return rows

    def _take(self, entry: Entry, changes: dict[str, Any]) -> None:
        trial = self.matcher.trial_of.get(entry.number)
        if trial and (names := self.matcher.lookalikes.get(entry.number)):
            self.notices.append(
                f"Row {entry.number} is not counted: it is trial {trial.id} again, but for "
                f"{', '.join(names)}. If it is a repeat, tell the sheet again with --repeats."
            )
        elif entry.number in self.matcher.as_imported and trial:
            if notes := self._notes(entry, trial):
                telling.record(self.store, trial, Reading(notes=notes), {})
                self._annotated.add(trial.id)
        elif trial and (entry.names_a_trial or entry.has_outcome):
            self._update(entry, trial, changes)
        elif entry.names_a_trial:
            checked_results(self.reader, entry, {})
            why = "is not a trial of this campaign. For an experiment of your own, leave it empty."
            self.reader.object_to(entry, TRIAL, why)
        elif self.table.is_faulty(entry.number) or (
            entry.has_outcome and not self._is_void(entry)
        ):
            self._add(entry)
        else:
            self._idle_rows.append(entry.number)

    def _is_void(self, entry: Entry) -> bool:
        """Whether it ended before all its parameters were even chosen, and so teaches nothing."""
        point = {name: as_value(value) for name, value in entry.params.items()}
        lacking = (n not in point and self.spec.is_active(n, point) for n in self.spec.parameters)
        has_state = self.reader.layout.state is not None
        return has_state and bool(entry.error or entry.is_pruned) and any(lacking)

    def _update(self, entry: Entry, trial: Trial, changes: dict[str, Any]) -> None:
        as_run = checked_params(self.reader, entry, changes, trial.params)
        results = {} if entry.is_pruned else checked_results(self.reader, entry, trial.results)
        reading = Reading(
            results, self._notes(entry, trial) | entry.curves, entry.error, is_typed=True
        )
        reading.results = self.spec.scored(results, entry.curves)
        for name, conflict in telling.conflicts(trial, reading, as_run):
            way_out = f"If the record is the wrong one, use `amend --trial {trial.id}`."
            if earlier := self._row_that_told.get(trial.id):
                way_out = f"That is from row {earlier}. For a repeat, leave the trial id empty."
            self.reader.object_to(
                entry, name, f"conflicts: trial {trial.id} {conflict}. {way_out}"
            )
        if self.table.is_faulty(entry.number):
            return
        before, was = self.state.last_record, dict(trial.params)
        try:
            telling.record(self.store, trial, reading, as_run)
        except CampaignError as error:
            self.table.object_to_row(entry.number, str(error))
        if self.state.last_record != before:
            self._row_that_told[trial.id] = entry.number
        if moved := [
            f"{name} = {value_text(value)} (not {value_text(was.get(name)) or 'unset'})"
            for name, value in trial.params.items()
            if value != was.get(name)
        ]:
            self.notices.append(f"Trial {trial.id} was run with {', '.join(moved)}.")
            self._note_broken_constraints(trial)

    def _add(self, entry: Entry) -> None:
        params = checked_params(self.reader, entry, entry.params, {})
        answer = entry.notes | entry.curves | checked_results(self.reader, entry, {})
        if self.table.is_faulty(entry.number):
            return
        try:
            source = self.matcher.source(entry)
            trial = telling.add(
                self.store,
                params,
                answer,
                error=entry.error,
                pruned=entry.is_pruned,
                source=source,
                as_typed={n: entry.notes[n] for n in entry.results if n in entry.notes},
            )
        except CampaignError as error:
            self.table.object_to_row(entry.number, str(error))
        else:
            self._note_broken_constraints(trial)

    def _notes(self, entry: Entry, trial: Trial) -> dict[str, str]:
        """Those that say something new."""
        recorded = {BATCH: trial.plate, WELL: trial.well} | (trial.notes or {})
        return {
            name: text[:LONGEST_NOTE]
            for name, text in entry.notes.items()
            if name not in trial.results
            and text[:LONGEST_NOTE] != tidy(cell_text(recorded.get(name)))[:LONGEST_NOTE]
        }

    def _note_broken_constraints(self, trial: Trial) -> None:
        for constraint in self.spec.scoring.known:
            if not constraint.is_kept_by(trial.params):
                self.notices.append(
                    f"Trial {trial.id} breaks the constraint {constraint.text}, "
                    "so it teaches the model but cannot be the best."
                )
