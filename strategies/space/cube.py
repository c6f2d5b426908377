"""The search space: the unit cube that strategies work in, one coordinate per parameter."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from strategies.space.expressions import ExpressionError, Relation
from strategies.space.narrowing import Narrowing
from strategies.space.parameters import Array, Choice, Labels, Mask, Parameter, Params, Steps
from strategies.space.region.candidates import Candidates
from strategies.space.region.feasible import FeasibleRegion
from strategies.space.region.rules import Rules

INACTIVE = 0.5  # where a parameter sits while its condition does not hold


class Space:
    """Every method takes and returns points as the rows of an (n, dimension) array.

    The cube holds what may be proposed. Trials may have had other values: `whole` is a space with
    room for those too, and a model works there, on points that `widen` has mapped.
    """

    def __init__(
        self,
        parameters: Sequence[Parameter],
        *,
        per_batch: Collection[str] = (),
        constraints: Sequence[Relation] = (),
        conditions: Mapping[str, Relation] = {},
        candidates: Sequence[Params] | None = None,
        whole: Sequence[Parameter] | None = None,
        guesses: Params | None = None,
    ):
        self.parameters = tuple(parameters)
        self.names = tuple(parameter.name for parameter in parameters)
        self.dimension = len(parameters)
        self.is_label = np.array([isinstance(each, Labels) for each in parameters])
        self.is_continuous = np.array([each.levels is None for each in parameters])
        self.is_per_batch = np.array([name in per_batch for name in self.names])
        self.constraints, self.conditions = tuple(constraints), dict(conditions)
        self.is_constrained = bool(constraints) or candidates is not None
        self._rows, self._guesses = candidates, guesses or {}
        self.is_guessed = np.array([name in self._guesses for name in self.names])
        self._rules = Rules(self.parameters, self.constraints, self.conditions)
        pairs = enumerate(zip(parameters, whole or parameters, strict=True))
        self._narrowed = {column: Narrowing(a, b) for column, (a, b) in pairs if a != b}
        self.whole: Space = (
            Space(whole, conditions=conditions) if whole and self._narrowed else self
        )

    def check(self) -> None:
        """Raise ExpressionError unless the rules make sense and leave something to try."""
        by_name = dict(zip(self.names, self.whole.parameters, strict=True))
        for relation in (*self.constraints, *self.conditions.values()):
            relation.check_types(by_name)
        for name in self._rules.parents_first:
            self._check_condition(name)
        if self._listed and not self._listed.rows:
            raise ExpressionError(
                "no candidate lies within the parameters' ranges and keeps the constraints; "
                "loosen them or add candidates"
            )
        if self.constraints and not self._listed:
            self._region.check()

    @cached_property
    def centre(self) -> Array:
        """Where the best point is likeliest to be: at the user's guess, or else in the middle."""
        guessed = ((each, self._guesses.get(each.name)) for each in self.parameters)
        return np.array([0.5 if at is None else each.encode([at])[0] for each, at in guessed])

    @property
    def candidates(self) -> Array | None:
        """The points of the allowed candidates, each once; None if there is no such list."""
        return self._listed.points if self._listed else None

    @property
    def size(self) -> int | None:
        """An upper bound on the number of distinct points; None if any range is continuous."""
        if self._listed:
            return len(self._listed.rows)
        return math.prod(parameter.levels or 0 for parameter in self.parameters) or None

    def encode(self, rows: Sequence[Params]) -> Array:
        """Points of the user's values. One that not even `whole` has a place for gives NaN."""
        columns = [
            self._narrowed.get(column, each).encode([row.get(each.name) for row in rows])
            for column, each in enumerate(self.parameters)
        ]
        points = np.column_stack(columns)
        # A value that was run stays, even if its condition has changed since.
        return np.where(np.isnan(points), self._park_inactive(points), points)

    def widen(self, points: Array) -> Array:
        """The same points in the cube of `whole`."""
        if not self._narrowed:
            return points
        is_parked = (points == INACTIVE) & ~self.active(points)
        return np.where(is_parked, INACTIVE, self._widened(points))

    def decode(self, points: Array) -> list[Params]:
        """The user's values, rounded, without the inactive parameters."""
        columns = [each.decode(points[:, i]).tolist() for i, each in enumerate(self.parameters)]
        rows = [dict(zip(self.names, row, strict=True)) for row in zip(*columns, strict=True)]
        if self._listed:
            for row, index in zip(rows, self._listed.find(points), strict=True):
                listed = self._listed.rows[index] if index >= 0 else {}
                row.update((name, listed[name]) for name in self.names if name in listed)
        if self.conditions:
            pairs = zip(rows, self.active(points).tolist(), strict=True)
            return [dict(compress(row.items(), active)) for row, active in pairs]
        return rows

    def columns(self, points: Array) -> dict[str, np.ndarray]:
        """The user's values by name, as a `Relation` takes them: NaN where inactive."""
        active = self.active(points)
        return {
            each.name: np.where(active[:, i], each.decode(points[:, i]), np.nan)
            for i, each in enumerate(self.parameters)
        }

    def snap(self, points: Array) -> Array:
        """Where points would really run: inside the cube, rounded, inactive ones at INACTIVE."""
        return self._nearest_candidates(points) if self._listed else self._round(points)

    def active(self, points: Array) -> Mask:
        """Which coordinates of each point belong to a parameter whose condition holds."""
        if not self.conditions:
            return np.ones(points.shape, dtype=bool)
        points = np.nan_to_num(points)
        active = self._rules.columns(self._rules.values(points))[1]
        if self._narrowed and (outside := ~self._is_inside(points)).any():
            active[outside] = self.whole.active(self._widened(points[outside]))
        return active

    def allows(self, points: Array) -> Mask:
        """Which points lie in the cube and keep the known constraints."""
        return self._listed.find(points) >= 0 if self._listed else self._keeps_rules(points)

    def repair(self, points: Array, rng: np.random.Generator, held: Mask | None = None) -> Array:
        """Allowed, snapped points near these. `held` coordinates move only as a last resort."""
        if self._listed:
            return self._nearest_candidates(points, held)
        snapped = self._round(points)
        if not self.constraints:
            return snapped
        return self._round(self._region.repair(snapped, rng, held))

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Allowed, snapped points, spread evenly."""
        if self._listed:
            points = self._listed.points
            return points[rng.choice(len(points), count, replace=count > len(points))]
        if self.constraints:
            return self._round(self._region.sample(count, rng))
        return self._round(rng.random((count, self.dimension)))

    def tangents(self, point: Array) -> tuple[Array, Array]:
        """The known inequalities and equalities near a point, for a gradient method.

        A row holds a distance in the cube, to be kept at most (or exactly) 0, and then its slopes.
        """
        if not self.constraints:
            return np.empty((0, 1 + self.dimension)), np.empty((0, 1 + self.dimension))
        projection = self._region.projection
        rows = projection.tangents(self._rules.unrounded_values(point[None]))
        return rows[~projection.is_equality], rows[projection.is_equality]

    def every_point(self) -> Array:
        """All allowed points, each once. Only for a space whose `size` is small."""
        if self._listed:
            return self._listed.points.copy()
        axes = np.meshgrid(*map(_positions_of_levels, self.parameters), indexing="ij")
        points = np.column_stack([axis.ravel() for axis in axes])
        if self.conditions:
            points = np.unique(self._park_inactive(points), axis=0)
        return points[self._keeps_rules(points)] if self.constraints else points

    @cached_property
    def _region(self) -> FeasibleRegion:
        return FeasibleRegion(self._rules)

    @cached_property
    def _listed(self) -> Candidates | None:
        if self._rows is None:
            return None
        points = self.encode(self._rows)
        allowed = self._keeps_rules(points)
        return Candidates(list(compress(self._rows, allowed)), points[allowed], self.is_label)

    def _nearest_candidates(self, points: Array, held: Mask | None = None) -> Array:
        assert self._listed
        is_listed = self._listed.find(points) >= 0
        return self._listed.nearest(
            np.where(is_listed[:, None], points, self._round(points)), held
        )

    def _round(self, points: Array) -> Array:
        snapped = points.clip(0, 1)
        for column in np.flatnonzero(~self.is_continuous):
            snapped[:, column] = self.parameters[column].snap(snapped[:, column])
        return self._park_inactive(snapped)

    def _park_inactive(self, points: Array) -> Array:
        return np.where(self.active(points), points, INACTIVE) if self.conditions else points

    def _widened(self, points: Array) -> Array:
        widened = points.copy()
        for column, narrowing in self._narrowed.items():
            widened[:, column] = narrowing.widen(points[:, column])
        return widened

    def _is_inside(self, points: Array) -> Mask:
        inside = np.asarray(((points >= 0) & (points <= 1)).all(axis=1))
        for column, narrowing in self._narrowed.items():
            if self.names[column] not in self.conditions:  # or INACTIVE could be taken for one
                inside &= ~narrowing.is_removed(points[:, column])
        return inside

    def _keeps_rules(self, points: Array) -> Mask:
        inside = self._is_inside(points)
        if self.constraints:
            inside[inside] = self._rules.permit(self._rules.values(points[inside]))
        return inside

    def _check_condition(self, name: str) -> None:
        condition = self.conditions[name]
        named = [each for each in self.whole.parameters if each.name in condition.names]
        try:
            FeasibleRegion(Rules(named, [condition], {})).check()
        except ExpressionError:
            raise ExpressionError(
                f"'{name}' would never be used, as no point meets its condition "
                f"'{condition.text}'; change the condition or remove the parameter"
            ) from None


def _positions_of_levels(parameter: Parameter) -> Array:
    if isinstance(parameter, Choice):
        return parameter.centres
    if isinstance(parameter, Steps):
        return parameter.encode(parameter.at_level(np.arange(float(parameter.levels))))
    return np.array([0.5])
