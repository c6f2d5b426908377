"""A source's results under this campaign's names. What is unclear is refused."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from orchestrator.errors import CampaignError, shown, suggestion
from orchestrator.journal.state import CampaignState
from orchestrator.sheets import exports
from orchestrator.sheets.layout import CAMPAIGN, TRIAL, Names
from orchestrator.spec.goals import Goal
from orchestrator.spec.model import Spec
from orchestrator.tables.cells import key, same_unit
from orchestrator.tables.columns import read_floats
from orchestrator.tables.files import grids_in
from orchestrator.tables.table import Table, find_table, is_mostly_numeric, says_something
from strategies.space.parameters import Array

NOT_FINISHED = {*exports.FAILED, *exports.PRUNED, *exports.UNFINISHED, "failed", "withdrawn"}
ROW_NUMBERS = (TRIAL, CAMPAIGN, "id", "index", "no", "number", "run", "#")


@dataclass
class Results:
    """Columns of equal length. A number that is missing is NaN, and a value None."""

    params: dict[str, list[Any]]
    losses: dict[str, Array]  # by this campaign's goal
    measured: dict[str, Array]  # the results that its constraints name
    remarks: list[str] = field(default_factory=list)


def of_campaign(state: CampaignState, name: str, spec: Spec) -> Results:
    theirs = state.spec
    trials = [t for t in state.trials.values() if state.is_final(t)]
    known = dict.fromkeys([*theirs.result_names, *(n for t in trials[:1] for n in t.results)])
    shared = _matched([*theirs.parameters, *theirs.carried_names], spec.parameters)
    measured = _matched(known, spec.scoring.needed)
    for ours, other in shared.items():
        _check_unit(ours, theirs.unit(other), spec)

    def column(result: str) -> Array:
        return np.array([trial.results.get(result, np.nan) for trial in trials])

    results = Results(
        {ours: [trial.params.get(other) for trial in trials] for ours, other in shared.items()},
        {},
        {ours: column(other) for ours, other in measured.items()},
    )
    if others := [each for each in theirs.parameters if each not in shared.values()]:
        results.remarks.append(f"its {', '.join(others)} counts as noise")
    if not _take_goals(results, spec):
        if len(spec.goals) > 1 or len(theirs.goals) > 1:
            raise _no_goal(name, spec, known)
        [goal] = theirs.goals
        results.losses[spec.goals[0].name] = _losses(goal, column(goal.name))
        results.remarks.append(f"its goal, {goal}, stands for {spec.goals[0].name}")
    return _checked(results, name, spec, theirs.parameters)


def of_sheet(content: bytes, name: str, spec: Spec) -> Results:
    names = Names(spec)
    grids = [exports.translated(grid, names.all)[0] for grid in grids_in(content, name)]
    tables = [find_table(grid) for grid in grids if grid.rows[1:]]
    if not tables:
        raise CampaignError(f"{name} has no rows under a header.")
    table = max(tables, key=lambda each: len(names.found_in(each.header)))
    columns = _columns(table, names, spec)
    for index, heading in enumerate(table.header):
        if key(heading) in exports.STATE_HEADINGS and index not in columns.values():
            table.rows = [row for row in table.rows if key(row[1][index]) not in NOT_FINISHED]

    def values(name: str) -> list[Any]:
        if spec.whole[name].is_label:
            cells = table.column(columns[name])
            return [
                str(cell) if cell and not _is_gap(cell, name, spec) else None for cell in cells
            ]
        numbers = read_floats(table, columns[name], spec.unit(name))
        return [None if number != number else number for number in numbers.tolist()]

    needed = [each for each in spec.scoring.needed if each in columns]
    results = Results(
        {each: values(each) for each in spec.parameters if each in columns},
        {},
        {each: read_floats(table, columns[each], spec.unit(each)) for each in needed},
    )
    others = {
        heading: index
        for index, heading in enumerate(table.header)
        if heading and index not in columns.values() and key(heading) not in ROW_NUMBERS
    }
    if not _take_goals(results, spec):
        numeric = [each for each in others if is_mostly_numeric(table.column(others[each]))]
        if len(spec.goals) > 1 or len(numeric) != 1:
            table.refuse_if_faulty("Nothing can be learned")
            raise _no_goal(name, spec, numeric)
        [goal] = spec.goals
        results.losses[goal.name] = _losses(goal, read_floats(table, others.pop(numeric[0])))
        results.remarks.append(f"{numeric[0]} is taken for the goal, to {goal.direction}")
    if others:
        results.remarks.append(f"{shown(list(others))[1:-1]} left out")
    table.refuse_if_faulty("Nothing can be learned")
    return _checked(results, name, spec, filter(None, table.header))


def _columns(table: Table, names: Names, spec: Spec) -> dict[str, int]:
    """Where each name is. `yield` is preferred to `yield (crude)`."""
    found = [(*names.find(heading), index) for index, heading in enumerate(table.header)]
    columns: dict[str, int] = {}
    for name, unit, index in sorted(found, key=lambda each: bool(each[1])):
        if name and columns.setdefault(name, index) == index and name in spec.parameters:
            _check_unit(name, unit or table.units[index], spec)
    return columns


def _is_gap(cell: str, name: str, spec: Spec) -> bool:
    """A dash or n/a, unless that is one of the labels."""
    with suppress(ValueError):
        spec.read(name, cell)
        return False
    return not says_something(cell)


def _matched(theirs: Collection[str], ours: Collection[str]) -> dict[str, str]:
    by_key = {key(name): name for name in theirs}
    return {name: by_key[key(name)] for name in ours if key(name) in by_key}


def _take_goals(results: Results, spec: Spec) -> bool:
    for goal in spec.goals:
        if goal.name in results.measured:
            results.losses[goal.name] = _losses(goal, results.measured[goal.name])
    return bool(results.losses)


def _losses(goal: Goal, values: Array) -> Array:
    return np.array([goal.loss(value) for value in values.tolist()], dtype=float)


def _check_unit(name: str, theirs: str | None, spec: Spec) -> None:
    if theirs and (ours := spec.unit(name)) and not same_unit(theirs, ours):
        raise CampaignError(
            f"has {name} in {theirs}, but this campaign has it in {ours}. "
            "Convert it in a sheet, and name that."
        )


def _no_goal(name: str, spec: Spec, theirs: Collection[str]) -> CampaignError:
    goals = " or ".join(goal.name for goal in spec.goals)
    return CampaignError(
        f"{name} has no result named {goals}, and it is unclear what stands for it among "
        f"{shown(list(theirs))}. Give that name to the right column of a sheet."
    )


def _checked(results: Results, name: str, spec: Spec, theirs: Any) -> Results:
    if not results.params:
        advice = suggestion(next(iter(theirs), ""), spec.parameters)
        raise CampaignError(f"{name} shares no parameter with this campaign. {advice}")
    if lacking := [each for each in spec.parameters if each not in results.params]:
        results.remarks.append(f"it says nothing of {', '.join(lacking)}")
    return results
