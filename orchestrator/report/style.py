"""How every figure looks, and how users' text and numbers get into one."""

import html
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from plotly import graph_objects as go

from orchestrator.journal.trial import Trial
from orchestrator.report.subject import Subject
from orchestrator.spec.model import Spec
from orchestrator.wording import printable, value_text
from strategies.space.parameters import Array, Mask

INK, MUTED, RULE = "#1c2733", "#5d6b7a", "#e6eaee"
BLUE, PALE_BLUE, BAND = "#1769aa", "#8db6d9", "rgba(23,105,170,0.15)"
AMBER, RED, GREY = "#f0a202", "#c8402f", "#9aa5b1"
SERIES = (BLUE, "#d9730d", "#1a936f", "#b0459b", "#6b5bd2", RED, "#7a6a53", INK)
BEST_MARKER = {"symbol": "star", "size": 16, "color": AMBER, "line": {"color": INK, "width": 1}}

MOST_MARKERS = 1_500  # in a figure; more only hide each other
MOST_IN_HOVER = 8
MOST_SHIELDS = 30
LONGEST_LABEL = 24
LONGEST_TITLE = 44
TIME_UNITS = (("days", 86_400), ("hours", 3_600), ("minutes", 60), ("seconds", 1))

type Layout = dict[str, Any]
_AXIS = {
    "gridcolor": RULE,
    "linecolor": GREY,
    "zeroline": False,
    "automargin": True,
    "exponentformat": "power",
    "minexponent": 5,
    "title": {"standoff": 8, "font": {"size": 12}},
}
_TEMPLATE = go.layout.Template(
    layout={
        "font": {"family": "system-ui, Segoe UI, Liberation Sans, sans-serif", "color": MUTED},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 8, "r": 12, "t": 12, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "font": {"color": INK}, "align": "left"},
        "xaxis": _AXIS | {"ticks": "outside", "tickcolor": GREY, "showline": True},
        "yaxis": _AXIS | {"ticklabelstandoff": 4},
    }
)


def figure(
    traces: Sequence[Any], x: Layout, y: Layout, height: int = 340, **more: Any
) -> go.Figure:
    layout = {"template": _TEMPLATE, "xaxis": x, "yaxis": y, "height": height, **more}
    starred = [t for t in traces if "text" in t and t.get("marker", {}).get("symbol") == "star"]
    shields = [shield for trace in starred for shield in _shields(trace, x, y)]
    return go.Figure(traces, layout | {"annotations": shields})


def _shields(stars: Layout, x: Layout, y: Layout) -> Iterator[Layout]:
    """Of points that overlap, plotly describes the smallest. An annotation goes before all."""
    across, up = (
        np.log10(stars[side]) if axis.get("type") == "log" else stars[side]
        for side, axis in (("x", x), ("y", y))
    )
    look = {"text": " ", "showarrow": False, "width": 12, "height": 12}
    look |= {"hoverlabel": {"bgcolor": "white", "font": {"color": INK}}}
    for row in range(min(len(across), MOST_SHIELDS)):
        yield look | {"x": across[row], "y": up[row], "hovertext": stars["text"][row]}


def plain(text: object, longest: int = LONGEST_TITLE) -> str:
    """Text in which plotly finds no markup, formula or placeholder."""
    escaped = html.escape(shortened(str(text), longest), quote=False)
    return escaped.replace("$", "&#36;").replace("%{", "&#37;{")


def shortened(text: str, longest: int) -> str:
    """Cut in the middle, since long names tend to differ at their ends."""
    text, half = printable(text), longest // 2
    return text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}"


def rounded(value: float, unit: str | None = None, digits: int = 4) -> str:
    """A number for a sentence, where six digits would be noise."""
    return value_text(float(f"{value:.{digits}g}"), unit)


def told_apart(values: Sequence[float] | Array, fewest: int) -> list[str]:
    """With as few digits as make them differ."""
    options = [[rounded(value, digits=digits) for value in values] for digits in range(fewest, 7)]
    return max(options, key=lambda texts: len(set(texts)))


def axis(title: str, **more: Any) -> Layout:
    return {"title": {"text": plain(title)}, "type": "linear", **more}


def log_axis(title: str, low: float, high: float) -> Layout:
    """Ticks at powers of ten if there are enough of them, and otherwise at 1, 2 and 5."""
    decades = np.log10(high) - np.log10(low)
    ticks = int(np.ceil(decades / 6)) if decades > 2 else "D2" if decades > 0.7 else None
    return axis(title, type="log", dtick=ticks, tickformat="~g")


def named_ticks(names: Sequence[object]) -> Layout:
    """For things placed at 0, 1, 2…, so that a label such as 007 is never read as a number."""
    every = -(-len(names) // 25)
    return {
        "tickvals": list(range(0, len(names), every)),
        "ticktext": [plain(value_text(name), LONGEST_LABEL) for name in names[::every]],
        "range": [-0.5, len(names) - 0.5],
        "showgrid": False,
        "ticklabeloverflow": "allow",
    }


def result_axis(title: str, values: Array) -> Layout:
    if suits_log(values):
        return log_axis(title, np.nanmin(values), np.nanmax(values))
    return axis(title)


def suits_log(values: Array) -> bool:
    """Whether results span orders of magnitude, so that the good ones would otherwise merge."""
    known = values[np.isfinite(values)]
    if not len(known):
        return False
    return bool(0 < known.min() < known.max() / 10 and np.median(known) < known.max() / 4)


def time_unit(longest: float) -> tuple[str, int]:
    """A unit that suits so many seconds, and its length."""
    return next((each for each in TIME_UNITS if longest >= 3 * each[1]), TIME_UNITS[-1])


def thinned(rows: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    """At most so many of the rows, evenly spread."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]


def markers(
    subject: Subject,
    name: str,
    shown: Mask,
    x: Array,
    y: Array,
    look: Layout,
    most: int = MOST_MARKERS,
) -> Layout:
    """Some of the finished trials as points, each of which says what it is when pointed at."""
    rows = thinned(np.flatnonzero(shown & (subject.lottery < most) & np.isfinite(x + y)), most)
    trace = {"type": "scatter", "mode": "markers", "name": name, "x": x[rows], "y": y[rows]}
    text = [described(subject.finished[row], subject.spec) for row in rows]
    return trace | {"marker": look, "text": text, "hoverinfo": "text"}


def stars(subject: Subject, x: Array, y: Array) -> Layout:
    """A star has one meaning in every figure and table: the best trial, or the Pareto front."""
    name, size = ("best trade-off", 11) if len(subject.pareto) > 1 else ("best", 16)
    return markers(subject, name, subject.is_best, x, y, BEST_MARKER | {"size": size})


def line(name: str, x: Any, y: Any, colour: str, *, shape: str = "linear", **more: Any) -> Layout:
    trace = {"type": "scatter", "mode": "lines", "name": name, "x": x, "y": y}
    return trace | {"line": {"color": colour, "width": 2, "shape": shape}, **more}


def described(trial: Trial, spec: Spec) -> str:
    results = trial.results | trial.as_typed
    values = [(name, results[name]) for name in spec.result_names if name in results]
    values = [*values[:MOST_IN_HOVER], *list(trial.params.items())[:MOST_IN_HOVER]]
    lines = [f"{name} = {value_text(value, spec.unit(name))}" for name, value in values]
    for why in (trial.reason, trial.verdict if trial.state == "pruned" else None):
        lines += textwrap.wrap(why or "", LONGEST_TITLE, max_lines=3)
    return "<br>".join([f"<b>Trial {trial.id}</b>, {trial.state}", *map(plain, lines)])
