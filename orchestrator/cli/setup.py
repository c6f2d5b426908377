"""Commands that help to write a campaign file."""

from dataclasses import fields
from inspect import getdoc
from pathlib import Path
from typing import Any

import click

from orchestrator.cli.options import json_option, sheet_options
from orchestrator.cli.output import print_json, print_table, say
from orchestrator.cli.starter import write_starter
from orchestrator.errors import CampaignError
from orchestrator.wording import counted


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), default="campaign.yaml")
@click.option(
    "--from",
    "past",
    type=click.Path(path_type=Path),
    metavar="SHEET",
    help="Draft it from a table of past experiments, and record them.",
)
@click.option("--maximize", multiple=True, metavar="COLUMN", help="With --from: a goal.")
@click.option("--minimize", multiple=True, metavar="COLUMN", help="With --from: a goal.")
@click.option(
    "--parameter", "parameters", multiple=True, metavar="COLUMN", help="With --from: a setting."
)
@sheet_options
def init(file: Path, past: Path | None, **options: Any) -> None:
    """Write a commented campaign file to start from.

    \b
    Examples:
      orchestrator init svm.yaml
      orchestrator init coupling.yaml --from old.csv --maximize yield
    """
    if past:
        from orchestrator.cli.drafting import draft_campaign

        recorded = len(draft_campaign(file, past, **options).recorded)
        say(f"Wrote {file} and recorded {counted(recorded, 'past experiment')}.")
        say(f"Check its ranges, then: orchestrator ask {file} -n 8 -o plate1.xlsx")
        return
    if any(options.values()):
        raise CampaignError("These options describe a table of past experiments. Add --from.")
    written = write_starter(file)
    say(f"Wrote {' and '.join(map(str, written))}. Edit them, then: orchestrator run {file}")


@click.command()
@click.argument("name", required=False)
@json_option
def strategies(name: str | None, as_json: bool) -> None:
    """List the strategies, or show one with its options.

    \b
    Example:
      orchestrator strategies pso
    """
    from strategies.registry import LOCATIONS

    described = [_describe(each) for each in ([name] if name else LOCATIONS)]
    if as_json:
        print_json(described)
        return
    for each in described:
        click.echo(f"{click.style(each['name'], bold=True)}: {each['what']}\n  {each['when']}")
        if name and each["options"]:
            click.echo()
            rows = [
                [o["name"], _default_text(o["default"]), o["meaning"]] for o in each["options"]
            ]
            print_table(rows, ["option", "default", "meaning"])
        elif each["options"]:
            click.echo(f"  Options: {', '.join(option['name'] for option in each['options'])}")


def _describe(name: str) -> dict[str, Any]:
    from orchestrator.spec.fields import Mistake
    from orchestrator.spec.strategy import find_strategy

    try:
        kind = find_strategy(name, Path.cwd())
    except Mistake as mistake:
        raise CampaignError(str(mistake)) from None
    what, when, *_ = [*filter(None, (getdoc(kind) or "").splitlines()), "", ""]
    options = [
        {"name": each.name, "default": each.default, "meaning": each.metadata.get("meaning", "")}
        for each in fields(kind.options_type)
    ]
    return {"name": name, "what": what, "when": when, "options": options}


def _default_text(default: object) -> str:
    return "-" if default is None else str(default).lower()


@click.command()
def schema() -> None:
    """Print the campaign file's JSON Schema, for editors.

    \b
    Example:
      orchestrator schema > campaign.schema.json
    """
    from orchestrator.spec.model import Spec

    print_json(Spec.model_json_schema())


COMMANDS = [init, strategies, schema]
