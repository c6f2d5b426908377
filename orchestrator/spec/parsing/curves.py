"""A curve in a table: its values, where they were taken, and their standard errors."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from orchestrator.errors import CampaignError, shown, suggestion
from orchestrator.tables.cells import DASHES, NOT_AVAILABLE, key
from orchestrator.tables.files import content_of, grids_in
from orchestrator.tables.grid import Grid
from orchestrator.tables.numbers import NumberColumn, is_numeric, split
from orchestrator.tables.table import Table, find_table

type Columns = Mapping[str, list[float | None]]
_ERROR = r"(sem?|sd|std ?(dev|err|error)?|standard (error|deviation)|err(or)?|sigma|uncertainty)"
_LIKE_A_NUMBER = re.compile(r"[-+−]?([\d.,' ]*\d\.?(e[-+]?\d+)?\s*[^\d]*|inf|infinity|nan)", re.I)
_UNNAMED = "column #"
_UNIT = re.compile(r"\s*[(\[（].*[)\]）]$")


@dataclass(frozen=True)
class CurveFile:
    """How to find a trial's curve in a file."""

    name: str
    column: str | int | None
    axis: str | None  # and the length, of its target
    length: int
    others: list[str]  # the names of all the curves

    def read(self, path: Path) -> dict[str, list[float]]:
        """The result, and its own grid if the file has one."""
        columns = read_columns(content_of(path, Path()), path.name)
        axis = self.axis and find_column(columns, self.axis)
        curve = pick_curve(columns, self.name, {"column": self.column, "axis": axis}, self.others)
        found = {self.name: curve["values"]}
        row_numbers = [list(range(first, self.length + first)) for first in (0, 1)]
        if "at" in curve and (axis or curve["at"] not in row_numbers):
            found[f"{self.name}_at"] = curve["at"]
        return {key: [math.nan if v is None else v for v in each] for key, each in found.items()}


def read_columns(content: bytes, name: str) -> Columns:
    """The columns of numbers, with None for a gap. A header is not needed."""
    grids = [_split_at_spaces(grid) for grid in grids_in(content, name) if grid.rows]
    if not grids:
        raise CampaignError(f"{name} is empty.")
    table = _table(max(grids, key=lambda grid: len(grid.rows)))
    numeric = [at for at in range(len(table.header)) if _holds_numbers(table.column(at))]
    notation, columns = table.notation(numeric), dict[str, list[float | None]]()
    for at in filter(table.header.__getitem__, numeric):  # pandas writes an index with no name
        unit = next((split(cell)[1] for cell in table.column(at) if split(cell)[0]), None)
        reader, numbers = NumberColumn(table.column(at), notation, unit), list[float | None]()
        for row in table.rows:
            try:
                numbers.append(None if _is_gap(row[1][at]) else float(reader.read(row[1][at])))
            except ValueError as why:
                table.object_to_cell(row, at, str(why))
        columns[table.header[at]] = numbers
    table.refuse_if_faulty("The curve cannot be read")
    if not (columns and table.rows):
        raise CampaignError(f"{name} has no column of numbers.")
    return columns


def pick_curve(
    columns: Columns, name: str, chosen: Mapping[str, Any] = {}, others: Collection[str] = ()
) -> dict[str, Any]:
    """The `values` of a result, and if there are such columns, its `se`, `at` and `axis`.

    `chosen` may name the `column`, `se` and `axis`. `others` are further results, so no axis.
    """
    named = {
        role: _column(columns, str(chosen[role]))
        for role in ("column", "se", "axis")
        if isinstance(chosen.get(role), str) or (role != "se" and chosen.get(role))
    }
    errors = [each for each in columns if re.fullmatch(rf"(.+ )?{_ERROR}", _bare(each))]
    column = named.get("column") or find_column(columns, name)
    taken = {*errors, *named.values(), column, *(find_column(columns, each) for each in others)}
    rest = [each for each in columns if each not in taken]
    if column is None:
        if not 1 <= len(rest) <= 2 - ("axis" in named):
            raise CampaignError(
                f"none of the columns {shown(list(columns))} is named {name}. "
                "Rename one, or say which it is with `column`."
            )
        column = rest.pop()
    own = rf"(({re.escape(_bare(column))}|{re.escape(key(name))}) )?{_ERROR}"
    errors = [each for each in errors if each != column and re.fullmatch(own, _bare(each))]
    errors, rest = ([n for n in names if set(columns[n]) != {None}] for names in (errors, rest))
    curve: dict[str, Any] = {"values": columns[column]}
    if error := named.get("se") or max(errors, key=len, default=None):
        curve["se"] = columns[error]
    if axis := named.get("axis") or next(iter(rest), None):
        curve["at"] = columns[axis]
        if not axis.startswith(_UNNAMED):
            curve["axis"] = _UNIT.sub("", axis) or axis
    return curve


def find_column(columns: Columns, name: str) -> str | None:
    """Whatever its letter case, and with or without a unit in brackets."""
    return name if name in columns else next((c for c in columns if _bare(c) == _bare(name)), None)


def _column(columns: Columns, name: str) -> str:
    if found := find_column(columns, name):
        return found
    if name.isdecimal() and 1 <= int(name) <= len(columns):
        return list(columns)[int(name) - 1]
    raise CampaignError(f"no column of numbers is named {name}. {suggestion(name, columns)}")


def _bare(heading: str) -> str:
    return key(_UNIT.sub("", heading) or heading)


def _holds_numbers(cells: list[str]) -> bool:
    """So too a column of nothing but NaN, or the axis would be taken for the curve."""
    filled = [cell for cell in cells if not _is_gap(cell)]
    return 2 * sum(bool(_LIKE_A_NUMBER.fullmatch(cell)) for cell in filled) >= len(filled)


def _is_gap(cell: str) -> bool:
    return not cell or cell in DASHES or key(cell) in NOT_AVAILABLE


def _is_value(cell: str) -> bool:
    return is_numeric(cell) or _is_gap(cell) or key(cell).lstrip("+-") in ("inf", "nan")


def _split_at_spaces(grid: Grid) -> Grid:
    """Simulators and instruments often write columns apart by spaces, under a # comment."""
    last = grid.rows[-1][1]
    if len(last) > 1 or len(words := last[0].split()) < 2 or not all(map(_is_value, words)):
        return grid
    rows = [(number, " ".join(cells).lstrip("#% ").split()) for number, cells in grid.rows]
    top = next(at for at, (_, cells) in enumerate(rows) if cells and all(map(_is_value, cells)))
    has_header = top > 0 and len(rows[top - 1][1]) == len(words)
    return replace(grid, rows=rows[top - has_header :], separator=None)


def _table(grid: Grid) -> Table:
    number, first = grid.rows[0]
    if all(map(_is_value, first)):
        header = [f"{_UNNAMED}{place + 1}" for place in range(len(first))]
        return Table(replace(grid, rows=[(number - 1, header), *grid.rows]), 0)
    return find_table(grid)
