"""Which observed points are best, kept up to date as trials finish."""

from operator import le

from orchestrator.journal.state import CampaignState
from orchestrator.journal.trial import Trial
from orchestrator.spec.goals import mean_results
from orchestrator.spec.model import Point

type Losses = tuple[float, ...]


class Incumbents:
    """Only completed, feasible trials qualify, and the repeats of a point count as their mean."""

    def __init__(self, state: CampaignState) -> None:
        self.state = state
        self.revision = state.revision
        self.front: dict[Point, Losses] = {}  # with one goal, the single best point
        self.improvements: list[tuple[Trial, Losses]] = []  # each trial that changed the best
        self.trials_since_improvement = 0
        self._readings: dict[Point, list[Trial]] = {}
        self.feasible: dict[Point, Losses] = {}
        self._seen = 0

    def update(self) -> None:
        for entry in self.state.finished[self._seen :]:
            if isinstance(entry, Trial) and entry.state != "withdrawn":
                self.trials_since_improvement += entry.origin != "imported"
                if entry.state == "completed" and entry.batch is None:
                    self._take(entry)
        self._seen = len(self.state.finished)

    @property
    def best_losses(self) -> Losses | None:
        return min(self.front.values(), default=None)

    @property
    def best(self) -> Trial | None:
        """With several goals: the point of the front that is best on the first."""
        point = min(self.front, key=self.front.__getitem__, default=None)
        return None if point is None else self._representative(point)

    @property
    def pareto(self) -> list[Trial]:
        return list(map(self._representative, sorted(self.front, key=self.front.__getitem__)))

    def _take(self, trial: Trial) -> None:
        point, scoring = self.state.spec.point(trial.params), self.state.spec.scoring
        readings = self._readings.setdefault(point, [])
        readings.append(trial)
        results = mean_results([t.results for t in readings]) if readings[1:] else trial.results
        best_before = self.best_losses
        self.feasible.pop(point, None)
        if not scoring.constraints or scoring.is_feasible(trial.params, results):
            self.feasible[point] = scoring.losses(results)
        if point in self.front:  # its mean has moved, so those it had beaten get another chance
            self.front = {}
            for other in self.feasible:
                self._offer(other)
        elif point in self.feasible and self._offer(point):
            self.trials_since_improvement = 0
        if (best := self.best_losses) is not None and best != best_before:
            self.improvements.append((trial, best))

    def _offer(self, point: Point) -> bool:
        losses = self.feasible[point]
        if any(all(map(le, other, losses, strict=True)) for other in self.front.values()):
            return False
        self.front = {
            p: other
            for p, other in self.front.items()
            if not all(map(le, losses, other, strict=True))
        }
        self.front[point] = losses
        return True

    def _representative(self, point: Point) -> Trial:
        """The reading nearest to the point's mean, so that a lucky one is not shown as typical."""
        readings, goal = self._readings[point], self.state.spec.goals[0].name
        if len(readings) == 1:
            return readings[0].copy()
        means = mean_results([trial.results for trial in readings])
        typical = min(readings, key=lambda trial: abs(trial.results[goal] - means[goal])).copy()
        typical.repeats, typical.means = len(readings), means
        return typical
