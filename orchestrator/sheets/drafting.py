"""A first campaign file, drafted from a table of past experiments."""

import json
import logging
import re
from collections.abc import Sequence
from pathlib import Path

from orchestrator import opening
from orchestrator.errors import CampaignError, shown
from orchestrator.journal import folder as folders
from orchestrator.sheets.guessing import Column, Roles, guess_roles
from orchestrator.sheets.importing import tell_past
from orchestrator.sheets.receipt import Receipt
from orchestrator.spec.source import Source
from orchestrator.spec.yaml_reader import Document
from orchestrator.tables.candidates import usual_spellings
from orchestrator.tables.cells import key
from orchestrator.tables.files import Grid, read_grids
from orchestrator.tables.table import Table, find_table, is_mostly_numeric, only_table
from orchestrator.wording import printable

log = logging.getLogger("orchestrator")
LONGEST_LINE = 99
_PLAIN = re.compile(r"(?!(?i:true|false|null)$)[A-Za-z][A-Za-z0-9_-]*")


def draft_campaign(
    file: Path,
    past: Path,
    *,
    minimize: Sequence[str] = (),
    maximize: Sequence[str] = (),
    parameters: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
) -> Receipt:
    """Write `file` and record the `past` experiments in its campaign, or else do neither."""
    folder = folders.locate(file)
    if file.exists() or folders.has_journal(folder):
        raise CampaignError(
            f"{file if file.exists() else folder} already exists. Choose another name."
        )
    grids, named = read_grids(past, sheet, encoding), [*minimize, *maximize, *parameters]
    table = _experiments(grids, named)
    roles = guess_roles(table, minimize, maximize, parameters)
    table.refuse_if_faulty("Nothing was written")
    text = _campaign_text(roles, table.grid)
    for line in roles.announcement():
        log.info("%s", printable(line))

    # Rehearsed in memory, so that a refused sheet leaves no file behind.
    source = Source(Document(text).data or {}, file.resolve().parent)
    tell_past(opening.open_in_memory(folder, source, source.validate()), table)
    try:
        file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise CampaignError(f"Cannot write {file}: {error.strerror}.") from None
    source = Source.read(file)
    store, _ = opening.open_with(folder, source, fresh=True)
    try:
        receipt = tell_past(store, find_table(table.grid))
    finally:
        store.close()
    for notice in receipt.notices:
        log.info("%s", printable(notice))
    return receipt


def _experiments(grids: Sequence[Grid], names: Sequence[str]) -> Table:
    tables = [find_table(grid) for grid in grids if grid.rows[1:]]
    tables = [
        t for t in tables if any(is_mostly_numeric(t.column(i)) for i in range(len(t.header)))
    ]
    if not tables:
        raise CampaignError(
            f"{grids[0].file} has no table of experiments: a header, and under it a row for "
            "each experiment with at least one column of numbers."
        )
    with_names = [t for t in tables if set(map(key, names)) <= set(map(key, t.header))]
    return only_table(with_names or tables)


def _campaign_text(roles: Roles, grid: Grid) -> str:
    lines = [
        f"# Drafted from {printable(shown(str(grid)))}. The ranges are those tried so far: widen",
        "# them to look further, and set each step to what you can dispense.",
        "parameters:",
        *map(_parameter_lines, roles.parameters),
    ]
    for direction, goals in (("minimize", roles.minimize), ("maximize", roles.maximize)):
        names = [_quoted(goal.name) for goal in goals]
        if names:
            lines.append(f"{direction}: {names[0] if len(names) == 1 else _flow(names)}")
    goals = roles.minimize + roles.maximize
    if described := [goal for goal in goals if goal.unit] + roles.results:
        lines.append("results:")
        lines += [f"  {_quoted(each.name)}: {{{_unit(each)}}}" for each in described]
    if roles.mixture:
        parts, total, tolerance = roles.mixture
        names = [p.name if p.name.isidentifier() else f"`{p.name}`" for p in parts]
        relation = f"{' + '.join(names)} == {total}{f' +- {tolerance:f}' * bool(tolerance)}"
        lines += ["constraints:", f"  - {_quoted(relation)}"]
    return "\n".join(lines) + "\n"


def _parameter_lines(column: Column) -> str:
    name = f"  {_quoted(column.name)}:"
    if column.is_numeric:
        settings = [f"{setting}: {value}" for setting, value in column.range().items()]
        return f"{name} {{{', '.join(filter(None, [*settings, _unit(column)]))}}}"
    labels = list(
        map(_quoted, dict.fromkeys(usual_spellings(column.name, column.filled).values()))
    )
    line = f"{name} {{values: {_flow(labels)}}}"
    if len(line) <= LONGEST_LINE:
        return line
    return "\n".join([name, "    values:", *(f"      - {label}" for label in labels)])


def _unit(column: Column) -> str:
    return f"unit: {_quoted(column.unit)}" if column.unit else ""


def _flow(items: Sequence[str]) -> str:
    return f"[{', '.join(items)}]"


def _quoted(text: str) -> str:
    """JSON's strings are YAML's too."""
    return (
        text if _PLAIN.fullmatch(text) else json.dumps(text, ensure_ascii=not text.isprintable())
    )
