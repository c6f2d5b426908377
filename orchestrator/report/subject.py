"""A campaign at one moment, arranged for drawing."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.analysis.fit import fit_summary
from orchestrator.journal.store import Store
from orchestrator.journal.trial import SPENT_STATES, Trial
from orchestrator.spec.goals import LARGEST, Goal
from orchestrator.wording import heading
from strategies.space.parameters import Array, Mask

SHORTEST_PAUSE = 60.0  # seconds with no trial under way; less is the strategy's own thinking


class Subject:
    """The arrays have an entry for each of `finished`."""

    def __init__(self, store: Store, folder: Path, status: dict[str, Any]) -> None:
        """The journal may be growing, so it is not read beyond where `status` was taken."""
        self.store, self.folder, self.status = store, folder, status
        state, incumbents = self.store.state, self.store.incumbents
        self.name, self.spec = state.name, state.spec
        self.best, self.pareto = incumbents.best, incumbents.pareto
        self.trials = list(state.trials.values())
        self.finished = [
            entry
            for entry in state.finished
            if isinstance(entry, Trial) and entry.state in SPENT_STATES
        ]
        self.is_completed = np.array([state.is_final(trial) for trial in self.finished], bool)

    def heading(self, name: str) -> str:
        return heading(name, self.spec.unit(name))

    def score_heading(self, goal: Goal) -> str:
        if goal.direction == "match":
            return heading(
                f"{goal.name}, distance from {goal.target:g}", self.spec.unit(goal.name)
            )
        return self.heading(goal.name)

    def is_among(self, trials: Sequence[Trial]) -> Mask:
        return np.isin([trial.id for trial in self.finished], [trial.id for trial in trials])

    @cached_property
    def is_best(self) -> Mask:
        return self.is_among(self.pareto)  # with one goal, that is the best trial alone

    @cached_property
    def effort(self) -> Array:
        """How many of its own trials had finished. Imported results were no work of its own."""
        return np.cumsum([trial.origin != "imported" for trial in self.finished], dtype=float)

    @cached_property
    def fit(self) -> dict[str, Any] | None:
        return fit_summary(self.store)

    @cached_property
    def points(self) -> Array:
        return self.spec.space.encode([trial.params for trial in self.finished])

    @cached_property
    def lottery(self) -> Array:
        """Who is drawn first when not all can be: the best, then any, to keep the proportions."""
        places = np.random.default_rng(0).permutation(len(self.finished))
        return np.where(self.is_among(self.pareto), 0.0, places)

    def readings(self, name: str) -> Array:
        """NaN where a trial did not complete."""
        values = np.array([trial.results.get(name, np.nan) for trial in self.finished], float)
        return np.where(self.is_completed, values, np.nan)

    @cached_property
    def _losses(self) -> Array:
        known, point = self.store.incumbents.feasible, self.spec.point
        none = (np.nan,) * len(self.spec.goals)
        rows = [known.get(point(trial.params), none) for trial in self.finished]
        losses = np.reshape(rows, (-1, len(none)))
        is_missing = (losses == LARGEST) & [
            goal.name in self.spec.optional for goal in self.spec.goals
        ]
        return np.where(self.is_completed[:, None] & ~is_missing, losses, np.nan)

    @cached_property
    def is_feasible(self) -> Mask:
        return ~np.isnan(self._losses[:, 0])

    def losses(self, goal: Goal) -> Array:
        """What each trial is ranked by: the mean of its repeats, or NaN if it does not qualify."""
        return self._losses[:, self.spec.goals.index(goal)]

    def best_so_far(self, goal: Goal) -> Array:
        return score(goal, np.fmin.accumulate(self.losses(goal)))

    @cached_property
    def spans(self) -> dict[int, tuple[float, float]]:
        """When each trial started and ended, in seconds from the first and without pauses."""
        timed = [t for t in self.trials if t.started and t.origin != "imported"]
        timed = [t for t in timed if t.state in SPENT_STATES or self._is_under_way(t)]
        if not timed:
            return {}
        times = np.array([[_seconds(t.started), _seconds(t.ended)] for t in timed])
        order = np.argsort(times[:, 0])
        starts, ends = times[order].T
        gaps = starts[1:] - np.maximum.accumulate(ends)[:-1]
        skipped = np.cumsum([starts[0], *np.where(gaps > SHORTEST_PAUSE, gaps, 0)])
        shifted = (times[order] - skipped[:, None]).tolist()
        return {timed[row].id: (a, b) for row, (a, b) in zip(order, shifted, strict=True)}

    def _is_under_way(self, trial: Trial) -> bool:
        return trial.state == "running" and self.status["running"]


def loss(goal: Goal, values: Array) -> Array:
    """`Goal.loss`, for many values at once."""
    return np.abs(values - goal.target) if goal.direction == "match" else score(goal, values)


def score(goal: Goal, losses: Array) -> Array:
    """Losses as people read them: the result itself, or its distance from a target."""
    return -losses if goal.direction == "maximize" else losses


def _seconds(moment: str | None) -> float:
    return (datetime.fromisoformat(moment) if moment else datetime.now(UTC)).timestamp()
