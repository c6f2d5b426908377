"""The model's mean and uncertainty over the space, with the tried points on top."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from orchestrator.errors import CampaignError, shown, suggestion
from orchestrator.report import style
from orchestrator.report.layout import Chart, Section
from orchestrator.report.outlook import Outlook
from orchestrator.report.scales import Scale
from orchestrator.report.sections import effects
from orchestrator.report.style import Layout
from orchestrator.report.subject import Subject, loss, score
from strategies.space.parameters import Array, Mask

MOST_MAPPED = 4  # parameters, each against each other
RESOLUTION = 40
LEAST_AREA = 0.08  # of a map that can exist; any less is a line
BANDS = 10
MOST_DOTS = 300
BETTER_FIRST = ["#12487a", "#2f7fb8", "#7db7d8", "#c6e0ea", "#f6f8f1"]
SURER_FIRST = ["#fffefb", "#fcecd2", "#f5c994", "#df9455"]


def check_pair(subject: Subject, pair: Sequence[str]) -> None:
    parameters = {each.name: each for each in subject.spec.space.parameters}
    if isinstance(pair, str) or len(pair) != 2 or pair[0] == pair[1]:
        raise CampaignError(f"{shown(pair)} is not a pair. Name two different parameters.")
    for name in pair:
        if name not in parameters:
            raise CampaignError(
                f"{shown(name)} is not a parameter. {suggestion(name, parameters)}"
            )
        if parameters[name].levels == 1:
            raise CampaignError(f"{name} has only one value, so it has no map. Name another.")


def section(
    subject: Subject, models: Sequence[Outlook], pair: Sequence[str] | None
) -> Section | None:
    if not models:
        return None
    if len(models[0].varied) == 1:
        text = (
            "The model's prediction, with its 95% interval, passes among the trials. Expected "
            "improvement is high where a trial is worth running: where the prediction is good, "
            "or too uncertain to rule out."
        )
        charts = [chart for model in models for chart in _line_charts(model)]
        return Section("The model", text, charts, warnings=effects.warnings(models))
    charts = [chart for model in models for chart in _map_charts(model, pair, len(models) > 1)]
    text = (
        "Darker blue is a better predicted result, and darker orange is where the model knows "
        "least. Scattered trials explored; a cluster closed in on something promising."
    )
    if len(models[0].varied) > 2:
        text += (
            f" The other parameters are held as in {effects.starting_point(subject)}, "
            "while the dots are trials at any value of them."
        ) + effects.balance_remark(models[0])
    if len(subject.finished) > MOST_DOTS:
        text += f" A sample of {MOST_DOTS} trials is drawn."
    return (
        Section("The model", text, charts, warnings=effects.warnings(models)) if charts else None
    )


def _line_charts(model: Outlook) -> Iterator[Chart]:
    subject, name = model.subject, model.goal.name
    scale = Scale(subject, model.varied[0], 300)
    anchor = model.ranked[0]
    y = subject.readings(name)
    dots = {"color": style.INK, "size": 7 if len(y) < 300 else 3}
    traces = [
        *effects.profile(model, scale, anchor),
        style.markers(subject, "trial", ~subject.is_best, scale.tried, y, dots),
        style.stars(subject, scale.tried, y),
    ]
    y_axis = effects.prediction_axis(model, traces)
    posterior = style.figure(traces, scale.axis, y_axis, showlegend=True)
    yield Chart(f"posterior:{name}", f"Predicted {name}", posterior, name)

    gains = model.expected_improvement(
        model.vary(anchor, [scale.column], scale.positions[:, None])[0]
    )
    trace = style.line("expected improvement", scale.places, gains, style.AMBER, fill="tozeroy")
    if scale.is_stepped:
        trace = {"type": "bar", "x": scale.places, "y": gains, "marker": {"color": style.AMBER}}
    y_axis = style.axis(f"gain in {subject.heading(name)}", rangemode="nonnegative")
    acquisition = style.figure([trace], scale.axis, y_axis)
    yield Chart(f"acquisition:{name}", "Expected improvement", acquisition, name)


def _map_charts(model: Outlook, pair: Sequence[str] | None, names_goal: bool) -> Iterator[Chart]:
    space, goal = model.space, model.goal.name
    chosen = [[space.names.index(name) for name in pair]] if pair else []
    usual = [sorted(each) for each in combinations(model.varied[:MOST_MAPPED], 2)]
    for columns in (*chosen, *(each for each in usual if each not in map(sorted, chosen))):
        if (anchor := model.anchor(columns)) is None:
            continue
        x, y = (Scale(model.subject, column, RESOLUTION) for column in columns)
        choice = f"{goal}: " * names_goal + f"{x.name} and {y.name}"
        grid = np.dstack(np.meshgrid(x.positions, y.positions)).reshape(-1, 2)
        points, exists = model.vary(anchor, columns, grid)
        if exists.mean() < LEAST_AREA:
            continue
        mean, uncertainty = _layers(model, x, y, points, exists)
        dots = _dots(model, x, y)
        for key, title, layers in (
            ("mean", f"Predicted {model.subject.score_heading(model.goal)}", mean),
            ("uncertainty", "Uncertainty of that prediction", uncertainty),
        ):
            across, up = (scale.axis | {"showgrid": False} for scale in (x, y))
            figure = style.figure([*layers, *dots], across, up, height=420, showlegend=True)
            yield Chart(f"{key}:{goal}:{x.name}:{y.name}", title, figure, choice)


def _layers(
    model: Outlook, x: Scale, y: Scale, points: Array, exists: Mask
) -> tuple[list[Layout], list[Layout]]:
    """The traces of the mean, and those of the uncertainty."""
    centre, low, high = (np.where(exists, each, np.nan) for each in model.predict(points))
    bands, levels = _banded(score(model.goal, loss(model.goal, centre)))
    ticks = dict(zip(range(0, BANDS + 1, 2), style.told_apart(levels[::2], fewest=2), strict=True))
    colours = BETTER_FIRST[::-1] if model.goal.direction == "maximize" else BETTER_FIRST
    mean = _surface(x, y, bands, colours, ticks)
    mean |= _hover(x, y, centre, f"predicted {style.plain(model.goal.name)} = %{{customdata:.4g}}")
    doubt, levels = _banded(np.where(exists, model.doubt(points), np.nan))
    doubt *= np.sqrt(1 - levels[0] / levels[-1])  # an even doubt must not look uneven
    uncertainty = _surface(x, y, doubt, SURER_FIRST, {0: "least", BANDS: "most"})
    uncertainty |= _hover(x, y, high / 2 - low / 2, "95% interval: ± %{customdata:.2g}")
    excess = np.where(exists, model.excess(points), -1.0).reshape(mean["z"].shape)
    veil = [_veil(x, y, excess)] if (excess > 0).any() else []
    return [mean, *veil], [uncertainty, *veil]


def _hover(x: Scale, y: Scale, values: Array, line: str) -> Layout:
    across, up = (style.plain(each.subject.heading(each.name)) for each in (x, y))
    return {
        "customdata": values.reshape(-1, len(x.places)),
        "hovertemplate": f"{across} = %{{x}}<br>{up} = %{{y}}<br>{line}<extra></extra>",
        "xhoverformat": ".4~g",
        "yhoverformat": ".4~g",
        "hoverongaps": False,
    }


def _banded(values: Array) -> tuple[Array, Array]:
    """Values as bands of equal area, so that extremes hide no detail; and the bands' edges."""
    levels = np.nanquantile(values, np.linspace(0, 1, BANDS + 1))
    return np.interp(values, levels, np.arange(BANDS + 1)), levels


def _surface(x: Scale, y: Scale, z: Array, colours: list[str], ticks: dict[int, str]) -> Layout:
    """`z` runs from 0 to BANDS."""
    bar = {"tickvals": list(ticks), "ticktext": list(ticks.values())}
    trace: Layout = {
        "x": x.places,
        "y": y.places,
        "z": z.reshape(-1, len(x.places)),
    }
    trace |= {"colorscale": colours, "zmin": 0, "zmax": BANDS, "showlegend": False}
    trace |= {"colorbar": bar | {"thickness": 10, "outlinewidth": 0, "xpad": 2, "ypad": 0}}
    if x.is_stepped or y.is_stepped:
        return trace | {"type": "heatmap", "xgap": 2 * x.is_stepped, "ygap": 2 * y.is_stepped}
    lines = {"start": 1, "end": BANDS - 1, "size": 1}
    edge = {"color": "rgba(255,255,255,0.5)", "width": 0.5}
    return trace | {"type": "contour", "contours": lines, "connectgaps": False, "line": edge}


def _veil(x: Scale, y: Scale, excess: Array) -> Layout:
    shade = "rgba(205,209,214,0.8)"
    trace: Layout = {"name": "breaks a constraint", "x": x.places, "y": y.places, "z": excess}
    trace |= {"showlegend": True, "showscale": False, "hoverinfo": "skip"}
    if x.is_stepped or y.is_stepped:
        hidden = np.where(excess > 0, 1.0, np.nan)
        return trace | {"type": "heatmap", "z": hidden, "colorscale": [shade, shade]}
    boundary = {"type": "constraint", "operation": "<", "value": 0}
    edge = {"color": style.MUTED, "width": 1}
    return trace | {"type": "contour", "contours": boundary, "fillcolor": shade, "line": edge}


def _dots(model: Outlook, x: Scale, y: Scale) -> list[Layout]:
    subject = model.subject
    is_failed = np.array([trial.state == "failed" for trial in subject.finished])
    size = 7 if len(is_failed) < 150 else 5
    dot = {"color": "white", "size": size, "line": {"color": style.INK, "width": 1.2}}
    kinds = {
        "trial": (~is_failed & ~subject.is_best, dot),
        "failed": (is_failed, {"color": style.RED, "symbol": "x", "size": size + 1}),
    }
    across, up = x.tried, y.tried
    others = [
        style.markers(subject, name, mask, across, up, look, MOST_DOTS)
        for name, (mask, look) in kinds.items()
    ]
    return [*others, style.stars(subject, across, up)]
