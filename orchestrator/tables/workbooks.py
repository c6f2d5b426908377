"""Reading xlsx workbooks."""

import re
import warnings
from collections.abc import Callable, Iterator
from datetime import date, time, timedelta
from decimal import Decimal
from functools import cache
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from openpyxl import load_workbook

from orchestrator.errors import CampaignError, shown, suggestion
from orchestrator.tables.cells import Dated, Stored, Uncomputed, key, tidy
from orchestrator.tables.files import Grid, filled_rows, too_large

LARGEST_UNPACKED = 150_000_000  # bytes
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')  # in a number format, where % does not scale


def read_workbook(content: bytes, name: str, sheet: str | None) -> list[Grid]:
    """The worksheet that is named, or else all that are visible."""

    @cache
    def book(values: bool) -> Any:
        return load_workbook(BytesIO(content), read_only=True, data_only=values, keep_links=False)

    try:
        if sum(part.file_size for part in ZipFile(BytesIO(content)).filelist) > LARGEST_UNPACKED:
            raise too_large(name, f"{LARGEST_UNPACKED // 1_000_000} MB, once unpacked,")
        with warnings.catch_warnings(action="ignore"):  # about features that hold no values
            return [
                Grid(name, filled_rows(_rows(book, title), name), title)
                for title in _titles(book(False), name, sheet)
            ]
    except CampaignError:
        raise
    except Exception as error:  # a damaged file fails anywhere in the zip and XML readers
        raise CampaignError(
            f"{name} is damaged, or is not an xlsx workbook ({error}). Save it as .xlsx or CSV."
        ) from None


def _titles(book: Any, name: str, sheet: str | None) -> list[str]:
    if sheet is None:
        return [each.title for each in book.worksheets if each.sheet_state == "visible"]
    titles = [each.title for each in book.worksheets]
    if named := [title for title in titles if key(title) == key(sheet)]:
        return named
    raise CampaignError(f"{name} has no worksheet {shown(sheet)}. {suggestion(sheet, titles)}")


def _rows(book: Callable[[bool], Any], title: str) -> Iterator[list[str]]:
    """openpyxl gives formulas or their values. The values are read only if there is a formula."""

    def cells(values: bool) -> Iterator[tuple[int, Any]]:
        book(values)[title].reset_dimensions()  # some programs state them wrongly
        yield from enumerate(book(values)[title].iter_rows())

    computed = cells(True)
    for index, row in cells(False):
        has_formula = any(cell.data_type == "f" for cell in row)
        values = next(each for at, each in computed if at == index) if has_formula else row
        yield [_text(*pair) for pair in zip(row, values, strict=True)]


def _text(written: Any, computed: Any) -> str:
    value = computed.value
    if value is None:
        is_lost = written.data_type == "f" and computed.data_type != "str"
        return Uncomputed(getattr(written.value, "text", written.value)) if is_lost else ""
    if isinstance(value, date | time | timedelta):
        return Dated(str(value).removesuffix(" 00:00:00"))
    if isinstance(value, str | bool):
        return tidy(str(value))
    if "%" in _LITERAL.sub("", computed.number_format):
        return Stored(f"{Decimal(f'{value:.15g}').scaleb(2):f}%")
    return Stored(repr(value).removesuffix(".0"))
