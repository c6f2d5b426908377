"""Which column of a sheet holds which of a campaign's names."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from orchestrator.errors import CampaignError, shown
from orchestrator.sheets.exports import STATE_HEADINGS, translated
from orchestrator.spec.model import Spec
from orchestrator.tables.cells import key, same_unit
from orchestrator.tables.grid import TOP_ROWS, Grid
from orchestrator.tables.table import Table, only_table

TRIAL, CAMPAIGN, BATCH, WELL = "trial", "campaign", "batch", "well"
DETAILS = ("state", "error", "origin", "reason", "started", "ended")  # columns of an export
MISSPELLING = 0.8  # how alike two names must be
_TRIAL_HEADINGS = ("trial id", "trial no", "trial number", "trial #")
_WELL_HEADINGS = (WELL, "well id", "well position")
_REPLICATE = re.compile(r"(.+?)[ _.-]?(?:rep(?:licate)?[ _]?|#)?(\d\d?)((?: ?[(\[].*)?)", re.I)
_NAME_AND_UNIT = re.compile(r"(.+?)(?:\s*\(([^()]*)\)|\s*\[([^\]]*)\]|(?:,| /) (.+)|\s*(%))")


def setting_names(spec: Spec) -> list[str]:
    """The parameters, and the columns that go along with candidates."""
    carried = (name for name in spec.carried_names if name not in spec.result_names)
    return [*(name for name in carried if key(name) not in (TRIAL, CAMPAIGN)), *spec.parameters]


def numbered_columns(header: Sequence[str]) -> dict[str, list[int]]:
    """`OD` for `OD 1`, `OD 2` and so on. `OD 600` and `OD 750` are something else."""
    numbered: dict[str, dict[int, int]] = {}
    for index, heading in enumerate(header):
        if parts := _REPLICATE.fullmatch(heading[:500]):
            numbered.setdefault(parts[1] + parts[3], {})[int(parts[2])] = index
    return {
        stem: list(columns.values())
        for stem, columns in numbered.items()
        if len(columns) > 1 and max(columns) == len(columns)
    }


def detail_heading(detail: str, taken: Iterable[str]) -> str:
    return f"{detail}_of_trial" if detail in map(key, taken) else detail


class Names:
    """Recognises a campaign's names in headings such as `Temperature (°C)`."""

    def __init__(self, spec: Spec) -> None:
        self._results, self._settings = spec.result_names, [TRIAL, *setting_names(spec)]
        self._takes_curves = bool(spec.fit and spec.fit.curves)  # their columns come as notes
        self.all = [TRIAL, CAMPAIGN, *setting_names(spec), *spec.measured_names]
        self._by_key = dict.fromkeys(_TRIAL_HEADINGS, TRIAL) | {key(n): n for n in self.all}
        self._wells = _WELL_HEADINGS if spec.plate else ()

    def find(self, heading: str) -> tuple[str | None, str]:
        """The name, if it is one, and the unit that is written beside it."""
        if name := heading if heading in self.all else self._by_key.get(key(heading)):
            return name, ""
        parts = _NAME_AND_UNIT.fullmatch(heading[:500])
        if parts and (name := self._by_key.get(key(parts[1]))):
            return name, parts[parts.lastindex or 0].strip()
        return None, ""

    def replicates_in(self, cells: Sequence[str]) -> dict[str, list[int]]:
        """For each result that has numbered columns: those."""
        others = [cell if not self.find(cell)[0] else "" for cell in cells]
        named = ((self.find(stem)[0], at) for stem, at in numbered_columns(others).items())
        return {name: columns for name, columns in named if name and name in self._results}

    def found_in(self, cells: Sequence[str]) -> set[str]:
        names = {name for cell in cells if cell and (name := self.find(cell)[0])}
        names |= self.replicates_in(cells).keys()
        return names | {TRIAL for cell in cells if self._wells and key(cell) in self._wells}

    def suffice(self, found: set[str]) -> bool:
        """Whether these make a header: a result, and a trial id or parameter to go with it."""
        has_result = self._takes_curves or not found.isdisjoint(self._results)
        return has_result and not found.isdisjoint(self._settings)


class Layout:
    """The columns of a table. Those that are none of the campaign's names hold notes."""

    def __init__(self, table: Table, spec: Spec) -> None:
        self.table, self.spec = table, spec
        self.columns: dict[str, int] = {}
        self.units: dict[str, str] = {}  # as the sheet states them
        self._assign(names := Names(spec))
        self.replicates = names.replicates_in(table.header)
        others = {
            index: heading or f"column {index + 1}"
            for index, heading in enumerate(table.header)
            if index not in self.columns.values()
        }
        self.state = next((i for i in others if key(others[i]) in STATE_HEADINGS), None)
        self.error: int | None = None
        self.notes = self._without_details(others)
        for index, heading in self.notes.items():
            plain = WELL if key(heading) in _WELL_HEADINGS else key(heading)
            if spec.plate and plain in (WELL, BATCH):
                self.notes[index] = plain
        self._check_spelling()
        self._check_units()

    def _assign(self, names: Names) -> None:
        table = self.table
        found = [(*names.find(heading), index) for index, heading in enumerate(table.header)]
        plain = {
            index: name
            for name, unit, index in found
            if name and (not unit or same_unit(unit, self.spec.unit(name) or ""))
        }
        for name, unit, index in found:
            if name is None or (index not in plain and name in plain.values()):
                continue  # `yield (crude)` beside `yield` is a note
            if self.columns.setdefault(name, index) != index:
                table.object_to_row(table.header_row, f"two columns are {name}. Rename one.")
            self.units[name] = unit or table.units[index]

    def _without_details(self, others: dict[int, str]) -> dict[int, str]:
        """An export says how each trial went. That is no news, and so no note."""
        at = {heading: index for index, heading in others.items()}
        taken = [*self.columns, *(h.removesuffix("_of_trial") for h in at if "_of_trial" in h)]
        details = {detail: at.get(detail_heading(detail, taken)) for detail in DETAILS}
        if None in details.values():
            return others
        self.state, self.error = details["state"], details["error"]
        return {index: name for index, name in others.items() if index not in details.values()}

    def _check_spelling(self) -> None:
        """As a note, a misspelt column would be ignored without a word."""
        wanted = [*self.spec.parameters, *self.spec.result_names, TRIAL]
        missing = {
            key(name): name for name in wanted if name not in self.columns | self.replicates
        }
        for heading in self.notes.values():
            near = get_close_matches(key(heading), missing, 1, MISSPELLING)
            if near and heading not in (BATCH, WELL):
                self.table.object_to_row(
                    self.table.header_row,
                    f"{shown(heading)} is not a name of this campaign. Did you mean "
                    f"{missing[near[0]]!r}? To keep it as a note, give it a less similar name.",
                )

    def _check_units(self) -> None:
        for name, stated in self.units.items():
            if stated and (unit := self.spec.unit(name)) and not same_unit(stated, unit):
                self.table.object_to_row(
                    self.table.header_row,
                    f"{name} is given in the unit {shown(stated)}, but the campaign has it in "
                    f"{unit}. Convert the column, and label it {unit}.",
                )


def results_table(grids: Sequence[Grid], spec: Spec) -> Table:
    """The one table whose header has the campaign's names."""
    names = Names(spec)
    labels = {key(str(v)) for p in spec.whole.values() if p.is_label for v in p.values or ()}
    headers = [_header(translated(grid, names.all)[0], names) for grid in grids if grid.rows]
    if not headers:
        raise CampaignError(f"{grids[0].file if grids else 'The sheet'} is empty.")
    tables = [Table(grid, at, labels) for found, grid, at in headers if names.suffice(found)]
    if tables:
        return only_table([table for table in tables if table.rows] or tables[:1])
    found, grid, at = max(headers, key=lambda header: len(header[0]))
    number, cells = grid.rows[at]
    lacking = spec.result_names if found.isdisjoint(spec.result_names) else [TRIAL]
    raise CampaignError(
        f"{grid} has no column named {' or '.join(lacking)}. Its row {number} has "
        f"{shown([str(cell) for cell in cells if cell])}. A sheet needs a header row with the "
        f"names {', '.join([TRIAL, *spec.parameters, *spec.result_names])}."
    )


def _header(grid: Grid, names: Names) -> tuple[set[str], Grid, int]:
    found = [names.found_in(cells) for _, cells in grid.rows[:TOP_ROWS]]
    at = found.index(next(filter(names.suffice, found), max(found, key=len)))
    while found[at + 1 :] and len(found[at + 1]) > len(found[at]):  # under a row of group names
        at += 1
    return found[at], grid, at
