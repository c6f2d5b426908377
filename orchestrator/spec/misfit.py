"""Targets to match, and the one misfit that joins them: a sum of squared, weighted differences."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_serializer, model_validator

from orchestrator.errors import shown
from orchestrator.spec.fields import Section, shorthand
from orchestrator.spec.parameter import is_number
from strategies.space.parameters import Array

MISFIT = "misfit"
MOST_APART = 4  # targets that stay goals of their own; with more, nearly all trials are on a front
MOST_POINTS = 100_000
LARGEST_RESIDUAL = 1e140  # so that the sum of their squares is finite


def _listed(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(value, list | tuple | range):
        return value
    plain = (each.item() if isinstance(each, np.generic) else each for each in value)
    return [None if isinstance(each, float) and math.isnan(each) else each for each in plain]


Numbers = Annotated[
    list[float | None],
    Field(min_length=1, max_length=MOST_POINTS),
    shorthand(_listed, list[float | None]),
]


class Target(Section):
    """What a result should match: one `value`, or the `values` of a curve."""

    value: float | None = None
    values: Numbers | None = None
    """A null is a gap in the measurements."""
    se: Annotated[Any, shorthand(_listed, float | str | list[float | None])] = None
    """The standard error of the measurement: one number, one for each value, or a column."""
    at: Numbers | None = None
    """Where the values were measured, such as their times."""
    axis: str | None = None
    """What `at` is called. A trial that gives a list of this name is interpolated."""

    file: str | None = None
    """The CSV or xlsx file that holds the curve."""
    column: str | int | None = None
    """Its column of values, if that is not named after the result."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.value is None) == (self.values is None):
            raise ValueError("needs either a value, or the values or the file of a curve.")
        count = len(self.values or [0])
        for key, given in (("se", self.se), ("at", self.at)):
            if isinstance(given, list) and len(given) != count:
                raise ValueError(f"has {count} values but {len(given)} of {key}. Give one each.")
        if not self.kept:
            raise ValueError("has only gaps. Give at least one number.")
        for row in self.kept:
            if self.at and self.at[row] is None:
                raise ValueError(f"has no {self.axis or 'at'} for value {row + 1}. Fill it in.")
            error = self.se[row] if isinstance(self.se, list) else self.se
            if self.se is not None and not (is_number(error) and 0 < error < math.inf):
                raise ValueError(
                    f"has a standard error of {shown(error)} for value {row + 1}. "
                    "Give one above 0, or leave that value out."
                )
        return self

    @model_serializer(mode="wrap")
    def _briefly(self, in_full: Callable[[Self], Any]) -> Any:
        return self.value if self.values is None and self.se is None else in_full(self)

    @cached_property
    def kept(self) -> list[int]:
        """The places of the values that were measured."""
        return [row for row, each in enumerate(self.values or [0]) if each is not None]

    def measured(self, key: Literal["values", "se", "at"]) -> Array:
        """One of its lists, without the gaps."""
        given = self.value if key == "values" and self.values is None else getattr(self, key)
        count = len(self.values or [0])
        return np.broadcast_to(np.array(given, dtype=float), count)[self.kept]


def _target(given: Any) -> Any:
    given = _listed(given)
    if isinstance(given, dict | Target):
        return given
    return {"values" if isinstance(given, list) else "value": given}


TargetSetting = Annotated[Target, shorthand(_target, float | str | list[float] | Target)]


class Unmatched(ValueError):
    """Why a trial's curve cannot be compared with its target."""


class NotFinite(Unmatched):
    """The trial has failed, where any other mismatch is a mistake in the answer's shape."""


class Misfit:
    """Takes a trial's `values`: its results and its notes, among which its curves are."""

    def __init__(self, targets: Mapping[str, Target], units: Mapping[str, str]) -> None:
        self.targets = targets
        self.curves = [name for name, target in targets.items() if target.values]
        self.has_errors = all(target.se is not None for target in targets.values())
        self.wanted = {name: target.measured("values") for name, target in targets.items()}
        self.places = {name: each.measured("at") for name, each in targets.items() if each.at}
        self.scales = self._scales(units)
        self._grids = {name: _grid_names(name, targets[name]) for name in self.curves}
        self.lists = {*self.curves, *(grid for each in self._grids.values() for grid in each)}

    def _scales(self, units: Mapping[str, str]) -> dict[str, Array]:
        """Standard errors; without them, quantities of different kinds count by their size."""
        kinds = defaultdict(list)
        for name, target in self.targets.items():
            series = name if target.values else re.sub(r"[\d.]+", "", name)
            kinds[units.get(name) or series].append(name)
        scales = {}
        for names in kinds.values():
            values = np.concatenate([self.wanted[name] for name in names])
            size = math.hypot(*values) / math.sqrt(len(values)) if len(kinds) > 1 else 1.0
            for name in names:
                target = self.targets[name]
                scales[name] = target.measured("se") if target.se else np.array(size or 1.0)
        return scales

    def of(self, values: Mapping[str, Any]) -> float | None:
        residuals = self.residuals(values)
        return None if residuals is None else float(residuals @ residuals)

    def residuals(self, values: Mapping[str, Any]) -> Array | None:
        """None unless the trial has all that they need."""
        try:
            with np.errstate(over="ignore"):
                parts = [
                    (self.simulated(name, values) - wanted) / self.scales[name]
                    for name, wanted in self.wanted.items()
                ]
        except Unmatched:
            return None
        return np.concatenate(parts).clip(-LARGEST_RESIDUAL, LARGEST_RESIDUAL)

    def simulated(self, name: str, values: Mapping[str, Any]) -> Array:
        """A trial's result at the points of its target."""
        target, given = self.targets[name], values.get(name)
        if target.values is None:
            return _numbers(name, [given])
        curve = _numbers(name, given)
        grids = [each for each in self._grids[name] if isinstance(values.get(each), list)]
        if target.at and grids and (grid := values[grids[0]]) != target.at:
            return _interpolated(name, curve, self._grids[name][-1], grid, self.places[name])
        if len(curve) != len(target.values):
            grid = f", or its own grid as {self._grids[name][-1]}" if target.at else ""
            raise Unmatched(
                f"{name} has {len(curve):,} values, but its target has {len(target.values):,}. "
                f"Give one for each{grid}."
            )
        return curve if len(target.kept) == len(curve) else curve[target.kept]


def _grid_names(name: str, target: Target) -> list[str]:
    return [f"{name}_at", *([target.axis] if target.axis and target.at else [])]


def _numbers(name: str, given: Any) -> Array:
    if not isinstance(given, list):
        kind = NotFinite if given is None or given != given else Unmatched
        raise kind(f"{name} is {shown(given)}, but must be a list of numbers.")
    if set(map(type, given)) <= {int, float} and np.isfinite(array := np.array(given)).all():
        return array.astype(float)
    place, value = next(
        (place, each)
        for place, each in enumerate(given, 1)
        if type(each) not in (int, float) or not math.isfinite(each)
    )
    kind = NotFinite if isinstance(value, float | None) else Unmatched
    raise kind(f"value {place} of {name} is {shown(value)}, not a finite number.")


def _interpolated(name: str, curve: Array, axis: str, given: Any, at: Array) -> Array:
    grid = _numbers(axis, given)
    if len(grid) != len(curve) or not len(grid):
        raise Unmatched(f"{name} has {len(curve):,} values, but {axis} has {len(grid):,}.")
    if len(grid) == len(at) and np.allclose(grid, at, rtol=0, atol=1e-6 * np.ptp(at)):
        return curve
    if not ((np.diff(grid) >= 0).all() or (np.diff(grid) <= 0).all()):
        raise Unmatched(f"{axis} both rises and falls, so {name} cannot be interpolated on it.")
    slack = 1e-6 * np.ptp(at)  # for a grid that was printed with few digits
    if grid.min() > at.min() + slack or grid.max() < at.max() - slack:
        raise Unmatched(
            f"{name} covers {axis} from {grid.min():g} to {grid.max():g}, "
            f"but its target runs from {at.min():g} to {at.max():g}."
        )
    order = np.argsort(grid, kind="stable")
    return np.interp(at, grid[order], curve[order])
