"""The curves that trials reported, where early stopping ended them, and what that saved."""

from statistics import median
from typing import Any

import numpy as np

from orchestrator.journal.trial import Trial
from orchestrator.report import style
from orchestrator.report.layout import Chart, Section, Table
from orchestrator.report.style import Layout, rounded
from orchestrator.report.subject import Subject
from orchestrator.wording import counted, duration_text
from strategies.space.parameters import Array, Mask

MOST_CURVES, MOST_POINTS, MOST_LISTED = 300, 100, 200


def section(subject: Subject) -> Section | None:
    name = subject.spec.goals[0].name
    curves = {t.id: curve for t in subject.finished if len(curve := _curve(t, name))}
    if not curves:
        return None
    stopped = [t for t in subject.finished if t.state == "pruned" and t.id in curves]
    text = "Each line is what a trial reported as it ran."
    if stopped:
        text += f" A cross is where one was stopped.{_saving(subject, stopped, curves)}"
    if len(curves) > MOST_CURVES:
        text += f" A sample of {MOST_CURVES} is drawn."
    tables = [_table(name, stopped, curves)] if stopped else []
    title = "Early stopping" if stopped else "Curves"
    return Section(title, text, [_chart(subject, name, curves)], tables, has_charts_first=True)


def _curve(trial: Trial, name: str) -> Array:
    """A row for each report: its step and value."""
    return np.array([(each["step"], each[name]) for each in trial.curve or () if name in each])


def _saving(subject: Subject, stopped: list[Trial], curves: dict[int, Array]) -> str:
    """Against running each as far as a completed trial goes, at the pace that it had."""
    ends = [
        curves[t.id][-1, 0] for t in subject.finished if t.state == "completed" and t.id in curves
    ]
    settings = subject.spec.early_stopping
    if not (full := (settings and settings.max_step) or (ends and median(ends))):
        return ""
    reached = [curves[trial.id][-1, 0] for trial in stopped]
    saved = [max(full - step, 0) for step in reached]
    share = sum(saved) / (sum(saved) + sum(curve[-1, 0] for curve in curves.values()) or 1)
    paces = [
        (t.seconds or 0) / step if step > 0 else 0
        for t, step in zip(stopped, reached, strict=True)
    ]
    time = (
        f", or about {duration_text(seconds)} of work" if (seconds := np.dot(paces, saved)) else ""
    )
    return (
        f" Stopping {counted(len(stopped), 'trial')} short of step {rounded(full)} saved "
        f"{share:.0%} of all steps{time}."
    )


def _chart(subject: Subject, name: str, curves: dict[int, Array]) -> Chart:
    has_curve = np.isin([trial.id for trial in subject.finished], list(curves))
    drawn = np.zeros(len(has_curve), bool)
    drawn[np.flatnonzero(has_curve)[subject.lottery[has_curve].argsort()[:MOST_CURVES]]] = True
    is_stopped = np.array([trial.state == "pruned" for trial in subject.finished])
    x, y = np.transpose(
        [curves[t.id][-1] if t.id in curves else (np.nan, np.nan) for t in subject.finished]
    )

    def lines(label: str, shown: Mask, colour: str) -> Layout:
        """One trace, with a gap after each curve."""
        parts: list[Any] = [np.empty((0, 2))]
        for curve in (curves[subject.finished[row].id] for row in np.flatnonzero(shown & drawn)):
            parts += [curve[style.thinned(np.arange(len(curve)), MOST_POINTS)], [[np.nan] * 2]]
        steps, values = np.vstack(parts).T
        return style.line(label, steps, values, colour, hoverinfo="skip", showlegend=False)

    everyone, cross = len(drawn), {"color": style.RED, "symbol": "x", "size": 7}
    went_on, dot = ~is_stopped & ~subject.is_best, {"color": style.BLUE, "size": 6}
    traces = [
        lines("stopped curves", is_stopped, "rgba(154,165,177,0.5)"),
        lines("other curves", went_on, style.PALE_BLUE),
        lines("best curves", subject.is_best, style.AMBER),
        style.markers(subject, "stopped", drawn & is_stopped, x, y, cross, everyone),
        style.markers(subject, "not stopped", drawn & went_on, x, y, dot, everyone),
        style.stars(subject, x, y),
    ]
    y_axis = style.result_axis(subject.heading(name), np.hstack([t["y"] for t in traces]))
    figure = style.figure(traces, style.axis("step"), y_axis, 400, showlegend=True)
    return Chart(f"curves:{name}", f"{name} as the trials ran", figure)


def _table(name: str, stopped: list[Trial], curves: dict[int, Array]) -> Table:
    rows = [
        [
            str(trial.id),
            *map(rounded, curves[trial.id][-1]),
            (trial.verdict or "").partition(": ")[2],
        ]
        for trial in stopped[-MOST_LISTED:]
    ]
    note = f"The latest {MOST_LISTED} of {len(stopped):,}." if len(stopped) > MOST_LISTED else ""
    return Table("Where each was stopped", ["Trial", "Step", name, "Why"], rows, note)
