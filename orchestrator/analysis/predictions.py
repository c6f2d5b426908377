"""What a model of the results says: where to settle, what to expect, and what the limits cost."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from orchestrator.analysis.fit import Fit
from orchestrator.errors import CampaignError
from orchestrator.journal.state import CampaignState
from orchestrator.journal.store import Store
from orchestrator.journal.trial import Trial
from orchestrator.spec.points import read_point
from orchestrator.study.mending import mending_of
from strategies.multipliers import multipliers
from strategies.ranking import is_on_front
from strategies.space.parameters import Array, Params
from strategies.surrogate.predictor import Chance, Predictor

FEWEST_POINTS = 3  # for a model to say anything

type Interval = dict[str, float]


class Evidence:
    """The completed trials of one moment, and models of their results, fitted when first used."""

    def __init__(self, store: Store) -> None:
        self.spec, self.record = store.state.spec, store.state.last_record
        trials = [t for t in store.shortlist.trials if t.state == "completed" and t.batch is None]
        self.mending = mending_of(store.state)
        trials += self.mending.unfinished
        points = self.spec.space.encode([trial.params for trial in trials])
        placed = np.flatnonzero(np.isfinite(points).all(axis=1))
        self.trials, self.points = [trials[row] for row in placed], points[placed]
        self._predictors: dict[str, Predictor | None] = {}
        self._chances: dict[str, Chance | None] = {}

    def predictor(self, name: str) -> Predictor | None:
        if name not in self._predictors:
            self._predictors[name] = self._fit(name)
        return self._predictors[name]

    def model(self, name: str) -> Predictor | Chance | None:
        if not self.spec.labels_of(name):
            return self.predictor(name)
        if name not in self._chances:
            data = self._data(name)
            self._chances[name] = data and Chance(self.spec.space, *data[:2])
        return self._chances[name]

    def intervals(self, params: Params, *, reading: bool) -> dict[str, Interval]:
        point = self.spec.space.encode([params])
        return {
            name: {key: float(value[0]) for key, value in found._asdict().items()}
            for name in self.spec.result_names
            if name not in self.spec.context
            if (model := self.model(name)) and (found := model.predict(point, reading=reading))
        }

    def columns(self, points: Array) -> dict[str, Array] | None:
        """The parameters, and the expected results that goals and constraints need."""
        columns = self.spec.space.columns(points)
        for name in self.spec.scoring.needed:
            if (model := self.model(name)) is None:
                return None
            columns[name] = model.predict(points).mean
        return columns

    def losses(self, columns: Mapping[str, Array]) -> Array:
        return np.column_stack([list(map(g.loss, columns[g.name])) for g in self.spec.goals])

    def _fit(self, name: str) -> Predictor | None:
        sign, data = -1.0 if name in self.spec.maximize else 1.0, self._data(name)
        return data and Predictor(
            self.spec.space, *data, sign=sign, limits=self.spec.limits_of(name)
        )

    def _data(self, name: str) -> tuple[Array, Array, Array] | None:
        """Points, values and standard errors, if there are enough."""
        mended = self.mending.readings(name)
        values = np.array([mended.get(t.id, t.results.get(name, np.nan)) for t in self.trials])
        errors = np.array([trial.results.get(f"{name}_se", 0.0) for trial in self.trials])
        known = np.isfinite(values)
        if known.sum() < FEWEST_POINTS or not np.ptp(self.points[known], axis=0).any():
            return None
        return self.points[known], values[known], np.nan_to_num(np.abs(errors[known]))


_LATEST: WeakKeyDictionary[CampaignState, Evidence] = WeakKeyDictionary()


def _evidence(store: Store) -> Evidence:
    state = store.state
    if state not in _LATEST or _LATEST[state].record != state.last_record:
        _LATEST[state] = Evidence(store)
    return _LATEST[state]


def predictor(store: Store, name: str) -> Predictor | None:
    """The model of one result; None while there are too few."""
    return _evidence(store).predictor(name)


def predict(store: Store, params: Mapping[str, Any]) -> dict[str, Interval]:
    """What one more trial at a point would give: each result's mean and 95% interval."""
    evidence = _evidence(store)
    spec = evidence.spec
    given: Any = dict(params.items()) if hasattr(params, "items") else params
    context = {name: _as_context(given.pop(name)) for name in spec.context if name in given}
    intervals = evidence.intervals(read_point(spec, given), reading=True)
    for name in (n for n in intervals if context and not spec.labels_of(n)):
        effect, limits = evidence.mending.effect(name, context), spec.limits_of(name)
        intervals[name] = {
            k: float(np.clip(v + effect, *limits)) for k, v in intervals[name].items()
        }
    if not intervals:
        raise CampaignError(
            f"A prediction needs at least {FEWEST_POINTS} completed trials, not all at one point, "
            f"and there are {len(evidence.trials)}. Run or tell some more first."
        )
    return intervals


def _as_context(given: Any) -> float | str:
    try:
        return float(given)
    except ValueError:
        return str(given)


def recommend(store: Store) -> dict[str, Any] | None:
    """The tried, feasible point that the model expects most of, so that luck does not decide.

    With several goals it is the most even compromise. Its intervals are of the noise-free result.
    """
    if not (contenders := store.incumbents.leaders):
        return None
    if store.state.spec.fit and len(store.state.spec.goals) == 1:
        trial = Fit(store, contenders[0]).most_promising(contenders)
        return {"params": dict(trial.params), "trial": trial.id, "predicted": {}}
    evidence = _evidence(store)
    doubted = {trial.id for trial, _, _ in evidence.mending.slips}
    trial = _most_promising(evidence, [t for t in contenders if t.id not in doubted] or contenders)
    is_placed = np.isfinite(evidence.spec.space.encode([trial.params])).all()
    predicted = evidence.intervals(trial.params, reading=False) if is_placed else {}
    return {"params": dict(trial.params), "trial": trial.id, "predicted": predicted}


def _most_promising(evidence: Evidence, trials: list[Trial]) -> Trial:
    spec, best = evidence.spec, trials[0]
    points = spec.space.encode([trial.params for trial in trials])
    rows = np.flatnonzero(np.isfinite(points).all(axis=1))
    if not len(rows) or (columns := evidence.columns(points[rows])) is None:
        return best
    # A limit that was only kept by a lucky reading does not count, unless none is surely kept.
    is_safe = np.ones(len(rows), dtype=bool)
    for constraint in spec.scoring.measured:
        is_safe &= constraint.permits(columns)
    is_safe |= not is_safe.any()
    losses = evidence.losses(columns)[is_safe] / 2  # halved, so that no difference overflows
    front = losses[is_on_front(losses)]
    regrets = (losses - front.min(axis=0)) / np.where(
        len(front) > 1, np.ptp(front, axis=0) + 1e-300, 1
    )
    chosen = trials[rows[is_safe][np.lexsort([regrets.sum(axis=1), regrets.max(axis=1)])[0]]]
    return best if len(spec.goals) == 1 and _is_exact(evidence) else chosen


def _is_exact(evidence: Evidence) -> bool:
    """Whether the results show so little noise that the best observed one is simply the best."""
    models = map(evidence.model, evidence.spec.scoring.needed)
    return not evidence.mending.changes and all(model and model.is_exact for model in models)


def active_constraints(store: Store) -> list[dict[str, Any]]:
    """The constraints that the best trial presses against.

    A multiplier is the gain in the first goal per unit by which a limit is relaxed (for an
    equality, its right-hand side raised).
    """
    spec, best = store.state.spec, store.incumbents.best
    limits = [part for each in spec.scoring.constraints for part in each.parts]
    limits = [each for each in limits if not any(map(spec.labels_of, each.names))]
    if best is None or not limits or not spec.allows(spec.point(best.params)):
        return []
    evidence, [point] = _evidence(store), spec.space.encode([best.params])
    if not np.isfinite(point).all() or evidence.columns(point[None]) is None:
        return []

    def outputs(points: Array) -> Array:
        columns = evidence.columns(points) or {}
        margins = [limit.residual(columns) for limit in limits]
        return np.column_stack([evidence.losses(columns)[:, 0], *margins])

    is_equality = np.array([limit.is_equality for limit in limits])
    is_active, prices = multipliers(spec.space, point, outputs, is_equality)
    values = {**(best.means or best.results), **best.params}
    strongest = {limits[i].text: i for i in np.argsort(np.abs(prices)) if is_active[i]}
    return [
        {
            "constraint": limits[i].text,
            "margin": float(limits[i].margin(values)) if limits[i].names <= values.keys() else 0.0,
            "multiplier": float(prices[i]),
        }
        for i in sorted(strongest.values())
    ]
