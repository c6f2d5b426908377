"""From a table of past experiments to the text of a campaign file."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.errors import CampaignError, shown
from orchestrator.sheets.drafting.columns import Column
from orchestrator.sheets.drafting.patterns import Condition
from orchestrator.sheets.drafting.roles import Roles, find_roles
from orchestrator.sheets.exports import Export, translated
from orchestrator.tables.candidates import is_code, usual_spellings
from orchestrator.tables.cells import UNTRIED, escaped, key
from orchestrator.tables.grid import Grid
from orchestrator.tables.table import Table, find_table, is_mostly_numeric, only_table
from orchestrator.wording import printable

LONGEST_LINE = 99
_PLAIN = re.compile(r"(?!(?i:true|false|null)$)[A-Za-z][A-Za-z0-9_-]*")
_LITERAL = re.compile(r"true|false|-?\d+(\.\d+)?", re.IGNORECASE)


@dataclass
class Draft:
    grid: Grid  # the past experiments, under the campaign's names
    roles: Roles
    files: dict[Path, str]  # the campaign file, and any table of candidates that it names


def draft(
    file: Path,
    grids: Sequence[Grid],
    *,
    minimize: Sequence[str] = (),
    maximize: Sequence[str] = (),
    parameters: Sequence[str] = (),
) -> Draft:
    table, export = _experiments(grids, [*minimize, *maximize, *parameters])
    table.refuse_if_faulty("Nothing was written")
    roles = find_roles(table, export, minimize=minimize, maximize=maximize, parameters=parameters)
    lines, files = list(_campaign_lines(roles, table.grid)), {}
    if roles.is_scope:
        candidates = file.with_name(f"{file.stem}-candidates.csv")
        lines.append(f"candidates: {_quoted(candidates.name)}  # only these rows are proposed")
        files[candidates] = _candidates_text(roles.parameters)
    return Draft(table.grid, roles, {file: "\n".join(lines) + "\n"} | files)


def _experiments(grids: Sequence[Grid], names: Sequence[str]) -> tuple[Table, Export]:
    def has_results(table: Table) -> bool:
        columns = map(table.column, range(len(table.header)))
        return any(is_mostly_numeric(c) or c[0].casefold() in UNTRIED for c in columns if c)

    def has_names(table: Table) -> bool:
        return set(map(key, names)) <= set(map(key, [*table.header, *exports[table].headings]))

    exports = {find_table(g): export for g, export in map(translated, grids) if g.rows[1:]}
    tables = list(filter(has_results, exports))
    if not tables:
        raise CampaignError(
            f"{grids[0].file if grids else 'The sheet'} has no table of experiments: a header, "
            "and under it a row for each experiment with at least one column of numbers."
        )
    table = only_table(list(filter(has_names, tables)) or tables)
    return table, exports[table]


def _campaign_lines(roles: Roles, grid: Grid) -> Iterator[str]:
    yield f"# Drafted from {printable(shown(str(grid)))}. The ranges are those tried so far: widen"
    yield "# them to look further, and set each step to what you can dispense."
    yield "parameters:"
    for column in roles.parameters:
        yield _parameter_lines(column, roles)
    for direction in ("minimize", "maximize"):
        if names := [_quoted(goal.name) for goal, way in roles.goals.items() if way == direction]:
            yield f"{direction}: {names[0] if len(names) == 1 else _flow(names)}"
    if described := [goal for goal in roles.goals if goal.unit] + roles.results:
        yield "results:"
        yield from (f"  {_quoted(each.name)}: {_mapping(_unit(each))}" for each in described)
    if roles.ambient:
        yield f"context: {_flow([_quoted(each.name) for each in roles.ambient])}"
    if mixture := roles.mixture:
        relation = f"{' + '.join(map(_term, mixture.parts))} == {mixture.total.normalize():f}"
        yield f"constraints:\n  - {_quoted(relation)}"


def _parameter_lines(column: Column, roles: Roles) -> str:
    name, condition, mixture = (
        f"  {_quoted(column.name)}:",
        roles.conditions.get(column),
        roles.mixture,
    )
    when = {"when": _quoted(_relation(condition))} if condition else {}
    if column.is_numeric:
        settings = column.range(mixture.step if mixture and column in mixture.parts else None)
        if roles.is_scope:
            settings.pop("step", None)
        return f"{name} {_mapping(settings | _unit(column) | when)}"
    spellings = usual_spellings(column.filled).values()
    labels = list(dict.fromkeys(_label(column, text) for text in spellings))
    line = f"{name} {_mapping({'values': _flow(labels)} | when)}"
    if len(line) <= LONGEST_LINE:
        return line
    listed = [f"      - {label}" for label in labels]
    return "\n".join([name, *(f"    when: {w}" for w in when.values()), "    values:", *listed])


def _relation(condition: Condition) -> str:
    column = condition.on
    if condition.at_least is not None:
        return f"{_term(column)} >= {condition.at_least.normalize():f}"
    spelt = usual_spellings(column.filled)
    labels = [_label(column, spelt[text], is_in_relation=True) for text in condition.values]
    return f"{_term(column)} in {_flow(list(dict.fromkeys(labels)))}"


def _label(column: Column, text: str, *, is_in_relation: bool = False) -> str:
    """A program's True and 3 are no text."""
    if column.export.tool and _LITERAL.fullmatch(text) and not is_code(text):
        return text.lower().removesuffix(".0")
    return json.dumps(text, ensure_ascii=False) if is_in_relation else _quoted(text)


def _candidates_text(columns: Sequence[Column]) -> str:
    def cells(column: Column) -> list[str]:
        if column.is_numeric:
            return [str(column.numbers.get(row, text)) for row, text in enumerate(column.cells)]
        spelt = usual_spellings(column.filled)
        return [escaped(spelt.get(text, "")) for text in column.cells]

    stream = io.StringIO()
    rows = dict.fromkeys(zip(*map(cells, columns), strict=True))
    csv.writer(stream, lineterminator="\n").writerows([[escaped(c.name) for c in columns], *rows])
    return stream.getvalue()


def _term(column: Column) -> str:
    return column.name if column.name.isidentifier() else f"`{column.name}`"


def _unit(column: Column) -> dict[str, str]:
    return {"unit": _quoted(column.unit)} if column.unit else {}


def _mapping(settings: dict[str, str]) -> str:
    return f"{{{', '.join(f'{name}: {value}' for name, value in settings.items())}}}"


def _flow(items: Sequence[str]) -> str:
    return f"[{', '.join(items)}]"


def _quoted(text: str) -> str:
    """JSON's strings are YAML's too."""
    return (
        text if _PLAIN.fullmatch(text) else json.dumps(text, ensure_ascii=not text.isprintable())
    )
