"""The kinds of parameter, each a map between the user's values and the interval [0, 1].

A parameter with a finite number of levels gives each level a cell of the interval, so a uniform
number picks a level evenly (or evenly in its logarithm).
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strategies.space.descriptors import Likeness

type Array = NDArray[np.float64]
type Mask = NDArray[np.bool_]
type Value = float | int | str | bool
type Params = dict[str, Value]


@dataclass(frozen=True)
class Parameter(ABC):
    name: str

    @property
    @abstractmethod
    def levels(self) -> int | None:
        """How many values it can take; None if it is continuous."""

    @abstractmethod
    def encode(self, values: Sequence[Any] | Array) -> Array:
        """Positions of values: outside [0, 1] if out of range, NaN if they have none."""

    @abstractmethod
    def decode(self, positions: Array) -> NDArray[Any]:
        """The nearest allowed values."""

    def unrounded(self, positions: Array) -> NDArray[Any]:
        """The inverse of `encode` within the bounds: a number may lie between two levels."""
        return self.decode(positions)

    def snap(self, positions: Array) -> Array:
        """The positions of the nearest allowed values."""
        return self.encode(self.decode(positions))


@dataclass(frozen=True)
class Range(Parameter):
    """Any real number from low to high."""

    low: float
    high: float
    log: bool = False

    @property
    def levels(self) -> int | None:
        return 1 if self.low == self.high else None

    @property
    def edges(self) -> tuple[float, float]:
        """The values at positions 0 and 1."""
        return self.low, self.high

    @cached_property
    def _origin_and_span(self) -> tuple[float, float]:
        first, last = np.log(self.edges) if self.log else self.edges
        return (first, last - first) if last > first else (first - 0.5, 1.0)

    def encode(self, values: Sequence[Any] | Array) -> Array:
        numbers = np.asarray(values, dtype=float)
        if self.log:
            numbers = np.where(numbers == 0, self.low, numbers)  # run before the scale was log
            numbers = np.log(np.where(numbers > 0, numbers, np.nan))
        origin, span = self._origin_and_span
        return (numbers - origin) / span

    def decode(self, positions: Array) -> NDArray[Any]:
        origin, span = self._origin_and_span
        numbers = origin + positions * span
        numbers = (np.exp(numbers) if self.log else numbers).clip(self.low, self.high)
        # The ends are exact, where exp(log(low)) would not be.
        return np.where(positions <= 0, self.low, np.where(positions >= 1, self.high, numbers))


@dataclass(frozen=True)
class Steps(Range):
    """low, low + step, ... up to high: integers, or what a pipette can dispense."""

    step: float = 1
    integer: bool = False

    @cached_property
    def levels(self) -> int:
        return int((_decimal(self.high) - _decimal(self.low)) / _decimal(self.step)) + 1

    @cached_property
    def decimals(self) -> int:
        """Digits after the point that any level needs."""
        exponents = (_decimal(x).normalize().as_tuple().exponent for x in (self.low, self.step))
        return max(0, *(-int(exponent) for exponent in exponents))

    @property
    def edges(self) -> tuple[float, float]:
        below = self.low - self.step / 2
        above = self.low + (self.levels - 0.5) * self.step
        return (max(below, self.low / 2) if self.log else below), above

    def decode(self, positions: Array) -> NDArray[Any]:
        return self.at_level(np.rint((self.unrounded(positions) - self.low) / self.step))

    def unrounded(self, positions: Array) -> NDArray[Any]:
        return super().decode(positions)

    def at_level(self, level: Array) -> NDArray[Any]:
        """The values that lie so many steps above low."""
        numbers = self.low + level.clip(0, self.levels - 1) * self.step
        if self.integer:
            return numbers.astype(np.int64)
        return np.round(numbers, self.decimals) + 0.0  # adding zero turns -0.0 into 0.0


@dataclass(frozen=True)
class Choice(Parameter):
    """One of a list of values."""

    values: tuple[Value, ...]

    @property
    def levels(self) -> int:
        return len(self.values)

    @cached_property
    def centres(self) -> Array:
        return (np.arange(self.levels) + 0.5) / self.levels

    @cached_property
    def _as_array(self) -> NDArray[Any]:
        return np.array(self.values, dtype=object)

    def index(self, positions: Array) -> NDArray[np.intp]:
        """Which of `values` each position stands for."""
        return (positions * self.levels).astype(np.intp).clip(0, self.levels - 1)

    def at_index(self, indices: NDArray[Any]) -> NDArray[Any]:
        return self._as_array[indices.astype(np.intp)]

    def decode(self, positions: Array) -> NDArray[Any]:
        return self.at_index(self.index(positions))

    def snap(self, positions: Array) -> Array:
        return self.centres[self.index(positions)]


@dataclass(frozen=True)
class Ordered(Choice):
    """Listed numbers in rising order, spaced by rank."""

    def encode(self, values: Sequence[Any] | Array) -> Array:
        numbers, listed = np.asarray(values, dtype=float), self._as_array.astype(float)
        beyond = (numbers - numbers.clip(listed[0], listed[-1])) / (np.ptp(listed) or 1.0)
        return np.interp(numbers, listed, self.centres) + beyond

    def unrounded(self, positions: Array) -> NDArray[Any]:
        return np.interp(positions, self.centres, self._as_array.astype(float))


@dataclass(frozen=True)
class Labels(Choice):
    """Values with no order: nearness of their positions means nothing."""

    likeness: Likeness | None = field(default=None, compare=False, repr=False)  # by descriptors

    @cached_property
    def _positions(self) -> dict[Value, float]:
        return dict(zip(self.values, self.centres.tolist(), strict=True))

    def encode(self, values: Sequence[Any] | Array) -> Array:
        return np.array([self._positions.get(value, np.nan) for value in values])


def _decimal(number: float) -> Decimal:
    return Decimal(repr(number))
