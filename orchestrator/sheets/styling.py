"""Writing an xlsx workbook that is pleasant to fill in."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter

from orchestrator.sheets.layout import CAMPAIGN
from orchestrator.spec.model import PlateSpec, Spec
from orchestrator.wording import heading

NARROWEST, WIDEST = 9, 60  # characters
WIDEST_WELL = 30
LINE_HEIGHT, TALLEST = 15, 409  # points
ROWS_MEASURED = 200
_LINE = Side(style="thin", color="BFBFBF")
_CENTRED = Alignment(horizontal="center")
HEADER = {
    "font": Font(name="Calibri", bold=True, color="FFFFFF"),
    "fill": PatternFill("solid", fgColor="1F3864"),
    "alignment": _CENTRED,
}
TO_FILL_IN = {
    "alignment": _CENTRED,
    "fill": PatternFill("solid", fgColor="FFF9E5"),
    "border": Border(left=_LINE, right=_LINE, top=_LINE, bottom=_LINE),
}
IN_A_WELL = {
    "alignment": Alignment(vertical="center", wrap_text=True),
    "border": TO_FILL_IN["border"],
}
TEXT = {"number_format": "@", "alignment": _CENTRED}  # a label typed again stays a label
FAINT = {"alignment": _CENTRED, "font": Font(name="Calibri", size=8, color="808080")}


def workbook_bytes(
    spec: Spec,
    header: Sequence[str],
    rows: Sequence[Sequence[Any]],
    plates: dict[int, dict[str, str]],
) -> bytes:
    book = Workbook(write_only=True)
    sheet = book.create_sheet("trials")
    _fit_to_a_page(sheet)
    for index, name in enumerate(header):
        texts = [heading(name, spec.unit(name)), *(row[index] for row in rows[:ROWS_MEASURED])]
        width = max(len(str(text)) for text in texts) + 3
        sheet.column_dimensions[get_column_letter(index + 1)].width = min(
            max(width, NARROWEST), WIDEST
        )
    sheet.append([_cell(sheet, name, HEADER | _with_unit(spec.unit(name))) for name in header])
    styles = [_style(spec, name) for name in header]
    for row in rows:
        sheet.append([_cell(sheet, *pair) for pair in zip(row, styles, strict=True)])
    for number, wells in plates.items():
        if spec.plate:
            _draw_plate(book.create_sheet(f"plate {number}"), spec.plate, wells)
    stream = BytesIO()
    book.save(stream)
    return stream.getvalue()


def _draw_plate(sheet: Any, plate: PlateSpec, wells: dict[str, str]) -> None:
    _fit_to_a_page(sheet)
    lines = [text.splitlines() for text in wells.values()]
    width = min(max(len(line) for each in lines for line in each) + 2, WIDEST_WELL)
    height = max(sum(1 + len(line) // width for line in each) for each in lines)
    sheet.column_dimensions["A"].width = 4
    for column in range(plate.columns):
        sheet.column_dimensions[get_column_letter(column + 2)].width = width
    sheet.append([_cell(sheet, n or None, HEADER) for n in range(plate.columns + 1)])
    for row in range(plate.rows):
        sheet.row_dimensions[row + 2].height = min(LINE_HEIGHT * height + 6, TALLEST)
        texts = [wells.get(plate.well(row, column)) for column in range(plate.columns)]
        letter = _cell(sheet, plate.well(row, 0).removesuffix("1"), HEADER)
        sheet.append([letter, *(_cell(sheet, text, IN_A_WELL) for text in texts)])


def _fit_to_a_page(sheet: Any) -> None:
    sheet.freeze_panes = "B2"
    sheet.print_title_rows = "1:1"
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = True


def _with_unit(unit: str | None) -> dict[str, Any]:
    """The unit is only displayed, so that programs still find the bare name."""
    literal = "".join(f"\\{character}" for character in f" ({unit})")
    return {"number_format": f"@{literal}"} if unit else {}


def _style(spec: Spec, name: str) -> dict[str, Any]:
    if name in spec.result_names:
        return TO_FILL_IN
    if name in spec.parameters and spec.parameters[name].is_label:
        return TEXT
    return FAINT if name == CAMPAIGN else {"alignment": _CENTRED}


def _cell(sheet: Any, value: Any, style: dict[str, Any]) -> Any:
    is_text = isinstance(value, str)
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value) if is_text else value)
    if is_text:
        cell.data_type = "s"  # or else =A1 would be a formula
    for attribute, setting in style.items():
        setattr(cell, attribute, setting)
    return cell
