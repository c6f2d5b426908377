"""Even samples of a thin region: Metropolis chains that never leave it, one for each point.

Moves run along lines that keep the linear equalities, as in hit-and-run (Smith 1984, Operations
Research 32). A line involves as few parameters as it can and is scaled to whole steps, so that
in a mixture one component simply gives to another.
"""

import math
from fractions import Fraction

import numpy as np

from strategies.space.parameters import Array, Mask, Range
from strategies.space.region.projection import Projection
from strategies.space.region.rules import Rules

LINES_PER_PARAMETER = 12
MOST_WORK = 5e7  # in one call: moves, times the values and limits that each touches


class Walk:
    def __init__(self, projection: Projection) -> None:
        self.rules, self.is_log = projection.rules, projection.is_log
        parameters = self.rules.parameters
        self.steps = np.array([getattr(each, "step", 0.0) for each in parameters], dtype=float)
        self.is_range = np.array([isinstance(each, Range) for each in parameters])
        self.lines, self.is_stepped = self._lines(projection)
        tied = [each.columns for each in projection.residuals if each.is_equality]
        self.loose = np.setdiff1d(
            np.flatnonzero(self.rules.is_involved),
            [column for columns in tied for column in columns if projection.is_number[column]],
        )

    def __call__(self, values: Array, sweeps: int, rng: np.random.Generator) -> Array:
        """Permitted values, after each parameter has had about `sweeps` chances to move."""
        slides = [None] * int(np.count_nonzero(self.lines.any(axis=0)))
        moves = [*self.loose.tolist(), *slides] * sweeps
        most = int(
            MOST_WORK / ((len(values) + 500) * (values.shape[1] + len(self.rules.constraints)))
        )
        if len(moves) > most:
            moves = [moves[index] for index in rng.permutation(len(moves))[:most]]
        for column in moves:
            moved = self._slide(values, rng) if column is None else self._jump(values, column, rng)
            values = self._keep_permitted(values, moved)
        return values

    def _keep_permitted(self, values: Array, moved: Array) -> Array:
        return np.where(self.rules.permit(moved)[:, None], moved, values)

    def _jump(self, values: Array, column: int, rng: np.random.Generator) -> Array:
        """Change one coordinate, over distances of many sizes since the region's is unknown."""
        alone = Rules(self.rules.parameters[column : column + 1], (), {})
        positions = alone.points(values[:, [column]])
        reach = 10 ** rng.uniform(-2, 0.5, len(values))
        if not self.is_range[column]:
            reach[:] = 1
        positions[:, 0] += reach * rng.uniform(-1, 1, len(values))
        moved = values.copy()
        moved[:, column] = alone.values(positions % 1)[:, 0]
        return moved

    def _slide(self, values: Array, rng: np.random.Generator) -> Array:
        """Go anywhere on the chord that a random line cuts from the box."""
        choice = rng.integers(len(self.lines), size=len(values))
        lines, is_stepped = self.lines[choice], self.is_stepped[choice]
        with np.errstate(all="ignore"):
            ends = np.where(lines == 0, np.nan, (self.rules.bounds[:, None] - values) / lines)
        first = np.nanmax(np.minimum(*ends), axis=1)
        last = np.nanmin(np.maximum(*ends), axis=1)
        first = np.where(is_stepped, np.ceil(first - 1e-9), first)
        last = np.where(is_stepped, np.floor(last + 1e-9) + 1, last)
        distance = first + rng.random(len(values)) * (last - first)
        distance = np.where(is_stepped, np.floor(distance), distance)
        moved = self.rules.rounded(values + distance[:, None] * lines)
        odds = (values[:, self.is_log] / moved[:, self.is_log]).prod(axis=1)  # even in the log
        return np.where((rng.random(len(values)) < odds)[:, None], moved, values)

    def _lines(self, projection: Projection) -> tuple[Array, Mask]:
        """Directions along the equalities; some follow an inequality too, in case it is a slab."""
        linear = [each for each in projection.residuals if each.slopes is not None]
        slopes = np.reshape([each.slopes for each in linear], (len(linear), len(self.steps)))
        is_equality = np.array([each.is_equality for each in linear], dtype=bool)
        columns = np.flatnonzero(slopes.any(axis=0) & self.is_range)
        rng, lines = np.random.default_rng(0), []
        for _ in range(LINES_PER_PARAMETER * len(columns)):
            kept = slopes[is_equality | (np.arange(len(linear)) == rng.integers(len(linear)))]
            if (line := _shortest_line(kept, rng.permutation(columns))) is not None:
                lines.append(_in_whole_steps(line, self.steps))
        table = np.reshape(lines, (len(lines), len(self.steps)))
        return table, (table * self.steps).any(axis=1)


def _shortest_line(slopes: Array, columns: np.ndarray) -> Array | None:
    """A direction with slopes @ line == 0 that uses only the first few of the columns."""
    for count in range(1, len(columns) + 1):
        _, singular, directions = np.linalg.svd(slopes[:, columns[:count]])
        if np.count_nonzero(singular > 1e-12 * singular.max()) < count:
            line = np.zeros(slopes.shape[1])
            line[columns[:count]] = np.where(abs(directions[-1]) > 1e-12, directions[-1], 0)
            return line
    return None


def _in_whole_steps(line: Array, steps: Array) -> Array:
    stepped = line * steps != 0
    if not stepped.any():
        return line
    levels = line[stepped] / steps[stepped]
    ratios = [Fraction(level / levels[0]).limit_denominator(1000) for level in levels]
    return line / levels[0] * math.lcm(*(ratio.denominator for ratio in ratios))
