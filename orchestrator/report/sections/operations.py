"""What the workers did and when, and why trials failed."""

import re
from collections import defaultdict

import numpy as np

from orchestrator.journal.trial import Trial
from orchestrator.report import style
from orchestrator.report.layout import Chart, Section, Table
from orchestrator.report.subject import Subject
from orchestrator.wording import counted, duration_text

COLOURS = {
    "completed": style.BLUE,
    "failed": style.RED,
    "pruned": style.GREY,
    "running": style.AMBER,
}
MOST_BARS = 2_000
MOST_CAUSES = 12
MOST_IDS = 8
LONGEST_MESSAGE = 300
_INCIDENTAL = re.compile(r"0x[0-9a-f]+|(?<!status )(?<!signal )(?<!code )-?\b\d[\d.]*(e[-+]?\d+)?")


def timeline_section(subject: Subject) -> Section | None:
    worked = [trial for trial in subject.trials if trial.worker and trial.id in subject.spans]
    if not worked:
        return None
    durations = np.diff([subject.spans[trial.id] for trial in worked])
    usual, longest = (duration_text(each) for each in np.quantile(durations, [0.5, 1]))
    text = (
        f"A typical trial took {usual}, and the longest {longest}. "
        "Each bar is a trial, and a gap is time that a worker spent waiting."
    )
    if len(worked) > MOST_BARS:
        text += f" The latest {MOST_BARS:,} are drawn."
    return Section("Workers", text, [_timeline(subject, worked[-MOST_BARS:])])


def _timeline(subject: Subject, worked: list[Trial]) -> Chart:
    lanes = {worker: lane for lane, worker in enumerate(dict.fromkeys(t.worker for t in worked))}
    unit, length = style.time_unit(max(subject.spans[trial.id][1] for trial in worked))
    traces = []
    for state, colour in COLOURS.items():
        if trials := [trial for trial in worked if trial.state == state]:
            starts, ends = np.array([subject.spans[trial.id] for trial in trials]).T / length
            edge = {"color": "white", "width": 1 if len(worked) < 80 * len(lanes) else 0}
            traces.append(
                {"type": "bar", "orientation": "h", "name": state, "width": 0.7}
                | {"base": starts, "x": ends - starts, "y": [lanes[t.worker] for t in trials]}
                | {"marker": {"color": colour, "line": edge}, "hoverinfo": "text"}
                | {"hovertext": [style.described(trial, subject.spec) for trial in trials]}
            )
    y_axis = style.named_ticks(list(lanes)) | {"autorange": "reversed"}
    figure = style.figure(
        traces,
        style.axis(f"{unit} from the first trial, without pauses"),
        y_axis,
        height=min(110 + 30 * len(lanes), 620),
        barmode="overlay",
        showlegend=True,
    )
    return Chart("timeline", "Timeline", figure)


def message(trial: Trial) -> str:
    return style.shortened((trial.error or "").strip(), LONGEST_MESSAGE)


def failures_by_cause(subject: Subject) -> list[list[Trial]]:
    """The commonest cause first. Messages that differ only in their numbers have one cause."""
    causes = defaultdict(list)
    for trial in subject.trials:
        if trial.state == "failed":
            causes[_INCIDENTAL.sub("", message(trial))].append(trial)
    return sorted(causes.values(), key=len, reverse=True)


def failures_section(subject: Subject) -> Section | None:
    if not (causes := failures_by_cause(subject)):
        return None
    rows = [
        [message(trials[0]) or "No reason was given", f"{len(trials):,}", _ids(trials)]
        for trials in causes[:MOST_CAUSES]
    ]
    rest = causes[MOST_CAUSES:]
    note = f"And {counted(len(rest), 'rarer cause')}, in the table of trials." if rest else ""
    text = (
        f"{sum(map(len, causes)):,} of {counted(len(subject.finished), 'finished trial')} failed. "
        "Messages that differ only in their numbers are counted together."
    )
    return Section("Failures", text, tables=[Table("", ["Cause", "Count", "Trials"], rows, note)])


def _ids(trials: list[Trial]) -> str:
    return ", ".join(str(trial.id) for trial in trials[:MOST_IDS]) + ", …" * (
        len(trials) > MOST_IDS
    )
