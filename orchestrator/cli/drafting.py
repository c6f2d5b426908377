"""`init --from`: write a drafted campaign file and record the past in it, or else do neither."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from orchestrator import opening
from orchestrator.campaign import Campaign
from orchestrator.cli.starter import write_new
from orchestrator.errors import CampaignError
from orchestrator.journal import folder as folders
from orchestrator.sheets.drafting.draft import draft
from orchestrator.sheets.drafting.remarks import announcement, suspicions
from orchestrator.sheets.importing import tell_past
from orchestrator.sheets.receipt import Receipt, shortened
from orchestrator.spec.source import Source
from orchestrator.tables.files import read_grids
from orchestrator.tables.table import find_table
from orchestrator.wording import printable

log = logging.getLogger("orchestrator")


def draft_campaign(
    file: Path,
    past: Path,
    *,
    minimize: Sequence[str] = (),
    maximize: Sequence[str] = (),
    parameters: Sequence[str] = (),
    **reading: Any,
) -> Receipt:
    folder = folders.locate(file)
    if file.exists() or folders.has_journal(folder):
        raise CampaignError(
            f"{file if file.exists() else folder} already exists. Choose another name."
        )
    grids = read_grids(past, **reading)
    drafted = draft(file, grids, minimize=minimize, maximize=maximize, parameters=parameters)
    for line in announcement(drafted.roles):
        log.info("%s", printable(line))
    write_new(drafted.files)
    try:  # rehearsed in memory, so that a refused sheet leaves no campaign behind
        source = Source.read(file)
        rehearsal = opening.open_in_memory(folder, source, source.validate())
        tell_past(rehearsal, find_table(drafted.grid))
        campaign = Campaign.load(file, fresh=True)
    except BaseException:
        for path in drafted.files:
            path.unlink()
        raise
    with campaign:
        receipt = tell_past(campaign.store, find_table(drafted.grid))
        campaign.mirror.nudge()
    for notice in shortened(receipt.notices):
        log.info("%s", printable(notice))
    for doubt in shortened(list(suspicions(drafted.roles, receipt.recorded, str(file)))):
        log.warning("%s", printable(doubt))
    return receipt
