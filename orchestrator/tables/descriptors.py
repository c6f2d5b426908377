"""A table with a row for each label: the label first, and then numbers that describe it."""

import re
from dataclasses import dataclass

import numpy as np

from orchestrator.errors import CampaignError, shown
from orchestrator.tables.cells import key
from orchestrator.tables.columns import is_gap, read_floats
from orchestrator.tables.files import grids_in
from orchestrator.tables.numbers import is_numeric
from orchestrator.tables.table import Table, find_table
from strategies.space.parameters import Array

EXAMINED = 9  # filled cells of a column, to tell numbers from text
_WHOLE = re.compile(r"0|[1-9]\d{0,14}")


@dataclass
class Described:
    labels: list[str] | list[int]
    columns: list[tuple[str, Array]]  # with NaN for gaps
    remarks: list[str]


def read_descriptors(content: bytes, name: str) -> Described:
    """Of several worksheets, the one with the most cells is read."""
    grids = [grid for grid in grids_in(content, name) if grid.rows[1:]]
    tables = [find_table(grid, names_may_repeat=True) for grid in grids]
    if not any(table.rows for table in tables):
        raise CampaignError(f"{name} has no rows under a header. List one label in each row.")
    table = max(tables, key=lambda each: len(each.rows) * len(each.header))
    others = _filled_columns(table)
    others.remove(first := _label_column(table, others))
    if others and not any(table.rows[-1][1][index] for index in others):
        why = "has no numbers. Remove it if it is a remark, or write n/a beside it."
        table.object_to_cell(table.rows[-1], first, why)
    labels = _labels(table, first)
    numeric = [index for index in others if _holds_numbers(table.column(index))]
    columns = [(table.header[index], read_floats(table, index)) for index in numeric]
    texts = sorted(set(others) - set(numeric))
    remarks = [f"text in {shown([table.header[i] for i in texts])[1:-1]} left out"] * bool(texts)
    smiles = [index for index in (first, *texts) if "smiles" in key(table.header[index])]
    is_sparse = smiles and len(columns) < 3
    if is_sparse and (computed := _by_rdkit(table, smiles[0], is_needed=not columns)):
        columns += computed
        remarks.append(f"{len(computed)} columns computed by RDKit")
    table.refuse_if_faulty("The descriptors cannot be read")
    if not columns:
        raise CampaignError(
            f"{name} has no column of numbers. After the labels, add numbers that describe them, "
            "or a column named SMILES."
        )
    is_whole = all(map(_WHOLE.fullmatch, labels))
    return Described(list(map(int, labels)) if is_whole else labels, columns, remarks)


def _filled_columns(table: Table) -> list[int]:
    """Without the nameless count of rows that pandas and R put first."""
    filled = [index for index in range(len(table.header)) if any(table.column(index))]
    counts = (list(map(str, range(start, len(table.rows) + start))) for start in (0, 1))
    is_counted = filled[1:] and not table.header[filled[0]] and table.column(filled[0]) in counts
    return filled[1:] if is_counted and not _holds_numbers(table.column(filled[1])) else filled


def _label_column(table: Table, filled: list[int]) -> int:
    """The first, unless that holds numbers which cannot be ids and another holds text."""
    cells = table.column(filled[0])
    are_ids = all(cell.isdecimal() for cell in cells) and len(set(cells)) == len(cells)
    texts = (index for index in filled if not _holds_numbers(table.column(index)))
    return filled[0] if are_ids else next(texts, filled[0])


def _labels(table: Table, index: int) -> list[str]:
    row_of: dict[str, int] = {}
    for row in table.rows:
        if not (label := row[1][index]):
            table.object_to_cell(row, index, "needs a label. Fill it in, or remove the row.")
        elif row_of.setdefault(label, row[0]) != row[0]:
            table.object_to_cell(row, index, f"is in row {row_of[label]} too. Remove one.")
    return list(map(str, table.column(index)))


def _holds_numbers(cells: list[str]) -> bool:
    spread = cells[:: 1 + len(cells) // EXAMINED]
    filled = [cell for cell in spread if not is_gap(cell)]
    filled = filled or [cell for cell in cells if not is_gap(cell)]
    return 2 * sum(map(is_numeric, filled)) >= len(filled)


def _by_rdkit(table: Table, index: int, *, is_needed: bool) -> list[tuple[str, Array]]:
    """RDKit's two-dimensional descriptors; none if it is missing and the table has its own."""
    try:
        from rdkit import Chem, rdBase
        from rdkit.Chem import Descriptors
    except ImportError:
        if not is_needed:
            return []
        raise CampaignError(
            f"{table.grid} has only SMILES. Add columns of numbers, or have them computed: "
            "pip install 'blackbox-orchestrator[rdkit]'."
        ) from None
    rows = []
    with rdBase.BlockLogs():
        for row in table.rows:
            if molecule := row[1][index] and Chem.MolFromSmiles(str(row[1][index])):
                rows.append(Descriptors.CalcMolDescriptors(molecule, missingVal=np.nan))
            else:
                table.object_to_cell(row, index, "is not SMILES. Correct it.")
    table.refuse_if_faulty("The descriptors cannot be computed")
    columns = ((name, np.array([row[name] for row in rows], dtype=float)) for name in rows[0])
    return [(name, np.where(np.isfinite(each), each, np.nan)) for name, each in columns]
