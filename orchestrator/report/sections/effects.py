"""Which parameters matter, what each one does, and how far the model can be believed."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from orchestrator.report import style
from orchestrator.report.layout import Chart, Section
from orchestrator.report.outlook import Outlook
from orchestrator.report.scales import Scale
from orchestrator.report.style import Layout
from orchestrator.report.subject import Subject
from strategies.space.parameters import Array

MOST_BARS = 15
MOST_PROFILES = 9


def warnings(models: Sequence[Outlook]) -> list[str]:
    return [
        f"The model of {model.goal.name} is poor: it can hardly predict a trial that it has not "
        "seen. Take its figures as guesses. More trials, or repeats of noisy ones, would help."
        for model in models
        if model.is_poor
    ]


def starting_point(subject: Subject) -> str:
    is_one = len(subject.spec.goals) == 1
    return "the best trial" if is_one else "the trial that leads on the goal shown"


def balance_remark(model: Outlook) -> str:
    is_balanced = any(each.is_equality for each in model.space.constraints)
    return " Parameters tied by an equality move just enough to keep it." * is_balanced


def importance_section(models: Sequence[Outlook]) -> Section | None:
    if not models or len(models[0].varied) < 2:
        return None
    text = (
        "Each parameter's share of the change in the predicted result over the whole space, "
        "alone or together with others. A narrow range makes a parameter matter less."
    )
    if len(models[0].varied) > MOST_BARS:
        text += f" These are the first {MOST_BARS} of {len(models[0].varied):,}."
    return Section("What matters", text, list(map(_importance, models)), warnings=warnings(models))


def _importance(model: Outlook) -> Chart:
    columns = model.varied[:MOST_BARS]
    shares = model.importance[columns]
    bars: Layout = {"type": "bar", "orientation": "h", "x": shares, "y": np.arange(len(columns))}
    bars |= {"text": [f"{share:.0%}" for share in shares], "textposition": "outside"}
    bars |= {"marker": {"color": style.BLUE}, "width": 0.6, "hoverinfo": "skip"}
    names = style.named_ticks([model.space.names[column] for column in columns])
    x_axis = {"visible": False, "range": [0, shares.max() * 1.2 or 1]}
    figure = style.figure(
        [bars], x_axis, names | {"autorange": "reversed"}, 30 + 32 * len(columns)
    )
    return Chart(f"importance:{model.goal.name}", f"Influence on {model.goal.name}", figure)


def effects_section(models: Sequence[Outlook]) -> Section | None:
    if not models or len(models[0].varied) < 2:
        return None
    text = (
        "The predicted result, with its 95% interval, as one parameter moves away from "
        f"{starting_point(models[0].subject)} (the star) and the others stay. Where it is flat, "
        "the setting is not critical."
    )
    if models[0].space.conditions:
        text += " A parameter that the best trial does not use starts from the best that does."
    text += balance_remark(models[0])
    if any(not each.is_equality for each in models[0].subject.spec.scoring.constraints):
        text += " The lines go on past the constraints' limits."
    charts = [chart for model in models for chart in _effects(model)]
    return Section("Effects", text, charts, is_compact=True)


def _effects(model: Outlook) -> Iterator[Chart]:
    drawn = []
    for column in model.varied[:MOST_PROFILES]:
        if (anchor := model.anchor([column])) is not None:
            scale = Scale(model.subject, column, 60)
            star = {"type": "scatter", "mode": "markers", "marker": style.BEST_MARKER}
            star |= {"x": scale.place_of(anchor), "y": model.predict(anchor[None])[0]}
            drawn.append((scale, [*profile(model, scale, anchor), star | {"hoverinfo": "skip"}]))
    y_axis = prediction_axis(model, [trace for _, traces in drawn for trace in traces])
    for scale, traces in drawn:
        figure = style.figure(traces, scale.axis, y_axis, 250, showlegend=False)
        yield Chart(f"effect:{model.goal.name}:{scale.name}", scale.name, figure, model.goal.name)


def profile(model: Outlook, scale: Scale, anchor: Array) -> list[Layout]:
    """The prediction along one parameter: a line in a band, or for steps, dots with bars."""
    points, exists = model.vary(anchor, [scale.column], scale.positions[:, None])
    centre, low, high = model.predict(points[exists]) if exists.any() else np.empty((3, 0))
    places, settings = scale.places[exists], compress(scale.texts, exists)
    text = [
        f"{setting}<br>predicted {mean:.4g} ({least:.4g} to {most:.4g})"
        for setting, mean, least, most in zip(settings, centre, low, high, strict=True)
    ]
    line = style.line("prediction", places, centre, style.BLUE, text=text, hoverinfo="text")
    if scale.is_stepped:
        dots = {"mode": "markers", "marker": {"color": style.BLUE, "size": 8}}
        return [line | dots | {"error_y": _bars(centre, low, high, style.PALE_BLUE)}]
    outline = np.r_[places, places[::-1]], np.r_[low, high[::-1]]
    band = style.line("95% interval", *outline, "rgba(0,0,0,0)", hoverinfo="skip")
    return [band | {"fill": "toself", "fillcolor": style.BAND}, line]


def prediction_axis(model: Outlook, traces: Sequence[Layout]) -> Layout:
    """One range for all these traces, which a wide interval is not allowed to swamp."""
    marks = np.concatenate([each["y"] for each in traces if "fill" not in each])
    edges = [each["y"] for each in traces if "fill" in each]
    for each in filter(lambda trace: "error_y" in trace, traces):
        edges += [each["y"] + each["error_y"]["array"], each["y"] - each["error_y"]["arrayminus"]]
    everything = np.concatenate([marks, *edges])
    name, measured = model.subject.heading(model.goal.name), model.validation[0]
    axis = style.result_axis(name, marks) if style.suits_log(measured) else style.axis(name)
    if axis["type"] == "log":
        marks, everything = np.log10(marks), np.log10(everything[everything > 0])
    with np.errstate(over="ignore"):  # a penalty may be the largest float
        slack = np.ptp(marks) / 2 or np.inf
        low = max(everything.min(), marks.min() - slack)
        high = min(everything.max(), marks.max() + slack)
        ends = np.nan_to_num([low - (high - low) / 15, high + (high - low) / 15])
    return axis | {"range": ends.tolist()}


def validation_section(models: Sequence[Outlook]) -> Section | None:
    text = (
        "Each trial is left out in turn and predicted from the others. The nearer the dots lie to "
        "the diagonal, the better the model; about 95% of the bars should cross it."
    )
    charts = list(map(_validation, models))
    return Section("Model check", text, charts, warnings=warnings(models)) if models else None


def _validation(model: Outlook) -> Chart:
    measured, predicted, low, high = model.validation
    name, both = model.goal.name, np.r_[measured, predicted]
    ends = np.array([both.min(), both.max()])
    faint = style.PALE_BLUE if len(measured) < 100 else style.BAND
    dots = {"type": "scatter", "mode": "markers", "x": measured, "y": predicted}
    dots |= {"marker": {"color": style.BLUE}, "error_y": _bars(predicted, low, high, faint)}
    dots["hovertemplate"] = "measured %{x:.4g}<br>predicted %{y:.4g}<extra></extra>"
    traces = [style.line("exact", ends, ends, style.GREY, hoverinfo="skip"), dots]
    scale, heading = prediction_axis(model, traces), model.subject.heading(name)
    x_axis, y_axis = (
        scale | {"title": {"text": style.plain(f"{kind} {heading}")}}
        for kind in ("measured", "predicted")
    )
    del x_axis["range"]
    title = (
        f"The model explains {model.fit:.0%} of how trials rank on {name}, "
        f"and {model.coverage:.0%} of the bars cross the diagonal"
    )
    figure = style.figure(traces, x_axis, y_axis, 380, showlegend=False)
    return Chart(f"validation:{name}", title, figure)


def _bars(centre: Array, low: Array, high: Array, colour: str) -> Layout:
    return {"array": high - centre, "arrayminus": centre - low, "color": colour, "width": 0}
