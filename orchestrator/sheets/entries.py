"""What each row of a sheet says, before it is compared with the record."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from functools import cached_property
from hashlib import sha256
from itertools import compress
from statistics import fmean, stdev
from typing import Any

import numpy as np

from orchestrator.errors import CampaignError
from orchestrator.journal.state import CampaignState
from orchestrator.sheets.exports import FAILED, PRUNED, UNFINISHED
from orchestrator.sheets.layout import CAMPAIGN, TRIAL, Layout, setting_names
from orchestrator.spec.parameter import ParameterSpec
from orchestrator.spec.parsing.targets import told_curve
from orchestrator.spec.readings import beyond_the_sign, side_of
from orchestrator.spec.values.choices import meaning_of, name_of
from orchestrator.tables.cells import (
    DASHES,
    NOT_AVAILABLE,
    UNTRIED,
    Dated,
    Uncomputed,
    failure,
    key,
)
from orchestrator.tables.grid import Row
from orchestrator.tables.numbers import NumberColumn, is_percentage, split
from orchestrator.tables.table import Table
from strategies.surrogate.bench.slips import odd_one_out

RESULT_ADVICE = "Write a number or `failed`, or leave it empty for now."
YES, NO = ("yes", "y", "true", "1"), ("no", "n", "false", "0")
_ID = re.compile(r"#?(\d{1,15})(?:[.,]0*)?")


@dataclass
class Entry:
    """One row. Its numbers are `Decimal`s, which remember how many digits they showed."""

    row: Row
    trial: str = ""
    campaign: str = ""
    params: dict[str, Any] = field(default_factory=dict)
    results: dict[str, Decimal] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    curves: dict[str, Any] = field(default_factory=dict)  # with their grids
    error: str | None = None
    is_pruned: bool = False  # another tool stopped it early
    candidate: tuple[str, dict[str, Any]] | None = None  # a column, and the candidate it names
    is_own_number: bool = False  # `trial` is the user's own numbering, and not one of our ids

    @property
    def number(self) -> int:
        return self.row[0]

    @property
    def trial_id(self) -> int | None:
        match = _ID.fullmatch(self.trial)
        return int(match[1]) if match else None

    @property
    def names_a_trial(self) -> bool:
        return bool(self.trial) and not self.is_own_number

    @property
    def has_outcome(self) -> bool:
        return bool(self.results or self.curves or self.error or self.is_pruned)

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same row in any file, order or notation."""
        values = sorted((name, as_value(v)) for name, v in (self.params | self.results).items())
        content = (self.trial_id or self.trial, self.campaign, values, bool(self.error))
        return sha256(ascii(content).encode()).hexdigest()[:16]


def as_value(read: Any) -> Any:
    return float(read) if isinstance(read, Decimal) else read


class EntryReader:
    """Reads a table's rows, and objects to each cell that it cannot be sure of."""

    def __init__(self, table: Table, state: CampaignState) -> None:
        self.table, self.state, self.spec = table, state, state.spec
        self.layout = Layout(table, self.spec)
        self.columns = columns = self.layout.columns
        self._measured = [name for name in self.spec.told_names if name in columns]
        given = {name: each for name, each in self.spec.whole.items() if name in columns}
        self._labels = {name: _Labels(each) for name, each in given.items() if each.is_label}
        numeric = [*(name for name in given if name not in self._labels), *self._measured]
        sources = {name: [columns[name]] for name in numeric}
        for name, replicates in self.layout.replicates.items():
            sources[name] = [*sources.get(name, ()), *replicates]
        notation = table.notation([at for each in sources.values() for at in each])
        self._numbers = {
            name: NumberColumn(
                [c for at in each for c in table.column(at)], notation, self._unit(name)
            )
            for name, each in sources.items()
        }
        self._percent_scales: dict[str, int | None] = {}

    def entries(self) -> Iterator[Entry]:
        for row in self.table.rows:
            entry = self.entry(row)
            if entry.trial or entry.params or entry.has_outcome:
                yield entry

    def object_to(self, entry: Entry, name: str | None, why: str) -> None:
        if name in self.columns:
            self.table.object_to_cell(entry.row, self.columns[name], why)
        else:
            self.table.object_to_row(entry.number, f"{name or 'it'} {why}")

    def entry(self, row: Row) -> Entry:
        cells = {name: row[1][index] for name, index in self.columns.items()}
        trial = cells.get(TRIAL, "")
        entry = Entry(row, "" if trial in DASHES else trial, key(cells.get(CAMPAIGN, "")))
        entry.notes = {name: str(row[1][i]) for i, name in self.layout.notes.items() if row[1][i]}
        for name in filter(cells.__contains__, (*self._labels, *self._numbers)):
            try:
                read = self._parameter if name in self.spec.parameters else self._result
                read(entry, name, cells[name])
            except ValueError as why:
                self.object_to(entry, name, str(why))
        for name, columns in self.layout.replicates.items():
            if name not in entry.results:
                self._read_replicates(entry, name, columns)
        self._read_curves(entry)
        self._read_state(entry)
        for name, candidates in self._candidates_by_name.items():
            if candidate := candidates.get(key(cells[name])):
                entry.candidate = (name, candidate)
                entry.params = {
                    n: candidate[n] for n in candidate if n in self.spec.parameters
                } | entry.params
        return entry

    def _read_curves(self, entry: Entry) -> None:
        for name in self.spec.fit.curves if self.spec.fit else ():
            try:
                if cell := entry.notes.pop(name, None):
                    entry.curves |= told_curve(name, cell, self.spec)
            except CampaignError as why:
                self.table.object_to_row(entry.number, str(why))

    def _parameter(self, entry: Entry, name: str, cell: str) -> None:
        if name in self._labels:
            if (label := self._labels[name].read(cell)) is not None:
                entry.params[name] = label
        elif not _is_blank(cell, is_optional=name in self.spec.conditions):
            parameter = self.spec.whole[name]
            entry.params[name] = self._number(name, cell, lambda v: parameter.allows(float(v)))

    def _result(self, entry: Entry, name: str, cell: str) -> None:
        is_needed = name in self.spec.awaited_names
        is_optional = not is_needed or self._has_ended_early(entry)
        is_answer = key(cell) in map(key, self.spec.labels_of(name))  # which may be `fail`
        if (why := None if is_answer else failure(cell)) and is_needed:
            entry.error = why
        elif why:
            entry.notes[name] = cell
        elif _is_blank(cell, is_optional) or cell.casefold() in UNTRIED:
            return
        elif labels := self.spec.labels_of(name):
            entry.notes[name] = _answer(cell, labels)
            entry.results[name] = Decimal(labels[entry.notes[name]])
        elif side_of(cell) and name in self.spec.result_names:
            entry.results[name], entry.notes[name] = self._limit(name, cell), str(cell)
        elif name in self.spec.context and not split(cell)[0]:
            entry.notes[name] = str(cell)
        else:
            try:
                entry.results[name] = self._number(name, cell)
            except ValueError as mistake:
                advice = f" {RESULT_ADVICE}" * str(mistake).startswith("is not a number")
                raise ValueError(f"{mistake}{advice}") from None

    def _limit(self, name: str, cell: str) -> Decimal:
        """The 0.05 of <0.05."""
        if key(limit := beyond_the_sign(cell)) != "lod":
            return self._number(name, limit)
        if name not in self.spec.results or (lod := self.spec.results[name].lod) is None:
            raise ValueError(f"needs its limit. Write <0.05, or give results.{name} a `lod`.")
        return Decimal(repr(lod))

    def _read_replicates(self, entry: Entry, name: str, columns: Sequence[int]) -> None:
        """Their mean and its standard error. The readings themselves are kept as notes."""
        readings: dict[int, Entry] = {}
        for column in columns:
            try:
                self._result(reading := Entry(entry.row), name, entry.row[1][column])
            except ValueError as why:
                self.table.object_to_cell(entry.row, column, str(why))
            else:
                readings[column] = reading
        numbers = {at: each.results[name] for at, each in readings.items() if each.results}
        if not numbers:
            entry.error = entry.error or next(
                (e.error for e in readings.values() if e.error), None
            )
            return
        is_odd = (
            odd_one_out(np.array(list(map(float, numbers.values())))) if len(numbers) > 2 else ()
        )
        for column in list(compress(numbers, is_odd)):
            self.table.notices.append(
                f"Row {entry.number}: {self.table.header[column]} is {numbers.pop(column)}, far "
                "from its replicates, and is left out of the mean. Is it a slip?"
            )
        entry.results[name] = Decimal(f"{fmean(numbers.values()):.12g}")
        if len(texts := {readings[at].notes.get(name) for at in numbers}) == 1 and all(texts):
            entry.notes[name] = str(texts.pop())  # all are the same bound
        elif len(numbers) > 1:
            error = stdev(map(float, numbers.values())) / len(numbers) ** 0.5
            entry.results.setdefault(f"{name}_se", Decimal(f"{error:.6g}"))

    def _has_ended_early(self, entry: Entry) -> bool:
        state = "" if self.layout.state is None else entry.row[1][self.layout.state]
        return bool(failure(state)) or key(state) in FAILED | PRUNED | UNFINISHED

    def _read_state(self, entry: Entry) -> None:
        layout, cells = self.layout, entry.row[1]
        state = "" if layout.state is None else cells[layout.state]
        is_ours = entry.campaign == self.state.id or (
            entry.trial_id in self.state.open and not entry.campaign
        )
        if why := failure(state):
            entry.error = entry.error or (layout.error is not None and cells[layout.error]) or why
        elif key(state) in FAILED:
            entry.error = entry.error or str(state)
        elif key(state) in PRUNED and not is_ours:
            entry.is_pruned, entry.error = True, None
        elif key(state) in ("withdrawn", "pruned") or (key(state) in UNFINISHED and not is_ours):
            entry.results, entry.error = {}, None  # what it shows so far is not its result

    def _number(
        self, name: str, cell: str, fits: Callable[[Decimal], bool] | None = None
    ) -> Decimal:
        number = self._numbers[name].read(cell, fits)
        if not is_percentage(cell):
            return number
        if name not in self._percent_scales:
            self._percent_scales[name] = self._percent_scale(name)
        if (scale := self._percent_scales[name]) is not None:
            return number.scaleb(scale)
        if unit := self._unit(name):
            raise ValueError(f"is a percentage, but {name} is in {unit}. Write a plain number.")
        raise ValueError(
            f"is ambiguous: it may be {number} or {number.scaleb(-2)}, since the other values of "
            f'{name} look like fractions. Write a plain number, or declare unit: "%" or max: 1.'
        )

    def _percent_scale(self, name: str) -> int | None:
        """The power of ten that turns the 85 of 85% into the campaign's terms, if it is clear."""
        name = name if name in (*self.spec.parameters, *self.spec.result_names) else name[:-3]
        unit, parameter = self._unit(name), self.spec.whole.get(name)
        if re.search(r"%|percent|pct", f"{unit} {name}", re.IGNORECASE):
            return 0
        declared = self.spec.results.get(name)
        top = parameter.bounds[1] if parameter else declared.max if declared else None
        if top is not None and top <= 1:
            return -2
        if unit or (top is None and self._has_only_fractions(name)):
            return None
        self.table.notices.append(f"Percentages of {name} are read as shown, so 85% is 85.")
        return 0

    def _has_only_fractions(self, name: str) -> bool:
        values = [trial.results.get(name, 0) for trial in self.state.trials.values()]
        for cell in self.table.column(self.columns[name]) if name in self.columns else ():
            with suppress(ValueError):
                values.append(0 if is_percentage(cell) else float(self._numbers[name].read(cell)))
        return 0 < max(map(abs, values), default=0) <= 1

    def _unit(self, name: str) -> str | None:
        return self.spec.unit(name) or self.layout.units.get(name) or None

    @cached_property
    def _candidates_by_name(self) -> dict[str, dict[str, dict[str, Any]]]:
        """For each column that names candidates, such as `compound`: the one for each name."""
        named = {}
        for name in setting_names(self.spec):
            if name in self.columns and name not in self.spec.parameters:
                rows = {key(str(row.get(name))): row for row in self.spec.candidates}
                if len(rows) == len(self.spec.candidates):
                    named[name] = rows
        return named


class _Labels:
    def __init__(self, parameter: ParameterSpec) -> None:
        values, self.named = parameter.values or [], parameter.named
        self.exact = {str(value).strip(): value for value in values}
        spellings = Counter(map(_spelling, self.exact))
        self.loose = {
            _spelling(text): value
            for text, value in self.exact.items()
            if spellings[_spelling(text)] == 1
        }

    def read(self, cell: str) -> Any:
        """The label that is meant, None for none, or else the text, for the record to judge."""
        if cell in self.exact:
            return self.exact[cell]
        if isinstance(cell, Dated | Uncomputed):
            raise ValueError(cell.OBJECTION)
        if self.named and (name := name_of(meaning_of(cell))) in self.named:
            return name
        return self.loose.get(_spelling(cell), None if _is_blank(cell) else str(cell))


def _answer(cell: str, labels: dict[str, float]) -> str:
    """A spreadsheet may turn yes into TRUE, and people write Y."""
    meant = {key(label): label for label in labels}
    for label in labels:
        for words in (YES, NO):
            meant = dict.fromkeys(words if key(label) in words else (), label) | meant
    if key(cell) not in meant:
        raise ValueError(f"is neither {' nor '.join(labels)}.")
    return meant[key(cell)]


def _spelling(label: str) -> str | Decimal:
    """A spreadsheet saves the label 007 as 7, and 1.50 as 1.5."""
    try:
        return number if (number := Decimal(label)).is_finite() else key(label)
    except InvalidOperation:
        return key(label)


def _is_blank(cell: str, is_optional: bool = False) -> bool:
    """Where a value is needed, n/a may mean that it failed or that it is still to come."""
    return not cell or cell in DASHES or (is_optional and key(cell) in NOT_AVAILABLE)
