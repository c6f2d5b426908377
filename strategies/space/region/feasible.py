"""Repairing and sampling points under known constraints, however little room they leave."""

from functools import cached_property

import numpy as np

from strategies.space.expressions import ExpressionError, Relation
from strategies.space.parameters import Array, Mask
from strategies.space.region.projection import Projection
from strategies.space.region.rules import Rules
from strategies.space.region.walk import Walk

POOL = 512
SURVEY = 4096
NUMBERS_AT_ONCE = 5_000_000
ROOMY = 0.03  # the share of the box above which rejection is the cheapest way to sample
REDRAWN_SHARES = (0.0, 0.3, 0.6, 1.0, 1.0, 1.0)  # of the coordinates, at each attempt to repair


class FeasibleRegion:
    """Takes and returns points of the cube. What it caches comes from fixed seeds."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.projection = Projection(rules)
        self.dimension = len(rules.parameters)
        self._most_drawn = min(
            50_000, NUMBERS_AT_ONCE // max(self.dimension, len(rules.constraints))
        )

    def repair(self, points: Array, rng: np.random.Generator, held: Mask | None) -> Array:
        """Permitted points near these. A held coordinate moves only if nothing else helps."""
        values = self.rules.values(points)
        start, everything = values.copy(), np.ones(self.dimension, dtype=bool)
        rows = np.flatnonzero(~self.rules.permit(values))
        for free in [everything] if held is None or not held.any() else [~held, everything]:
            rows = self._mend(values, rows, free, rng)
        for row in rows:
            distances = np.abs(self._pool_points - points[row])[:, self.rules.is_involved]
            nearest = self._pool[distances.sum(axis=1).argmin()]
            values[row] = np.where(self.rules.is_involved, nearest, values[row])
        return np.where(values == start, points, self.rules.points(values))

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        if self._share < ROOMY:
            values = self._draw(count, rng)
            starts = self._pool[np.resize(rng.permutation(len(self._pool)), count)]
            values[:, self.rules.is_involved] = starts[:, self.rules.is_involved]
            return self.rules.points(self._stir(values, 2, rng))
        found = np.empty((0, self.dimension))
        while len(found) < count:
            values = self._draw(min(int(1.2 * count / self._share) + 8, self._most_drawn), rng)
            found = np.vstack([found, values[self.rules.permit(values)]])
        return self.rules.points(found[:count])

    def check(self) -> None:
        """Refuse constraints that leave no point, naming only those that conflict."""
        if len(self._seeds):
            return
        ends = self.projection(self._draw(POOL, np.random.default_rng(1)), self.rules.is_involved)
        columns, _ = self.rules.columns(ends)
        culprits = [each for each in self.rules.constraints if not each.permits(columns).all()]
        if not self._conflict(culprits):
            culprits = list(self.rules.constraints)
        size = len(culprits)
        while size > 1:  # leave out halves, then quarters, down to single ones
            size, start = (size + 1) // 2, 0
            while start < len(culprits):
                others = culprits[:start] + culprits[start + size :]
                if self._conflict(others):
                    culprits = others
                else:
                    start += size
        listed = " together with ".join(f"'{each.text}'" for each in culprits)
        raise ExpressionError(
            f"no point within the parameters' ranges and steps keeps {listed}; "
            "loosen a constraint, widen a range or use a finer step"
        )

    def _conflict(self, constraints: list[Relation]) -> bool:
        rules = Rules(self.rules.parameters, constraints, self.rules.conditions)
        return bool(constraints) and not len(FeasibleRegion(rules)._seeds)

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.rules.values(rng.random((count, self.dimension)))

    def _mend(
        self, values: Array, rows: np.ndarray, free: Mask, rng: np.random.Generator
    ) -> np.ndarray:
        """Replace those of the rows that can be mended, and return the others."""
        for share in REDRAWN_SHARES:
            if not len(rows):
                break
            # When few are left, each gets several tries for much the same cost.
            tries = np.repeat(rows, max(1, 64 // len(rows)) if share else 1)
            redrawn = rng.random((len(tries), self.dimension)) < share
            redrawn &= free & self.rules.is_involved
            starts = np.where(redrawn, self._draw(len(tries), rng), values[tries])
            moved = self.projection(starts, free)
            is_mended = self.rules.permit(moved)
            mended, first = np.unique(tries[is_mended], return_index=True)
            values[mended] = moved[is_mended][first]
            rows = np.setdiff1d(rows, mended)
        return rows

    @cached_property
    def _survey(self) -> Array:
        """The permitted ones among values drawn evenly from the box."""
        values = self._draw(SURVEY, np.random.default_rng(0))
        return values[self.rules.permit(values)]

    @property
    def _share(self) -> float:
        return len(self._survey) / SURVEY

    @cached_property
    def _seeds(self) -> Array:
        """Some permitted values, spread in no particular way; none if the rules conflict."""
        if self._share >= ROOMY:
            return self._survey[:POOL]
        rng = np.random.default_rng(1)
        values = self._draw(POOL, rng)
        broken = self._mend(values, np.arange(POOL), np.ones(self.dimension, dtype=bool), rng)
        return np.vstack([self._survey, np.delete(values, broken, axis=0)])

    @cached_property
    def _pool(self) -> Array:
        """Permitted values, spread evenly."""
        self.check()
        if self._share >= ROOMY:
            return self._seeds
        values = np.resize(self._seeds, (POOL, self.dimension))
        return self._stir(values, 10, np.random.default_rng(2))

    @cached_property
    def _pool_points(self) -> Array:
        return self.rules.points(self._pool)

    @cached_property
    def _walk(self) -> Walk:
        return Walk(self.projection)

    def _stir(self, values: Array, sweeps: int, rng: np.random.Generator) -> Array:
        if any(each.is_equality and each.slopes is None for each in self.projection.residuals):
            # No line stays on a curved surface, so step off it and come back.
            points = self.rules.points(values)
            nudged = points + rng.normal(0, 0.1, points.shape) * self.projection.is_number
            moved = self.projection(self.rules.values(nudged.clip(0, 1)), self.rules.is_involved)
            values = np.where(self.rules.permit(moved)[:, None], moved, values)
        return self._walk(values, sweeps, rng)
