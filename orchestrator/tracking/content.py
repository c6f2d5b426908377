"""What MLflow should show: a trial or a campaign as a run, within MLflow's limits."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple
from zlib import crc32

from orchestrator.journal.incumbents import Incumbents
from orchestrator.journal.state import CampaignState
from orchestrator.journal.store import Store
from orchestrator.journal.trial import SPENT_STATES, Trial

OURS = "orchestrator."
CAMPAIGN_TAG = OURS + "campaign"
TRIAL_TAG = OURS + "trial"
REVISION_TAG = OURS + "revision"
RECORD_TAG = OURS + "record"  # the number and checksum of the last record that the runs show
ATTEMPT_TAG = OURS + "attempt"
PARENT_TAG = "mlflow.parentRunId"
STATUS = {
    "pending": "SCHEDULED",
    "running": "RUNNING",
    "completed": "FINISHED",
    "failed": "FAILED",
    "pruned": "KILLED",
    "withdrawn": "KILLED",
}
DETAILS = ("state", "origin", "seed", "error", "reason", "proposed", "notes", "seconds", "worker")
LONGEST_KEY, LONGEST_NAME, LONGEST_VALUE, LARGEST_STEP = 240, 250, 5_000, 2**53
MOST_COLUMNS = 18  # of the longest keys, these fit in one value
_NOT_IN_A_KEY = re.compile(r"[^\w. /-]+|(?<![^/])[./]+|/+$")
_NOT_STORABLE = re.compile("[\x00\ud800-\udfff]")


class Metric(NamedTuple):
    key: str
    value: float
    timestamp: int
    step: int


@dataclass(frozen=True, slots=True)
class Run:
    name: str
    status: str
    start: int  # milliseconds since 1970
    end: int | None
    params: dict[str, str]
    tags: dict[str, str]
    metrics: list[Metric]  # each key's steps rise; a run that MLflow holds has only the last
    id: str = ""  # once MLflow has it
    owns: Callable[[str], bool] = bool  # the keys that are ours to write; people may add others

    def held_as(self, id: str) -> Run:
        return replace(self, id=id, metrics=list({m.key: m for m in self.metrics}.values()))

    def keeps_params_of(self, held: Run) -> bool:
        return all(self.params.get(k) == v for k, v in held.params.items() if self.owns(k))

    def keeps_metrics(self, metrics: Iterable[Metric]) -> bool:
        points = {(m.key, m.step, m.value) for m in self.metrics}
        return all((m.key, m.step, m.value) in points for m in metrics if self.owns(m.key))

    def beyond(self, held: Run) -> Run | None:
        """What must be added to the run that MLflow holds, if anything."""
        last_step = {m.key: m.step for m in held.metrics}
        params = {key: v for key, v in self.params.items() if key not in held.params}
        tags = {key: v for key, v in self.tags.items() if held.tags.get(key) != v}
        metrics = [m for m in self.metrics if m.step > last_step.get(m.key, -1)]
        has_moved = self.status != held.status or self.end not in (None, held.end)
        if not (params or tags or metrics or has_moved):
            return None
        return replace(self, id=held.id, params=params, tags=tags, metrics=metrics)


def trial_run(trial: Trial, state: CampaignState, campaign_id: str, parent_id: str) -> Run:
    start = _milliseconds(trial.started or trial.ended or state.run.get("started"), state)
    end = None if trial.is_open else _milliseconds(trial.ended, state)
    details = {name: value for name in DETAILS if (value := getattr(trial, name)) is not None}
    details |= {"trial": trial.id} | ({"attempt": trial.attempt} if trial.attempt > 1 else {})
    keys = safe_keys((*state.spec.parameters, *trial.params))
    params = {keys[name]: _text(value) for name, value in trial.params.items()}
    tags = _tags(state, campaign_id, details) | {PARENT_TAG: parent_id}
    metrics = _metrics(trial, state, start, end or start)
    owned = {
        *keys.values(),
        *safe_keys(state.spec.result_names).values(),
        *(m.key for m in metrics),
    }
    metrics = [] if trial.state == "withdrawn" else metrics  # or it could head a sorted table
    name, status = f"trial {trial.id}", STATUS[trial.state]
    return Run(name, status, start, end, params, tags, metrics, owns=owned.__contains__)


def campaign_run(store: Store, campaign_id: str, is_running: bool) -> Run:
    state, spec, best = store.state, store.state.spec, store.incumbents.best
    settings = {
        "goal": ", ".join(map(str, spec.goals)),
        "strategy": spec.strategy.name,
        "campaign_seed": state.seed,
        **{f"space.{name}": each for name, each in state.settings.get("parameters", {}).items()},
    }
    keys = safe_keys(tuple(settings))
    params = {keys[name]: _text(value) for name, value in settings.items()}
    # Parameters cannot change, so whatever often does is a tag.
    details = {
        "settings": {
            k: v for k, v in state.settings.items() if k not in ("parameters", "tracking")
        },
        "trials": {name: count for name, count in sorted(state.counts.items()) if count},
        "best_trial": best and best.id,
        "best_params": best and best.params,
        "revision": state.revision,
        "record": record_mark(store, state.last_record),
    }
    status = _campaign_status(state, is_running)
    ended = max((trial.ended for trial in state.trials.values() if trial.ended), default=None)
    start = _milliseconds(state.created, state)
    end = None if status == "RUNNING" else max(start, _milliseconds(ended, state))
    name = _text(state.name)[:LONGEST_NAME]
    tags, curve = _tags(state, campaign_id, details), _best_so_far(store)

    def owns(key: str) -> bool:
        return key in params or key.startswith(("space.", "best_"))

    return Run(name, status, start, end, params, tags, curve, owns=owns)


def record_mark(store: Store, number: int) -> str:
    """Two copies of a journal agree on it only if they share their history up to there."""
    record = store.journal.record(number)
    return f"{record.number} {record.checksum}" if record else ""


def table_view(state: CampaignState, campaign_id: str) -> str:
    """A saved view for MLflow's pages, which would otherwise fold the trials into one row."""
    spec, goal = state.spec, state.spec.goals[0]
    results = [f"metrics.`{key}`" for key in safe_keys(spec.result_names).values()]
    params = [f"params.`{key}`" for key in safe_keys(tuple(spec.parameters)).values()]
    view = {
        "searchFilter": campaign_filter(campaign_id),
        "orderByKey": results[0],
        "orderByAsc": goal.direction != "maximize",
        "selectedColumns": [*results, *params][:MOST_COLUMNS],
    }
    return json.dumps(view, ensure_ascii=False)


def campaign_filter(campaign_id: str) -> str:
    return f"tags.`{CAMPAIGN_TAG}` = '{campaign_id}'"


@lru_cache(maxsize=256)
def safe_keys(names: tuple[str, ...]) -> dict[str, str]:
    """A distinct key that MLflow accepts for each name: the name itself where it can be."""
    plain = {name: _NOT_IN_A_KEY.sub("_", name)[:LONGEST_KEY] or "_" for name in names}
    uses = Counter(plain.values())
    return {
        name: key if key == name or uses[key] == 1 else f"{key}-{crc32(ascii(name).encode()):08x}"
        for name, key in plain.items()
    }


def _metrics(trial: Trial, state: CampaignState, start: int, end: int) -> list[Metric]:
    """Each reported curve, with the final result as its last point."""
    curves: dict[str, list[tuple[float, float]]] = {}
    for report in trial.curve or ():
        for name in report.keys() - {"step"}:
            curves.setdefault(name, []).append((report["step"], report[name]))
    keys = safe_keys((*state.spec.result_names, *sorted(curves), *trial.results))
    metrics = []
    for name in curves.keys() | trial.results.keys():
        points = _whole_steps(curves.get(name, []))
        metrics += [Metric(keys[name], float(value), start, step) for step, value in points]
        step, value = points[-1] if points else (-1, None)
        if trial.results.get(name, value) != value:
            metrics.append(Metric(keys[name], float(trial.results[name]), end, step + 1))
    return metrics


def _whole_steps(points: list[tuple[float, float]]) -> list[tuple[int, float]]:
    """MLflow's steps are whole numbers. Reports with any others are simply counted."""
    steps = [-1, *(step for step, _ in points), LARGEST_STEP]
    if all(step < later and later % 1 == 0 for step, later in pairwise(steps)):
        return [(int(step), value) for step, value in points]
    return [(count, value) for count, (_, value) in enumerate(points, 1)]


def _best_so_far(store: Store) -> list[Metric]:
    """The first goal's best value after each trial, in the order in which they ended."""
    state, incumbents, goal = store.state, store.incumbents, store.state.spec.goals[0]
    ended = [t for t in state.finished if isinstance(t, Trial) and t.state in SPENT_STATES]
    if state.spec.is_synchronous:  # the state reorders each batch once it is over
        ended.sort(key=lambda trial: trial.ended or "")
        incumbents = Incumbents(copy(state))
        incumbents.state.finished = [*ended]
        incumbents.update()
    improved = {trial.id: losses[0] for trial, losses in incumbents.improvements}
    name = f"best_{goal.name}" + "_distance" * (goal.direction == "match")
    key, sign = safe_keys((name,))[name], -1.0 if goal.direction == "maximize" else 1.0
    curve, best = [], None
    for step, trial in enumerate(ended, 1):
        if (best := improved.get(trial.id, best)) is not None:
            curve.append(Metric(key, sign * best, _milliseconds(trial.ended, state), step))
    return curve


def _campaign_status(state: CampaignState, is_running: bool) -> str:
    if is_running or any(trial.origin != "dispatched" for trial in state.open.values()):
        return "RUNNING"
    if state.run.get("error"):
        return "FAILED"
    return "KILLED" if state.run and not state.run.get("ended") else "FINISHED"


def _tags(state: CampaignState, campaign_id: str, details: Mapping[str, Any]) -> dict[str, str]:
    users = state.spec.tracking.tags if state.spec.tracking else {}
    keys = safe_keys(tuple(users))
    return {
        **{keys[name]: _text(v) for name, v in users.items() if not name.startswith(OURS)},
        **{OURS + name: _text(value) for name, value in details.items()},
        CAMPAIGN_TAG: campaign_id,
    }


def _text(value: Any) -> str:
    is_nested = isinstance(value, dict | list)
    text = json.dumps(value, ensure_ascii=False) if is_nested else str(value)
    text = _NOT_STORABLE.sub("�", text)
    return text if len(text) <= LONGEST_VALUE else text[: LONGEST_VALUE - 1] + "…"


def _milliseconds(time: str | None, state: CampaignState) -> int:
    return round(datetime.fromisoformat(time or state.created).timestamp() * 1000)
