"""Reading xlsx workbooks."""

import re
import warnings
from collections.abc import Callable, Iterator
from datetime import date, time, timedelta
from decimal import Decimal
from functools import cache
from io import BytesIO
from typing import Any
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.utils import get_column_letter

from orchestrator.errors import CampaignError, shown, suggestion
from orchestrator.tables.cells import Dated, Stored, Uncomputed, key, tidy
from orchestrator.tables.grid import TOP_ROWS, Grid, Row, filled_rows, too_large
from orchestrator.wording import counted

LARGEST_UNPACKED = 150_000_000  # bytes
MOST_COLUMNS = 16_384  # in any worksheet
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')  # in a number format, where % does not scale
_HIDDEN = re.compile(rb"""<(?:\w+:)?(row|col)\s(?=[^<>]*\bhidden=["'](?:1|true))([^<>]*)>""")
_POSITION = re.compile(rb"""\b(?:r|min|max)=["'](\d+)""")
_STRICT = b"http://purl.oclc.org/ooxml/"
_USUAL_NAMESPACES = {
    b"spreadsheetml/main": b"spreadsheetml/2006/main",
    b"officeDocument/relationships": b"officeDocument/2006/relationships",
}


def read_workbook(content: bytes, name: str, sheet: str | None) -> list[Grid]:
    """The worksheet that is named, or else all that are visible."""

    @cache
    def book(values: bool) -> Any:
        return load_workbook(BytesIO(content), read_only=True, data_only=values, keep_links=False)

    def grid(title: str) -> Grid:
        rows = filled_rows(_rows(book, title, is_placeholder), name)
        xml = ZipFile(BytesIO(content)).read(book(False)[title]._worksheet_path)
        return Grid(name, rows, title, notices=tuple(_hidden(xml, rows)))

    try:
        archive = ZipFile(BytesIO(content))
        if sum(part.file_size for part in archive.filelist) > LARGEST_UNPACKED:
            raise too_large(name, f"{LARGEST_UNPACKED // 1_000_000} MB, once unpacked,")
        if _STRICT in archive.read("_rels/.rels"):
            content = _from_strict(archive)
        is_placeholder = _placeholders(archive)
        with warnings.catch_warnings(action="ignore"):  # about features that hold no values
            return list(map(grid, _titles(book(False), name, sheet)))
    except CampaignError:
        raise
    except Exception as error:  # a damaged file fails anywhere in the zip and XML readers
        raise CampaignError(
            f"{name} is damaged, or is not an xlsx workbook ({error}). Save it as .xlsx or CSV."
        ) from None


def _from_strict(archive: ZipFile) -> bytes:
    """Strict Open XML has the same cells under other namespaces, which openpyxl does not know."""
    stream = BytesIO()
    with ZipFile(stream, "w") as usual:
        for part in archive.namelist():
            xml = archive.read(part)
            for old, new in _USUAL_NAMESPACES.items():
                xml = xml.replace(_STRICT + old, b"http://schemas.openxmlformats.org/" + new)
            usual.writestr(part, xml)
    return stream.getvalue()


def _placeholders(archive: ZipFile) -> Callable[[Any], bool]:
    """Which saved values of formulas were never computed. openpyxl misreports these flags."""
    links = fromstring(archive.read("_rels/.rels"))
    [main] = (each for each in links if each.attrib["Type"].endswith("/officeDocument"))
    found = fromstring(archive.read(main.attrib["Target"].lstrip("/"))).find("{*}calcPr")
    flags = {} if found is None else found.attrib
    if flags.get("calcMode") == "manual" and flags.get("calcOnSave") in ("0", "false"):
        return lambda value: True
    # A script that cannot compute saves 0, and asks whoever opens the file to do it.
    return lambda value: value == 0 and flags.get("fullCalcOnLoad") in ("1", "true")


def _hidden(xml: bytes, rows: list[Row]) -> Iterator[str]:
    """A notice for what is read although its author may not see it."""
    filled = {
        b"row": {number for number, _ in rows},
        b"col": {at for _, cells in rows[:TOP_ROWS] for at, cell in enumerate(cells, 1) if cell},
    }
    hidden: dict[bytes, list[int]] = {b"row": [], b"col": []}
    for kind, attributes in _HIDDEN.findall(xml) if b"hidden=" in xml else ():
        ends = list(map(int, _POSITION.findall(attributes))) or [0]
        span = range(min(ends), min(max(ends), min(ends) + MOST_COLUMNS) + 1)
        hidden[kind] += filled[kind].intersection(span)
    if numbers := sorted(hidden[b"row"]):
        yield (
            f"Read {counted(len(numbers), 'hidden row')} like the rest: {shown(numbers)[1:-1]}. "
            "To leave rows out, use --skip."
        )
    if letters := [get_column_letter(at) for at in sorted(hidden[b"col"])]:
        yield f"Read {counted(len(letters), 'hidden column')} like the rest: {', '.join(letters)}."


def _titles(book: Any, name: str, sheet: str | None) -> list[str]:
    if sheet is None:
        return [each.title for each in book.worksheets if each.sheet_state == "visible"]
    titles = [each.title for each in book.worksheets]
    if named := [title for title in titles if key(title) == key(sheet)]:
        return named
    raise CampaignError(f"{name} has no worksheet {shown(sheet)}. {suggestion(sheet, titles)}")


def _rows(
    book: Callable[[bool], Any], title: str, is_placeholder: Callable[[Any], bool]
) -> Iterator[list[str]]:
    """openpyxl gives formulas or their values. The values are read only if there is a formula."""

    def cells(values: bool) -> Iterator[tuple[int, Any]]:
        book(values)[title].reset_dimensions()  # some programs state them wrongly
        yield from enumerate(book(values)[title].iter_rows())

    computed = cells(True)
    for index, row in cells(False):
        has_formula = any(cell.data_type == "f" for cell in row)
        values = next(each for at, each in computed if at == index) if has_formula else row
        yield [_text(*pair, is_placeholder) for pair in zip(row, values, strict=True)]


def _text(written: Any, computed: Any, is_placeholder: Callable[[Any], bool]) -> str:
    value = computed.value
    is_lost = value is None and computed.data_type != "str"
    if written.data_type == "f" and (is_lost or is_placeholder(value)):
        return Uncomputed(getattr(written.value, "text", written.value))
    if value is None:
        return ""
    if isinstance(value, date | time | timedelta):
        return Dated(str(value).removesuffix(" 00:00:00"))
    if isinstance(value, str | bool):
        return tidy(str(value))
    if "%" in _LITERAL.sub("", computed.number_format):
        return Stored(f"{Decimal(f'{value:.15g}').scaleb(2):f}%")
    return Stored(repr(value).removesuffix(".0"))
