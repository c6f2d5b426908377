"""CSV and xlsx files as grids of text."""

import csv
import io
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from orchestrator.errors import CampaignError
from orchestrator.tables import databases
from orchestrator.tables.cells import tidy, unescaped
from orchestrator.tables.grid import TOP_ROWS, Grid, filled_rows, too_large
from orchestrator.tables.mending import mended
from orchestrator.tables.objects import is_json, read_json
from orchestrator.text import decode

LARGEST_FILE = 50_000_000  # bytes
SEPARATORS = "\t;,"  # in a tie the comma loses, since it may be a decimal comma
ZIP_SIGNATURE, OLD_EXCEL_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_grids(
    path: Path,
    sheet: str | None = None,
    encoding: str | None = None,
    read: Sequence[str] = (),
    skip: Sequence[str] = (),
) -> list[Grid]:
    """A grid for each worksheet, or the one of a text file. The path - is standard input."""
    name = "standard input" if str(path) == "-" else path.name
    content = _content(path, sheet)
    return [mended(grid, read, skip) for grid in grids_in(content, name, sheet, encoding)]


def content_of(given: Any, base: Path) -> bytes:
    """Of a file, or of a pandas table as a file. An index of labels is its first column."""
    if hasattr(given, "to_csv"):
        is_named = any(given.index.names) or given.index.dtype.kind not in "iu"
        return given.to_csv(index=is_named).encode()
    return _content(base / given)


def grids_in(
    content: bytes, name: str, sheet: str | None = None, encoding: str | None = None
) -> list[Grid]:
    if len(content) > LARGEST_FILE:
        raise too_large(name, f"{LARGEST_FILE // 1_000_000} MB")
    if content.startswith(OLD_EXCEL_SIGNATURE):
        raise CampaignError(f"{name} is an old .xls file, or has a password. Save it as .xlsx.")
    if content.startswith(ZIP_SIGNATURE):
        from orchestrator.tables.workbooks import read_workbook

        return read_workbook(content, name, sheet)
    if sheet and not content.startswith(b"[{"):  # which is what a database has become
        raise CampaignError(f"{name} is not a workbook, so it has no worksheets. Drop --sheet.")
    text = decode(content, name, encoding)
    if is_json(text):
        return [read_json(text, name)]
    separator = max(SEPARATORS, key=lambda each: _rows_in_agreement(text, each))
    return [Grid(name, filled_rows(_split(text, separator, name), name), separator=separator)]


def located(path: Path) -> tuple[Path, str | None]:
    """The two parts of FILE#NAME. It may begin with sqlite:///, as in Optuna and MLflow."""
    path = Path(re.sub(r".*\bsqlite:[/\\]", "", str(path)))
    file, _, name = path.name.partition("#")
    return (path.with_name(file), name) if file and name and not path.exists() else (path, None)


def _content(path: Path, sheet: str | None = None) -> bytes:
    """Of a database, that of one study or experiment as JSON."""
    path, name = located(path)
    content = _bytes(path)
    is_database = content.startswith(databases.SIGNATURE)
    return databases.as_json(path, name or sheet) if is_database else content


def _bytes(path: Path) -> bytes:
    if str(path) == "-":
        return sys.stdin.buffer.read(LARGEST_FILE + 1)
    try:
        with path.open("rb") as stream:
            return stream.read(LARGEST_FILE + 1)
    except OSError as error:
        is_locked = isinstance(error, PermissionError) and path.is_file()  # as Windows does
        advice = "If it is open in another program, close it" if is_locked else "Check the path"
        raise CampaignError(f"Cannot read {path}: {error.strerror}. {advice}.") from None


def _rows_in_agreement(text: str, separator: str) -> int:
    """How many of the top rows this separator splits into the same number of cells."""
    top = io.StringIO(text[: csv.field_size_limit()], newline="")
    rows = islice(csv.reader(top, delimiter=separator, skipinitialspace=True), TOP_ROWS)
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _split(text: str, separator: str, name: str) -> Iterator[list[str]]:
    # Strict, or else a quotation mark that is never closed would swallow the rows below it.
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 0
    try:
        for row in reader:
            line = reader.line_num
            yield [unescaped(tidy(cell)) for cell in row]
    except csv.Error as error:
        raise CampaignError(
            f"{name}, line {line + 1} is not valid CSV ({error}). "
            'Look for a quotation mark (") that does not enclose a whole cell.'
        ) from None
