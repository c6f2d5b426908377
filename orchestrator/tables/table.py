"""Finding the table in a grid: its header, its units and its rows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import pairwise

from orchestrator.errors import CampaignError, shown
from orchestrator.tables.cells import DASHES, NOT_AVAILABLE, UNTRIED, failure, key
from orchestrator.tables.grid import TOP_ROWS, Grid, Row
from orchestrator.tables.numbers import Notation, is_numeric
from orchestrator.wording import counted, printable

MOST_PROBLEMS_LISTED = 1_000
MENDING = (
    "Correct the sheet, or say what a cell means with --read COLUMN:TEXT=VALUE, "
    "or leave rows out with --skip 7,9-12."
)
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|avg|median|sd|std( ?dev)?|stdev):?")
_LIKE_A_VALUE = re.compile(r"[<>≤≥~≈#=]|[-+−]?[.,]?\d(?!/)")  # but 1/s is a unit


class Table:
    """The rows under a header, and whatever has been found wrong with them."""

    def __init__(self, grid: Grid, header_at: int, labels: Collection[str] = ()) -> None:
        """A row that holds one of the `labels` is an experiment, and never units or a total."""
        self.grid = grid
        self.notices = list(grid.notices)
        self._problems: dict[int, dict[int | str, str]] = {}  # by row, and then one for each cell
        self._has_cell_in_doubt = False
        self.header_row, header = grid.rows[header_at]
        # A sheet that grew by pasting has its header again further down.
        rows = [row for row in grid.rows[header_at + 1 :] if row[1] != header]
        if grid.separator == ",":
            self._check_widths(rows, len(header))
        width = max(len(cells) for _, cells in grid.rows[header_at:])
        self.header = _padded([" ".join(name.split()) for name in header], width)
        self.rows = [(number, _padded(cells, width)) for number, cells in rows]
        self.units = [""] * width
        if self.rows and not grid.places and _is_second_header(self.rows, labels):
            self._take_units()
        while self.rows[1:] and _is_summary(self.rows, labels):
            self.notices.append(f"Row {self.rows.pop()[0]} is skipped as a total or an average.")

    def column(self, index: int) -> list[str]:
        return [cells[index] for _, cells in self.rows]

    def notation(self, columns: Collection[int]) -> Notation:
        return Notation(lambda: (cells[index] for _, cells in self.rows for index in columns))

    @cached_property
    def sheet_notation(self) -> Notation:
        return self.notation(range(len(self.header)))

    def object_to_cell(self, row: Row, column: int, why: str) -> None:
        """`why` continues a sentence that begins with the cell's text."""
        number, cells = row
        self._has_cell_in_doubt = True
        place = (
            f"{self.grid.place(number)}, column {self.header[column] or column + 1}"
            if number
            else ""
        )
        subject = shown(str(cells[column])) if cells[column] else "the empty cell"
        line = f"{place or self.header[column]}: {subject} {why}"
        self._problems.setdefault(number, {}).setdefault(column, line)

    def object_to_row(self, number: int, why: str) -> None:
        self._problems.setdefault(number, {})[why] = (
            f"{self.grid.place(number)}: {why}" if number else why
        )

    def is_faulty(self, number: int) -> bool:
        return number in self._problems

    def refuse_if_faulty(self, outcome: str, *, can_be_mended: bool = False) -> None:
        if not self._problems:
            return
        rows = (self._problems[number] for number in sorted(self._problems))
        lines = [printable(line) for row in rows for line in row.values()]
        heading = f"{outcome}: {self.grid} has {counted(len(lines), 'problem')}."
        if len(lines) > MOST_PROBLEMS_LISTED:
            lines[MOST_PROBLEMS_LISTED:] = [f"and {len(lines) - MOST_PROBLEMS_LISTED:,} more"]
        way_out = f"\n{MENDING}" if self.header_row and self._has_cell_in_doubt else ""
        raise CampaignError("\n  ".join([heading, *lines]) + way_out * can_be_mended)

    def _check_widths(self, rows: list[Row], width: int) -> None:
        """Between commas, 85,3 is two cells, and pushes the rest of its row to the right."""
        for number, cells in rows:
            if len(cells) <= width:
                continue
            ends_in_two_integers = re.search(r"(^|,)-?\d+,\d+,*$", ",".join(cells))
            if any(cells[width:]) or ends_in_two_integers:
                self.object_to_row(
                    number,
                    f"it has {len(cells)} cells, but the header has {width}. "
                    "Put quotes round a number or a text that holds a comma.",
                )

    def _take_units(self) -> None:
        number, cells = self.rows.pop(0)
        units = ["" if cell in DASHES else cell.strip("()[] ") for cell in cells]
        [(commonest, count)] = Counter(units).most_common(1)
        if not (commonest.isalpha() and len(commonest) > 3 and count > len(units) / 2):
            self.units = units  # unless one word, such as DATA, stands under most of the names
        self.notices.append(f"Row {number} is read as part of the header, not as an experiment.")


def find_table(grid: Grid, *, names_may_repeat: bool = False) -> Table:
    """The table of a sheet whose column names are not known beforehand."""
    top = list(dict.fromkeys(tuple(cells) for _, cells in grid.rows[:TOP_ROWS]))
    occurrences = Counter(place for cells in top for place in enumerate(cells))

    def names_in(cells: Sequence[str]) -> int:
        once = {cell for at, cell in enumerate(cells) if occurrences[at, cell] == 1}
        has_unnamed_index = not cells[0] and all(cells[1:])
        return sum(bool(cell) and not is_numeric(cell) for cell in once) + has_unnamed_index

    scores = [names_in(cells) for _, cells in grid.rows[:TOP_ROWS]]
    table = Table(grid, scores.index(max(scores)))
    if _lacks_header(table):
        why = "it holds numbers, so there is no header row. Add one that names each column."
        table.object_to_row(grid.rows[0][0], why)
        return table
    if table.header_row != grid.rows[0][0]:
        table.notices.insert(0, f"Row {table.header_row} is read as the header.")
    names = Counter(key(name) for name in table.header if name)
    for name in table.header:
        if names[key(name)] > 1 and not names_may_repeat:
            table.object_to_row(table.header_row, f"two columns are named {name}. Rename one.")
    return table


def only_table(tables: Sequence[Table]) -> Table:
    if len(tables) > 1:
        titles = ", ".join(repr(table.grid.worksheet) for table in tables)
        raise CampaignError(
            f"{tables[0].grid.file} has several worksheets that could be meant: {titles}. "
            "Name one with --sheet."
        )
    return tables[0]


def is_mostly_numeric(cells: Sequence[str]) -> bool:
    filled = {cell: count for cell, count in Counter(cells).items() if says_something(cell)}
    numbers = sum(count for cell, count in filled.items() if is_numeric(cell.lstrip("<>≤≥= ")))
    return 2 * numbers > sum(filled.values())


def says_something(cell: str) -> bool:
    """Whether it is a value, and not a way of saying that there is none."""
    return bool(cell) and not (cell in DASHES or failure(cell) or cell.casefold() in UNTRIED)


def _lacks_header(table: Table) -> bool:
    """Whether a number stands where each column of numbers should have its name."""
    top = zip(table.header, *(cells for _, cells in table.rows[:TOP_ROWS]), strict=True)
    names = [name for name, *cells in top if name and is_mostly_numeric(cells)]
    is_value = [is_numeric(name) or not says_something(name) for name in names]
    return bool(names) and all(is_value) and not _is_a_scale(names)


def _is_a_scale(names: list[str]) -> bool:
    """Columns counted as pandas does, or many at even steps, such as wavelengths."""
    try:
        steps = {round(b - a, 6) for a, b in pairwise(map(float, names))}
    except ValueError:
        return False
    is_count = len(names) > 2 and names == list(map(str, range(len(names))))
    return is_count or (len(names) > 4 and len(steps) == 1 and 0 not in steps)


def _padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))


def _is_second_header(rows: list[Row], labels: Collection[str]) -> bool:
    """Words above columns of numbers, in a row with nothing that an experiment would have."""
    below = zip(*(cells for _, cells in rows[1:TOP_ROWS]), strict=True)
    filled = [(cell, column) for cell, column in zip(rows[0][1], below, strict=False) if cell]
    words = [
        pair for pair in filled if pair[0] not in DASHES and key(pair[0]) not in NOT_AVAILABLE
    ]
    return any(is_mostly_numeric(column) for _, column in words or filled) and not any(
        _LIKE_A_VALUE.match(cell) or failure(cell) or cell in column or key(cell) in labels
        for cell, column in words or filled
    )


def _is_summary(rows: list[Row], labels: Collection[str]) -> bool:
    """Whether the last row begins with a word such as `Total`, which no other row has there."""
    at, word = next((at, cell) for at, cell in enumerate(rows[-1][1]) if cell)
    return (
        bool(_SUMMARY.fullmatch(key(word)))
        and key(word) not in labels
        and all(cells[at] != word for _, cells in rows[:-1])
    )
