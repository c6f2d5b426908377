"""Reading an old sheet as its author meant it, without editing the file."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from orchestrator.errors import CampaignError, shown
from orchestrator.tables.cells import key
from orchestrator.tables.grid import TOP_ROWS, Grid, Row
from orchestrator.wording import counted

_SPAN = re.compile(r"\s*(\d{1,9})(?:\s*-\s*(\d{1,9}))?\s*")


def mended(grid: Grid, read: Sequence[str] = (), skip: Sequence[str] = ()) -> Grid:
    """`read` holds TEXT=VALUE or COLUMN:TEXT=VALUE, and `skip` 7,9-12 or COLUMN=TEXT."""
    rows, notices = grid.rows, list(grid.notices)
    for rule in [skip] if isinstance(skip, str) else skip:
        is_skipped = _rows_named(rule, grid)
        kept = [row for row in rows if not is_skipped(row)]
        notices.append(f"Left out {counted(len(rows) - len(kept), 'row')} for --skip {rule}.")
        rows = kept
    for rule in [read] if isinstance(read, str) else read:
        rows, notice = _replaced(rule, replace(grid, rows=rows))
        notices.append(notice)
    return replace(grid, rows=rows, notices=tuple(notices))


def _rows_named(rule: str, grid: Grid) -> Callable[[Row], bool]:
    spans = [_SPAN.fullmatch(part) for part in rule.split(",")]
    if all(spans):
        ends = [(int(span[1]), int(span[2] or span[1])) for span in spans if span]
        return lambda row: any(first <= row[0] <= last for first, last in ends)
    if "=" not in rule:
        raise CampaignError(f"--skip {shown(rule)} must be rows such as 7,9-12, or COLUMN=TEXT.")
    for name, text in _divisions(rule, "="):
        if place := _heading(name, grid):
            header, at = place
            return lambda row: row[0] > header and key(_cell(row, at)) == key(text)
    return lambda row: False


def _replaced(rule: str, grid: Grid) -> tuple[list[Row], str]:
    """Labels may hold = and : themselves, so the rule is divided where it fits the sheet."""
    if "=" not in rule:
        raise CampaignError(f"--read {shown(rule)} must be TEXT=VALUE, such as rt=22.")
    for left, value in _divisions(rule, "="):
        for name, text in [("", left), *_divisions(left, ":")]:
            if places := _places(text, name, grid):
                rows = [(number, list(cells)) for number, cells in grid.rows]
                for index, at in places:
                    cells = rows[index][1]
                    cells += [""] * (at + 1 - len(cells))
                    cells[at] = value
                where = counted(len(places), "cell")
                return rows, f"Read {shown(text)} as {shown(value)} in {where}."
    return grid.rows, f"No cell fits --read {rule}."


def _places(text: str, column: str, grid: Grid) -> list[tuple[int, int]]:
    """The cells that say `text` exactly; if none does, those that do but for case and spacing."""
    place = _heading(column, grid) if column else None
    if not (place or (text and not column)):
        return []
    cells = [
        (index, at, _cell(row, at))
        for index, row in enumerate(grid.rows)
        if not place or row[0] > place[0]
        for at in (place[1:] if place else range(len(row[1])))
    ]
    spellings = {cell for *_, cell in cells}
    wanted = {text} if text in spellings else {s for s in spellings if key(s) == key(text)}
    return [(index, at) for index, at, cell in cells if cell in wanted]


def _heading(name: str, grid: Grid) -> tuple[int, int] | None:
    """The row number and the column of a heading."""
    top = ((n, at, cell) for n, cells in grid.rows[:TOP_ROWS] for at, cell in enumerate(cells))
    return next(((number, at) for number, at, cell in top if key(cell) == key(name)), None)


def _cell(row: Row, at: int) -> str:
    return row[1][at] if at < len(row[1]) else ""


def _divisions(text: str, sign: str) -> Iterator[tuple[str, str]]:
    for match in re.finditer(sign, text):
        yield text[: match.start()].strip(), text[match.end() :].strip()
