"""Which columns of past experiments are goals, parameters, other results and notes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from orchestrator.errors import CampaignError, shown, suggestion
from orchestrator.sheets.drafting import vocabulary
from orchestrator.sheets.drafting.columns import Column
from orchestrator.sheets.drafting.patterns import (
    Condition,
    Mixture,
    are_twins,
    find_condition,
    find_mixture,
)
from orchestrator.sheets.drafting.vocabulary import Direction
from orchestrator.sheets.exports import AX, SCIKIT_LEARN, Export
from orchestrator.sheets.layout import CAMPAIGN, DETAILS, TRIAL, numbered_columns
from orchestrator.tables.cells import UNTRIED, key
from orchestrator.tables.table import Table, is_mostly_numeric
from orchestrator.wording import argument

FILLED_SHARE = 0.8  # a column with more gaps, which nothing explains, is not a parameter
FEW_LEVELS = 4  # a humidity with no more than these, each repeated, was set on purpose


@dataclass
class Roles:
    goals: dict[Column, Direction]
    parameters: list[Column] = field(default_factory=list)
    results: list[Column] = field(default_factory=list)
    ambient: list[Column] = field(default_factory=list)  # measured, and never set
    notes: list[Column] = field(default_factory=list)
    conditions: dict[Column, Condition] = field(default_factory=dict)
    twins: dict[Column, Column] = field(default_factory=dict)  # and the parameter it repeats
    mixture: Mixture | None = None
    is_scope: bool = False  # the rows, tried or not, are all that may be tried


def find_roles(
    table: Table,
    export: Export,
    *,
    minimize: Sequence[str],
    maximize: Sequence[str],
    parameters: Sequence[str],
) -> Roles:
    """Whatever is not named is inferred, but never which way is better."""
    indices = [index for index, name in enumerate(table.header) if name]
    notation = table.notation([i for i in indices if is_mostly_numeric(table.column(i))])
    ours = {TRIAL, CAMPAIGN, *(DETAILS if set(DETAILS) <= set(table.header) else ())}
    columns = [
        Column(table, i, notation, export) for i in indices if key(table.header[i]) not in ours
    ]
    errors = {f"{key(column.name)} se" for column in columns}
    columns = [column for column in columns if key(column.name) not in errors]
    columns = _without_replicates(columns, [*minimize, *maximize])
    chosen = _named(parameters, columns)
    goals: dict[Column, Direction] = dict.fromkeys(_named(minimize, columns), "minimize")
    for goal in _named(maximize, columns):
        if goals.setdefault(goal, "maximize") != "maximize":
            raise CampaignError(f"{goal.name} is under --minimize and --maximize. Choose one.")
    if goals:
        return _around(goals, columns, chosen, table)
    return _around_plain_goal(columns, chosen, table)


def _without_replicates(columns: list[Column], goals: Sequence[str]) -> list[Column]:
    """The first of `yield 1` and `yield 2` stands for both, as `yield`. `x1` and `x2` stay."""
    names, others = [column.name for column in columns], list[Column]()
    for stem, (first, *rest) in numbered_columns(names).items():
        is_result = key(stem) in map(key, goals) or (not goals and vocabulary.direction(stem))
        if is_result and key(stem) not in map(key, names):
            columns[first].name = stem
            others += [columns[at] for at in rest]
    return [column for column in columns if column not in others]


def _around_plain_goal(columns: list[Column], chosen: list[Column], table: Table) -> Roles:
    """A goal goes without saying if it is the one yield or the one result, plainly named."""
    numeric = [
        each
        for each in columns
        if each.is_numeric and not each.is_bookkeeping and each not in chosen
        if each.index not in each.export.parameters and not vocabulary.sounds_ambient(each.name)
    ]
    if not numeric:
        raise CampaignError(
            f"{table.grid} has no column of results. Name one with --maximize or --minimize."
        )
    measured = [each for each in numeric if each.sounds_measured]
    has_results_first = numeric[0].export.tool is AX
    likely = measured or (numeric[:1] if has_results_first else numeric[-1:])
    likely = [each for each in likely if not vocabulary.is_of_training(each.name)] or likely
    yields = [each for each in likely if vocabulary.is_yield(each.name)]
    goal = (yields or likely)[-1]
    is_score = goal.export.tool is SCIKIT_LEARN and goal.index in goal.export.results
    direction = "maximize" if is_score else vocabulary.direction(goal.name)
    if direction:
        roles = _around({goal: direction}, columns, chosen, table)
        others = [each for each in roles.results if not vocabulary.is_of_training(each.name)]
        likely = yields or sorted([goal, *others], key=lambda each: each.index)
        if likely == [goal]:
            return roles
    if likely[1:]:
        raise CampaignError(
            f"Any of {', '.join(each.name for each in likely)} could be the goal. "
            "Name it with --maximize COLUMN or --minimize COLUMN."
        )
    raise CampaignError(
        f"{goal.name} looks like the goal, but its name does not say which way is better. "
        f"Add --minimize {argument(goal.name)} or --maximize {argument(goal.name)}."
    )


def _around(
    goals: dict[Column, Direction], columns: list[Column], chosen: list[Column], table: Table
) -> Roles:
    roles, others = Roles(goals), [column for column in columns if column not in goals]
    first = next(iter(goals))
    untried = sum(cell.casefold() in UNTRIED for cell in first.cells)
    is_ranked = any(key(column.name) == "priority" for column in columns)  # as EDBO+ does
    roles.is_scope = untried > (0 if is_ranked else len(first.cells) / 2)
    done = list(first.numbers)
    roles.ambient = [each for each in others if each not in chosen and _is_ambient(each)]
    others = [each for each in others if each not in roles.ambient]
    possible = chosen or _likely_settings(others, min(goal.index for goal in goals))
    for column in possible:
        if not chosen and (
            twin := next((p for p in roles.parameters if are_twins(p, column)), None)
        ):
            roles.twins[column] = twin
            continue
        # A parameter can depend only on one with fewer gaps, so conditions never form a circle.
        fuller = [each for each in possible if len(each.filled) > len(column.filled)]
        if condition := find_condition(column, fuller, done):
            roles.conditions[column] = condition
        gaps = sum(map(column.is_empty_in, done))
        if chosen or condition or gaps <= (1 - FILLED_SHARE) * len(done) or gaps == 1:
            roles.parameters.append(column)
    for column, condition in list(roles.conditions.items()):
        if condition.on not in roles.parameters:
            del roles.conditions[column]
            roles.parameters.remove(column)
    if not roles.parameters:
        raise CampaignError(
            f"No column of {table.grid} looks like a setting that was varied. "
            "Name each with --parameter."
        )
    last, declared = max(each.index for each in roles.parameters), first.export.parameters
    for column in others:
        if column not in roles.parameters:
            is_result = column.sounds_measured or column.index > last or bool(declared)
            is_result = is_result and column.is_numeric and not column.is_bookkeeping
            is_setting = column.index in declared
            (
                roles.results
                if is_result and not (is_setting or column in roles.twins)
                else roles.notes
            ).append(column)
    if not roles.is_scope:
        roles.mixture = find_mixture([each for each in roles.parameters if each.is_numeric])
    return roles


def _is_ambient(column: Column) -> bool:
    is_set = len(column.distinct) <= min(FEW_LEVELS, len(column.filled) / 3)
    is_declared = column.index in column.export.parameters
    is_named_so = column.is_numeric and vocabulary.sounds_ambient(column.name)
    return is_named_so and not (is_set or is_declared)


def _likely_settings(columns: list[Column], first_goal: int) -> list[Column]:
    """Those that were varied: as a tool declares them, or on the left of the goal if any are."""
    varied = [
        column
        for column in columns
        if len(column.distinct) > 1 and not (column.is_bookkeeping or column.sounds_measured)
    ]
    if columns and (declared := columns[0].export.parameters):
        return [column for column in varied if column.index in declared]
    is_ax = any(column.export.tool is AX for column in columns)  # which puts results first
    return [column for column in varied if (column.index < first_goal) != is_ax] or varied


def _named(names: Sequence[str], columns: list[Column]) -> list[Column]:
    by_key = {key(c.export.headings[c.index]): c for c in columns if c.export.headings}
    by_key |= {key(column.name): column for column in columns}
    for name in names:
        if key(name) not in by_key:
            advice = suggestion(name, [column.name for column in columns])
            raise CampaignError(f"The table has no column {shown(name)}. {advice}")
    return list(dict.fromkeys(by_key[key(name)] for name in names))
