"""Rules that all the past experiments kept, and that proposals should keep too."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import combinations

from orchestrator.sheets.drafting.columns import Column

MIXTURE_TOLERANCE = Decimal("0.01")  # of the total
LARGEST_MIXTURE = 20
FEW_COLUMNS = 10  # among so few, the parts of a mixture need not be neighbours
ROWS_SAMPLED = 200
STRAY_SHARE = 0.1  # of the rows may miss the total, as typos do
LEAST_BLENDS = 5  # fewer may add up to a total other than 1 or 100 by chance


@dataclass
class Mixture:
    parts: Sequence[Column]
    total: Decimal

    @property
    def step(self) -> Decimal:
        """One for all parts, so that a proposal can meet the total exactly."""
        digit = Decimal(1).scaleb(int(self.total.normalize().as_tuple().exponent))
        return min(digit, *(part.step for part in self.parts))


@dataclass
class Condition:
    """A parameter has a value just where another has one of `values`, or is `at_least` so much."""

    on: Column
    values: Sequence[str] = ()
    at_least: Decimal | None = None


def find_mixture(numeric: Sequence[Column]) -> Mixture | None:
    """The most columns that add up to one total. Of a total of 1 or 100, weighing may miss."""
    if len(numeric) <= FEW_COLUMNS:
        groups = [list(g) for n in range(2, FEW_COLUMNS + 1) for g in combinations(numeric, n)]
    else:
        spans = combinations(range(len(numeric) + 1), 2)
        groups = [list(numeric[a:b]) for a, b in spans if 1 < b - a <= LARGEST_MIXTURE]
    found = (Mixture(parts, total) for parts in groups if (total := _total(parts)))
    return min(found, key=_rank, default=None)


def _rank(mixture: Mixture) -> tuple[Decimal, int]:
    """A trace of something else fits within the tolerance too, but makes the fit worse."""
    misses = sorted(abs(sum(blend) / mixture.total - 1) for blend in _blends(mixture.parts))
    return round(misses[len(misses) * 3 // 4], 6), -len(mixture.parts)


def _blends(parts: Sequence[Column]) -> set[tuple[Decimal, ...]]:
    count = len(parts[0].cells)
    rows = range(0, count, 1 + count // ROWS_SAMPLED)
    return {tuple(part.numbers.get(row, Decimal(0)) for part in parts) for row in rows}


def _total(parts: Sequence[Column]) -> Decimal | None:
    blends = _blends(parts)
    sums = sorted(sum(blend, Decimal(0)) for blend in blends)
    if len(blends) < 3 or min(map(min, blends)) < 0:
        return None
    widest = max(max(each) - min(each) for each in zip(*blends, strict=True))
    for total in map(Decimal, (1, 100)):
        strays = sum(abs(each - total) > total * MIXTURE_TOLERANCE for each in sums)
        if strays <= STRAY_SHARE * len(sums) and widest > 4 * total * MIXTURE_TOLERANCE:
            return total
    return sums[0] if sums[0] == sums[-1] and len(blends) >= LEAST_BLENDS else None


def are_twins(one: Column, other: Column) -> bool:
    """Whether they say one thing twice: a name and its formula, or seconds and minutes."""
    if one.is_numeric != other.is_numeric or len(one.distinct) < 3:
        return False
    if not one.is_numeric:
        pairs = len(set(zip(one.cells, other.cells, strict=True)))
        return pairs == len(one.distinct) == len(other.distinct) <= len(one.cells) / 3
    if len(one.distinct) < LEAST_BLENDS or one.numbers.keys() != other.numbers.keys():
        return False
    top = max(one.numbers, key=lambda row: abs(one.numbers[row]))
    ratio, near = other.numbers[top] / one.numbers[top], abs(other.numbers[top]) / 1000
    return all(abs(other.numbers[row] - ratio * x) <= near for row, x in one.numbers.items())


def find_condition(
    column: Column, others: Sequence[Column], rows: Sequence[int]
) -> Condition | None:
    """What explains the gaps that `column` has in these rows, if one of the `others` does."""
    gaps = {row for row in rows if column.is_empty_in(row)}
    filled = [row for row in rows if row not in gaps]
    is_declared = column.index in column.export.parameters
    if not filled or len(gaps) < (1 if is_declared else 2):
        return None
    for other in sorted(others, key=lambda each: len(each.distinct)):
        if any(map(other.is_empty_in, filled)):
            continue
        if not other.is_numeric:
            values = list(dict.fromkeys(other.cells[row] for row in filled))
            repeats = is_declared or len(other.distinct) <= len(rows) / 2
            if repeats and {other.cells[row] for row in gaps}.isdisjoint(values):
                return Condition(other, values)
        elif is_declared and all(row in other.numbers for row in rows):
            least = min(other.numbers[row] for row in filled)
            if other.step == 1 and all(other.numbers[row] < least for row in gaps):
                return Condition(other, at_least=least)
    return None
