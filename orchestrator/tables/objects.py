"""JSON as a grid: an object for each row."""

import json
import re
from itertools import chain
from typing import Any

from orchestrator.errors import CampaignError, shown
from orchestrator.tables.cells import tidy
from orchestrator.tables.grid import Grid, filled_rows

_NOT_BLANK = re.compile(r"\S")


def is_json(text: str) -> bool:
    """A heading may begin with a bracket, as [HCl] does, but no table begins as objects do."""
    return "".join(text[:200].split()).removeprefix("[").startswith('{"')


def read_json(text: str, name: str) -> Grid:
    """One object, a list of them, or one to a line."""
    decoder, found, at = json.JSONDecoder(), list[Any](), 0
    try:
        while start := _NOT_BLANK.search(text, at):
            value, at = decoder.raw_decode(text, start.start())
            found += value if isinstance(value, list) else [value]
    except (ValueError, RecursionError) as error:
        raise CampaignError(f"{name} is not valid JSON: {error}.") from None
    for each in found:
        if not isinstance(each, dict):
            raise CampaignError(f"{name} holds {shown(each)}. Give an object for each trial.")
    rows = list(map(_flat, found))
    header = list(dict.fromkeys(chain.from_iterable(rows)))
    cells = ([_cell(row.get(heading)) for heading in header] for row in rows)
    return Grid(name, filled_rows(chain([header], cells), name), separator=",")


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    """A trial as `--json` prints it becomes the row that a sheet would have."""
    if not isinstance(row.get("results"), dict):
        return row
    flat = {"trial": row.get("id", row.get("trial"))}
    for part in ("notes", "params", "results"):
        values = row[part] if isinstance(row.get(part), dict) else {}
        flat |= {n: "null" if v is None and part == "params" else v for n, v in values.items()}
    has_failed = row.get("state") == "failed"
    return flat | ({"state": "failed", "error": row.get("error")} if has_failed else {})


def _cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return tidy(value or "")
    return json.dumps(value, ensure_ascii=False)
