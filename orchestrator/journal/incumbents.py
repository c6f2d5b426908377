"""Which observed points are best, kept up to date as trials finish."""

import zlib
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import chain, compress, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orchestrator.journal.state import CampaignState
from orchestrator.journal.trial import Trial
from orchestrator.spec.model import Point
from strategies.ranking import is_on_front

MOST_LEADERS = 1_000
LONG = 10_000  # finished trials. Beyond, loading that many would take as long as the model does

type Losses = tuple[float, ...]


@dataclass(slots=True)
class Readings:
    """The completed trials at one point."""

    trials: list[Trial]
    means: dict[str, float]  # of the results that they all have
    place: int  # of the first, among the finished

    def add(self, trial: Trial) -> None:
        self.trials.append(trial)
        count, results = len(self.trials), trial.results
        self.means = {
            name: mean + (results[name] / count - mean / count)
            for name, mean in self.means.items()
            if name in results
        }


class Incumbents:
    """Only completed, feasible trials qualify, and the repeats of a point count as their mean.

    Restored from a snapshot, it knows the front, and recalls another point when that is repeated.
    Those that it has not recalled matter only once the front recedes, and then it starts again.
    """

    def __init__(self, state: CampaignState, saved: dict[str, Any] | None = None) -> None:
        self.state = state
        self.revision = state.revision
        self.has_started_again = False
        self._begin()
        if saved:
            self._counted += zlib.decompress(bytes.fromhex(saved["counted"]))
            self._restored = len(self._counted)
            self._leaders: list[int] = saved["leaders"]
            self._restored_front: set[Point] = set(map(self._recall, saved["front"]))
            self._update_front(self._restored_front)

    def _begin(self) -> None:
        self.front: dict[Point, Losses] = {}  # in rising order; with one goal, the best point
        self._feasible: dict[Point, Losses] = {}
        self._improvements: list[tuple[Trial, Losses]] = []
        self._readings: dict[Point, Readings] = {}
        self._heap: list[tuple[Losses, int, Point]] = []  # with outdated means, until they surface
        self._counted = bytearray()  # for each finished entry: 1 if it is a trial of our own
        self._newest = -1  # the place of the newest point of the front
        self._restored = 0  # how many of the finished trials only a snapshot has seen
        self._restored_front = set()
        self._leaders = []  # trials at the snapshot's best points, not yet recalled

    def saved(self) -> dict[str, Any]:
        return {
            "counted": zlib.compress(self._counted, 1).hex(),
            "front": [self._readings[point].trials[0].id for point in self.front],
            "leaders": [trial.id for trial in self.leaders],
        }

    def update(self) -> None:
        moved = set()
        for entry in self.state.finished[len(self._counted) :]:
            self._counted.append(
                isinstance(entry, Trial)
                and entry.origin != "imported"
                and entry.state != "withdrawn"
            )
            if isinstance(entry, Trial) and self.state.is_final(entry):
                moved.add(self._take(entry))
        if not moved.isdisjoint(self._restored_front):
            self._see_all()
        elif moved:
            self._update_front(moved)

    def _see_all(self) -> None:
        if self._restored:
            self._begin()
            self.has_started_again = True
            self.update()

    @property
    def feasible(self) -> dict[Point, Losses]:
        """Every feasible point, which takes every trial to be loaded."""
        self._see_all()
        return self._feasible

    @property
    def improvements(self) -> list[tuple[Trial, Losses]]:
        """Each trial that changed the best. This too loads every trial."""
        self._see_all()
        return self._improvements

    @property
    def leaders(self) -> list[Trial]:
        """A trial at each of the best points that the settings still allow, the front first."""
        while self._leaders:
            self._recall(self._leaders.pop())
        points = sorted(self._feasible, key=lambda point: self._readings[point].place)
        order = best_first(np.array([self._feasible[point] for point in points]))
        most = MOST_LEADERS // 4 if len(self._counted) > LONG else MOST_LEADERS
        front = list(self.front)[:: 1 + 2 * len(self.front) // most]
        allowed = filter(self.state.spec.allows, chain(front, map(points.__getitem__, order)))
        chosen = dict.fromkeys(islice(allowed, most))
        return [self._readings[point].trials[0] for point in chosen]

    @property
    def trials_since_improvement(self) -> int:
        """Since the newest point of the front was first measured."""
        return int(np.count_nonzero(np.frombuffer(self._counted, np.uint8)[self._newest + 1 :]))

    @property
    def best_losses(self) -> Losses | None:
        return self._heap[0][0] if self._heap else None

    @property
    def best(self) -> Trial | None:
        """With several goals: the point of the front that is best on the first."""
        return self._representative(self._heap[0][2]) if self._heap else None

    @property
    def pareto(self) -> list[Trial]:
        return list(map(self._representative, self.front))

    def _take(self, trial: Trial) -> Point:
        point = self._recall(trial.id) if self._restored else self.state.spec.point(trial.params)
        best_before = self.best_losses
        self._read(point, trial)
        self._judge(point)
        if (best := self.best_losses) is not None and best != best_before:
            self._improvements.append((trial, best))
        return point

    def _recall(self, id: int) -> Point:
        """A trial's point, with the readings that it had at the snapshot."""
        point = self.state.spec.point(self.state.trials[id].params)
        if point not in self._readings:
            trials = (t for t in self.state.at_point[point] if t.state == "completed")
            for trial in sorted(trials, key=lambda trial: trial.place):
                if trial.place < self._restored:
                    self._read(point, trial)
            if point in self._readings:
                self._judge(point)
        return point

    def _read(self, point: Point, trial: Trial) -> None:
        if readings := self._readings.get(point):
            readings.add(trial)
            for name in self.state.spec.optional:
                if values := [t.results[name] for t in readings.trials if name in t.results]:
                    readings.means[name] = sum(values) / len(values)
        else:
            self._readings[point] = Readings([trial], trial.results, trial.place)

    def _judge(self, point: Point) -> None:
        readings, scoring, heap = self._readings[point], self.state.spec.scoring, self._heap
        self._feasible.pop(point, None)
        params = readings.trials[0].params
        if not scoring.constraints or scoring.is_feasible(params, readings.means):
            self._feasible[point] = losses = scoring.losses(readings.means)
            heappush(heap, (losses, readings.place, point))
        while heap and self._feasible.get(heap[0][2]) != heap[0][0]:
            heappop(heap)

    def _update_front(self, moved: set[Point]) -> None:
        if len(self.state.spec.goals) == 1 or not self._heap:
            self.front = {point: losses for losses, _, point in self._heap[:1]}
        else:
            # When a mean on the front moves, the points that it had beaten get another chance.
            is_stale = not moved.isdisjoint(self.front)
            pool = self._feasible if is_stale else [*self.front, *(moved & self._feasible.keys())]
            points = sorted(pool, key=lambda point: self._readings[point].place)
            kept = compress(points, is_on_front(np.array([self._feasible[p] for p in points])))
            self.front = {
                p: self._feasible[p] for p in sorted(kept, key=self._feasible.__getitem__)
            }
        self._newest = max((self._readings[point].place for point in self.front), default=-1)

    def _representative(self, point: Point) -> Trial:
        """The reading nearest to the point's mean, so that a lucky one is not shown as typical."""
        readings, goal = self._readings[point], self.state.spec.goals[0].name
        trials, means = readings.trials, readings.means
        typical = min(trials, key=lambda trial: abs(trial.results[goal] - means[goal])).copy()
        if trials[1:]:
            typical.repeats, typical.means = len(trials), dict(means)
        return typical


def best_first(losses: NDArray[np.float64]) -> list[int]:
    """The rows in order of the sum of their ranks on each goal."""
    if not len(losses):
        return []
    ranks = losses.argsort(axis=0, stable=True).argsort(axis=0).sum(axis=1)
    return ranks.argsort(stable=True).tolist()
