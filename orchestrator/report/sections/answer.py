"""The opening of a report: the best settings, and the facts of the campaign."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from orchestrator.analysis import predictions
from orchestrator.analysis.status import activity
from orchestrator.journal.folder import locate
from orchestrator.journal.trial import Trial
from orchestrator.report.layout import Answer, Table
from orchestrator.report.outlook import Outlook
from orchestrator.report.sections import verdicts
from orchestrator.report.sections.operations import failures_by_cause, message
from orchestrator.report.style import rounded, thinned
from orchestrator.report.subject import Subject
from orchestrator.spec.goals import Goal
from orchestrator.wording import counted, duration_text, value_text

MOST_TRADE_OFFS = 1_000
ROWS_IN_VIEW = 12


def goal_text(goal: Goal) -> str:
    return str(goal).replace("imize", "imise", 1) if goal.direction != "match" else str(goal)


def facts(subject: Subject) -> dict[str, str]:
    status = subject.status
    found = {
        "Goal": ", ".join(map(goal_text, subject.spec.goals)),
        "Trials": ", ".join(f"{n:,} {state}" for state, n in status["counts"].items()) or "none",
        "Strategy": status["strategy"],
        "Time in runs, with start-up": duration_text(status["elapsed"])
        if status["elapsed"]
        else "",
        "State": activity(status).replace("`", ""),
    }
    return {name: fact for name, fact in found.items() if fact}


def answer(subject: Subject, models: Sequence[Outlook]) -> Answer:
    if not (best := subject.best):
        return _no_answer(subject)
    recommended = predictions.recommend(subject.store) if models else None
    judged = [
        verdicts.confidence(subject, models, recommended),
        verdicts.worth_continuing(subject, models),
    ]
    so_far = " so far" if subject.status["running"] or subject.store.state.open else ""
    if len(subject.pareto) > 1:
        headline = f"{len(subject.pareto):,} settings offer the best trade-offs{so_far}"
        detail = "None of them is better than another on every goal, so the choice is yours."
        if recommended:
            detail += f" The most even compromise is trial {recommended['trial']}."
        return Answer(headline, detail, _trade_offs(subject, recommended), judged)
    reached = " and ".join(_reached(subject, best, goal) for goal in subject.spec.goals)
    detail = (
        f"It came from trial {best.id}, with {counted(len(subject.finished), 'trial')} finished."
    )
    if best.repeats:
        detail = f"That is the mean of {best.repeats} trials with the settings of trial {best.id}."
    if subject.spec.constraints:
        detail += " It keeps every constraint."
    detail += verdicts.at_the_edge(subject, best, models)
    table = _settings(subject, best, recommended)
    return Answer(f"The best result{so_far} is {reached}", detail, table, judged)


def _reached(subject: Subject, best: Trial, goal: Goal) -> str:
    value, unit = (best.means or best.results)[goal.name], subject.spec.unit(goal.name)
    target = f" (target {value_text(goal.target)})" if goal.direction == "match" else ""
    return f"{goal.name} = {value_text(value, unit)}{target}"


def _no_answer(subject: Subject) -> Answer:
    if completed := int(subject.is_completed.sum()):
        return Answer(
            "No trial keeps the constraints yet",
            f"{counted(completed, 'trial')} completed, and each broke at least one constraint. "
            "The section on constraints shows how near they came.",
        )
    if causes := failures_by_cause(subject):
        failed = sum(map(len, causes))
        is_all = failed == len(subject.finished)
        return Answer(
            "Every trial so far has failed" if is_all else "No trial has completed yet",
            f"The commonest cause, in {len(causes[0]):,} of {counted(failed, 'failure')}: "
            + (message(causes[0][0]) or "no reason was given."),
        )
    waiting = len(subject.store.state.open)
    detail = f"Results are awaited for {counted(waiting, 'trial')}." if waiting else ""
    return Answer("There are no results yet", detail, _space(subject), commands=_next(subject))


def _next(subject: Subject) -> dict[str, str]:
    """Commands, to be run from the folder of the campaign's file."""
    state, spec = subject.store.state, subject.spec
    name = shlex.quote(Path(state.file or subject.folder).name)
    if state.file and locate((subject.folder / state.file).resolve()) != subject.folder:
        name = shlex.quote(str(subject.folder))
    if subject.status["running"]:
        return {"To watch the run": f"orchestrator status {name}"}
    if any(trial.origin == "asked" for trial in state.open.values()):
        return {"Once the sheet is filled in": f"orchestrator tell {name} plate.csv"}
    if spec.objective or spec.command:
        return {"To start": f"orchestrator run {name}"}
    return {"To get the first experiments": f"orchestrator ask {name} -n 8 -o plate.csv"}


def _space(subject: Subject) -> Table:
    rows = [
        [subject.heading(name), _range_text(subject, name)] for name in subject.spec.parameters
    ]
    return Table("What is being searched", ["Parameter", "Range"], rows)


def _range_text(subject: Subject, name: str) -> str:
    if (parameter := subject.spec.parameters.get(name)) is None:
        return ""
    if values := parameter.values:
        text = ", ".join(map(value_text, values[:6])) + ", …" * (len(values) > 6)
    else:
        text = " to ".join(map(value_text, parameter.bounds))
    return (
        text + ", log scale" * parameter.log + (f", if {parameter.when}" if parameter.when else "")
    )


def _settings(subject: Subject, best: Trial, recommended: verdicts.Recommended) -> Table:
    """The best trial, and beside it the model's choice if that is another point."""
    spec, measured = subject.spec, best.means or best.results
    title = f"Mean of {best.repeats} trials" if best.repeats else f"Trial {best.id}"
    columns = {title: best.params | {n: measured.get(n) for n in spec.result_names}}
    note = ""
    if recommended and verdicts.differs(subject, recommended):
        predicted = recommended["predicted"].items()
        estimates = {name: f"about {rounded(each['mean'])}" for name, each in predicted}
        columns["Recommended"] = recommended["params"] | estimates
        note = "The recommendation is the model's choice, which allows for lucky readings."
    rows = [
        [
            subject.heading(name),
            *(value_text(column.get(name)) for column in columns.values()),
            _range_text(subject, name),
        ]
        for name in (*spec.carried_names, *spec.parameters, *spec.result_names)
        if any(column.get(name) is not None for column in columns.values())
    ]
    if len(rows) > ROWS_IN_VIEW:
        note += f" Scroll the table for all {len(rows):,} rows."
    return Table("The best settings", ["", *columns, "Searched"], rows, note)


def _trade_offs(subject: Subject, recommended: verdicts.Recommended) -> Table:
    spec, front = subject.spec, subject.pareto
    results, names = spec.result_names, [*spec.carried_names, *spec.parameters]
    spread = set(thinned(np.arange(len(front)), MOST_TRADE_OFFS).tolist())
    compromise = recommended and recommended["trial"]
    chosen = [trial for row, trial in enumerate(front) if row in spread or trial.id == compromise]
    rows = [
        [
            str(trial.id),
            *(rounded(measured[name]) if name in measured else "" for name in results),
            *(value_text(trial.params.get(name)) for name in names),
        ]
        for trial in chosen
        for measured in [trial.means or trial.results]
    ]
    note = f"Scroll the table for all {len(rows):,}." if len(rows) > ROWS_IN_VIEW else ""
    if len(chosen) < len(front):
        note = f"{len(chosen):,} of {len(front):,}, from end to end. All are starred under Trials."
    header = ["Trial", *map(subject.heading, (*results, *names))]
    return Table("The best trade-offs", header, rows, note)
