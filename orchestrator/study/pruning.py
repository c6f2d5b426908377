"""Early stopping: at each rung, a trial is compared with those that got as far before it.

Halving is the stopping form of Li et al. (2020), "A system for massively parallel hyperparameter
tuning". The median rule follows Golovin et al. (2017), "Google Vizier", section 3.2.2.
"""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

from orchestrator.errors import CampaignError, shown
from orchestrator.journal import records
from orchestrator.journal.store import Store
from orchestrator.journal.trial import Trial
from orchestrator.spec.execution import EarlyStopping
from orchestrator.spec.readings import read_answer
from strategies.curves import Forecast, Forecaster, Stage, stage_of

type Report = dict[str, float]

FEWEST_FOR_A_MEDIAN = 3


class Verdict(NamedTuple):
    passes: bool
    reason: str
    forecast: Forecast | None = None


@dataclass
class Course:
    """A trial's losses, as far as they have been read."""

    attempt: int
    reports_read: int = 0
    steps: list[float] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    rung: int = 0
    least: dict[int, float] = field(default_factory=dict)  # the best loss so far, at each rung
    stages: list[Stage] = field(default_factory=list)
    verdict: Verdict | None = None  # at the latest rung


class Rule(ABC):
    def __init__(self, settings: EarlyStopping) -> None:
        self.settings = settings
        self._rivals: dict[int, list[float]] = defaultdict(list)  # losses by rung, in order

    @abstractmethod
    def judge(self, course: Course, last_step: float, best: float) -> Verdict:
        """Called once for each rung that a course reaches."""

    def learn(self, course: Course, final: float | None) -> None:  # noqa: B027
        """A course has ended, with this loss if it was completed."""


class Halving(Rule):
    def judge(self, course: Course, last_step: float, best: float) -> Verdict:
        rivals, loss = self._rivals[course.rung], course.least[course.rung]
        better = bisect_left(rivals, loss)
        insort(rivals, loss)
        passes = better < len(rivals) / self.settings.factor
        return Verdict(passes, f"number {better + 1} of the {len(rivals)} that got as far")


class Median(Rule):
    def judge(self, course: Course, last_step: float, best: float) -> Verdict:
        rivals = self._rivals[course.rung]
        better = bisect_left(rivals, course.least[course.rung])
        passes = len(rivals) < FEWEST_FOR_A_MEDIAN or better <= len(rivals) / 2
        return Verdict(passes, f"{better} of the {len(rivals)} completed trials were better here")

    def learn(self, course: Course, final: float | None) -> None:
        for rung, loss in course.least.items() if final is not None else ():
            insort(self._rivals[rung], loss)


class Foretelling(Rule):
    def __init__(self, settings: EarlyStopping) -> None:
        super().__init__(settings)
        self._forecaster = Forecaster()

    def judge(self, course: Course, last_step: float, best: float) -> Verdict:
        before = course.stages[-1] if course.stages else None
        course.stages.append(stage := stage_of(course.rung, course.steps, course.losses, before))
        if not (forecast := self._forecaster.foretell(stage, last_step)):
            return Verdict(True, "too few trials have gone further to foretell its end")
        better, count = self._forecaster.enter(stage, forecast)
        if not forecast.may_beat(best):
            return Verdict(False, "it cannot be expected to beat the best", forecast)
        # Its rivals' promise was judged when less was known, and may be too high.
        if forecast.mean < best < math.inf:
            return Verdict(True, "it is expected to beat the best", forecast)
        passes = better < stage.kept * count
        place = f"number {better + 1} in promise of the last {count} that got as far"
        return Verdict(passes, place + ", so a new trial is worth more" * (not passes), forecast)

    def learn(self, course: Course, final: float | None) -> None:
        if final is not None:
            self._forecaster.learn(course.stages, Forecast(final, 0.0))
        elif course.verdict and course.verdict.forecast:
            self._forecaster.learn(course.stages[:-1], course.verdict.forecast)


RULES: dict[str, type[Rule]] = {"halving": Halving, "median": Median, "auto": Foretelling}


class Pruner:
    """Takes the reports of a run's trials and of hand-driven ones. Call it in a transaction."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._referee: _Referee | None = None

    def report(self, trial: Trial, reports: Sequence[Report], *, is_waiting: bool = True) -> bool:
        """Journal them. If the trial is waiting to hear, decide whether it goes on."""
        store, spec = self._store, self._store.state.spec
        if reports:
            finite = [{n: v for n, v in each.items() if math.isfinite(v)} for each in reports]
            store.append(records.Reported(trial.id, finite))
        if not (spec.early_stopping and is_waiting and trial.curve and spec.is_full(trial.params)):
            return True
        if not (self._referee and self._referee.is_current):
            self._referee = _Referee(store, spec.early_stopping)
        goal, step = spec.goals[0], trial.curve[-1]["step"]
        verdict = self._referee.verdict_on(trial)
        latest = reports[-1].get(goal.name, 0.0) if reports else 0.0
        if spec.early_stopping.rule == "auto" and not math.isfinite(latest):
            verdict = Verdict(False, f"{goal.name} is {latest}")
        if verdict:
            foretold = verdict.forecast and verdict.forecast._asdict()
            if foretold and goal.direction == "maximize":
                foretold["mean"] *= -1
            store.append(records.Judged(trial.id, step, verdict.passes, verdict.reason, foretold))
        return not verdict or verdict.passes

    def progress(self, trial_id: int, step: float, results: Any) -> bool:
        """A report by hand. A trial that should not go on is ended with it."""
        state = self._store.state
        trial, reading = state.trial(trial_id), read_answer(self._named(results), state.spec)
        if trial.state == "pruned":
            return False
        _check_report(trial, step)
        if reading.mistake:
            raise CampaignError(reading.mistake)
        goal = state.spec.goals[0].name
        lacking = {goal: math.nan} if reading.unusable and goal not in reading.results else {}
        if not (reading.results or lacking):
            raise CampaignError(f"{shown(results)} holds no number. Give {goal} at this step.")
        if self.report(trial, [reading.results | lacking | {"step": float(step)}]):
            return True
        how: Any = "failed" if reading.unusable else "pruned"
        self._store.append(records.Ended(trial.id, how, reading.unusable, reading.results))
        return False

    def why_unjudged(self, trial: Trial) -> str | None:
        spec = self._store.state.spec
        name = spec.goals[0].name
        if not spec.early_stopping or any(name in report for report in trial.curve or ()):
            return None
        return f"never reported {name}, which early_stopping needs: trial.report(step, {name}=…)."

    def _named(self, results: Any) -> Any:
        is_named = hasattr(results, "items")
        return (
            dict(results.items()) if is_named else {self._store.state.spec.goals[0].name: results}
        )


class _Referee:
    """A rule's knowledge of one revision of the state, which it reads as far as it has to."""

    def __init__(self, store: Store, settings: EarlyStopping) -> None:
        self._store, self._state, self._revision = store, store.state, store.state.revision
        self._settings, self._goal = settings, store.state.spec.goals[0]
        self._rule, self._rungs = RULES[settings.rule](settings), settings.rungs
        self._courses: dict[int, Course] = {}  # of the trials under way
        self._seen = 0  # of the finished trials
        self._furthest = -math.inf  # of all the steps reported
        self._last_steps: set[float] = set()  # of the trials that completed

    @property
    def is_current(self) -> bool:
        return self._store.state is self._state and self._state.revision == self._revision

    def verdict_on(self, trial: Trial) -> Verdict | None:
        """None if there is nothing new to say."""
        self._catch_up()
        assert trial.curve
        course, step = self._course_of(trial), trial.curve[-1]["step"]
        best = self._store.incumbents.best_losses
        is_new = bool([*self._read(trial, course, best[0] if best else math.inf)])
        if not course.verdict or course.verdict.passes:
            return course.verdict if is_new else None
        if not self._may_be_last(step):
            return course.verdict
        return Verdict(True, "this may be its last step") if is_new else None

    def _catch_up(self) -> None:
        for trial in self._state.finished[self._seen :]:
            if isinstance(trial, Trial) and trial.curve and self._state.spec.is_full(trial.params):
                course = self._course_of(trial)
                if trial.state in ("completed", "pruned"):
                    self._learn(trial, course)
                del self._courses[trial.id]
        self._seen = len(self._state.finished)

    def _learn(self, trial: Trial, course: Course) -> None:
        assert trial.curve
        for _ in self._read(trial, course, math.inf):
            pass
        final = trial.results.get(self._goal.name) if trial.state == "completed" else None
        if final is not None:
            self._last_steps.add(trial.curve[-1]["step"])
        self._rule.learn(course, None if final is None else self._goal.loss(final))

    def _course_of(self, trial: Trial) -> Course:
        if trial.id not in self._courses or self._courses[trial.id].attempt != trial.attempt:
            self._courses[trial.id] = Course(trial.attempt)
        return self._courses[trial.id]

    def _read(self, trial: Trial, course: Course, best: float) -> Iterator[Verdict]:
        """Each rung is judged at the first report on or past it."""
        reports = (trial.curve or [])[course.reports_read :]
        course.reports_read += len(reports)
        for report in reports:
            self._furthest = max(self._furthest, step := report["step"])
            if self._goal.name in report:
                course.steps.append(step)
                course.losses.append(self._goal.loss(report[self._goal.name]))
                if (rung := self._rungs.reached(step)) > course.rung:
                    course.rung, course.least[rung] = rung, min(course.losses)
                    last_step = self._settings.max_step or self._furthest
                    course.verdict = self._rule.judge(course, last_step, best)
                    yield course.verdict

    def _may_be_last(self, step: float) -> bool:
        """Then there is nothing to save, and the verdict waits for another report."""
        if self._settings.max_step:
            return step >= self._settings.max_step
        return step >= self._furthest or step in self._last_steps


def _check_report(trial: Trial, step: Any) -> None:
    if trial.state != "pending":
        way_out = "Its worker reports for it" if trial.is_open else "Report before you `tell`"
        raise CampaignError(f"Trial {trial.id} is {trial.state}. {way_out}.")
    if isinstance(step, bool) or not (isinstance(step, Real) and math.isfinite(step)):
        raise CampaignError(f"The step is {shown(step)}, but must be a number, such as an epoch.")
    if trial.curve and float(step) < (last := trial.curve[-1]["step"]):
        raise CampaignError(
            f"Trial {trial.id} has already reported step {last:g}, so {shown(step)} is out of "
            "order. Report the steps as they rise."
        )
