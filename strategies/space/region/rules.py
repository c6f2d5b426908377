"""Conditions and known constraints, judged on many points at once.

They are written in the user's units, so this package works on *values*: (n, dimension) arrays
that hold each number as the user sees it, and each label as its index.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from strategies.space.expressions import ExpressionError, Relation, tree
from strategies.space.parameters import Array, Labels, Mask, Ordered, Parameter, Steps

MANY = 32  # limits; more than these are handled together
CLEAR = 1e-9  # relative: a gap this wide is no error of rounding


class Planes(NamedTuple):
    """Linear inequalities as one matrix: values @ slopes.T + offsets <= 0."""

    limits: list[Relation]
    slopes: Array
    offsets: Array

    def gaps(self, values: Array) -> Array:
        with np.errstate(all="ignore"):
            return values @ self.slopes.T + self.offsets


class Rules:
    def __init__(
        self,
        parameters: Sequence[Parameter],
        constraints: Sequence[Relation],
        conditions: Mapping[str, Relation],
    ) -> None:
        self.parameters, self.constraints, self.conditions = parameters, constraints, conditions
        self.column_of = {each.name: column for column, each in enumerate(parameters)}

    @cached_property
    def parents_first(self) -> list[str]:
        """The conditional parameters, each after those that its condition names."""
        graph = {name: sorted(condition.names) for name, condition in self.conditions.items()}
        try:
            return [name for name in TopologicalSorter(graph).static_order() if name in graph]
        except CycleError as error:
            raise ExpressionError(
                f"the conditions go round in a circle ({' -> '.join(error.args[1])}); "
                "remove the 'when' of one of these parameters"
            ) from None

    @cached_property
    def is_involved(self) -> Mask:
        """Which parameters bear on a constraint, directly or through a condition."""
        names = {name for constraint in self.constraints for name in constraint.names}
        for name in reversed(self.parents_first):
            if name in names:
                names |= self.conditions[name].names
        return np.array([name in names for name in self.column_of])

    @cached_property
    def _named(self) -> list[Parameter]:
        relations = [*self.constraints, *self.conditions.values()]
        names = set(self.conditions).union(*(relation.names for relation in relations))
        return [each for each in self.parameters if each.name in names]

    def values(self, points: Array) -> Array:
        values = np.empty(points.shape, order="F")
        for column, parameter in enumerate(self.parameters):
            read = parameter.index if isinstance(parameter, Labels) else parameter.decode
            values[:, column] = read(points[:, column])
        return values

    def unrounded_values(self, points: Array) -> Array:
        values = self.values(points)
        for column, parameter in enumerate(self.parameters):
            if isinstance(parameter, Steps):
                values[:, column] = parameter.unrounded(points[:, column])
        return values

    def points(self, values: Array) -> Array:
        points = np.empty(values.shape)
        for column, parameter in enumerate(self.parameters):
            if isinstance(parameter, Labels):
                points[:, column] = parameter.centres[values[:, column].astype(int)]
            else:
                points[:, column] = parameter.encode(values[:, column])
        return points

    @cached_property
    def bounds(self) -> Array:
        """The lowest and the highest values, as two rows."""
        return self.values(np.repeat([[0.0], [1.0]], len(self.parameters), axis=1))

    def rounded(self, values: Array) -> Array:
        """The nearest values that the parameters can take."""
        values = values.clip(*self.bounds)
        for column, parameter in enumerate(self.parameters):
            if parameter.levels and not isinstance(parameter, Labels):
                values[:, column] = parameter.decode(parameter.encode(values[:, column]))
        return values

    def neighbours(self, values: Array, direction: int) -> Array:
        """Each stepped or listed number one level up (1) or down (-1), if there is one."""
        moved = values.copy()
        for column, parameter in enumerate(self.parameters):
            if isinstance(parameter, Ordered):
                position = parameter.encode(values[:, column]) + direction / parameter.levels
                moved[:, column] = parameter.decode(position)
            else:
                moved[:, column] += direction * getattr(parameter, "step", 0)
        return self.rounded(moved)

    def columns(self, values: Array) -> tuple[dict[str, Any], Mask]:
        """What expressions are evaluated on, and which coordinates are active."""
        columns: dict[str, Any] = {}
        for parameter in self._named:
            column = values[:, self.column_of[parameter.name]]
            is_label = isinstance(parameter, Labels)
            columns[parameter.name] = parameter.at_index(column) if is_label else column  # type: ignore[attr-defined]
        active = np.ones(values.shape, dtype=bool)
        for name in self.parents_first:
            holds = active[:, self.column_of[name]] = self.conditions[name].holds(columns)
            columns[name] = np.where(holds, columns[name], np.nan)
        return columns, active

    def permit(self, values: Array) -> Mask:
        """Which rows keep every constraint."""
        columns, _ = self.columns(values)
        permitted = np.ones(len(values), dtype=bool)
        undecided = self.others
        if (planes := self.planes).limits:
            gaps = planes.gaps(values)
            permitted = ~(gaps > self._doubts).any(axis=1)
            is_close = ~(gaps[permitted] < -self._doubts).all(axis=0)
            undecided = [*undecided, *compress(planes.limits, is_close)]
        for constraint in undecided:
            permitted &= constraint.permits(columns)
        return permitted

    @cached_property
    def planes(self) -> Planes:
        """Only if there are many, when evaluating each one's expression is too slow."""
        parts = [part for each in self.constraints for part in each.parts]
        zeros = tree.Scope(dict.fromkeys(self.column_of, 0.0))
        limits, slopes, offsets = [], [], []
        with np.errstate(all="ignore"):
            for part in parts if len(parts) > MANY else ():
                if self._is_plain(part) and (by_name := (term := part.claim.difference).slopes()):  # type: ignore[attr-defined]
                    limits.append(part)
                    slopes.append([by_name.get(name, 0.0) for name in self.column_of])
                    offsets.append(term.evaluate(zeros).value)
        return Planes(limits, np.array(slopes), np.array(offsets))

    @cached_property
    def others(self) -> Sequence[Relation]:
        """The constraints, or the parts of them, that are not among the planes."""
        if not self.planes.limits:
            return self.constraints
        taken = {limit.claim for limit in self.planes.limits}
        return [
            part for each in self.constraints for part in each.parts if part.claim not in taken
        ]

    def _is_plain(self, limit: Relation) -> bool:
        """An inequality between numbers that are always there."""
        named = (self.parameters[self.column_of[name]] for name in limit.names)
        return (
            isinstance(limit.claim, tree.Comparison)
            and not limit.is_equality
            and not any(isinstance(p, Labels) or p.name in self.conditions for p in named)
        )

    @cached_property
    def _doubts(self) -> Array:
        _, slopes, offsets = self.planes
        return CLEAR * np.abs(self.bounds).max(axis=0) @ np.abs(slopes).T + CLEAR * np.abs(offsets)
