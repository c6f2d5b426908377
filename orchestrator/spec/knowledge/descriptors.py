"""What a campaign has taken from a table of descriptors. It is journalled, so the table may go."""

import logging
import re
from collections.abc import Mapping, Sequence
from hashlib import sha256
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from orchestrator.errors import CampaignError, shown, suggestion
from orchestrator.spec.fields import Section
from strategies.space.descriptors import Likeness, coordinates
from strategies.space.parameters import Value

if TYPE_CHECKING:
    from orchestrator.tables.descriptors import Described

MOST_LABELS = 10_000
log = logging.getLogger("orchestrator")


class Descriptors(Section):
    """Each list has an entry for each of `labels`."""

    name: str
    digest: str  # of the table, and of the settings that it was read by
    remarks: list[str]  # on how it was read
    labels: list[Value]
    coordinates: list[list[float]]  # what the model sees
    columns: dict[str, list[float]] = {}  # those that expressions name, as they were given

    def likeness(self, labels: Sequence[Value]) -> Likeness | None:
        """A label that is no longer described counts as an average one."""
        known = dict(zip(self.labels, self.coordinates, strict=True))
        average = [0.0] * len(self.coordinates[0])
        table = np.array([known.get(label, average) for label in labels])
        return Likeness(table) if average else None


def described(
    name: str, keys: Mapping[str, Any], expressions: str, base: Path, before: Descriptors | None
) -> dict[str, Any]:
    """A parameter's keys, with its table read unless that is as it was `before`."""
    from orchestrator.tables.files import content_of

    given, values = keys["descriptors"], keys.get("values")
    is_path = isinstance(given, str | PathLike)
    if not (is_path or hasattr(given, "to_csv")):
        raise CampaignError(f"is {shown(given)}, but must name a CSV or xlsx file.")
    source = fspath(given) if is_path else "a table"
    if is_path and before and before.name == source and not (base / given).exists():
        log.info("%s has gone. The descriptors that were read from it are kept.", source)
        return {"values": before.labels, **keys, "descriptors": before.model_dump()}
    content = content_of(given, base)
    mentions = re.findall(rf"(?<!\w){re.escape(name)}\.[^\n]{{1,200}}", expressions)
    digest = sha256(content + ascii((values, mentions)).encode()).hexdigest()[:16]
    if not (before and (before.name, before.digest) == (source, digest)):
        from orchestrator.tables.descriptors import read_descriptors

        table = read_descriptors(content, source)
        labels, rows = _rows_of(table, values, before, source)
        used = coordinates(np.column_stack([column for _, column in table.columns]))
        summary = f"{len(table.columns):,} columns of numbers, condensed to {used.shape[1]}"
        before = Descriptors(
            name=source,
            digest=digest,
            remarks=[summary, *table.remarks],
            labels=labels,
            coordinates=used[rows].round(3).tolist(),
            columns=_named_columns(name, expressions, table, rows, source),
        )
    return {
        **keys,
        "values": before.labels if values is None else values,
        "descriptors": before.model_dump(),
    }


def _rows_of(
    table: Described, values: Any, before: Descriptors | None, source: str
) -> tuple[list[Any], list[int]]:
    """The labels as the campaign spells them, those that an edit removed too, and their rows."""
    if values is None:
        if len(table.labels) > MOST_LABELS:
            raise CampaignError(
                f"{source} has {len(table.labels):,} labels, past the limit of {MOST_LABELS:,}. "
                "List some as values, or use it as candidates."
            )
        return list(table.labels), list(range(len(table.labels)))
    exact = {str(label): row for row, label in enumerate(table.labels)}
    folded = {text.casefold(): row for text, row in exact.items()}
    folded = folded if len(folded) == len(exact) else {}

    def row_of(label: Any) -> int | None:
        return exact.get(text := str(label).strip(), folded.get(text.casefold()))

    values = np.ravel(np.array(values, dtype=object)).tolist()
    if missing := [label for label in values if row_of(label) is None]:
        raise CampaignError(
            f"{source} has no row for {shown(missing)[1:-1]}. {suggestion(missing[0], exact)} "
            "Add a row, or take the label out of values."
        )
    rows = {label: row_of(label) for label in (*values, *(before.labels if before else ()))}
    found = {label: row for label, row in rows.items() if row is not None}
    return list(found), list(found.values())


def _named_columns(
    name: str, expressions: str, table: Described, rows: list[int], source: str
) -> dict[str, list[float]]:
    columns, named = dict(table.columns), {}
    for mention in re.finditer(rf"(?<!\w){re.escape(name)}\.", expressions):
        rest = expressions[mention.end() :][:200]
        fitting = [each for each in columns if re.match(rf"{re.escape(each)}(?!\w)", rest)]
        if not (column := max(fitting, key=len, default="")):
            word = re.split(r"\W", rest)[0]
            raise CampaignError(f"{source} has no column {word!r}. {suggestion(word, columns)}")
        if gaps := [table.labels[row] for row in rows if np.isnan(columns[column][row])]:
            raise CampaignError(
                f"{name}.{column} is used, so fill it in for {shown(gaps)[1:-1]} in {source}."
            )
        named[column] = columns[column][rows].tolist()
    return named
