"""Files as people save them give the same result as a clean one, or a message with the cause."""

import io
import re
import unicodedata
from datetime import date
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from orchestrator.tables import files, workbooks
from orchestrator.text import decode

HEADER = "trial,temperature,solvent,yield\n"
ROWS = '1,25.5,THF,85.3\n2,43.2819,"1,4-dioxane",0\n3,70,éther,12.5\n'
CLEAN = HEADER + ROWS
GERMAN = (
    "trial;temperature;solvent;yield\n1;25,5;THF;85,3\n2;43,282;1,4-dioxane;0\n3;70;éther;12,5\n"
)
SAME = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "unicode text": GERMAN.replace(";", "\t").encode("utf-16"),
    "decimal commas": GERMAN,
    "separator line": "sep=;\n" + GERMAN,
    "titles": "Plate 1, Monday\nCampaign,coupling\n\n" + CLEAN + ",,,\n\n",
    "units row": HEADER + "-,[°C],,%\n" + ROWS,
    "second header": HEADER + "TYPE,DATA,DATA,DATA\n" + ROWS,
    "units in the header": "Trial ID,Temperature (deg C), SOLVENT ,Yield [%]\n" + ROWS,
    "units in cells": CLEAN.replace("25.5", "25.5 °C").replace("85.3", "85.3%"),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    "spaces and case": CLEAN.replace("THF,", " thf , ").replace("\n3,", "\n3.0,"),
    "full-width digits": CLEAN.replace("85.3", "８５．３"),
    "reordered": "yield,trial\n12.5,3\n8.53e1,1\n0,2",
    "header again": CLEAN.replace("\n3,", f"\n{HEADER}3,"),
    "group names": "Trial,Conditions,,Yield\n" + CLEAN,
    "totals": CLEAN + "Total,138.8,,97.8\nMean:,46.3,,32.6\n",
    "two units": "trial,temperature (K),temperature (°C),yield\n1,298,25.5,85.3\n2,,,0\n3,,,12.5",
    "trailing commas": HEADER + ROWS.replace("\n", ",\n"),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_of_a_sheet_gives_the_same_record(bench, form):
    bench.tell(SAME[form])
    assert bench.yields == [85.3, 0, 12.5]
    assert bench.values("temperature") == [25.5, 43.281937, 70]
    assert bench.values("solvent") == ["THF", "1,4-dioxane", "éther"]


REFUSED = {
    "empty": ("", "is empty"),
    "no results": ("trial,yeld\n1,5", "no column named yield"),
    "misspelt parameter": ("trial,temprature,yield\n1,30,5", "Did you mean 'temperature'"),
    "column twice": ("trial,yield,Yield\n1,5,6", "two columns are yield"),
    "other unit": ("trial,temperature (K),yield\n1,30,5", "unit 'K'"),
    "other unit below": ("trial,temperature,yield\n,°F,\n1,30,5", "unit '°F'"),
    "other unit in a cell": ("trial,temperature,yield\n1,30 K,5", "not a number in °C"),
    "bare decimal comma": ("trial,yield,notes\n1,85,3,", "row 2: it has 4 cells"),
    "open quote": ('trial,yield,notes\n1,5,"oops\n2,6,', "line 2 is not valid CSV"),
    "old excel": (files.OLD_EXCEL_SIGNATURE + bytes(50), "Save it as .xlsx"),
    "cut short": (files.ZIP_SIGNATURE + bytes(50), "is damaged"),
    "unknown trial": ("trial,yield\n9,5", "'9' is not a trial"),
    "two tables": ("trial,yield\n1,5\n\ntrial,solvent,yield\n2,THF,6", "row 4"),
    "signature": ("trial,yield\n1,5\nchecked,", "'checked' is not a trial"),
    "unknown label": ("trial,solvent,yield\n1,THP,5", "Did you mean 'THF'"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_faulty_sheet_is_refused_with_the_cause(bench, fault):
    content, cause = REFUSED[fault]
    assert cause in bench.refusal(content)


@pytest.mark.parametrize(
    "text",
    [
        "<LOD",
        "~5",
        "5-6",
        "5 ± 1",
        "1_000",
        "10²",
        "n/a",
        "nan",
        "inf",
        "1e999",
        "#DIV/0!",
    ],
)
def test_what_is_not_a_number_is_never_guessed(bench, text):
    assert f"row 2, column yield: {text!r}" in bench.refusal(f"trial,yield\n1,{text}\n2,5")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234", "12,5"], [1.234, 12.5]),
        (["1,234", "1,234.5"], [1234, 1234.5]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1.234", "7"], [1.234, 7]),
        (["0,123", "1\u00a0234,5"], [0.123, 1234.5]),
        (["−2.5", ".5"], [-2.5, 0.5]),
    ],
)
def test_a_column_shows_its_decimal_mark(bench, cells, values):
    bench.tell("trial;yield\n1;{}\n2;{}".format(*cells))
    assert bench.yields[:2] == values


@pytest.mark.parametrize("cells", [("1,234", "7"), ("1,234", "7.5"), ("1.234", "7,5")])
def test_an_ambiguous_number_is_refused(bench, cells):
    assert "may be 1.234 or 1234" in bench.refusal("trial;yield\n1;{}\n2;{}".format(*cells))


@pytest.mark.parametrize(
    ("declared", "value"), [({"unit": "%"}, 85.3), ({"max": 1}, 0.853), ({}, 85.3)]
)
def test_a_percent_cell_is_read_in_the_campaigns_terms(new_bench, workbook, declared, value):
    bench = new_bench(asked=1, results={"yield": declared})
    book = workbook(plate=[["trial", "yield"], [1, 0.853]])
    book.active["B2"].number_format = "0.0%"
    bench.tell(book, "plate.xlsx")
    assert bench.yields == [value]


def test_a_percentage_among_fractions_is_ambiguous(bench):
    assert "may be 85 or 0.85" in bench.refusal("trial,yield\n1,0.4\n2,85%")


def test_a_percent_sign_that_is_only_displayed_does_not_scale(bench, workbook):
    book = workbook(plate=[["trial", "yield"], [1, 85.3]])
    book.active["B2"].number_format = '0.0" %"'
    bench.tell(book, "plate.xlsx")
    assert bench.yields[0] == 85.3


def rewritten(book, *replacements):
    """The bytes of a workbook, as another program might have saved it."""
    plain, changed = io.BytesIO(), io.BytesIO()
    book.save(plain)
    with ZipFile(plain) as source, ZipFile(changed, "w") as target:
        for part in source.namelist():
            content = source.read(part).decode()
            for old, new in replacements:
                content = re.sub(old, new, content)
            target.writestr(part, content)
    return changed.getvalue()


def test_a_formula_is_read_by_its_saved_value_if_that_was_computed(bench, workbook):
    book = workbook(plate=[["trial", "yield"], [1, "=80+5"]])
    zero, flags = ("<v ?/>|<v></v>", "<v>0</v>"), 'fullCalcOnLoad="1"'
    stale = [(zero[0], "<v>7</v>"), (flags, 'calcMode="manual" calcOnSave="0"')]
    for content in (book, rewritten(book, zero), rewritten(book, *stale)):
        assert "column yield: '=80+5' is a formula with no" in bench.refusal(content, "a.xlsx")
    bench.tell(rewritten(book, (zero[0], "<v>85</v>")), "a.xlsx")
    book.active["A2"] = 2
    bench.tell(rewritten(book, zero, (flags, "")), "a.xlsx")
    assert bench.yields == [85, 0, None]


def test_hidden_rows_and_columns_are_read_with_a_notice(bench, workbook):
    book = workbook(plate=[["trial", "yield"], [1, 5], [2, 6]])
    for hidden in (book.active.row_dimensions[3], book.active.column_dimensions["A"]):
        hidden.hidden = True
    rows, columns = bench.tell(book, "a.xlsx").notices
    assert "1 hidden row like the rest: 3." in rows
    assert "1 hidden column like the rest: A." in columns
    assert bench.yields == [5, 6, None]


def test_strict_open_xml_is_read(bench, workbook):
    usual = r"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006"
    strict = [
        (usual, r"purl.oclc.org/ooxml/\1"),
        ("<workbook ", '<workbook conformance="strict" '),
    ]
    bench.tell(rewritten(workbook(plate=[["trial", "yield"], [1, 5]]), *strict), "a.xlsx")
    assert bench.yields[0] == 5


def test_a_number_that_became_a_date_is_refused(bench, workbook):
    book = workbook(plate=[["trial", "yield"], [1, date(2024, 5, 12)]])
    assert "'2024-05-12' is a date" in bench.refusal(book, "plate.xlsx")


def test_the_worksheet_is_found_or_must_be_named(bench, workbook):
    first, second = [["trial", "yield"], [1, 5]], [[], [None, "trial", "yield"], [None, 2, 6]]
    book = workbook(notes=[["The yield is by HPLC"]], monday=first, tuesday=second)
    assert "'monday', 'tuesday'. Name one with --sheet" in bench.refusal(book, "a.xlsx")
    assert "Did you mean 'tuesday'" in bench.refusal(book, "a.xlsx", sheet="tusday")
    bench.tell(book, "a.xlsx", sheet="Tuesday")
    bench.tell(workbook(notes=[["The yield is by HPLC"]], monday=first), "b.xlsx")
    assert bench.yields == [5, 6, None]


def test_another_encoding_can_be_named(bench):
    content = "trial,yield,notes\n1,5,осадок".encode("cp1251")
    assert "Cannot read plate.csv as 'klingon'" in bench.refusal(content, encoding="klingon")
    bench.tell(content, encoding="cp1251")
    assert bench.campaign.trials[0].notes == {"notes": "осадок"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["°C", "0;49.56;x²\n1;54;x²\n3;70.927;€\n4;71.9;½\n", "µL;é\n"])
def test_short_texts_are_decoded_rightly(text, encoding):
    assert decode(text.encode(encoding), "a file") == text


def test_oversized_files_are_refused(bench, monkeypatch):
    assert "limit of 100,000 rows" in bench.refusal("trial,yield\n" + "1,5\n" * 101_000)
    monkeypatch.setattr(workbooks, "LARGEST_UNPACKED", 1_000_000)
    packed = io.BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(2_000_000))
    assert "once unpacked" in bench.refusal(packed.getvalue(), "plate.xlsx")
