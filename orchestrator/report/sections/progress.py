"""The best result so far, against trials, time and cost."""

from collections.abc import Sequence

import numpy as np
from plotly.graph_objects import Figure

from orchestrator.report import style
from orchestrator.report.layout import Chart, Section
from orchestrator.report.style import Layout
from orchestrator.report.subject import Subject, loss, score
from orchestrator.spec.goals import Goal
from strategies.space.parameters import Array

FAR_OUT = 6  # times as far from the best as three quarters of the trials are


def section(subject: Subject) -> Section | None:
    if not subject.is_completed.any():
        return None
    charts = [
        Chart(f"{key}:{goal.name}", title, _figure(subject, goal, x, x_axis), goal.name)
        for goal in subject.spec.goals
        if np.isfinite(subject.readings(goal.name)).any()  # one added midway may have none yet
        for key, title, [x], x_axis in measures([subject])
    ]
    text = (
        "Each dot is a trial, and the line is the best result up to then. "
        "A line that has been flat for long means that the search has settled."
    )
    if subject.best and subject.best.repeats:
        text += " The line takes the repeats of a setting as their mean."
    if len(subject.finished) > style.MOST_MARKERS:
        text += " The dots are a sample; the line counts every trial."
    return Section("Progress", text, charts)


def measures(subjects: Sequence[Subject]) -> list[tuple[str, str, list[Array], Layout]]:
    """The ways to measure effort: a key, a title, each subject's x values, and their axis."""
    counts = [np.arange(1.0, len(each.finished) + 1) for each in subjects]
    title = "trials finished"
    if len(subjects) > 1 and any(len(each.effort) > each.effort[-1] for each in subjects):
        counts, title = [each.effort for each in subjects], "own trials finished"
    whole = {"dtick": 1} if max(map(len, counts)) < 8 else {}
    found = [("progress", "By trials", counts, style.axis(title, **whole))]
    seconds = [
        np.maximum.accumulate([each.spans.get(trial.id, (0.0, 0.0))[1] for trial in each.finished])
        for each in subjects
    ]
    if longest := max(each.max(initial=0) for each in seconds):
        unit, length = style.time_unit(longest)
        times = [each / length for each in seconds]
        found.append(
            ("time", "By time", times, style.axis(f"{unit} from the first trial, without pauses"))
        )
    if len(terms := {each.spec.cost for each in subjects}) == 1 and (of := terms.pop()):
        costs = [np.cumsum([trial.charge for trial in each.finished]) for each in subjects]
        found.append(("cost", "By cost", costs, style.axis(f"cost: {subjects[0].heading(of)}")))
    return found


def staircase(name: str, x: Array, best: Array, colour: str) -> Layout:
    """Only its corners, of which there are few however many trials there were."""
    corners = np.isfinite(best) & (best != np.roll(best, 1))
    corners[[0, -1]] = np.isfinite(best[[0, -1]])
    return style.line(name, x[corners], best[corners], colour, shape="hv")


def _figure(subject: Subject, goal: Goal, x: Array, x_axis: Layout) -> Figure:
    losses = loss(goal, subject.readings(goal.name))
    y, best = score(goal, losses), subject.best_so_far(goal)
    y_axis = style.result_axis(subject.score_heading(goal), y)
    limit = _limit(losses) if y_axis["type"] == "linear" else np.inf
    is_far, y = losses > limit, score(goal, np.minimum(losses, limit))
    away = "triangle-down" if goal.direction == "maximize" else "triangle-up"
    kinds = {
        "trial": (subject.is_feasible & ~is_far, {"color": style.PALE_BLUE}),
        "breaks a constraint": (
            subject.is_completed & ~subject.is_feasible & ~is_far,
            {"color": style.GREY, "symbol": "circle-open"},
        ),
        "off the scale": (is_far, {"color": style.GREY, "symbol": away}),
    }
    traces = [
        style.markers(subject, name, mask, x, y, marker | {"size": 7 if len(x) < 300 else 4})
        for name, (mask, marker) in kinds.items()
        if mask.any()
    ]
    if subject.is_feasible.any():
        best = score(goal, np.minimum(score(goal, best), limit))
        traces.append(staircase("best so far", x, best, style.BLUE) | {"hoverinfo": "skip"})
    return style.figure(traces, x_axis, y_axis, showlegend=True)


def _limit(losses: Array) -> float:
    """The loss past which a few dreadful results would flatten all the others."""
    best, usual = np.nanquantile(losses, [0, 0.75]).tolist()  # floats overflow without a warning
    return best + FAR_OUT * (usual - best) if usual > best else np.inf
