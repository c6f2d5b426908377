"""The Pareto front, and how near the trials came to each constraint."""

from itertools import combinations, islice

import numpy as np
from plotly.graph_objects import Figure

from orchestrator.analysis import predictions
from orchestrator.report import style
from orchestrator.report.layout import Chart, Section, Table
from orchestrator.report.style import Layout, rounded
from orchestrator.report.subject import Subject, loss, score
from orchestrator.spec.goals import Goal
from strategies.space.expressions import Relation
from strategies.space.parameters import Array

MOST_PAIRS = 6
MOST_CONSTRAINTS_DRAWN = 9
BROKEN = {"color": style.GREY, "symbol": "circle-open", "size": 7}


def front_section(subject: Subject) -> Section | None:
    if len(subject.spec.goals) < 2 or not subject.is_completed.any():
        return None
    charts = [
        Chart(f"pareto:{a.name}:{b.name}", f"{b.name} against {a.name}", front(subject, a, b))
        for a, b in islice(combinations(subject.spec.goals, 2), MOST_PAIRS)
    ]
    text = (
        "The highlighted trials are the Pareto front: no other trial is better on every goal. "
        "Along it, gaining on one goal means giving way on another."
    )
    return Section("Trade-offs", text, charts)


def front(subject: Subject, across: Goal, up: Goal) -> Figure:
    x, y = (score(goal, loss(goal, subject.readings(goal.name))) for goal in (across, up))
    feasible = subject.is_feasible
    beaten = feasible & ~subject.is_among(subject.pareto)
    traces = [
        style.markers(subject, "breaks a constraint", ~feasible, x, y, BROKEN),
        style.markers(subject, "beaten", beaten, x, y, {"color": style.PALE_BLUE, "size": 7}),
        front_markers(subject, across, up, "Pareto front", style.AMBER),
    ]
    axes = goal_axis(subject, across, x), goal_axis(subject, up, y)
    return style.figure(traces, *axes, height=420, showlegend=True)


def front_markers(subject: Subject, across: Goal, up: Goal, name: str, colour: str) -> Layout:
    x, y = (score(goal, subject.losses(goal)) for goal in (across, up))
    look = {"color": colour, "size": 10, "line": {"color": style.INK, "width": 1}}
    return style.markers(subject, name, subject.is_among(subject.pareto), x, y, look)


def goal_axis(subject: Subject, goal: Goal, scores: Array) -> Layout:
    better = "higher" if goal.direction == "maximize" else "lower"
    axis = style.result_axis(subject.score_heading(goal), scores)
    axis["title"]["text"] += f", {better} is better"
    return axis


def constraints_section(subject: Subject) -> Section | None:
    scoring = subject.spec.scoring
    if not (scoring.constraints and subject.is_completed.any()):
        return None
    columns = _columns(subject)
    room = {each.text: _room(subject, each, columns) for each in scoring.constraints}
    drawn = [each.text for each in (*scoring.measured, *scoring.known) if not each.is_equality]
    charts = [
        Chart(f"margin:{text}", text, _margins(subject, room[text]))
        for text in drawn[:MOST_CONSTRAINTS_DRAWN]
    ]
    text = (
        "Room is how far a trial stayed inside a limit, in the constraint's own units. "
        "Below zero, the constraint is broken and the trial cannot be the best."
    )
    text = text if charts else "These are the rules that the best trial keeps."
    return Section("Constraints", text, charts, [_table(subject, room)], is_compact=True)


def _columns(subject: Subject) -> dict[str, np.ndarray]:
    spec = subject.spec
    return {
        name: np.array(
            [
                trial.params.get(name, trial.results.get(name, np.nan))
                for trial in subject.finished
            ],
            object if name in spec.parameters and spec.whole[name].is_label else float,
        )
        for name in set().union(*(each.names for each in spec.scoring.constraints))
    }


def _room(subject: Subject, constraint: Relation, columns: dict[str, np.ndarray]) -> Array:
    return np.where(subject.is_completed, 0.0 - constraint.margin(columns), np.nan)


def _margins(subject: Subject, room: Array) -> Figure:
    x = np.arange(1.0, len(room) + 1)
    traces = [
        style.markers(subject, "kept", room >= 0, x, room, {"color": style.PALE_BLUE}),
        style.markers(subject, "broken", room < 0, x, room, {"color": style.RED, "symbol": "x"}),
        style.stars(subject, x, room),
    ]
    y_axis = style.axis("room", zeroline=True, zerolinecolor=style.INK, rangemode="tozero")
    return style.figure(traces, style.axis("trials finished"), y_axis, 240, showlegend=False)


def _table(subject: Subject, room: dict[str, Array]) -> Table:
    spec, rows = subject.spec, []
    goal = spec.goals[0].name
    is_front = len(subject.pareto) > 1
    leader = f"The trial that leads on {goal}" if is_front else "The best"
    active = predictions.active_constraints(subject.store)
    gains = {each["constraint"]: each["multiplier"] or 0.0 for each in active}
    for constraint in spec.scoring.constraints:
        text, remark = constraint.text, ""
        if constraint.is_equality and constraint.tolerance is None:
            rows.append([text, "", "", "Built into every proposal"])
            continue
        if (gain := gains.get(text)) is not None:
            worth = f": relaxing it by 1 gains about {rounded(gain, digits=2)} in {goal}"
            remark = f"{leader} presses against it{worth if gain > 0 else ''}"
        at_best = room[text][subject.is_best & np.isfinite(room[text])]
        broken = f"{(room[text] < 0).sum():,} of {subject.is_completed.sum():,}"
        rows.append([text, broken, "".join(map(rounded, np.sort(at_best)[:1])), remark])
    room_heading = "Least room on the front" if is_front else "Room at the best"
    return Table("", ["Constraint", "Broken by", room_heading, ""], rows)
