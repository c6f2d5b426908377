"""What MLflow should show: a trial or a campaign as a run, within MLflow's limits."""

import json
import math
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from itertools import pairwise
from textwrap import indent
from typing import Any, NamedTuple
from zlib import crc32

from orchestrator.journal.incumbents import Incumbents
from orchestrator.journal.state import CampaignState
from orchestrator.journal.store import Store
from orchestrator.journal.trial import SPENT_STATES, Trial
from orchestrator.spec.knowledge.brief import in_brief

OURS = "orchestrator."
CAMPAIGN_TAG = OURS + "campaign"
TRIAL_TAG = OURS + "trial"
REVISION_TAG = OURS + "revision"
RECORD_TAG = OURS + "record"  # the number and checksum of the last record that the runs show
ATTEMPT_TAG = OURS + "attempt"
FILES_TAG = OURS + "files"  # a digest of those uploaded, set after the last of them
PARENT_TAG, NAME_TAG, NOTE_TAG = "mlflow.parentRunId", "mlflow.runName", "mlflow.note.content"
GUIDE = """\
A campaign of blackbox-orchestrator. Each of its trials is a child run.

- **Model metrics** has the best result after each trial.
- **Artifacts** has `report.html`, as of the last `orchestrator report`, `ui` or `sync`.
- To find the leading trials, search the runs for ``tags.`orchestrator.best` = 'true'``, or \
likewise for `feasible` or `pareto`.
"""
COST_SPENT = "cost_spent"
STATUS = {
    "pending": "SCHEDULED",
    "running": "RUNNING",
    "completed": "FINISHED",
    "failed": "FAILED",
    "pruned": "KILLED",
    "withdrawn": "KILLED",
}
DETAILS = (
    "state",
    "origin",
    "seed",
    "error",
    "reason",
    "proposed",
    "notes",
    "seconds",
    "worker",
    "cost",
    "verdict",
)
LONGEST_KEY, LONGEST_NAME, LONGEST_VALUE, LARGEST_STEP = 240, 250, 5_000, 2**53
MOST_COLUMNS = 18  # of the longest keys, these fit in one value
_NOT_IN_A_KEY = re.compile(r"[^\w. /-]+|(?<![^/])[./]+|/+$")
_NOT_STORABLE = re.compile("[\x00\ud800-\udfff]")


class Metric(NamedTuple):
    key: str
    value: float
    timestamp: int
    step: int

    def rank(self) -> tuple[int, int, float]:
        """MLflow's tables show a key's highest."""
        return self.step, self.timestamp, finite(self.value)


@dataclass(frozen=True, slots=True)
class Run:
    name: str
    status: str
    start: int  # milliseconds since 1970
    end: int | None
    params: dict[str, str]
    tags: dict[str, str]
    metrics: list[Metric]  # each key's ranks rise; a run that MLflow holds has only the last
    id: str = ""  # once MLflow has it
    owns: Callable[[str], bool] = bool  # the keys that are ours to write; people may add others

    def held_as(self, id: str) -> Run:
        return replace(self, id=id, metrics=list({m.key: m for m in self.metrics}.values()))

    def keeps_params_of(self, held: Run) -> bool:
        return all(self.params.get(k) == v for k, v in held.params.items() if self.owns(k))

    def keeps_metrics(self, metrics: Iterable[Metric]) -> bool:
        points = {(m.key, m.step, finite(m.value)) for m in self.metrics}
        last = {m.key: m for m in self.metrics}

        def is_kept(m: Metric) -> bool:
            # A trial's logged curve led up to its result, and its folder has since been deleted.
            is_result = (
                m.key in last and m.step > last[m.key].step and m.value == last[m.key].value
            )
            return (m.key, m.step, finite(m.value)) in points or (
                is_result and TRIAL_TAG in self.tags
            )

        return all(is_kept(m) for m in metrics if self.owns(m.key))

    def beyond(self, held: Run) -> Run | None:
        """What must be added to the run that MLflow holds, if anything."""
        last_step = {m.key: m.step for m in held.metrics}
        params = {key: v for key, v in self.params.items() if key not in held.params}
        tags = {key: v for key, v in self.tags.items() if held.tags.get(key) != v}
        if NOTE_TAG in held.tags:  # people edit it
            tags.pop(NOTE_TAG, None)
        metrics = [m for m in self.metrics if m.step > last_step.get(m.key, -math.inf)]
        has_moved = self.status != held.status or self.end not in (None, held.end)
        if not (params or tags or metrics or has_moved):
            return None
        return replace(self, id=held.id, params=params, tags=tags, metrics=metrics)


@dataclass(frozen=True)
class Standing:
    """What the trials' runs share, and which of them lead."""

    campaign_id: str
    parent_id: str
    best: set[int]
    pareto: set[int]


def trial_run(trial: Trial, store: Store, standing: Standing, logged: Sequence[Run]) -> Run:
    """`logged` are the runs that the objective itself began, which all become this one."""
    state = store.state
    start = _milliseconds(trial.started or trial.ended or state.run.get("started"), state)
    end = None if trial.is_open else _milliseconds(trial.ended, state)
    details = {name: value for name in DETAILS if (value := getattr(trial, name)) is not None}
    details |= {"trial": trial.id} | ({"attempt": trial.attempt} if trial.attempt > 1 else {})
    details |= _marks(trial, store, standing)
    keys = safe_keys((*state.spec.parameters, *trial.params))
    params = {key: value for run in reversed(logged) for key, value in run.params.items()}
    params |= {keys[name]: storable(value) for name, value in trial.params.items()}
    tags = {key: value for run in logged for key, value in run.tags.items()}
    tags |= {NOTE_TAG: error_note(storable(trial.error))} if trial.error else {}
    tags |= _tags(state, standing.campaign_id, details) | {PARENT_TAG: standing.parent_id}
    metrics = _metrics(trial, state, start, end or start, [m for r in logged for m in r.metrics])
    results = safe_keys(state.spec.result_names).values()
    owned = {*keys.values(), *params, *results, *(m.key for m in metrics)}
    metrics = [] if trial.state == "withdrawn" else metrics  # or it could head a sorted table
    name, status = f"trial {trial.id}", STATUS[trial.state]
    return Run(name, status, start, end, params, tags, metrics, owns=owned.__contains__)


def error_note(error: str) -> str:
    """For the top of the run's page. Indented, it stays text in Markdown."""
    return storable("This trial failed:\n\n" + indent(error, "    "))


def _marks(trial: Trial, store: Store, standing: Standing) -> dict[str, str]:
    if not store.state.is_final(trial):
        return {}
    spec = store.state.spec
    is_feasible = not spec.constraints or spec.point(trial.params) in store.incumbents.feasible
    marks = {"feasible": is_feasible, "best": trial.id in standing.best}
    marks |= {"pareto": trial.id in standing.pareto} if len(spec.goals) > 1 else {}
    return {name: "true" if holds else "false" for name, holds in marks.items()}


def campaign_run(store: Store, campaign_id: str, is_running: bool) -> Run:
    state, spec, best = store.state, store.state.spec, store.incumbents.best
    given = in_brief(state.settings)
    settings = {
        "goal": ", ".join(map(str, spec.goals)),
        "strategy": spec.strategy.name,
        "campaign_seed": state.seed,
        **{f"space.{name}": each for name, each in given["parameters"].items()},
    }
    keys = safe_keys(tuple(settings))
    params = {keys[name]: storable(value) for name, value in settings.items()}
    # Parameters cannot change, so whatever often does is a tag.
    details = {
        "settings": {k: v for k, v in given.items() if k not in ("parameters", "tracking")},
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
    name = storable(state.name)[:LONGEST_NAME]
    tags, curve = _tags(state, campaign_id, details) | {NOTE_TAG: GUIDE}, _best_so_far(store)

    def owns(key: str) -> bool:
        return key in (*params, COST_SPENT) or key.startswith(("space.", "best_"))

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
        "searchFilter": tag_filter(CAMPAIGN_TAG, campaign_id),
        "orderByKey": results[0],
        "orderByAsc": goal.direction != "maximize",
        "selectedColumns": [*results, *params][:MOST_COLUMNS],
    }
    return json.dumps(view, ensure_ascii=False)


def tag_filter(key: str, value: str) -> str:
    return f"tags.`{key}` = '{value}'"


def finite(value: float) -> float:
    """As MLflow's databases store it, for SQL has neither NaN nor infinity."""
    return 0.0 if math.isnan(value) else min(max(value, -sys.float_info.max), sys.float_info.max)


@lru_cache(maxsize=256)
def safe_keys(names: tuple[str, ...]) -> dict[str, str]:
    """A distinct key that MLflow accepts for each name: the name itself where it can be."""
    plain = {name: _NOT_IN_A_KEY.sub("_", name)[:LONGEST_KEY] or "_" for name in names}
    uses = Counter(plain.values())
    return {
        name: key if key == name or uses[key] == 1 else f"{key}-{crc32(ascii(name).encode()):08x}"
        for name, key in plain.items()
    }


def _metrics(
    trial: Trial, state: CampaignState, start: int, end: int, logged: list[Metric]
) -> list[Metric]:
    """Each curve that was reported, or else logged, with the final result as its last point."""
    reported: dict[str, list[tuple[float, float]]] = {}
    for report in trial.curve or ():
        for name in report.keys() - {"step"}:
            reported.setdefault(name, []).append((report["step"], report[name]))
    keys = safe_keys((*state.spec.result_names, *sorted(reported), *trial.results))
    curves: dict[str, list[Metric]] = {}
    for metric in sorted(logged, key=Metric.rank):
        curves.setdefault(metric.key, []).append(metric)
    for name, points in reported.items():
        key = keys[name]
        curves[key] = [Metric(key, float(v), start, step) for step, v in _whole_steps(points)]
    for name, result in trial.results.items():
        curve = curves.setdefault(keys[name], [])
        if not curve or curve[-1].value != result:
            curve.append(
                Metric(keys[name], float(result), end, curve[-1].step + 1 if curve else 0)
            )
    return [metric for curve in curves.values() for metric in curve]


def _whole_steps(points: list[tuple[float, float]]) -> list[tuple[int, float]]:
    """MLflow's steps are whole numbers. Reports with any others are simply counted."""
    steps = [-1, *(step for step, _ in points), LARGEST_STEP]
    if all(step < later and later % 1 == 0 for step, later in pairwise(steps)):
        return [(int(step), value) for step, value in points]
    return [(count, value) for count, (_, value) in enumerate(points, 1)]


def _best_so_far(store: Store) -> list[Metric]:
    """The first goal's best value and the cost so far, after each trial as they ended."""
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
    curve, best, cost = [], None, 0.0
    for step, trial in enumerate(ended, 1):
        if (best := improved.get(trial.id, best)) is not None:
            curve.append(Metric(key, sign * best, _milliseconds(trial.ended, state), step))
        if state.spec.cost:
            cost += trial.charge
            curve.append(Metric(COST_SPENT, cost, _milliseconds(trial.ended, state), step))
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
        **{keys[name]: storable(v) for name, v in users.items() if not name.startswith(OURS)},
        **{OURS + name: storable(value) for name, value in details.items()},
        CAMPAIGN_TAG: campaign_id,
    }


def storable(value: Any) -> str:
    is_nested = isinstance(value, dict | list)
    text = json.dumps(value, ensure_ascii=False) if is_nested else str(value)
    text = _NOT_STORABLE.sub("�", text)
    return text if len(text) <= LONGEST_VALUE else text[: LONGEST_VALUE - 1] + "…"


def _milliseconds(time: str | None, state: CampaignState) -> int:
    return round(datetime.fromisoformat(time or state.created).timestamp() * 1000)
