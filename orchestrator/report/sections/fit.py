"""The best trial's curves over their targets, with what is left between them."""

import numpy as np
from plotly.graph_objects import Figure

from orchestrator.analysis.fit import remarks
from orchestrator.report import style
from orchestrator.report.layout import Chart, Section, Table
from orchestrator.report.style import Layout
from orchestrator.report.subject import Subject
from orchestrator.spec.misfit import Misfit
from orchestrator.wording import value_text
from strategies.space.parameters import Array

MOST_CURVES = 12
MOST_WITH_BARS = 200  # points
LOWER = 0.27  # the residuals' share of the height


def section(subject: Subject) -> Section | None:
    fit, best = subject.spec.fit, subject.best
    if not (fit and best):
        return None
    charts = [
        Chart(f"fit:{name}", name, _curve(subject, fit, name, best.others))
        for name in fit.curves[:MOST_CURVES]
    ]
    if numbers := [name for name in fit.targets if name not in fit.curves]:
        charts.append(Chart("fit", "Single targets", _numbers(fit, numbers, best.others)))
    text = (
        f"Trial {best.id} beside what it should match. A residual is the trial less the target. "
        "They should scatter round zero: a pattern in them is something that the model lacks."
    )
    found = Section("The fit", text, charts)
    if summary := subject.fit:
        found.warnings = remarks(summary)
        rows = [
            [subject.heading(name), value_text(best.params[name]), f"{e:.2g}" if e else "unknown"]
            for name, e in summary["standard_errors"].items()
        ]
        found.tables = [Table("Parameters", ["", "best", "standard error"], rows)] if rows else []
    return found


def _curve(subject: Subject, fit: Misfit, name: str, values: dict[str, object]) -> Figure:
    target, wanted, simulated = fit.targets[name], fit.wanted[name], fit.simulated(name, values)
    x = fit.places.get(name, np.array(target.kept) + 1.0)
    rows = style.thinned(x.argsort(kind="stable"), style.MOST_MARKERS)
    measured = _dots("target", x[rows], wanted[rows], style.INK)
    if target.se and len(rows) <= MOST_WITH_BARS:
        measured["error_y"] = {"array": fit.scales[name][rows], "thickness": 1, "width": 0}
    left = (simulated - wanted) / (fit.scales[name] if target.se else 1)
    traces = [
        measured,
        style.line("best trial", x[rows], simulated[rows], style.BLUE),
        _dots("residual", x[rows], left[rows], style.BLUE) | {"yaxis": "y2", "showlegend": False},
    ]
    return style.figure(
        traces,
        style.axis(target.axis or ("place" if target.at else "point"), anchor="y2"),
        style.axis(subject.heading(name), domain=[LOWER + 0.06, 1]),
        yaxis2=_residual_axis("residual / se" if target.se else "residual", domain=[0, LOWER]),
        showlegend=True,
        height=440,
    )


def _numbers(fit: Misfit, names: list[str], values: dict[str, object]) -> Figure:
    left = [(fit.simulated(name, values) - fit.wanted[name]) / fit.scales[name] for name in names]
    dots = _dots("residual", np.arange(len(names), dtype=float), np.concatenate(left), style.BLUE)
    x_axis = style.axis("", **style.named_ticks(names))
    return style.figure([dots], x_axis, _residual_axis("weighted residual"))


def _dots(name: str, x: Array, y: Array, colour: str) -> Layout:
    marker = {"color": colour, "size": 6 if len(x) <= MOST_WITH_BARS else 3}
    return {"type": "scatter", "mode": "markers", "name": name, "x": x, "y": y, "marker": marker}


def _residual_axis(title: str, **more: object) -> Layout:
    return style.axis(title, zeroline=True, zerolinecolor=style.GREY, rangemode="tozero", **more)
