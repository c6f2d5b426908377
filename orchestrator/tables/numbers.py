"""Numbers as people write them. A `Decimal` keeps the digits that were shown."""

import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import cached_property, lru_cache

from orchestrator.tables.cells import Dated, Stored, Uncomputed, same_unit

LONGEST_NUMBER = 400  # characters
_SIGNS = str.maketrans("−–－＋．，％’\u00a0\u202f\u2009", "---+.,%'   ")
_NUMBER_AND_REST = re.compile(r"([-+]?[\d., ']*\d\.?(?:e[-+]?\d{1,3}(?!\d))?)\s*(.*)", re.I | re.S)
_OTHER = {".": ",", ",": "."}
_WITH_MARK = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d{{0,2}}([{other} ']\d{{3}})+)(\{mark}\d*)?(e.*)?", re.I)
    for mark, other in _OTHER.items()
}


@lru_cache(maxsize=4096)
def split(text: str) -> tuple[dict[str, Decimal], str]:
    """The number that a text begins with, under each decimal mark that fits, and the rest."""
    match = len(text) <= LONGEST_NUMBER and _NUMBER_AND_REST.fullmatch(text.translate(_SIGNS))
    if not match:
        return {}, text
    readings = {
        mark: Decimal(re.sub(f"[{_OTHER[mark]} ']", "", match[1]).replace(",", "."))
        for mark, form in _WITH_MARK.items()
        if form.fullmatch(match[1])
    }
    return readings, match[2]


def is_numeric(text: str) -> bool:
    readings, rest = split(text)
    return bool(readings) and rest in ("", "%")


def is_percentage(text: str) -> bool:
    return is_numeric(text) and split(text)[1] == "%"


def is_rounding(shown: Decimal, exact: float) -> bool:
    """Whether `exact` gives `shown` when it is rounded to the same last digit."""
    half_a_digit = 0.5 * 10.0 ** min(int(shown.as_tuple().exponent), 300)
    return abs(float(shown) - exact) <= half_a_digit * (1 + 1e-9) + abs(exact) * 1e-14


def is_copy(shown: Decimal, exact: float) -> bool:
    """Whether they differ only in far digits, such as a spreadsheet drops when it saves."""
    return abs(float(shown) - exact) <= abs(exact) * 1e-5 and is_rounding(shown, exact)


class Notation:
    """What some cells reveal about the way that their author writes numbers."""

    def __init__(self, cells: Callable[[], Iterable[str]]) -> None:
        self._cells = cells  # looked at only when a number is in doubt

    @cached_property
    def _clear_cases(self) -> list[tuple[str, str]]:
        typed = {cell for cell in self._cells() if not isinstance(cell, Stored)}
        readings = ((split(cell)[0], cell) for cell in typed)
        return [(mark, cell) for marks, cell in readings if len(marks) == 1 for mark in marks]

    @cached_property
    def decimal_marks(self) -> set[str]:
        return {mark for mark, _ in self._clear_cases}

    @cached_property
    def thousands_marks(self) -> set[str]:
        return {_OTHER[mark] for mark, cell in self._clear_cases if _OTHER[mark] in cell}


class NumberColumn:
    def __init__(self, cells: Sequence[str], sheet: Notation, unit: str | None = None) -> None:
        self.own, self.sheet, self.unit = Notation(lambda: cells), sheet, unit

    def read(self, text: str, fits: Callable[[Decimal], bool] | None = None) -> Decimal:
        """The number as it is shown, or a ValueError that says why there is none."""
        readings, rest = split(text)
        if isinstance(text, Dated | Uncomputed):
            raise ValueError(text.OBJECTION)
        if not readings or (rest not in ("", "%") and not self.unit):
            raise ValueError("is not a number.")
        if rest not in ("", "%") and self.unit and not same_unit(rest, self.unit):
            raise ValueError(f"is not a number in {self.unit}.")
        if any(value.adjusted() > 300 for value in readings.values()):
            raise ValueError("is too large a number.")
        if isinstance(text, Stored) or len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        if mark := self._decimal_mark("," if "," in text.translate(_SIGNS) else "."):
            return readings[mark]
        if fits and len(fitting := list(filter(fits, readings.values()))) == 1:
            return fitting[0]
        small, large = sorted(readings.values(), key=abs)
        raise ValueError(f"is ambiguous: it may be {small} or {large}. Write {small}0 or {large}.")

    def _decimal_mark(self, sign: str) -> str | None:
        """For a number such as 1,234, whose one `sign` may mark decimals or thousands."""
        if self.own.decimal_marks == {sign}:
            return sign
        if sign in self.own.thousands_marks and sign not in self.own.decimal_marks:
            return _OTHER[sign]
        is_usual = sign == "." or sign in self.sheet.decimal_marks
        return sign if is_usual and _OTHER[sign] not in self.sheet.decimal_marks else None
