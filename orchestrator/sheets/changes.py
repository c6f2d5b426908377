"""Telling a value that was run differently from one that is only displayed differently."""

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from orchestrator.journal.trial import Trial
from orchestrator.sheets.entries import Entry, as_value
from orchestrator.spec.model import Spec
from orchestrator.spec.parameter import ParameterSpec, is_number
from orchestrator.tables.numbers import is_copy, is_rounding

# Each is a share of a parameter's range.
ROUNDING_OF_A_COLUMN = 0.02  # the most that display rounding may move a value
ROUNDING_OF_ONE_CELL = 0.005  # in a column whose other cells show far more digits
NEGLIGIBLE_STEP = 0.001
FAR = 0.15

type Pair = tuple[Entry, Trial]


class Changes:
    """Compares the rows of a sheet with the trials that they are about."""

    def __init__(self, spec: Spec, pairs: Sequence[Pair], *, is_displayed: bool) -> None:
        """Values that were typed on the command line are not displayed, and mean what they say."""
        self.spec, self.pairs, self.is_displayed = spec, pairs, is_displayed
        self._last_digit = {
            name: min((_last_digit(entry.params.get(name)) for entry, _ in pairs), default=0)
            for name in spec.parameters
        }
        self.by_row = {
            entry.number: {
                name: value
                for name, value in entry.params.items()
                if not self._shows(name, value, trial.params.get(name))
            }
            for entry, trial in pairs
        }

    def scrambling(self) -> str | None:
        """A sign that the rows no longer belong to their trial ids."""
        if shuffled := [name for name in self.spec.parameters if self._is_shuffled(name)]:
            return (
                f"the values of {', '.join(shuffled)} are those proposed, but in other rows. "
                "Was a column sorted on its own?"
            )
        unfinished = [(entry, trial) for entry, trial in self.pairs if trial.is_open]
        far = sum(self._is_far(*pair) for pair in unfinished)
        if far > max(1, len(unfinished) / 2):
            return (
                f"{far} of {len(unfinished)} rows are far from what was proposed under their ids. "
                "Is this the sheet of another campaign?"
            )
        return None

    def blanks_under_a_change(self) -> Iterator[tuple[Entry, str]]:
        """Empty cells that may mean `as proposed` or, as in merged cells, `as above`."""
        for name in self.spec.parameters:
            replaced = None
            for entry, trial in self.pairs:
                if name in entry.params:
                    is_changed = name in self.by_row[entry.number]
                    replaced = trial.params.get(name) if is_changed else None
                elif replaced is not None and trial.params.get(name) == replaced:
                    yield entry, name

    def _shows(self, name: str, shown: Any, exact: Any) -> bool:
        if not (isinstance(shown, Decimal) and is_number(exact)):
            return as_value(shown) == exact
        parameter = self.spec.whole[name]
        if is_copy(shown, exact) and not _is_a_level(parameter, float(shown)):
            return True
        if not (self.is_displayed and is_rounding(shown, exact)):
            return float(shown) == exact
        if parameter.values or parameter.step or parameter.type == "int":
            if not _is_a_level(parameter, float(shown)):
                return _distance(parameter, float(shown), exact) <= FAR
            is_fine = not parameter.values and parameter.type != "int"
            limit = NEGLIGIBLE_STEP if is_fine else 0
        elif _last_digit(shown) - self._last_digit[name] < 2:
            limit = ROUNDING_OF_A_COLUMN
        else:
            limit = ROUNDING_OF_ONE_CELL
        return _distance(parameter, float(shown), exact) <= limit

    def _is_shuffled(self, name: str) -> bool:
        moved = [
            (entry.params[name], trial.params.get(name))
            for entry, trial in self.pairs
            if name in self.by_row[entry.number]
        ]
        if len(moved) < 2 or any(exact is None for _, exact in moved):
            return False
        order = str if self.spec.whole[name].is_label else float
        given, proposed = (sorted(side, key=order) for side in zip(*moved, strict=True))
        return all(self._shows(name, *pair) for pair in zip(given, proposed, strict=True))

    def _is_far(self, entry: Entry, trial: Trial) -> bool:
        """One oven set differently moves every row, and is no sign of a mix-up."""
        return any(
            _distance(self.spec.whole[name], as_value(value), trial.params[name]) > FAR
            for name, value in self.by_row[entry.number].items()
            if name in trial.params and not self.spec.parameters[name].per_batch
        )


def _last_digit(value: Any) -> int:
    """The power of ten of a number's last digit."""
    return int(value.as_tuple().exponent) if isinstance(value, Decimal) else 0


def _is_a_level(parameter: ParameterSpec, value: float) -> bool:
    if parameter.values:
        return value in parameter.values
    step = parameter.step or (parameter.type == "int")
    return bool(step) and abs(math.remainder(value - parameter.bounds[0], step)) < step * 1e-6


def _distance(parameter: ParameterSpec, one: Any, other: Any) -> float:
    if one == other:
        return 0.0
    if parameter.is_label or (parameter.log and min(one, other) <= 0):
        return math.inf
    low, high, one, other = map(
        math.log if parameter.log else float, (*parameter.bounds, one, other)
    )
    return abs(one - other) / ((high - low) or abs(high) or 1)
