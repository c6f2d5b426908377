"""From any number of results to a lesson of bounded size."""

from contextlib import suppress
from typing import Any

import numpy as np

from orchestrator.errors import CampaignError, shown
from orchestrator.learning.matching import Results
from orchestrator.spec.knowledge.lessons import LessonSpec
from orchestrator.spec.model import Spec
from orchestrator.spec.parameter import is_number
from strategies.surrogate.knowledge.lessons import MOST_ROWS, fitted, normal_scores, telling_rows

MOST_EXAMINED = 20 * MOST_ROWS


def condensed(results: Results, spec: Spec, name: str, digest: str) -> LessonSpec:
    counts = {goal: np.isfinite(each).sum() for goal, each in results.losses.items()}
    # A goal that was seldom measured would cost the others most of their rows.
    shared = [goal for goal, count in counts.items() if 2 * count >= max(counts.values())]
    losses = np.column_stack([results.losses[goal] for goal in shared])
    is_usable = np.isfinite(losses).all(axis=1)
    for parameter, values in results.params.items():
        is_missing = np.array([value is None for value in values], dtype=bool)
        is_usable &= ~is_missing | (parameter in spec.conditions)
    usable = np.flatnonzero(is_usable)
    if len(usable) < 2 or not np.ptp(losses[usable] / 2, axis=0).any():
        raise CampaignError(
            f"{name} has {len(usable)} whole results, and needs at least two that differ."
        )
    scores = np.zeros(losses.shape)
    scores[usable] = np.column_stack([normal_scores(each) for each in losses[usable].T])
    merits = scores.mean(axis=1)

    rows = usable[telling_rows(merits[usable], MOST_EXAMINED)]
    params = {
        n: [_value(n, each[row], spec) for row in rows] for n, each in results.params.items()
    }
    remarks = [*results.remarks, *_on_labels(params, spec)]
    if skipped := len(losses) - len(usable):
        remarks.append(f"{skipped:,} rows with a gap are skipped")
    # Of many results, those within this campaign's ranges have most to say.
    within = np.flatnonzero([_is_within(params, at, spec) for at in range(len(rows))])
    kept = within if len(within) >= MOST_ROWS / 4 else np.arange(len(rows))
    kept = kept[telling_rows(merits[rows[kept]], MOST_ROWS)]
    params, rows = {n: [each[at] for at in kept] for n, each in params.items()}, rows[kept]

    lesson = LessonSpec(
        name=name,
        digest=digest,
        results=len(usable),
        remarks=remarks,
        params=params,
        scores=dict(zip(shared, scores[rows].T.round(3).tolist(), strict=True)),
        infeasible=[at for at, row in enumerate(rows) if _breaks(params, at, results, row, spec)],
    )
    goals = [goal.name for goal in spec.goals]
    fits = fitted(lesson.build(spec.space, goals), spec.space)
    return lesson.model_copy(update={"fits": {goals[at]: fit for at, fit in fits.items()}})


def _value(name: str, given: Any, spec: Spec) -> Any:
    """A label in this campaign's spelling, if it has that one."""
    if given is None or (is_number(given) and not spec.whole[name].is_label):
        return given
    with suppress(ValueError):
        return spec.read(name, given)
    return str(given)


def _is_within(params: dict[str, list[Any]], at: int, spec: Spec) -> bool:
    values = ((spec.whole[name], each[at]) for name, each in params.items())
    return all(value is None or whole.allows(value) for whole, value in values)


def _breaks(params: dict[str, list[Any]], at: int, results: Results, row: int, spec: Spec) -> bool:
    measured = {n: each[row] for n, each in results.measured.items() if np.isfinite(each[row])}
    point = {n: each[at] for n, each in params.items() if spec.whole[n].allows(each[at], np.inf)}
    return any(margin > 0 for margin in spec.scoring.margins(point, measured))


def _on_labels(params: dict[str, list[Any]], spec: Spec) -> list[str]:
    remarks = []
    for name, values in params.items():
        distinct = [value for value in dict.fromkeys(values) if value is not None]
        if foreign := [value for value in distinct if not spec.whole[name].allows(value, np.inf)]:
            remarks.append(f"its {name} {shown(foreign)[1:-1]} cannot be tried here")
    return remarks
