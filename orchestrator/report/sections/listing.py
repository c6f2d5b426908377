"""The table of trials, as data for the page's script to sort, search and page through."""

from typing import Any

import numpy as np

from orchestrator.journal.trial import Trial
from orchestrator.report.sections.operations import message
from orchestrator.report.subject import Subject
from orchestrator.wording import value_text

MOST_CELLS = 400_000  # keeps the file small enough to send
MOST_RESULTS = 50


def listing(subject: Subject) -> dict[str, Any]:
    spec = subject.spec
    names = [*spec.carried_names, *spec.parameters]
    trials = _chosen(subject, MOST_CELLS // (len(names) + len(spec.result_names) + 5))
    extras = dict.fromkeys(name for trial in trials for name in trial.results)
    results = list(dict.fromkeys([*spec.result_names, *extras]))[:MOST_RESULTS]
    broken = subject.is_completed & ~subject.is_feasible
    infeasible = {trial.id for trial, flag in zip(subject.finished, broken, strict=True) if flag}
    columns: list[tuple[str, list[Any]]] = [
        ("trial", [trial.id for trial in trials]),
        ("state", ["infeasible" if t.id in infeasible else t.state for t in trials]),
        *(
            (subject.heading(n), [_cell((t.results | t.as_typed).get(n)) for t in trials])
            for n in results
        ),
        *((subject.heading(n), [_cell(t.params.get(n)) for t in trials]) for n in names),
        ("seconds", [t.seconds and float(f"{t.seconds:.3g}") for t in trials]),
        ("why it was tried", [t.reason or _origin(t) for t in trials]),
        ("error", [message(trial) or None for trial in trials]),
    ]
    filled = [column for column in columns if column[1].count(None) < len(trials)]
    return {
        "header": [name for name, _ in filled],
        "rows": list(zip(*(cells for _, cells in filled), strict=True)),
        "best": [trial.id for trial in subject.pareto],
        "example": _example(subject),
        "omitted": len(subject.trials) - len(trials),
    }


def _example(subject: Subject) -> str:
    """A condition that the table can be searched for."""
    goal = subject.spec.goals[0]
    if not subject.best:
        return "state = failed"
    usual = np.nanquantile(subject.readings(goal.name), 0.5, method="nearest")
    return f"{goal.name} {'>' if goal.direction == 'maximize' else '<'} {usual:.2g}"


def _chosen(subject: Subject, most: int) -> list[Trial]:
    """All the trials, or if they are too many, the best and the latest."""
    if len(subject.trials) <= most:
        return subject.trials
    ranked = subject.losses(subject.spec.goals[0]).argsort()[: most // 2]
    best = [*subject.pareto, *(subject.finished[row] for row in ranked)]
    ids = list(dict.fromkeys(trial.id for trial in (*best, *reversed(subject.trials))))
    return [subject.store.state.trials[id] for id in sorted(ids[:most])]


def _origin(trial: Trial) -> str | None:
    return "imported" if trial.origin == "imported" else None


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return float(value_text(value))
    return str(value) if isinstance(value, bool) else value
