"""Early stopping: at each rung, a trial is compared with those that got as far before it.

Halving is the stopping form of Li et al. (2020), "A system for massively parallel hyperparameter
tuning". The median rule follows Golovin et al. (2017), "Google Vizier", section 3.2.2.
"""

import math
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable

from orchestrator.execution.objective.messages import Report
from orchestrator.journal.trial import Trial
from orchestrator.spec.execution import EarlyStopping
from orchestrator.spec.goals import Goal

FEWEST_FOR_A_MEDIAN = 3


class Pruner:
    def __init__(self, settings: EarlyStopping, goal: Goal, earlier: Iterable[Trial]) -> None:
        self._settings, self._goal, self._rungs = settings, goal, settings.rungs
        self._losses: dict[int, list[float]] = defaultdict(list)  # by rung, in order
        self._judged: dict[int, int] = {}  # the last rung of each running trial
        self._failing: set[int] = set()  # the running trials that did not pass it
        self._furthest = -math.inf  # of all the steps reported
        self._last_steps: set[float] = set()  # of the trials that completed
        for trial in earlier:
            if trial.state in ("completed", "pruned"):
                self.goes_on(trial)
                self.ended(trial)

    def goes_on(self, trial: Trial) -> bool:
        """Judge a running trial at the rungs that its curve has newly reached."""
        if not trial.curve:
            return True
        for rung, loss in self._at_rungs(trial.curve).items():
            if rung > self._judged.get(trial.id, 0):
                self._judged[trial.id] = rung
                if self._passes(self._losses[rung], loss):
                    self._failing.discard(trial.id)
                else:
                    self._failing.add(trial.id)
                if self._settings.rule == "halving":
                    insort(self._losses[rung], loss)
        step = trial.curve[-1]["step"]
        self._furthest = max(self._furthest, step)
        return trial.id not in self._failing or self._may_be_last(step)

    def ended(self, trial: Trial) -> None:
        self._judged.pop(trial.id, None)
        self._failing.discard(trial.id)
        if trial.curve and trial.state == "completed":
            self._last_steps.add(trial.curve[-1]["step"])
            self._furthest = max(self._furthest, trial.curve[-1]["step"])
        if self._settings.rule == "median" and trial.state == "completed":
            for rung, loss in self._at_rungs(trial.curve or []).items():
                insort(self._losses[rung], loss)

    def why_unjudged(self, trial: Trial) -> str | None:
        name = self._goal.name
        if any(name in report for report in trial.curve or ()):
            return None
        return f"never reported {name}, which early_stopping needs: trial.report(step, {name}=…)."

    def _may_be_last(self, step: float) -> bool:
        """Then there is nothing to save, and the verdict waits for another report."""
        if self._settings.max_step:
            return step >= self._settings.max_step
        return step >= self._furthest or step in self._last_steps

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
