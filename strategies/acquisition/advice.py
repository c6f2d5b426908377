"""First proposals from related campaigns, before there is any result of this one's."""

from collections.abc import Sequence

import numpy as np

from strategies.acquisition.search import Search
from strategies.space.cube import Space
from strategies.space.parameters import Array
from strategies.surrogate.inputs import Inputs
from strategies.surrogate.kernel import Metric
from strategies.surrogate.knowledge.lessons import Panel, Teacher

OBSERVED = 300  # of the sources' best points, shared between them
RANDOM = 100
OWN_SHARE = 0.5  # of a source's say, against all sources', when it is its turn
REPULSION = 1.0  # the cost, in scores, of lying on a point that is already taken
RANGE = 0.05  # of that cost: a squared distance per input
UNSEEN = 0.3  # the handicap of a point that no source has run, since models overshoot


class Advice:
    """The point that all sources like best, then each one's favourite, away from the others."""

    def __init__(self, panels: Sequence[Panel], search: Search) -> None:
        self._search, space = search, search.space
        self._teachers = teachers = [each for panel in panels for each in panel.teachers]
        leaders = [_leaders(each, space, OBSERVED // len(teachers) + 1) for each in teachers]
        observed = np.vstack(leaders)
        gaps = np.isnan(observed)
        observed[gaps] = space.sample(len(observed), search.rng)[gaps]
        observed = space.repair(observed, search.rng)
        mixed = np.where(
            search.rng.random(observed.shape) < 0.5, observed, search.rng.permutation(observed)
        )
        others = np.vstack([space.repair(mixed, search.rng), space.sample(RANDOM, search.rng)])
        self._points = np.vstack([observed, others])
        rows = space.widen(self._points)
        self._losses = np.array([teacher(rows) for teacher in teachers])
        self._losses[:, len(observed) :] += UNSEEN
        self._metric = Metric(Inputs(space))
        for teacher, losses in zip(teachers, self._losses, strict=True):
            if not (lesson := teacher.lesson).is_feasible.all():
                squares = Metric(Inputs(space.whole)).between(rows, lesson.points)
                losses += 2 * ~lesson.is_feasible[squares.argmin(axis=1)]

    def next_point(self, taken: Sequence[Array]) -> Array:
        losses = self._losses.mean(axis=0)
        if len(taken):
            squares = self._metric.between(self._points, np.array(taken))
            nearest = squares.argmin(axis=0)
            # It is the turn of the source that has been served worst so far.
            regrets = self._losses[:, nearest].min(axis=1) - self._losses.min(axis=1)
            losses = losses + OWN_SHARE * (self._losses[regrets.argmax()] - losses)
            losses += REPULSION * np.exp(-squares / (RANGE * self._points.shape[1])).sum(axis=1)
        return self._search.first_of(self._points[np.argsort(losses, kind="stable")])


def _leaders(teacher: Teacher, space: Space, count: int) -> Array:
    """A source's best points, with NaN for what it does not know and what cannot be tried."""
    lesson = teacher.lesson
    best = lesson.points[np.lexsort([teacher.scores, ~lesson.is_feasible])]
    best = best[: min(count, len(best) // 4 + 1)]
    points = space.encode(space.whole.decode(best.clip(0, 1)))
    is_foreign = space.is_label & ((best > 1) | (points > 1))
    return np.where(lesson.is_shared & ~is_foreign, points, np.nan)
