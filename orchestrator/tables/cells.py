"""A cell is its text. Names, labels and units are compared as a person would compare them."""

import re
import unicodedata

from orchestrator.wording import printable

DASHES = {"-", "--", "–", "—", "−"}  # how people write that there is nothing
NOT_AVAILABLE = {"na", "n/a", "n.a", "#n/a", "none", "null", "nan"}
UNTRIED = {"pending", "untried", "untested", "not run", "planned", "todo", "to do", "tbd"}
_FAILURE = re.compile(r"fail(?:ed|ure)?(?:[.!]|\s*[-–:,;(]\s*(.*?)\)?)?", re.I | re.S)
_FORMULA = re.compile(r"'*[-=+@].", re.S)
_UNIT_SPELLINGS = {
    **dict.fromkeys(("sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("mins", "minute", "minutes"), "min"),
    **dict.fromkeys(("hr", "hrs", "hour", "hours"), "h"),
    **dict.fromkeys(("equiv", "equivalents"), "eq"),
    "percent": "%",
    "celsius": "c",
}


class Stored(str):
    """A number that a workbook holds as a number, so that its point is a decimal point."""


class Dated(str):
    """What a workbook holds as a date or a time, whatever was typed."""

    OBJECTION = "is a date or a time. Format the cell as text and type it again."


class Uncomputed(str):
    """A formula that was saved without its value, or with a 0 in its place."""

    OBJECTION = (
        "is a formula with no value. Open the file in a spreadsheet program, "
        "recalculate it (Ctrl+Shift+F9, or F9 in Excel) and save it."
    )


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("\0", "").strip().strip("\ufeff\u200b"))


def key(text: str) -> str:
    """The same for two spellings that differ in case, spacing, width or a final full stop."""
    folded = unicodedata.normalize("NFKC", printable(text)).casefold()
    return " ".join(folded.replace("_", " ").split()).removesuffix(".")


def same_unit(one: str, other: str) -> bool:
    def spelling(unit: str) -> str:
        bare = re.sub(r"[\s()\[\]°]|^deg(rees?)?(?=.)", "", key(unit.replace("º", "")))
        return _UNIT_SPELLINGS.get(bare, bare.replace("μ", "u"))

    return spelling(one) == spelling(other)


def failure(text: str) -> str | None:
    """The reason, if this says `failed` or `failed: the vial cracked`."""
    match = _FAILURE.fullmatch(text)
    return match and (match[1] or "failed")


def escaped(text: str) -> str:
    """For a CSV file: with an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text.lstrip()) else text


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
