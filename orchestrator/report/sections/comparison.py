"""Several campaigns side by side, such as strategies on one problem."""

import os
from collections.abc import Iterator, Sequence
from itertools import cycle, product

import numpy as np

from orchestrator.errors import CampaignError
from orchestrator.journal.folder import SUFFIX
from orchestrator.report import style
from orchestrator.report.layout import Answer, Chart, Page, Section, Table, Verdict
from orchestrator.report.sections import progress, tradeoffs
from orchestrator.report.sections.answer import goal_text
from orchestrator.report.style import rounded
from orchestrator.report.subject import Subject, score
from orchestrator.spec.goals import Goal
from orchestrator.wording import counted, duration_text, value_text

type Rivals = dict[str, Subject]  # by the label that tells each from the others
LUCK = Verdict(
    "How sure are we?",
    "One run each is only a hint",
    "Luck plays a part in every search. Before choosing between strategies, run each with "
    "several seeds.",
)


def page(subjects: Sequence[Subject]) -> Page:
    rivals = dict(zip(_labels(subjects), subjects, strict=True))
    goals = list(dict.fromkeys(goal for each in subjects for goal in each.spec.goals))
    shared = [goal for goal in goals if all(goal in each.spec.goals for each in subjects)]
    _refuse_mixed_units(subjects, goals)
    sections = [_fronts(rivals, shared), _progress(rivals, goals), _settings(rivals)]
    facts = {
        "Goal": ", ".join(map(goal_text, goals)),
        "Trials": f"{sum(len(each.finished) for each in subjects):,} finished in all",
    }
    title = " and ".join(rivals) if len(rivals) == 2 else f"{len(rivals)} campaigns compared"
    return Page(title, facts, _answer(rivals, shared), [each for each in sections if each])


def _refuse_mixed_units(subjects: Sequence[Subject], goals: Sequence[Goal]) -> None:
    for goal in goals:
        units = sorted({unit for each in subjects if (unit := each.spec.unit(goal.name))})
        if len(units) > 1:
            raise CampaignError(
                f"{goal.name} is in {units[0]} in one campaign and in {units[1]} in another, so "
                "they cannot be compared. Report on each by itself."
            )


def _labels(subjects: Sequence[Subject]) -> list[str]:
    common = os.path.commonpath([each.folder.parent for each in subjects])
    paths = [str(each.folder.relative_to(common)) for each in subjects]
    options = (
        [each.name for each in subjects],
        [path.removesuffix(SUFFIX) for path in paths],
        paths,
    )
    return next(labels for labels in options if len(set(labels)) == len(subjects))


def _answer(rivals: Rivals, shared: Sequence[Goal]) -> Answer:
    table = _incumbents(rivals)
    if not shared:
        return Answer("These campaigns have no goal in common", "So they are not ranked.", table)
    goal = shared[0]
    curves = {
        label: score(goal, each.best_so_far(goal)) for label, each in rivals.items() if each.best
    }
    if not curves:
        return Answer("No campaign has a usable result yet", "", table)

    def effort(label: str, loss: float) -> float:
        """Its own trials until it did so well. An imported result shows no speed at all."""
        row = int(np.argmax(curves[label] <= loss))
        is_imported = rivals[label].finished[row].origin == "imported"
        return np.inf if is_imported else rivals[label].effort[row]

    ranked = sorted(curves, key=lambda each: (curves[each][-1], effort(each, curves[each][-1])))
    leader, best = ranked[0], curves[ranked[0]]
    value = rounded(score(goal, best)[-1], rivals[leader].spec.unit(goal.name))
    measure = f"{goal.name} within {value} of {goal.target:g}"
    measure = measure if goal.direction == "match" else f"{goal.name} = {value}"
    detail = f"{leader} reached that {_how_soon(effort(leader, best[-1]))}."
    if len(shared) > 1:
        detail += " This ranks on the first goal alone; the trade-offs below show the rest."
    if len(ranked) == 1:
        return Answer(f"Only {leader} has a result so far: {measure}", detail, table)
    second, other = ranked[1], curves[ranked[1]]
    is_tie = best[-1] == other[-1]
    headline = f"{leader} and {second} tie at" if is_tie else f"{leader} is ahead, with"
    level = Verdict(
        f"How soon did it match the best of {second}?",
        _how_soon(effort(leader, other[-1])).capitalize(),
        f"{second}, the runner-up, got there {_how_soon(effort(second, other[-1]))}.",
    )
    return Answer(f"{headline} {measure}", detail, table, [level, LUCK])


def _how_soon(trials: float) -> str:
    return f"after {counted(int(trials), 'trial')}" if trials < np.inf else "by an imported result"


def _incumbents(rivals: Rivals) -> Table:
    rows = [
        [
            label,
            _best_text(each),
            each.spec.strategy.name,
            _trials_text(each),
            f"{each.status['counts'].get('failed', 0):,}",
            _time_text(each),
        ]
        for label, each in rivals.items()
    ]
    return Table(
        "", ["Campaign", "Best", "Strategy", "Trials", "Failed", "First trial to last"], rows
    )


def _trials_text(subject: Subject) -> str:
    own = int(subject.effort.max(initial=0))
    imported = len(subject.finished) - own
    return f"{own:,}" + f", and {imported:,} imported" * bool(imported)


def _time_text(subject: Subject) -> str:
    seconds = max((end for _, end in subject.spans.values()), default=0)
    return duration_text(seconds).replace(" ", "\N{NO-BREAK SPACE}") if seconds else ""


def _best_text(subject: Subject) -> str:
    if not subject.best:
        return "none"
    name = subject.spec.goals[0].name
    return rounded((subject.best.means or subject.best.results)[name], subject.spec.unit(name))


def _looks(rivals: Rivals) -> Iterator[tuple[str, Subject, str, str]]:
    """Each one's label, subject, colour and kind of line, the same in every figure."""
    looks = cycle(product(("solid", "dash", "dot"), style.SERIES))
    for (label, subject), (dash, colour) in zip(rivals.items(), looks, strict=False):
        yield style.plain(label), subject, colour, dash


def _progress(rivals: Rivals, goals: Sequence[Goal]) -> Section | None:
    charts = [chart for goal in goals for chart in _progress_charts(rivals, goal)]
    text = "Each line is a campaign's best result up to then, and ends where the campaign does."
    return Section("Progress", text, charts) if charts else None


def _progress_charts(rivals: Rivals, goal: Goal) -> Iterator[Chart]:
    entrants = [look for look in _looks(rivals) if look[1].best and goal in look[1].spec.goals]
    if not entrants:
        return
    subjects = [subject for _, subject, _, _ in entrants]
    curves = [subject.best_so_far(goal) for subject in subjects]
    y_axis = style.result_axis(subjects[0].score_heading(goal), np.concatenate(curves))
    for key, title, efforts, x_axis in progress.measures(subjects):
        traces = []
        for (label, _, colour, dash), x, best in zip(entrants, efforts, curves, strict=True):
            trace = progress.staircase(label, x, best, colour)
            trace["line"]["dash"] = dash
            traces.append(trace | {"mode": "lines+markers", "marker": {"size": 4}})
        figure = style.figure(traces, x_axis, y_axis, height=400, showlegend=True)
        yield Chart(f"{key}:{goal.name}", title, figure, goal_text(goal))


def _fronts(rivals: Rivals, shared: Sequence[Goal]) -> Section | None:
    if len(shared) < 2:
        return None
    across, up = shared[:2]
    traces = [
        tradeoffs.front_markers(subject, across, up, label, colour)
        for label, subject, colour, _ in _looks(rivals)
    ]
    first = next(iter(rivals.values()))
    x, y = (np.concatenate([trace[side] for trace in traces]) for side in "xy")
    axes = tradeoffs.goal_axis(first, across, x), tradeoffs.goal_axis(first, up, y)
    figure = style.figure(traces, *axes, height=420, showlegend=True)
    chart = Chart(f"pareto:{across.name}:{up.name}", f"{up.name} against {across.name}", figure)
    text = "Each campaign's Pareto front: those of its trials that none beats on every goal."
    return Section("Trade-offs", text, [chart])


def _settings(rivals: Rivals) -> Section | None:
    columns = {
        label: {each.heading(name): value for name, value in values.items()}
        for label, each in rivals.items()
        if (best := each.best) and (values := best.params | _declared_results(each))
    }
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [
        [name, *(value_text(column.get(name)) for column in columns.values())] for name in names
    ]
    text = "The best trial of each campaign. Where they agree, the setting is more likely right."
    return (
        Section("Best settings", text, tables=[Table("", ["", *columns], rows)]) if rows else None
    )


def _declared_results(subject: Subject) -> dict[str, float]:
    results = (subject.best.means or subject.best.results) if subject.best else {}
    return {name: results[name] for name in subject.spec.result_names if name in results}
