"""What a draft took each column for, and what it suspects but cannot know."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from orchestrator.errors import shown
from orchestrator.journal.trial import Trial
from orchestrator.sheets.drafting.columns import Column
from orchestrator.sheets.drafting.roles import Roles
from orchestrator.tables.cells import key
from orchestrator.wording import argument

TYPO = 0.85  # how alike two words must be
MOST_LABELS_COMPARED = 200


def announcement(roles: Roles) -> Iterator[str]:
    if tool := roles.parameters[0].export.tool:
        yield f"Read as an export of {tool.name}."
    groups = {
        "Minimise": [goal for goal, way in roles.goals.items() if way == "minimize"],
        "Maximise": [goal for goal, way in roles.goals.items() if way == "maximize"],
        "Parameters": roles.parameters,
        "Other results": roles.results,
        "Kept as notes": roles.notes,
    }
    for role, columns in groups.items():
        if columns:
            yield f"{role}: {_names(columns)}"
    if mixture := roles.mixture:
        yield f"Constraint: {_names(mixture.parts)} add up to {mixture.total.normalize():f}"


def suspicions(roles: Roles, trials: Sequence[Trial], file: str) -> Iterator[str]:
    """Each with a way to settle it that keeps the campaign."""
    promote = f"add it under parameters in {file}: the trials keep their values"
    for column in roles.ambient:
        yield (
            f"{column.name} looks measured and not set, so it is context: learned from, and "
            f"never proposed. If you do set it, move it under parameters in {file}, with a range."
        )
    for column in roles.notes:
        if twin := roles.twins.get(column):
            yield f"{column.name} only repeats {twin.name}, so it is a note. If not, {promote}."
        elif len(column.distinct) > 1 and column.index in column.export.parameters:
            yield f"{column.name} has gaps, so it is kept as a note. To search it, {promote}."
    last = max(column.index for column in roles.parameters)
    if beyond := [
        column
        for column in (*roles.results, *roles.notes)
        if column.index > last
        and 1 < len(column.distinct) < len(column.filled) == len(column.cells)
        if not (column.is_bookkeeping or column.sounds_measured or column.export.parameters)
        if column not in roles.twins
    ]:
        yield f"Not searched, though varied: {_names(beyond)}. If one is a setting, {promote}."
    for column in roles.parameters:
        if column.is_numeric:
            continue
        ids: defaultdict[str, list[int]] = defaultdict(list)
        for trial in trials:
            if isinstance(label := trial.params.get(column.name), str):
                ids[label].append(trial.id)
        for rare, usual in _lookalikes(ids):
            mend = f"--trial {ids[rare][0]} {argument(f'{column.name}={usual}')}"
            others = f" (and so for {shown(ids[rare][1:])[1:-1]})" if ids[rare][1:] else ""
            yield (
                f"In {column.name}, {shown(rare)} and {shown(usual)} are taken as two labels. If "
                f"they are one, run `orchestrator amend {argument(file)} {mend}`{others}, and "
                f"remove {shown(rare)} from {file}."
            )


def _lookalikes(ids: dict[str, list[int]]) -> Iterator[tuple[str, str]]:
    """Labels that differ from a commoner one in punctuation or case, or by a slip in a word."""
    usual: dict[str, str] = {}
    words: list[str] = []
    for label in sorted(ids, key=lambda each: -len(ids[each])):
        is_formula = bool(re.search(r"[=#\[]|[a-z]\d[a-z]", label))  # SMILES: every sign counts
        bare = label if is_formula else re.sub(r"[\s\-–_.,'’·]", "", key(label))
        if usual.setdefault(bare, label) != label:
            yield label, usual[bare]
        elif bare.isalpha() and label[1:].islower() and len(ids) <= MOST_LABELS_COMPARED:
            if len(ids[label]) == 1 and (near := get_close_matches(bare, words, 1, TYPO)):
                yield label, usual[near[0]]
            words += [bare] * (len(ids[label]) > 1)


def _names(columns: Sequence[Column]) -> str:
    return ", ".join(column.name for column in columns)
