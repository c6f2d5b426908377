"""The arguments that commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import orchestrator
from orchestrator.errors import CampaignError, shown

if TYPE_CHECKING:
    from orchestrator.campaign import Campaign

type Command = Callable[..., Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
set_option = click.option(
    "--set",
    "changes",
    multiple=True,
    metavar="KEY=VALUE",
    help="Override a key of the campaign file, such as parameters.C.max=100. May be repeated.",
)
fresh_option = click.option(
    "--fresh", is_flag=True, help="Archive the campaign so far, and start a new one."
)
_SHEET_OPTIONS = (
    click.option("--sheet", metavar="NAME", help="The worksheet, if there are several."),
    click.option(
        "--encoding",
        help="Of a CSV file that is not UTF-8, UTF-16 or Windows-1252, such as cp1251.",
    ),
    click.option(
        "--read",
        multiple=True,
        metavar="[COLUMN:]TEXT=VALUE",
        help="What a cell's text means, such as rt=22. May be repeated.",
    ),
    click.option(
        "--skip",
        multiple=True,
        metavar="ROWS",
        help="Rows to leave out: 7,9-12 or COLUMN=TEXT. May be repeated.",
    ),
)
directory_option = click.option(
    "--dir",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    help="The campaign's folder, if it is not NAME.campaign beside FILE.",
)


def campaign_argument(command: Command) -> Command:
    """FILE, a campaign file or folder, as `file`; and --dir as `directory`."""
    return click.argument("file", type=click.Path(path_type=Path))(directory_option(command))


def sheet_options(command: Command) -> Command:
    """How to read a sheet, as the keywords of `read_grids`."""
    for option in reversed(_SHEET_OPTIONS):
        command = option(command)
    return command


def load(file: Path, directory: Path | None, **options: Any) -> Campaign:
    """`Campaign.load`, closed when the command ends."""
    campaign = orchestrator.Campaign.load(file, dir=directory, **options)
    return click.get_current_context().with_resource(campaign)


def read_assignments(texts: tuple[str, ...]) -> dict[str, str]:
    """NAME=VALUE arguments. The first = divides, since labels may hold others."""
    values: dict[str, str] = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise CampaignError(f"{shown(text)} must be NAME=VALUE, with no space around the =.")
        if values.setdefault(name, value) != value:
            raise CampaignError(f"{name} is given twice, with different values. Give it once.")
    return values
