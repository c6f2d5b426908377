"""Long columns of numbers, where only their values matter and gaps are normal."""

from contextlib import suppress

import numpy as np

from orchestrator.tables.cells import NOT_AVAILABLE, Dated, Uncomputed, key
from orchestrator.tables.numbers import NumberColumn
from orchestrator.tables.table import Table, says_something
from strategies.space.parameters import Array

_NO_NUMBER = {*NOT_AVAILABLE, "inf", "-inf", "infinity", "-infinity"}


def read_floats(table: Table, index: int, unit: str | None = None) -> Array:
    """NaN where a cell says that there is no value. Any other text is objected to."""
    cells = table.column(index)
    # Between commas, a point is a decimal point.
    if table.grid.separator == "," and {Dated, Uncomputed}.isdisjoint(map(type, cells)):
        with suppress(ValueError):
            numbers = np.array([cell or "nan" for cell in cells], dtype=float)
            return np.where(np.isfinite(numbers), numbers, np.nan)
    column = NumberColumn(cells, table.sheet_notation, unit)
    numbers = np.full(len(cells), np.nan)
    for at, cell in enumerate(cells):
        if not is_gap(cell):
            try:
                numbers[at] = column.read(cell)
            except ValueError as why:
                table.object_to_cell(table.rows[at], index, str(why))
    return numbers


def is_gap(cell: str) -> bool:
    return not says_something(cell) or key(cell) in _NO_NUMBER
