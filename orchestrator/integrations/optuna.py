"""`auto` as an Optuna sampler."""

import logging
import secrets
from collections.abc import Callable, Sequence
from copy import copy
from itertools import groupby
from threading import RLock
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.samplers import BaseSampler
from optuna.samplers._base import _process_constraints_after_trial
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from orchestrator.integrations.translation import Axis, Translated, Values

type Space = dict[str, BaseDistribution]
type Condition = tuple[str, str, list[Any]]
FIRST_REACH = 0.24  # how far from the middle of its range a parameter that is new is placed
log = logging.getLogger("orchestrator")


class Sampler(BaseSampler):
    """All that it knows is in the study's trials, so any process can continue a stored study."""

    def __init__(
        self,
        seed: int | None = None,
        *,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
    ) -> None:
        self._seed = secrets.randbits(31) if seed is None else seed
        self._constraints_func = constraints_func
        self._lock = RLock()
        self._search: _Search | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._seed,), {"_constraints_func": self._constraints_func}

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> Space:
        with self._lock:
            return dict(self._caught_up(study).space)

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: Space) -> Values:
        if not search_space:
            return {}
        with self._lock:
            point = self._caught_up(study).propose(trial)
        return {
            name: _within(distribution, point[name])
            for name, distribution in search_space.items()
            if name in point
        }

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: Any
    ) -> Any:
        """For a parameter that no trial has had here, or whose range is not as it was."""
        with self._lock:
            proposed = self._search.proposed.get(trial.number, {}) if self._search else {}
        if param_name in proposed:
            return _within(param_distribution, proposed[param_name])
        axis = Axis(param_name, param_distribution)
        rng = np.random.default_rng([self._seed, trial.number, *param_name.encode()])
        reach = 0.5 if axis.spec.is_label else FIRST_REACH
        [value] = axis.spec.build("").decode(0.5 + rng.uniform(-reach, reach, 1)).tolist()
        return _within(param_distribution, axis.theirs(value))

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        if self._constraints_func:
            _process_constraints_after_trial(self._constraints_func, study, trial, state)

    def _caught_up(self, study: Study) -> _Search:
        # From the storage, since under Hyperband the study shows only one bracket's trials.
        trials = study._storage.get_all_trials(study._study_id, deepcopy=False)
        if not (self._search and self._search.is_of(study)):
            self._search = _Search(study, self._seed)
        self._search.catch_up(trials)
        return self._search


class _Search:
    """Our study of one of theirs. It starts again from their trials when the space changes."""

    def __init__(self, study: Study, seed: int) -> None:
        self._storage, self._name, self._seed = study._storage, study.study_name, seed
        self._signs = [-1 if d == StudyDirection.MAXIMIZE else 1 for d in study.directions]
        self.space: Space = {}
        self.proposed: dict[int, Values] = {}  # by the number of a running trial
        self._shape: Any = None
        self._moment: Any = None  # how far each trial had come at the last look
        self._told: set[int] = set()
        self._is_exhausted = False

    def is_of(self, study: Study) -> bool:
        return study._storage is self._storage and study.study_name == self._name

    def catch_up(self, trials: list[FrozenTrial]) -> None:
        moment = [(trial.state, len(trial.params)) for trial in trials]
        if moment == self._moment:
            return
        self._moment = moment
        shape = self.space, conditions, self._limits = _shape_of(trials)
        if not self.space:
            return
        if shape != self._shape:
            self._shape, self._told = shape, set()
            axes = {name: Axis(name, each) for name, each in self.space.items()}
            self._ours = Translated(
                axes,
                goals=len(self._signs),
                limits=len(self._limits),
                conditions={
                    name: (parent, comparison, list(map(axes[parent].ours, values)))
                    for name, (parent, comparison, values) in conditions.items()
                },
                seed=self._seed + len(trials),  # processes that share a seed join one by one
            )
        for trial in trials:
            if trial.number in self._told or trial.state == TrialState.WAITING:
                continue
            if trial.state.is_finished():
                self._tell(trial)
            elif trial.number not in self._ours.waiting:
                self._ours.expect(trial.number, self.proposed.get(trial.number, {}) | trial.params)

    def propose(self, trial: FrozenTrial) -> Values:
        if not self.space:
            return {}
        if points := self._ours.ask([trial.number]):
            self.proposed[trial.number] = points[0]
            return points[0]
        study = self._ours.study
        if not self._is_exhausted:
            self._is_exhausted = True
            log.warning("Nothing new is left (%s), so the best is repeated.", study.exhausted)
        return self._ours.theirs((study.best or study.trials[0]).params)

    def _tell(self, trial: FrozenTrial) -> None:
        self._told.add(trial.number)
        self.proposed.pop(trial.number, None)
        values, is_pruned = trial.values or [], trial.state == TrialState.PRUNED
        results = [sign * value for sign, value in zip(self._signs, values, strict=False)]
        if results:  # Optuna counts a constraint that was not set as kept
            results += [trial.constraints.get(name, 0.0) for name in self._limits]
        self._ours.tell(trial.number, trial.params, results, is_pruned=is_pruned)


def _shape_of(trials: list[FrozenTrial]) -> tuple[Space, dict[str, Condition], list[str]]:
    """The space that the trials have shown, its conditions, and the names of its constraints."""
    used: dict[str, list[Any]] = {}
    for trial in trials:
        for name, distribution in trial.distributions.items():
            used.setdefault(name, []).append(distribution)
    space = {name: _spanning(each) for name, each in used.items()}
    space = {name: each for name, each in space.items() if not each.single()}
    # A trial that failed or still runs may not have come to a parameter yet.
    whole = [t for t in trials if t.values and t.state != TrialState.FAIL]
    conditions: dict[str, Condition] = {}
    for name in space:
        lacking = [trial for trial in whole if name not in trial.distributions]
        having = [trial for trial in trials if name in trial.distributions] if lacking else []
        parents = (p for p in space if p != name and name not in _ancestors(p, conditions))
        for parent in sorted(parents, key=lambda p: not _is_listed(space[p])) if lacking else ():
            if condition := _telling_apart(parent, space[parent], having, lacking):
                conditions[name] = condition
                break
    limits = sorted({name for trial in whole for name in trial.constraints})
    return space, conditions, limits


def _spanning(used: list[Any]) -> Any:
    """The latest range, if it has replaced the others; else one that covers them all."""
    runs = [(each, len(list(run))) for each, run in groupby(used)]
    latest, count = runs[-1]
    if _is_listed(latest) or (count > 1 and all(each != latest for each, _ in runs[:-1])):
        return latest
    wide = copy(latest)
    wide.low, wide.high = min(each.low for each in used), max(each.high for each in used)
    return wide


def _telling_apart(
    parent: str, distribution: Any, having: list[FrozenTrial], lacking: list[FrozenTrial]
) -> Condition | None:
    """How a choice or a whole number decides whether a parameter exists, if it seems to."""
    if not all(parent in trial.params for trial in having):
        return None
    there = [trial.params[parent] for trial in having]
    absent = [trial.params[parent] for trial in lacking if parent in trial.params]
    if not absent:
        return None
    if _is_listed(distribution):
        others = [choice for choice in distribution.choices if choice in absent]
        return None if any(value in absent for value in there) else (parent, "!=", others)
    if distribution.step and max(absent) < min(there):
        return parent, ">", [max(absent)]
    return (parent, "<", [min(absent)]) if distribution.step and min(absent) > max(there) else None


def _ancestors(name: str, conditions: dict[str, Condition]) -> list[str]:
    parent = conditions[name][0] if name in conditions else None
    return [] if parent is None else [parent, *_ancestors(parent, conditions)]


def _is_listed(distribution: BaseDistribution) -> bool:
    return isinstance(distribution, CategoricalDistribution)


def _within(distribution: Any, value: Any) -> Any:
    """The nearest value that a distribution allows."""
    if _is_listed(distribution):
        return value
    low, step = distribution.low, distribution.step
    if step and not distribution._contains(value):
        value = low + round((value - low) / step) * step
    return distribution.to_external_repr(float(min(max(value, low), distribution.high)))
