"""Early stopping: at each rung, a trial is compared with those that got as far before it.

Halving is the stopping form of Li et al. (2020), "A system for massively parallel hyperparameter
tuning". The median rule follows Golovin et al. (2017), "Google Vizier", section 3.2.2.
"""

import math
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable

from orchestrator.execution.objective.messages import Report, Rungs
from orchestrator.journal.trial import Trial
from orchestrator.spec.execution import EarlyStopping
from orchestrator.spec.goals import Goal

MEDIAN_GROWTH = 1.25  # the median rule looks again once a trial has run a quarter longer
FEWEST_FOR_A_MEDIAN = 3


def rungs_of(settings: EarlyStopping | None) -> Rungs | None:
    if settings is None:
        return None
    growth = settings.factor if settings.rule == "halving" else MEDIAN_GROWTH
    return Rungs(settings.min_step, growth)


class Pruner:
    def __init__(self, settings: EarlyStopping, goal: Goal, earlier: Iterable[Trial]) -> None:
        rungs = rungs_of(settings)
        assert rungs
        self._settings, self._goal, self._rungs = settings, goal, rungs
        self._losses: dict[int, list[float]] = defaultdict(list)  # by rung, in order
        self._judged: dict[int, int] = {}  # the last rung of each running trial
        for trial in earlier:
            if trial.state in ("completed", "pruned"):
                self.goes_on(trial)
                self.ended(trial)

    def goes_on(self, trial: Trial) -> bool:
        """Judge a running trial at the rungs that its curve has newly reached."""
        verdict = True
        for rung, loss in self._at_rungs(trial.curve or []).items():
            if rung > self._judged.get(trial.id, 0):
                self._judged[trial.id] = rung
                verdict = self._passes(self._losses[rung], loss)
                if self._settings.rule == "halving":
                    insort(self._losses[rung], loss)
        return verdict

    def ended(self, trial: Trial) -> None:
        self._judged.pop(trial.id, None)
        if self._settings.rule == "median" and trial.state == "completed":
            for rung, loss in self._at_rungs(trial.curve or []).items():
                insort(self._losses[rung], loss)

    def why_unjudged(self, trial: Trial) -> str | None:
        name = self._goal.name
        if any(name in report for report in trial.curve or ()):
            return None
        return f"never reported {name}, which early_stopping needs: trial.report(step, {name}=…)."

    def _passes(self, rivals: list[float], loss: float) -> bool:
        better = bisect_left(rivals, loss)
        if self._settings.rule == "halving":
            return better < (len(rivals) + 1) / self._settings.factor
        return len(rivals) < FEWEST_FOR_A_MEDIAN or better <= len(rivals) / 2

    def _at_rungs(self, curve: list[Report]) -> dict[int, float]:
        """The best loss so far, at the first report on or past each rung."""
        losses: dict[int, float] = {}
        best = math.inf
        for report in curve:
            if self._goal.name in report:
                best = min(best, self._goal.loss(report[self._goal.name]))
                losses.setdefault(self._rungs.reached(report["step"]), best)
        return losses
