"""A made-up problem: a shape, dressed with labels, levels, idle parameters, plateaus and noise."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from strategies import Space
from strategies.bayes.judge import MOST_PARAMETERS, MOST_PENDING
from strategies.space.parameters import Array, Labels, Parameter, Range, Steps
from training import shapes
from training.shapes import Shape, between, sometimes


class Kind(NamedTuple):
    """A shape, its share of the problems, and the chance that one of them has each trait."""

    draw: Callable[[Generator, Array], Shape]
    share: float
    noisy: float
    capped: float
    mixed: float
    grid: float
    blocky: float


KINDS = [
    Kind(shapes.valley, 0.24, 0.1, 0.12, 0.05, 0, 0.02),
    Kind(shapes.funnel, 0.19, 0.07, 0.25, 0.05, 0, 0.02),
    Kind(shapes.wells, 0.17, 0.45, 0, 0.15, 0.17, 0.02),
    Kind(shapes.field, 0.12, 0.75, 0.1, 0.15, 0.17, 0.02),
    Kind(shapes.response, 0.1, 0.8, 0, 0.15, 0.17, 0.02),
    Kind(shapes.walls, 0.06, 0.2, 0.15, 0.55, 0.17, 0.3),
    Kind(shapes.learner, 0.12, 0.2, 0.15, 0.55, 0.17, 0.3),
]
NUMBERS = [1, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4, 4, 5, 5, 5, 5, 6, 6, 6, 7, 8, 8, 10, 12]
WORKERS = [1, 3, 4, 5, 6, 8, MOST_PENDING + 1]
IN_A_LAB = [0.5, 0.08, 0.2, 0.08, 0.06, 0.06, 0.02]
ELSEWHERE = [0.78, 0.01, 0.04, 0.01, 0.01, 0.1, 0.05]
CAPS = [lambda x: -np.expm1(-x), lambda x: np.minimum(x, 2), lambda x: expit(3 * x - 3)]


class MadeUp:
    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        kind = KINDS[rng.choice(len(KINDS), p=[each.share for each in KINDS])]
        is_grid = rng.random() < kind.grid
        numbers, labels, idle = _parameters(rng, is_grid, rng.random() < kind.mixed)
        self.space = Space([*numbers, *labels, *idle])
        anchor = _anchor(rng, len(numbers))
        self._raw = _landscape(rng, kind, anchor, [each.levels or 0 for each in labels], is_grid)

        sample = self.space.sample(600, rng)
        self._least = self._search(sample, anchor, rng)
        self._unit = max(np.median(self._raw(sample)) - self._least, 1e-12) * between(
            rng, 0.3, 2.5
        )
        is_capped = rng.random() < kind.capped + is_grid / 2
        self._cap = CAPS[rng.choice(3, p=[0.6, 0.2, 0.2])] if is_capped else np.positive

        gaps = self.gaps(sample)
        self.noise = between(rng, 0.02, 0.45) * min(gaps.std(), np.median(gaps))
        self.noise *= sometimes(rng, kind.noisy / (1 + is_grid))
        self.negligible = 1e-3 * np.quantile(gaps, 0.01) + 0.01 * self.noise + 1e-9
        self.workers = int(rng.choice(WORKERS, p=IN_A_LAB if self.noise or is_grid else ELSEWHERE))

    def gaps(self, points: Array) -> Array:
        """To the best value found by a thorough search, without noise."""
        return self._cap((self._raw(points) - self._least) / self._unit) - self._cap(0.0)

    def _search(self, sample: Array, anchor: Array, rng: Generator) -> float:
        points = self.space.snap(np.vstack([[*anchor, *sample[0, len(anchor) :]], sample]))
        for step in 0.2 * 0.75 ** np.arange(20):
            best = points[np.argsort(self._raw(points))[:6]]
            moves = rng.normal(0, step, (16, *best.shape)) * sometimes(rng, 0.6, (16, *best.shape))
            points = self.space.snap(np.vstack([best, *(best + moves)]))
        return self._raw(points).min()


def _parameters(
    rng: Generator, is_grid: bool, is_mixed: bool
) -> tuple[list[Parameter], list[Parameter], list[Parameter]]:
    """Numbers, labels, and numbers that do not matter."""
    if is_grid:
        labels = between(rng, 3, 14, rng.integers(5))
        count = rng.integers(1, 4) if len(labels) > 1 else rng.integers(3, 6)
        levels, idle = rng.integers(3, 6 if len(labels) > 1 else 10, count), 0
    else:
        labels, count = between(rng, 2, 6, rng.integers(3) * is_mixed), rng.choice(NUMBERS)
        levels = between(rng, 4, 100, count) * sometimes(rng, 0.35 * is_mixed, count)
        idle = min(
            between(rng, 1, 22) * sometimes(rng, 0.1), MOST_PARAMETERS - count - len(labels)
        )
    return (
        [Steps(f"x{i}", 1, int(n)) if n else Range(f"x{i}", 0, 1) for i, n in enumerate(levels)],
        [Labels(f"label{i}", tuple(map(str, range(int(n))))) for i, n in enumerate(labels)],
        [Range(f"idle{i}", 0, 1) for i in range(int(idle))],
    )


def _anchor(rng: Generator, size: int) -> Array:
    """People mostly put their ranges round the optimum, but not always."""
    anchor = rng.uniform(0.08, 0.92, size) if rng.random() < 0.63 else rng.beta(3, 3, size)
    on_edge = rng.random(size) < 0.4 * sometimes(rng, 0.1)
    return np.where(on_edge, rng.choice([-0.1, 0, 1, 1.1], size), anchor)


def _landscape(
    rng: Generator, kind: Kind, anchor: Array, labels: list[int], is_grid: bool
) -> Callable[[Array], Array]:
    """Each label moves the shape and raises it. A blocky one is constant over whole cells."""
    shape, size = kind.draw(rng, anchor), len(anchor)
    values = shape(rng.random((200, size)) - anchor)
    spread = max(np.median(values) - values.min(), 1e-9)
    shifts = [rng.normal(size=(n, size)) * between(rng, 0.02, 0.25) for n in labels]
    rises = [rng.exponential(between(rng, 0.05, 1) * (1 + 4 * is_grid), n) for n in labels]
    pairs = rng.normal(size=labels[:2]) * between(rng, 0.1, 0.8) * (len(labels) > 1)

    is_blocky = rng.random() < kind.blocky
    cells = np.where(rng.random(size) < 0.6 * is_blocky, between(rng, 5, 40, size), 1e12)
    below, above = np.where(
        rng.random((2, size)) < 0.3 * is_blocky, rng.uniform(-0.1, 0.2, (2, size)), 9
    )
    scatter = between(rng, 0.03, 0.3) * min(spread, 2 * values.std())
    scatter *= sometimes(rng, 0.8 * (is_grid or is_blocky))
    scrambler = 1e3 * rng.normal(size=(size + len(labels), 3))

    def landscape(points: Array) -> Array:
        offsets = (points[:, :size] - anchor).clip(-below, np.maximum(above, 0.2 - below))
        offsets = np.round(offsets * cells) / cells
        chosen = (points[:, size : size + len(labels)] * labels).astype(int)
        extra = scatter * np.sin(np.hstack([offsets, chosen]) @ scrambler).sum(axis=1)
        for shift, rise, label in zip(shifts, rises, chosen.T, strict=True):
            offsets += shift[label]
            extra += spread * rise[label]
        return shape(offsets) + extra + spread * pairs[tuple(chosen.T[:2])]

    return landscape
