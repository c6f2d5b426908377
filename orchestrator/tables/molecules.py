"""Descriptors computed from SMILES, by the optional RDKit."""

import numpy as np

from orchestrator.errors import CampaignError
from orchestrator.tables.table import Table
from strategies.space.parameters import Array


def described_by_rdkit(table: Table, index: int, *, is_needed: bool) -> list[tuple[str, Array]]:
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
