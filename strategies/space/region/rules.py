"""Conditions and known constraints, judged on many points at once.

They are written in the user's units, so this package works on *values*: (n, dimension) arrays
that hold each number as the user sees it, and each label as its index.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from strategies.space.expressions import ExpressionError, Relation
from strategies.space.parameters import Array, Labels, Mask, Ordered, Parameter, Steps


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
        for constraint in self.constraints:
            permitted &= constraint.permits(columns)
        return permitted
