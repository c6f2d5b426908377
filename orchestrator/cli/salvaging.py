"""The command that saves what is sound in a damaged journal."""

from pathlib import Path
from typing import Any

import click

from orchestrator.cli.options import campaign_argument
from orchestrator.errors import CampaignError
from orchestrator.journal import folder as folders
from orchestrator.wording import counted

MOST_LISTED = 20


@click.command()
@campaign_argument
def salvage(file: Path, directory: Path | None) -> None:
    """Check the journal, and if it is damaged, make a new one of what is sound.

    The damaged file is kept beside it.

    \b
    Example:
      orchestrator salvage svm.yaml
    """
    from orchestrator.journal import salvage
    from orchestrator.spec.source import Source

    def settings() -> dict[str, Any]:
        if file.is_dir():
            raise CampaignError("The journal has lost its settings. Name the campaign file.")
        return Source.read(file).validate().for_record()

    folder = folders.locate(file, directory)
    if not folders.has_journal(folder):
        raise CampaignError(f"{folder} holds no journal. Check the path, or give it with --dir.")
    if not (found := salvage.salvage(folder, settings)):
        click.echo("The journal is sound. Nothing was changed.")
        return
    click.echo(f"Saved {counted(found.trials, 'trial')}. The damaged file is {found.kept_at}.")
    for loss in found.losses[:MOST_LISTED]:
        click.echo(f"  {loss}")
    if found.losses[MOST_LISTED:]:
        click.echo(f"  and {len(found.losses) - MOST_LISTED:,} more")


COMMANDS = [salvage]
