"""Which observed points are best, kept up to date as trials finish."""

from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import compress

import numpy as np

from orchestrator.journal.state import CampaignState
from orchestrator.journal.trial import Trial
from orchestrator.spec.model import Point
from strategies.ranking import is_on_front

type Losses = tuple[float, ...]


@dataclass(slots=True)
class Readings:
    """The completed trials at one point."""

    trials: list[Trial]
    means: dict[str, float]  # of the results that they all have
    place: int  # among the points, by first reading
    ended_before: int  # how many of the campaign's own trials had ended with that reading

    def add(self, trial: Trial) -> None:
        self.trials.append(trial)
        count, results = len(self.trials), trial.results
        self.means = {
            name: mean + (results[name] / count - mean / count)
            for name, mean in self.means.items()
            if name in results
        }


class Incumbents:
    """Only completed, feasible trials qualify, and the repeats of a point count as their mean."""

    def __init__(self, state: CampaignState) -> None:
        self.state = state
        self.revision = state.revision
        self.feasible: dict[Point, Losses] = {}
        self.front: dict[Point, Losses] = {}  # in rising order; with one goal, the best point
        self.improvements: list[tuple[Trial, Losses]] = []  # each trial that changed the best
        self._readings: dict[Point, Readings] = {}
        self._heap: list[tuple[Losses, int, Point]] = []  # with outdated means, until they surface
        self._seen = self._ended = self._ended_at_improvement = 0

    def update(self) -> None:
        moved = set()
        for entry in self.state.finished[self._seen :]:
            if isinstance(entry, Trial) and entry.state != "withdrawn":
                self._ended += entry.origin != "imported"
                if entry.state == "completed" and entry.batch is None:
                    moved.add(self._take(entry))
        self._seen = len(self.state.finished)
        if moved:
            self._update_front(moved)

    @property
    def trials_since_improvement(self) -> int:
        """Since the newest point of the front was first measured."""
        return self._ended - self._ended_at_improvement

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
        point, scoring = self.state.spec.point(trial.params), self.state.spec.scoring
        if readings := self._readings.get(point):
            readings.add(trial)
        else:
            readings = Readings([trial], trial.results, len(self._readings), self._ended)
            self._readings[point] = readings
        best_before, heap = self.best_losses, self._heap
        self.feasible.pop(point, None)
        if not scoring.constraints or scoring.is_feasible(trial.params, readings.means):
            self.feasible[point] = losses = scoring.losses(readings.means)
            heappush(heap, (losses, readings.place, point))
        while heap and self.feasible.get(heap[0][2]) != heap[0][0]:
            heappop(heap)
        if (best := self.best_losses) is not None and best != best_before:
            self.improvements.append((trial, best))
        return point

    def _update_front(self, moved: set[Point]) -> None:
        if len(self.state.spec.goals) == 1 or not self._heap:
            self.front = {point: losses for losses, _, point in self._heap[:1]}
        else:
            # When a mean on the front moves, the points that it had beaten get another chance.
            is_stale = not moved.isdisjoint(self.front)
            pool = self.feasible if is_stale else [*self.front, *(moved & self.feasible.keys())]
            points = sorted(pool, key=lambda point: self._readings[point].place)
            kept = compress(points, is_on_front(np.array([self.feasible[p] for p in points])))
            self.front = {p: self.feasible[p] for p in sorted(kept, key=self.feasible.__getitem__)}
        arrivals = (self._readings[point].ended_before for point in self.front)
        self._ended_at_improvement = max(arrivals, default=0)

    def _representative(self, point: Point) -> Trial:
        """The reading nearest to the point's mean, so that a lucky one is not shown as typical."""
        readings, goal = self._readings[point], self.state.spec.goals[0].name
        trials, means = readings.trials, readings.means
        typical = min(trials, key=lambda trial: abs(trial.results[goal] - means[goal])).copy()
        if trials[1:]:
            typical.repeats, typical.means = len(trials), dict(means)
        return typical
