"""One column of past experiments: its values, and the range that they suggest."""

import math
import re
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from statistics import fmean

from orchestrator.sheets.drafting import vocabulary
from orchestrator.sheets.exports import Export
from orchestrator.tables.candidates import is_code
from orchestrator.tables.cells import DASHES, NOT_AVAILABLE, UNTRIED, Dated, key, same_unit
from orchestrator.tables.numbers import Notation, NumberColumn, is_numeric, is_percentage, split
from orchestrator.tables.table import Table, is_mostly_numeric, says_something

FEW_ROWS = 12  # with more, text that never repeats is a name and not a label
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[a-z]{3,9})[-/. ](\d\d|\d{4}))([ T,].*)?", re.I
)
_SPACED_UNIT = re.compile(r"[-+]?[\d.,]+( [^\W\d][\w/%]*| ?°\w)")  # but 2a is a label


class Column:
    def __init__(self, table: Table, index: int, notation: Notation, export: Export) -> None:
        self.index, self.name, self.cells = index, table.header[index], table.column(index)
        self.export = export
        values = {cell for cell in set(self.cells) if says_something(cell)}
        self.unit = table.units[index] or _shared_unit(values)
        self.is_numeric = not any(map(is_code, values)) and self._holds_numbers(values)
        self.filled = [
            cell for cell in self.cells if (cell in values if self.is_numeric else cell)
        ]
        self.labels = set(self.filled)
        if self.is_numeric and not self.unit and any(map(is_percentage, values)):
            self.unit = "%"
        reader, read = NumberColumn(self.cells, notation, self.unit), {}
        for cell in values if self.is_numeric else ():
            with suppress(ValueError):  # the import objects to such cells
                read[cell] = reader.read(cell)
        self.numbers = {row: read[cell] for row, cell in enumerate(self.cells) if cell in read}

    def _holds_numbers(self, values: set[str]) -> bool:
        if self.index in self.export.parameters:  # a tool makes no typos: 3, 5, None are choices
            return all(map(is_numeric, values))
        known = [cell for cell in self.cells if cell.casefold() not in NOT_AVAILABLE]
        is_untried = not values and any(cell.casefold() in UNTRIED for cell in self.cells)
        return is_untried or is_mostly_numeric(known) or bool(_shared_unit(values))

    @cached_property
    def is_bookkeeping(self) -> bool:
        if self.index in self.export.parameters | self.export.results | self.export.records:
            return self.index in self.export.records
        numbers, name = list(self.numbers.values()), key(self.name)
        counts_rows = len(numbers) > 3 and all(b - a == 1 for a, b in pairwise(numbers))
        never_repeats = not self.is_numeric and len(self.labels) == len(self.filled)
        return (
            vocabulary.sounds_like_bookkeeping(name)
            or ("id" in name.split() and (self.is_numeric or never_repeats))
            or (counts_rows and self.index == 0 and not self.export.tool)
            or (never_repeats and (len(self.filled) > FEW_ROWS or name == "name"))
            or any(isinstance(cell, Dated) or _DATE.fullmatch(cell) for cell in self.labels)
        )

    @property
    def sounds_measured(self) -> bool:
        is_named_so = vocabulary.sounds_measured(self.name) and self.is_numeric
        is_declared = self.index in self.export.results
        return is_declared or (is_named_so and self.index not in self.export.parameters)

    @cached_property
    def distinct(self) -> set[Decimal] | set[str]:
        return set(self.numbers.values()) if self.is_numeric else self.labels

    def is_empty_in(self, row: int) -> bool:
        cell = self.cells[row]
        return not cell or (self.is_numeric and (cell in DASHES or key(cell) in NOT_AVAILABLE))

    @cached_property
    def is_log(self) -> bool:
        """Whether the values are likelier drawn evenly in the logarithm than evenly."""
        numbers = list(map(float, self.numbers.values())) or [0.0]
        low, high = min(numbers), max(numbers)
        if low > 0 and high >= 10 * low and vocabulary.is_rate(self.name):
            return True
        if low <= 0 or high < 100 * low * (1 - 1e-9):
            return False
        span = math.log(high) - math.log(low)
        return fmean(map(math.log, numbers)) + math.log(span) < math.log(high - low)

    @cached_property
    def step(self) -> Decimal:
        """The last digit that people used, but no finer than could matter."""
        numbers = set(self.numbers.values()) or {Decimal(0)}
        low, high = min(numbers), max(numbers)
        used = min(int(number.normalize().as_tuple().exponent) for number in numbers)
        finest = low.adjusted() - 1 if self.is_log else (high - low).adjusted() - 2
        return Decimal(1).scaleb(min(0, max(used, finest)))

    def range(self, shared_step: Decimal | None = None) -> dict[str, str]:
        """From the least value to the greatest. A program needs no step, but may need an int."""
        numbers, step = set(self.numbers.values()) or {Decimal(0)}, shared_step or self.step
        ends = math.floor(min(numbers) / step) * step, math.ceil(max(numbers) / step) * step
        settings = dict(zip(("min", "max", "step"), (*ends, step), strict=True))
        texts = {name: f"{value.normalize():f}" for name, value in settings.items()}
        if self.export.tool and not shared_step:
            del texts["step"]
            if all(number == number.to_integral_value() for number in numbers):
                texts["type"] = "int"
        return texts | ({"log": "true"} if self.is_log and not shared_step else {})


def _shared_unit(values: set[str]) -> str:
    """The h of 2 h, 4 h and 16, if the column is such numbers and nothing else."""
    units = sorted(split(cell)[1] for cell in values if _SPACED_UNIT.fullmatch(cell))
    is_whole = units and len(units) + sum(map(is_numeric, values)) == len(values)
    return units[0] if is_whole and all(same_unit(unit, units[0]) for unit in units) else ""
