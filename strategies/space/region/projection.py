"""Moving points onto the known constraints, by as little as is easily found.

Gauss-Newton steps of least norm treat every number as continuous. Rounding may undo their work,
so a descent by single levels follows. A count has no slope, so it is lowered by leaving the
smallest amounts out. Very many inequalities act as one, their joint distance, which gives the
extrapolated parallel projections of Pierra (1984, Mathematical Programming 28).
Shapes: n points, m constraints, d parameters.
"""

from dataclasses import dataclass

import numpy as np

from strategies.space.expressions import tree
from strategies.space.parameters import Array, Labels, Mask
from strategies.space.region.rules import MANY, Rules

NEWTON_STEPS = 25
JOINT_STEPS = 100  # when inequalities act as one, since each step then does less
OVERSHOOT = 1.9  # of such a step; below 2 it converges, and above 1 it ends inside
SLOPES_AT_ONCE = 4_000_000
LEVEL_STEPS = 25
INSIDE = 1e-9  # how far within an inequality to aim, as a share of the ranges
DIFFERENCE = 1e-7  # the finite-difference step, likewise
TRACE = 1e-12  # an amount this near its lower bound goes there, or x * y == 0 would never hold


@dataclass(frozen=True)
class Residual:
    """One part of a constraint, as a number to bring to 0 (an equality) or below."""

    claim: tree.Claim
    is_equality: bool
    slopes: Array | None  # (d,), if it is linear
    columns: list[int]

    @property
    def is_count(self) -> bool:
        return any(isinstance(node, tree.Count) for node in self.claim.walk())

    def __call__(self, columns: dict[str, Array]) -> Array:
        return self.claim.residual(tree.Scope(columns, sums_skip=True))


class Projection:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        parameters = rules.parameters
        self.is_number = np.array([not isinstance(each, Labels) for each in parameters])
        self.is_continuous = np.array([each.levels is None for each in parameters])
        self.is_log = np.array([getattr(each, "log", False) for each in parameters])
        with np.errstate(all="ignore"):
            parts = [part for each in rules.constraints for part in each.claim.parts()]
            self.residuals = [self._residual(part) for part in parts]
        self.is_equality = np.array([each.is_equality for each in self.residuals])
        self._apart, self._joint = self.residuals, []
        self._is_joined = sum(not each.is_equality for each in self.residuals) > MANY
        if self._is_joined:
            planes = {limit.claim for limit in rules.planes.limits}
            others = [each for each in self.residuals if each.claim not in planes]
            self._apart = [each for each in others if each.is_equality]
            self._joint = [each for each in others if not each.is_equality]
        self._is_exact = np.array(
            [each.is_equality for each in self._apart] + [False] * self._is_joined
        )
        self._counts = [each for each in self.residuals if each.is_count]
        self._is_counted = np.zeros(len(parameters), dtype=bool)
        self._is_counted[[column for each in self._counts for column in each.columns]] = True

    def _residual(self, claim: tree.Claim) -> Residual:
        columns = sorted(self.rules.column_of[name] for name in claim.names)
        if isinstance(claim, tree.Same) and self.is_number[columns].all():
            claim = claim.as_numbers
        if not isinstance(claim, tree.Comparison):
            return Residual(claim, False, None, columns)
        slopes = None
        if by_name := claim.difference.slopes():
            slopes = np.array([by_name.get(name, 0.0) for name in self.rules.column_of])
        return Residual(claim, claim.sign == "==", slopes, columns)

    def __call__(self, values: Array, free: Mask) -> Array:
        """Rounded values, most of them permitted. Only `free` (d,) coordinates move."""
        free = free & self.is_number & self.rules.is_involved
        size = 1 + SLOPES_AT_ONCE // (len(self._is_exact) * max(len(free), len(self._is_exact)))
        chunks = np.split(values, range(size, len(values), size))
        return np.vstack([self._project(chunk, free) for chunk in chunks])

    def _project(self, values: Array, free: Mask) -> Array:
        with np.errstate(all="ignore"):
            ideal = self._newton(values, free)
            if self._counts:
                ideal = self._newton(self._thinned(ideal, free), free)
            if self.is_continuous[free].all():
                return ideal
            values = self._newton(self.rules.rounded(ideal), free & self.is_continuous)
            return self._descend_levels(values, ideal, free & ~self.is_continuous)

    def tangents(self, values: Array) -> Array:
        """For one row of values, each constraint's residual and then its slopes in the cube."""
        with np.errstate(all="ignore"):
            gaps, slopes = self._each_linearised(self.residuals, values, self.is_number)
            gaps, slopes = _normalised(gaps, slopes * self._scales(values)[:, None])
        return np.column_stack([gaps[0], slopes[0]])

    def _thinned(self, values: Array, free: Mask) -> Array:
        """While a count is too high, the amount nearest to its lower bound goes there."""
        values, low = values.copy(), self.rules.bounds[0]
        for count in self._counts:
            columns = np.intersect1d(count.columns, np.flatnonzero(free))
            for _ in columns:
                rows = np.flatnonzero(count(self.rules.columns(values)[0]) > 0)
                if not len(rows):
                    break
                amounts = np.where(values > low, self.rules.points(values), np.inf)
                least = columns[amounts[np.ix_(rows, columns)].argmin(axis=1)]
                values[rows, least] = low[least]
        return values

    def _scales(self, values: Array) -> Array:
        """How far each value moves per unit of its coordinate in the cube."""
        low, high = self.rules.bounds
        return np.where(self.is_log, values * np.log(high / low), high - low)

    def _linearise(self, values: Array, free: Mask) -> tuple[Array, Array]:
        """Residuals (n, m), and their slopes by the free and active values (n, m, d)."""
        gaps, slopes = self._each_linearised(self._apart, values, free)
        if not self._is_joined:
            return gaps, slopes
        gap, slope = self._joint_distance(values, free)
        return np.column_stack([gaps, gap]), np.hstack([slopes, slope[:, None]])

    def _joint_distance(self, values: Array, free: Mask) -> tuple[Array, Array]:
        """The sum of squared distances to the broken inequalities, and half its slopes."""
        scales, planes = self._scales(values), self.rules.planes
        total, pull = np.zeros(len(values)), np.zeros(values.shape)
        if planes.limits:
            gaps, squares = planes.gaps(values).clip(0), (scales * free) ** 2 @ planes.slopes.T**2
            weights = np.where(squares > 0, gaps / squares, 0.0)
            total, pull = np.vecdot(weights, gaps), weights @ planes.slopes * free
        columns, _ = self.rules.columns(values)
        for residual in self._joint:
            if len(rows := np.flatnonzero(residual(columns) > 0)):
                gaps, slopes = self._each_linearised([residual], values[rows], free)
                squares = ((slopes[:, 0] * scales[rows]) ** 2).sum(axis=1, keepdims=True)
                weights = np.where(squares > 0, gaps / squares, 0.0)
                total[rows] += np.vecdot(weights, gaps)
                pull[rows] += weights * slopes[:, 0]
        return OVERSHOOT * total, pull

    def _each_linearised(
        self, residuals: list[Residual], values: Array, free: Mask
    ) -> tuple[Array, Array]:
        columns, active = self.rules.columns(values)
        steps = DIFFERENCE * self._scales(values)
        steps = np.where(values + steps > self.rules.bounds[1], -steps, steps)
        gaps = np.column_stack([values[:, :0], *(each(columns) for each in residuals)])
        slopes = np.zeros((*gaps.shape, values.shape[1]))
        for row, residual in enumerate(residuals):
            if residual.slopes is not None:
                slopes[:, row] = residual.slopes
                continue
            for column in filter(free.__getitem__, residual.columns):
                name, step = self.rules.parameters[column].name, steps[:, column]
                moved = residual(columns | {name: columns[name] + step})
                slopes[:, row, column] = (moved - gaps[:, row]) / step
        applies = np.isfinite(gaps)
        left_out = self._is_counted & (values <= self.rules.bounds[0])
        usable = np.isfinite(slopes) & applies[:, :, None] & (active & free & ~left_out)[:, None]
        return np.where(applies, gaps, 0.0), np.where(usable, slopes, 0.0)

    def _newton(self, values: Array, free: Mask) -> Array:
        values, rows = values.copy(), np.arange(len(values))
        low, high = self.rules.bounds
        steps = JOINT_STEPS if self._is_joined else NEWTON_STEPS
        for _ in range(steps if free.any() else 0):
            rows = rows[~self.rules.permit(values[rows])]
            if not len(rows):
                break
            before = values[rows]
            after = (before + self._newton_step(before, free)).clip(low, high)
            values[rows] = np.where(after - low < TRACE * self._scales(after), low, after)
            rows = rows[(values[rows] != before).any(axis=1)]
        return values

    def _newton_step(self, values: Array, free: Mask) -> Array:
        gaps, slopes = self._linearise(values, free)
        scales = self._scales(values)
        gaps, slopes = _normalised(gaps, slopes * scales[:, None])
        # An inequality that was just reached stays in play, or two of them would take turns.
        binds = self._is_exact | (gaps > -2 * INSIDE)
        targets = np.where(self._is_exact, gaps, gaps + INSIDE) * binds
        slopes *= binds[:, :, None]
        step = _least_norm(slopes, targets)
        low, high = self.rules.bounds
        blocked = ((values <= low) & (step < 0)) | ((values >= high) & (step > 0))
        if blocked.any():
            step = _least_norm(slopes * ~blocked[:, None], targets)
        return step * scales

    def _descend_levels(self, values: Array, ideal: Array, free: Mask) -> Array:
        """Take the best single step again and again, never straight back."""
        rows, dimension = np.arange(len(values)), values.shape[1]
        barred = np.zeros((len(values), 2 * dimension), dtype=bool)
        for _ in range(LEVEL_STEPS):
            rows = rows[~self.rules.permit(values[rows])]
            if not len(rows):
                break
            here = values[rows]
            levels = np.hstack([self.rules.neighbours(here, way) for way in (-1, 1)])
            costs = self._costs_of_steps(here, levels, ideal[rows], free)
            costs[barred[rows]] = np.inf
            can_move = np.isfinite(costs).any(axis=1)
            rows, choice = rows[can_move], costs[can_move].argmin(axis=1)
            values[rows, choice % dimension] = levels[can_move, choice]
            barred[rows] = False
            barred[rows, (choice + dimension) % (2 * dimension)] = True
        return values

    def _costs_of_steps(self, here: Array, levels: Array, ideal: Array, free: Mask) -> Array:
        """The violation expected after each step (n, 2d); distance from `ideal` breaks ties."""
        gaps, slopes = self._linearise(here, free)
        scales = np.tile(self._scales(here), 2)
        gaps, slopes = _normalised(gaps, np.tile(slopes, 2) * scales[:, None])
        moves = (levels - np.tile(here, 2)) / scales
        after = gaps[:, :, None] + slopes * moves[:, None]
        violation = np.where(self._is_exact[:, None], np.abs(after), after.clip(0)).sum(axis=1)
        distance = np.abs(levels - np.tile(ideal, 2)) / scales
        is_useful = (np.abs(moves) > 0) & slopes.any(axis=1)
        return np.where(is_useful, violation + 1e-4 * distance, np.inf)


def _normalised(gaps: Array, slopes: Array) -> tuple[Array, Array]:
    """Gaps as distances in the cube, so that constraints in any units weigh alike."""
    lengths = np.linalg.norm(slopes, axis=2)
    lengths[lengths == 0] = np.inf
    return gaps / lengths, slopes / lengths[:, :, None]


def _least_norm(slopes: Array, gaps: Array) -> Array:
    gram = slopes @ slopes.transpose(0, 2, 1) + 1e-13 * np.eye(gaps.shape[1])
    return -(np.linalg.solve(gram, gaps[:, :, None]) * slopes).sum(axis=1)
