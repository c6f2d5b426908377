"""Guessing what the columns of a table of past experiments are."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import combinations, pairwise
from statistics import median

from orchestrator.errors import CampaignError, shown, suggestion
from orchestrator.sheets.layout import CAMPAIGN, DETAILS, TRIAL
from orchestrator.tables.candidates import is_code
from orchestrator.tables.cells import DASHES, Dated, key
from orchestrator.tables.numbers import Notation, NumberColumn, is_percentage
from orchestrator.tables.table import Table, is_mostly_numeric

GAINS = re.compile(r"\b(yield|yld|selectivity|purity|conversion|ee|ton|score|accuracy)\b")
LOSSES = re.compile(r"\b(loss|error|cost|impurity|impurities|defects?|waste|toxicity|rmse)\b")
BOOKKEEPING = re.compile(
    r"\b(id|date|notes?|comments?|remarks?|operator|status)\b"
    r"|^(entry|index|run|no|#|exp|experiment|sample|well|plate|vial|unnamed: \d+)$"
    r"|\b(overall|run|reaction|experiment|sample|batch|entry) (number|no)$"
)
FILLED_SHARE = 0.8  # a column with more gaps is not a parameter
FEW_ROWS = 12  # with more, text that never repeats is a name and not a label
MIXTURE_TOLERANCE = Decimal("0.01")  # of the total
LARGEST_MIXTURE = 20


class Column:
    def __init__(self, table: Table, index: int, notation: Notation) -> None:
        self.index, self.name, cells = index, table.header[index], table.column(index)
        self.is_numeric = is_mostly_numeric(cells) and not any(map(is_code, cells))
        self.filled = [cell for cell in cells if cell and not (self.is_numeric and cell in DASHES)]
        self.labels = set(self.filled)
        self.rows = len(cells)
        is_percent = self.is_numeric and any(map(is_percentage, self.filled))
        self.unit = table.units[index] or ("%" if is_percent else "")
        self.numbers: dict[int, Decimal] = {}  # by row; the import objects to the other cells
        reader = NumberColumn(cells, notation, self.unit)
        for row, cell in enumerate(cells if self.is_numeric else ()):
            try:
                self.numbers[row] = reader.read(cell)
            except ValueError:
                continue

    @property
    def is_bookkeeping(self) -> bool:
        numbers = list(self.numbers.values())
        counts_rows = len(numbers) > 3 and all(b - a == 1 for a, b in pairwise(numbers))
        is_a_name = not self.is_numeric and len(self.labels) == self.rows > FEW_ROWS
        is_a_date = any(isinstance(cell, Dated) for cell in self.filled)
        is_named_so = bool(BOOKKEEPING.search(key(self.name))) and (
            self.is_numeric or "id" not in key(self.name).split() or len(self.labels) == self.rows
        )
        return is_named_so or (counts_rows and self.index == 0) or is_a_name or is_a_date

    @property
    def was_varied(self) -> bool:
        distinct = set(self.numbers.values()) if self.is_numeric else self.labels
        return len(distinct) > 1 and len(self.filled) >= FILLED_SHARE * self.rows

    def range(self) -> dict[str, str]:
        """From the least value to the greatest, in steps of the last digit that people used."""
        numbers = list(self.numbers.values()) or [Decimal(0)]
        low, high = min(numbers), max(numbers)
        is_log = 0 < low * 100 <= high and median(numbers) < high / 10
        used = min(int(number.normalize().as_tuple().exponent) for number in numbers)
        finest = (low if is_log else high - low).adjusted() - (1 if is_log else 2)
        step = Decimal(1).scaleb(min(0, max(used, finest)))
        ends = math.floor(low / step) * step, math.ceil(high / step) * step
        settings = dict(zip(("min", "max", "step"), (*ends, step), strict=True))
        texts = {name: f"{value.normalize():f}" for name, value in settings.items()}
        return texts | ({"log": "true"} if is_log else {})


@dataclass
class Roles:
    minimize: list[Column]
    maximize: list[Column]
    is_goal_guessed: bool = False
    parameters: list[Column] = field(default_factory=list)
    results: list[Column] = field(default_factory=list)
    notes: list[Column] = field(default_factory=list)
    mixture: tuple[list[Column], int, Decimal] | None = None  # its parts, total and tolerance

    def announcement(self) -> Iterator[str]:
        guess = " (a guess: name the goal with --maximize or --minimize)" * self.is_goal_guessed
        groups = {
            "Minimise": (self.minimize, guess),
            "Maximise": (self.maximize, guess),
            "Parameters": (self.parameters, ""),
            "Other results": (self.results, ""),
            "Kept as notes": (self.notes, ""),
        }
        for role, (columns, remark) in groups.items():
            if columns:
                yield f"{role}: {', '.join(column.name for column in columns)}{remark}"
        if self.mixture:
            parts, total, _ = self.mixture
            yield f"Constraint: {', '.join(part.name for part in parts)} add up to {total}"


def guess_roles(
    table: Table, minimize: Sequence[str], maximize: Sequence[str], parameters: Sequence[str]
) -> Roles:
    """Whatever is not named is guessed."""
    indices = [index for index, name in enumerate(table.header) if name]
    notation = table.notation([i for i in indices if is_mostly_numeric(table.column(i))])
    ours = {TRIAL, CAMPAIGN, *(DETAILS if set(DETAILS) <= set(table.header) else ())}
    columns = [Column(table, i, notation) for i in indices if key(table.header[i]) not in ours]
    roles = Roles(_named(minimize, columns), _named(maximize, columns))
    chosen = _named(parameters, columns)
    if not (roles.minimize or roles.maximize):
        goal = _likely_goal([each for each in columns if each not in chosen], table)
        (roles.minimize if LOSSES.search(key(goal.name)) else roles.maximize).append(goal)
        roles.is_goal_guessed = True
    goals = roles.minimize + roles.maximize
    others = [c for c in columns if c not in goals and not _is_standard_error(c, columns)]
    roles.parameters = chosen or _likely_settings(others, min(goal.index for goal in goals))
    if not roles.parameters:
        raise CampaignError(
            f"No column of {table.grid} looks like a setting that was varied. "
            "Name each with --parameter."
        )
    for column in others:
        if column not in roles.parameters:
            is_result = column.is_numeric and not column.is_bookkeeping
            is_result &= _sounds_measured(column) or column.index > roles.parameters[-1].index
            (roles.results if is_result else roles.notes).append(column)
    roles.mixture = _mixture([each for each in roles.parameters if each.is_numeric])
    return roles


def _likely_settings(columns: list[Column], first_goal: int) -> list[Column]:
    """Those that were varied, on the left of the results if any are."""
    varied = [
        column
        for column in columns
        if column.was_varied
        and not (column.is_bookkeeping or (column.is_numeric and _sounds_measured(column)))
    ]
    return [column for column in varied if column.index < first_goal] or varied


def _named(names: Sequence[str], columns: list[Column]) -> list[Column]:
    by_key = {key(column.name): column for column in columns}
    for name in names:
        if key(name) not in by_key:
            advice = suggestion(name, [column.name for column in columns])
            raise CampaignError(f"The table has no column {shown(name)}. {advice}")
    return list(dict.fromkeys(by_key[key(name)] for name in names))


def _likely_goal(columns: list[Column], table: Table) -> Column:
    """A yield; else the last column that sounds like a result; else the last one of numbers."""
    numeric = [
        column
        for column in columns
        if column.is_numeric and not (column.is_bookkeeping or _is_standard_error(column, columns))
    ]
    if not numeric:
        raise CampaignError(f"{table.grid} has no column of results. Name one with --maximize.")
    filled = [column for column in numeric if 2 * len(column.filled) > column.rows] or numeric
    return max(filled, key=lambda c: ("yield" in key(c.name), _sounds_measured(c), c.index))


def _sounds_measured(column: Column) -> bool:
    return bool(GAINS.search(key(column.name)) or LOSSES.search(key(column.name)))


def _is_standard_error(column: Column, columns: list[Column]) -> bool:
    return any(key(column.name) == f"{key(other.name)} se" for other in columns)


def _mixture(numeric: list[Column]) -> tuple[list[Column], int, Decimal] | None:
    """The longest run of neighbouring columns that add up to 1, or to 100, in every row."""
    spans = [
        (a, b) for a, b in combinations(range(len(numeric) + 1), 2) if 1 < b - a <= LARGEST_MIXTURE
    ]
    for start, end in sorted(spans, key=lambda span: span[0] - span[1]):
        parts = numeric[start:end]
        for total in (1, 100):
            if parts[0].rows > 2 and all(
                m <= total * MIXTURE_TOLERANCE for m in _misses(parts, total)
            ):
                return parts, total, max(_misses(parts, total)).normalize()
    return None


def _misses(parts: list[Column], total: int) -> Iterator[Decimal]:
    for row in range(parts[0].rows):
        yield abs(sum((part.numbers.get(row, Decimal(0)) for part in parts), Decimal(-total)))
