"""Designs: points chosen without a look at the results."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from strategies.base import Feature, Options, Outcome, Problem, Proposal, Strategy, option
from strategies.space.cube import Space
from strategies.space.parameters import Array, Labels, Parameter

BLOCK = 256  # points made, and tested against the known constraints, at a time
GOLDEN_SECTION = (math.sqrt(5) - 1) / 2
FINEST_GRID = 100_000  # values per number
FRUITLESS_BLOCKS = 200  # after so many without a new allowed point, a grid is given up


class Design(Strategy):
    """Results do not steer a design, so any goals and measured constraints will do."""

    handles = frozenset({Feature.SEVERAL_GOALS, Feature.MEASURED_CONSTRAINTS, Feature.ONLY_LABELS})


class Random(Design):
    """Independent, uniform points.

    Use it as a baseline, or when trials are almost free.
    """

    takes_shortlist = True

    def observe(self, outcome: Outcome) -> None:
        pass

    def propose(
        self, count: int, pending: Sequence[Proposal], rng: np.random.Generator
    ) -> list[Proposal]:
        return [Proposal(point) for point in self.space.sample(count, rng)]


class Sobol(Design):
    """A scrambled Sobol sequence: like random points, but without clumps and gaps.

    Use it to survey a space evenly, however early you stop.
    """

    def __init__(self, problem: Problem, options: Options) -> None:
        super().__init__(problem, options)
        self.used = 0
        self._sequence = np.empty((0, self.space.dimension))

    def observe(self, outcome: Outcome) -> None:
        if outcome.memo:
            self.used = max(self.used, outcome.memo["used"])

    def propose(
        self, count: int, pending: Sequence[Proposal], rng: np.random.Generator
    ) -> list[Proposal]:
        used = max([self.used, *(each.memo["used"] for each in pending if each.memo)])
        window = self.space.snap(self._first(used + 16 * count)[used:])
        allowed = np.flatnonzero(self.space.allows(window))[:count].tolist()
        proposals = [Proposal(window[i], {"used": used + i + 1}) for i in allowed]
        if missing := count - len(proposals):  # a thin region, which is sampled directly
            skipped = {"used": used + len(window)}
            proposals += [Proposal(point, skipped) for point in self.space.sample(missing, rng)]
        return proposals

    def _first(self, count: int) -> Array:
        if len(self._sequence) < count:
            from scipy.stats.qmc import Sobol as Engine

            engine = Engine(self.space.dimension, rng=np.random.default_rng(self.problem.seed))
            self._sequence = engine.random_base2(max(count, BLOCK).bit_length())
        return self._sequence[:count]


@dataclass(frozen=True)
class GridOptions(Options):
    points: int | None = option(
        None, "values per number; by default as many as the budget covers", low=2, high=10_000
    )
    refine: bool | None = option(
        None, "halve the spacing once the grid is done; by default unless `points` is given"
    )

    def resolved(self, problem: Problem) -> Self:
        return replace(
            self,
            points=self.points or _affordable_points(problem.space, problem.budget),
            refine=self.points is None if self.refine is None else self.refine,
        )


class Grid(Design):
    """Every combination of evenly spaced values, in an order that spreads them out.

    Use it for a full table of two or three parameters.
    """

    options_type = GridOptions

    def __init__(self, problem: Problem, options: GridOptions) -> None:
        super().__init__(problem, options)
        self.cursor: list[int] = [self.options.points, 0]  # values per number, nodes passed
        self.tried: set[bytes] = set()

    def observe(self, outcome: Outcome) -> None:
        self.tried.add(_key(outcome.point))
        if outcome.memo:
            self.cursor = max(self.cursor, outcome.memo["cursor"])

    def propose(
        self, count: int, pending: Sequence[Proposal], rng: np.random.Generator
    ) -> list[Proposal]:
        points, start = max([self.cursor, *(each.memo["cursor"] for each in pending if each.memo)])
        taken = {_key(each.point) for each in pending}
        proposals: list[Proposal] = []
        while True:
            axes = _axes(self.space, points)
            new_nodes = self._new_nodes(axes, start, taken, rng)
            for index, node in itertools.islice(new_nodes, count - len(proposals)):
                proposals.append(Proposal(node, {"cursor": [points, index + 1]}))
            if len(proposals) == count or not self.options.refine:
                return proposals
            if _size(axes) == self.space.size or points > FINEST_GRID:
                # The gate knows for certain whether anything is left.
                rest = self.space.sample(count - len(proposals), rng)
                return proposals + [Proposal(point) for point in rest]
            points, start = 2 * points - 1, 0

    def _new_nodes(
        self, axes: list[Array], start: int, taken: set[bytes], rng: np.random.Generator
    ) -> Iterator[tuple[int, Array]]:
        """Allowed nodes that are neither tried nor taken, from the start-th on."""
        space, fruitless = self.space, 0
        # The nodes all miss a thin region, such as a mixture, so they are moved into it.
        is_thin = space.is_constrained and not space.allows(space.snap(_nodes(axes, 0))).any()
        for first in range(start, _size(axes), BLOCK):
            nodes = space.snap(_nodes(axes, first))
            fruitless += 1
            for offset in np.flatnonzero(space.allows(nodes) | is_thin).tolist():
                node = space.repair(nodes[[offset]], rng)[0] if is_thin else nodes[offset]
                if (key := _key(node)) not in self.tried and key not in taken:
                    taken.add(key)
                    fruitless = 0
                    yield first + offset, node
            if fruitless == (1 if is_thin else FRUITLESS_BLOCKS):
                return


def _key(point: Array) -> bytes:
    return (point.round(10) + 0.0).tobytes()


def _axis(parameter: Parameter, points: int) -> Array:
    levels = parameter.levels
    if levels is not None and isinstance(parameter, Labels):
        points = levels
    elif levels is not None and levels <= points:
        return Space([parameter]).every_point()[:, 0]
    return np.unique(parameter.snap(np.linspace(0, 1, points)))


def _axes(space: Space, points: int) -> list[Array]:
    if space.candidates is not None:  # one axis, whose values are whole rows
        return [space.candidates]
    return [_axis(parameter, points) for parameter in space.parameters]


def _size(axes: list[Array]) -> int:
    return math.prod(map(len, axes))


def _nodes(axes: list[Array], first: int) -> Array:
    """A block of nodes from a tour of the grid, whose stride visits each node once."""
    size = _size(axes)
    golden = size * int(GOLDEN_SECTION * 2**53) >> 53  # in integers, as a size can be vast
    stride = next(each for each in itertools.count(golden) if math.gcd(each, size) == 1)
    indices = range(first, min(first + BLOCK, size))
    codes = np.array([index * stride % size for index in indices], dtype=object)
    columns = []
    for axis in axes:
        columns.append(axis[(codes % len(axis)).astype(np.intp)])
        codes //= len(axis)
    return np.column_stack(columns)


def _affordable_points(space: Space, budget: int | None) -> int:
    """The most values per number whose whole grid fits the budget."""
    if budget is None:
        return 5

    def size(points: int) -> int:
        return math.prod(
            each.levels if isinstance(each, Labels) else min(each.levels or points, points)
            for each in space.parameters
        )

    points = 2
    while points < min(budget, 10_000) and size(points + 1) <= budget:
        points += 1
    return points
