"""A table of the only points that may be tried."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from orchestrator.errors import CampaignError, shown
from orchestrator.tables.cells import Uncomputed, key
from orchestrator.tables.files import read_grids
from orchestrator.tables.numbers import Notation, NumberColumn, is_numeric
from orchestrator.tables.table import Table, find_table, is_mostly_numeric

log = logging.getLogger("orchestrator")
_CODE = re.compile(r"0\d+")  # 007 is a label
_CASE_MAY_MATTER = re.compile(r"\d|^..?$")  # c1ccccc1 is not C1CCCCC1, nor Co CO


def read_candidates(path: Path) -> list[dict[str, Any]]:
    """A dict for each row, with None for an empty cell. A column is numbers only if all of it is.

    Of several worksheets, the one with the most filled cells is read.
    """
    tables = [find_table(grid) for grid in read_grids(path) if grid.rows[1:]]
    if not any(table.rows for table in tables):
        raise CampaignError(f"{path} has no rows under a header. List one candidate in each row.")
    table = max(tables, key=lambda each: len(each.rows) * sum(map(bool, each.header)))
    if tables[1:]:
        log.info("The candidates are read from %s.", table.grid)
    for notice in table.notices:
        log.info("%s: %s", table.grid, notice)
    named = [index for index, name in enumerate(table.header) if name and any(table.column(index))]
    numeric = [index for index in named if _holds_numbers(table, index)]
    notation = table.notation(numeric)
    columns = [
        _numbers(table, index, notation) if index in numeric else _labels(table, index)
        for index in named
    ]
    table.refuse_if_faulty("The candidates cannot be read")
    names = [table.header[index] for index in named]
    rows = (row for row in zip(*columns, strict=True) if row.count(None) < len(row))
    return [dict(zip(names, row, strict=True)) for row in rows]


def usual_spellings(cells: Sequence[str]) -> dict[str, str]:
    """For each label, the commonest way that its column spells it."""
    usual: dict[str, str] = {}
    spellings = {}
    for cell, _ in Counter(filter(None, cells)).most_common():
        first = usual.setdefault(key(cell), str(cell))
        spellings[cell] = str(cell) if _CASE_MAY_MATTER.search(key(cell)) else first
    return {cell: spellings[cell] for cell in cells if cell}


def is_code(text: str) -> bool:
    return bool(_CODE.fullmatch(text))


def _holds_numbers(table: Table, index: int) -> bool:
    cells = list(dict.fromkeys(filter(None, table.column(index))))
    word = next((cell for cell in cells if not is_numeric(cell)), None)
    if word and is_mostly_numeric(cells):
        message = "%s: column %s is read as labels, because it holds %s."
        log.warning(message, table.grid, table.header[index], shown(str(word)))
    return not word and not any(map(is_code, cells))


def _numbers(table: Table, index: int, notation: Notation) -> list[float | None]:
    column = NumberColumn(table.column(index), notation)
    numbers: list[Decimal | None] = []
    for row in table.rows:
        try:
            numbers.append(column.read(row[1][index]) if row[1][index] else None)
        except ValueError as why:
            table.object_to_cell(row, index, str(why))
    is_whole = all(not each or (abs(each) < 2**53 and each % 1 == 0) for each in numbers)
    return [None if each is None else int(each) if is_whole else float(each) for each in numbers]


def _labels(table: Table, index: int) -> list[str | None]:
    for row in table.rows:
        if isinstance(row[1][index], Uncomputed):
            table.object_to_cell(row, index, Uncomputed.OBJECTION)
    cells = table.column(index)
    spellings, first = usual_spellings(cells), dict[str, str]()
    for label in dict.fromkeys(spellings.values()):
        if first.setdefault(key(label), label) != label:
            message = "In %s, %s and %s are taken as two labels."
            log.warning(message, table.header[index], shown(first[key(label)]), shown(label))
    return list(map(spellings.get, cells))
