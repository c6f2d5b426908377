"""Foretelling where a learning curve ends, and whether it is worth following there.

A trial is expected to change as those did that were most like it at the same rung, in level and in
trend: an analogue forecast (Lorenz 1969). So no shape is assumed, and slow starters, overfitting
and divergence are foreseen as far as earlier trials showed them. One that was stopped later on
stands in with its own last forecast, as in temporal-difference learning (Sutton 1988).

docs/benchmarks/costs.md says how the constants were chosen.
"""

import math
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from strategies.space.parameters import Array

ANALOGUES, FEWEST = 6, 2
REMEMBERED = 256  # curves at each rung
RIVALS = 60  # the latest trials, which show what starting another would bring
SMOOTHED = 0.3  # of the steps so far: the last ones, whose mean is the level
TREND_WEIGHT = 2.0  # against the level, in judging likeness
INHERITED = 0.5  # of the analogues' own doubt
HOPE, HOPELESS = 0.5, 3.0  # spreads
FIRST_KEPT = 1 / 3  # the share that goes on from the first rung
THRIFT = 1.2  # at 1, every doubling of the steps would get the same share of the budget
FEWEST_PAIRS, STEEPEST = 3, 3.0
LARGEST = 1e100


class Forecast(NamedTuple):
    """Of a final loss."""

    mean: float
    spread: float

    @property
    def hope(self) -> float:
        return self.mean - HOPE * self.spread

    def may_beat(self, loss: float) -> bool:
        return self.mean - HOPELESS * self.spread <= loss


class Stage(NamedTuple):
    """A curve at a rung."""

    rung: int
    step: float
    level: float
    trend: float  # the change of level since the stage before
    kept: float  # the share of trials that are worth their next stretch


def stage_of(
    rung: int, steps: Sequence[float], losses: Sequence[float], before: Stage | None
) -> Stage:
    """The next stretch costs as many new starts as it is long, so ever fewer are worth it."""
    step = steps[-1]
    latest = losses[int(np.searchsorted(steps, step - SMOOTHED * step)) :]
    level = float(np.clip(latest or losses[-1], -LARGEST, LARGEST).mean())
    if before is None:
        return Stage(rung, step, level, 0.0, FIRST_KEPT)
    return Stage(rung, step, level, level - before.level, (before.step / step) ** THRIFT)


class Forecaster:
    def __init__(self) -> None:
        self._curves: dict[int, deque[tuple[float, ...]]] = defaultdict(
            lambda: deque(maxlen=REMEMBERED)
        )
        self._hopes: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=RIVALS))

    def learn(self, stages: Sequence[Stage], end: Forecast) -> None:
        """Take in the stages that a trial went on from, and how it ended or was expected to."""
        last = min(max(end.mean, -LARGEST), LARGEST)
        for stage in stages:
            row = stage.level, stage.trend, last - stage.level, end.spread
            self._curves[stage.rung].append(row)

    def foretell(self, stage: Stage, last_step: float) -> Forecast | None:
        """None until a few trials have gone on from this rung."""
        if len(curves := self._curves[stage.rung]) < FEWEST:
            return None
        levels, trends, changes, spreads = np.array(curves).T
        distances = np.abs(levels - stage.level) + TREND_WEIGHT * np.abs(trends - stage.trend)
        nearest = distances.argsort(kind="stable")[:ANALOGUES]
        weights = 1 / np.arange(1, len(nearest) + 1)
        weights /= weights.sum()
        gaps, changes = levels[nearest] - stage.level, changes[nearest]
        changes = changes - _slope(gaps, changes) * gaps.clip(-np.ptp(gaps), np.ptp(gaps))
        order = changes.argsort()
        usual = changes[order[np.searchsorted(weights[order].cumsum(), 0.5)]]
        # Only the hopeful side counts, or an analogue that diverged would be a reason to go on.
        scatter = np.sqrt(weights @ np.minimum(changes - usual, 0) ** 2)
        still_falling = max(-stage.trend, 0) * math.log(max(last_step / stage.step, 1))
        spread = scatter + still_falling + INHERITED * np.median(spreads[nearest])
        return Forecast(float(stage.level + usual), float(spread))

    def enter(self, stage: Stage, forecast: Forecast) -> tuple[int, int]:
        """How many of the latest trials promised more at this rung, and of how many."""
        hopes = self._hopes[stage.rung]
        better = sum(hope < forecast.hope for hope in hopes)
        hopes.append(forecast.hope)
        return better, len(hopes)


def _slope(levels: Array, changes: Array) -> float:
    """Theil and Sen's, shrunk by how far the pairs disagree: those behind may be catching up."""
    across, up = levels[:, None] - levels, changes[:, None] - changes
    slopes = up[across > 0] / across[across > 0]
    if len(slopes) < FEWEST_PAIRS:
        return 0.0
    return float(np.median(slopes).clip(-STEEPEST, 0) * np.sign(slopes).mean() ** 2)
