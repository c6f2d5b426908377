"""Values that a model sees, and that proposals may not take."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from strategies.space.parameters import Array, Choice, Labels, Mask, Parameter


@dataclass(frozen=True)
class Narrowing:
    """A parameter of which proposals may take only some of the values.

    Those keep their positions in [0, 1], so a search needs to know nothing of the rest. A number
    that is ruled out lies beyond the nearer end, by its distance from that end in `whole`. A label
    that is ruled out lies at 1 plus its position in `whole`.
    """

    allowed: Parameter
    whole: Parameter

    def encode(self, values: Sequence[Any]) -> Array:
        if isinstance(self.allowed, Labels):
            positions = self.allowed.encode(values)
            return np.where(np.isnan(positions), 1 + self.whole.encode(values), positions)
        numbers = np.asarray(values, dtype=float)
        nearest = numbers.clip(*self.allowed.unrounded(np.array([0.0, 1.0])))
        beyond = self.whole.encode(numbers) - self.whole.encode(nearest)
        return np.where(beyond == 0, self.allowed.encode(nearest), (beyond > 0) + beyond)

    def widen(self, positions: Array) -> Array:
        """The positions in `whole` of the same values."""
        inside = np.nan_to_num(positions).clip(0, 1)
        nearest = self.whole.encode(self.allowed.unrounded(inside))
        if isinstance(self.allowed, Labels):
            return np.where(positions <= 1, nearest, positions - 1)
        return nearest + (positions - inside)

    def is_removed(self, positions: Array) -> Mask:
        """Which positions are those of a number that was taken from the middle of a list."""
        return np.isin(positions, self._removed)

    @cached_property
    def _removed(self) -> Array:
        if not (isinstance(self.allowed, Choice) and isinstance(self.whole, Choice)):
            return np.empty(0)
        return self.encode(list(set(self.whole.values) - set(self.allowed.values)))
