"""The commands of the lab bench: ask, tell, and correct what was told."""

import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from orchestrator.cli.options import (
    campaign_argument,
    fresh_option,
    json_option,
    load,
    read_assignments,
    sheet_options,
)
from orchestrator.cli.output import print_json, print_table, say
from orchestrator.errors import CampaignError
from orchestrator.wording import counted, printable

if TYPE_CHECKING:
    from orchestrator.campaign import Campaign
    from orchestrator.journal.trial import Trial

trial_option = click.option("--trial", type=int, required=True, metavar="ID", help="Its id.")


@click.command()
@campaign_argument
@click.option(
    "-n", "count", type=int, help="How many trials to propose.  [default: 1, or a plate]"
)
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="Write a new .xlsx or .csv file."
)
@click.option("--pending", is_flag=True, help="Propose nothing: reprint what awaits results.")
@click.option("--fix", multiple=True, metavar="NAME=VALUE", help="Hold it so, in this batch.")
@click.option("--without", multiple=True, metavar="NAME=VALUE", help="Not that, in this batch.")
@click.option("--last", is_flag=True, help="No batch follows: beat and confirm the best.")
@fresh_option
@json_option
def ask(
    file: Path,
    directory: Path | None,
    count: int | None,
    output: Path | None,
    pending: bool,
    fix: tuple[str, ...],
    without: tuple[str, ...],
    last: bool,
    fresh: bool,
    as_json: bool,
) -> None:
    """Propose a batch, as a sheet to fill in.

    \b
    Examples:
      orchestrator ask coupling.yaml -n 8 -o plate1.xlsx
      orchestrator ask plates.yaml --fix temperature=90 --without ligand=SPhos
    """
    from orchestrator.sheets.writing import check_output, plate
    from orchestrator.study.study import check_count

    if pending and (fresh or count is not None or fix or without or last):
        raise CampaignError(
            "--pending reprints all pending trials and proposes none. Drop -n and the rest."
        )
    if count is not None:  # these checks come before --fresh archives anything
        check_count(count)
    if output:
        check_output(output)
    elif sys.stdout is None:
        raise CampaignError("Standard output is closed. Name a sheet with -o.")
    limits = {"fix": _values_by_name(fix), "without": _values_by_name(without), "last": last}
    campaign = load(file, directory, look=pending, fresh=fresh)
    trials = campaign.ask(count, output=output, pending=pending, **limits)
    try:
        if as_json:
            print_json([trial.to_json() for trial in trials])
        elif not output:
            click.echo(plate(campaign.store.state, trials).text().encode(), nl=False)
    except OSError as error:
        error.add_note("Nothing is lost: `ask --pending` prints the batch again.")
        raise
    if output and trials:
        say(f"Wrote {counted(len(trials), 'trial')} to {output}. Fill it in, then `tell` it.")
    if pending and not trials:
        say("No trial is pending.")
    elif not pending:
        _comment_on_batch(campaign, trials)


def _values_by_name(texts: tuple[str, ...]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for text in texts:
        [(name, value)] = read_assignments((text,)).items()
        values.setdefault(name, []).append(value)
    return values


def _comment_on_batch(campaign: Campaign, trials: list[Trial]) -> None:
    state = campaign.store.state
    if campaign.exhausted:
        some = f"Only {counted(len(trials), 'trial')}" if trials else "No trial"
        say(f"{some} could be proposed: {campaign.exhausted}.")
    if earlier := state.counts["pending"] - len(trials):
        say(f"Still pending from before: {counted(earlier, 'trial')}. `ask --pending` reprints.")
    completed = [t for t in campaign.store.shortlist.trials if t.state == "completed"]
    if trials and len({state.spec.scoring.losses(each.results) for each in completed}) == 1:
        why = "all results so far are equal" if completed[1:] else "there is only one result"
        say(f"There is no signal yet: {why}.")


@click.command()
@campaign_argument
@click.argument("given", nargs=-1, metavar="[SHEET | NAME=VALUE...]")
@click.option("--trial", type=int, metavar="ID", help="The trial that the values are for.")
@click.option("--failed", is_flag=True, help="The trial gave no result.")
@click.option("--dry-run", is_flag=True, help="Show what would be recorded, and record nothing.")
@sheet_options
@click.option("--batch", type=int, metavar="N", help="The plate, for readings by well alone.")
@click.option("--as-run", is_flag=True, help="Accept parameters that look scrambled.")
@click.option(
    "--repeats", is_flag=True, help="Take a changed row with no id for a new experiment."
)
@json_option
def tell(
    file: Path,
    directory: Path | None,
    given: tuple[str, ...],
    trial: int | None,
    failed: bool,
    dry_run: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Record results from a sheet, from standard input or from NAME=VALUE.

    A sheet is recorded whole or not at all, and telling it twice changes nothing.

    \b
    Examples:
      orchestrator tell coupling.yaml plate1.xlsx
      orchestrator tell coupling.yaml --trial 3 yield=85.3
      orchestrator tell coupling.yaml --trial 4 --failed
    """
    from orchestrator.journal.folder import has_journal, locate
    from orchestrator.sheets.typed import tell_text

    path = None if trial is not None or failed else _sheet_among(given)
    values = {} if path else read_assignments(given)
    campaign = load(file, directory, look=dry_run and not has_journal(locate(file, directory)))
    if path:
        receipt = campaign.tell(path, dry_run=dry_run, **options)
    else:
        receipt = tell_text(campaign.store, trial, values, failed=failed, dry_run=dry_run)
        if not dry_run:
            campaign.mirror.nudge()
    if as_json:
        print_json(receipt.to_json())
    else:
        click.echo("\n".join(receipt.lines()))


def _sheet_among(given: tuple[str, ...]) -> Path | None:
    if given in ((), ("-",)) and (sys.stdin is None or (sys.stdin.isatty() and not given)):
        raise CampaignError("Name a sheet, or give --trial ID with NAME=VALUE or --failed.")
    if given and all("=" in text and not Path(text).is_file() for text in given):
        return None
    if given[1:]:
        raise CampaignError("Tell one sheet at a time, or give NAME=VALUE with no space round =.")
    return Path(given[0] if given else "-")


@click.command()
@campaign_argument
@click.argument("assignments", nargs=-1, metavar="NAME=VALUE...")
@trial_option
@click.option("--failed", is_flag=True, help="The trial gave no result after all.")
@json_option
def amend(
    file: Path,
    directory: Path | None,
    assignments: tuple[str, ...],
    trial: int,
    failed: bool,
    as_json: bool,
) -> None:
    """Correct a trial's results or parameters. The old values stay in the history.

    \b
    Example:
      orchestrator amend coupling.yaml --trial 3 yield=85.3
    """
    from orchestrator.sheets.typed import read_corrections

    if not (assignments or failed):
        raise CampaignError("Give the right values as NAME=VALUE, or --failed.")
    campaign = load(file, directory)
    values, error = read_corrections(campaign.store.state, trial, read_assignments(assignments))
    before = campaign.store.state.trial(trial).changed
    amended = campaign.amend(trial, values, failed=error or ("failed" if failed else None))
    _report_correction(campaign, amended, before, as_json)


@click.command()
@campaign_argument
@trial_option
@click.option("--reason", help="Why, for the history.")
@json_option
def withdraw(
    file: Path, directory: Path | None, trial: int, reason: str | None, as_json: bool
) -> None:
    """Leave a trial out of the best, the model and the budget. It stays on record.

    \b
    Example:
      orchestrator withdraw coupling.yaml --trial 5 --reason "wrong stock solution"
    """
    campaign = load(file, directory)
    before = campaign.store.state.trial(trial).changed
    _report_correction(campaign, campaign.withdraw(trial, reason), before, as_json)


def _report_correction(campaign: Campaign, trial: Trial, before: int, as_json: bool) -> None:
    from orchestrator.analysis.history import describe
    from orchestrator.sheets.receipt import best_line

    if as_json:
        print_json(trial.to_json())
    elif trial.changed == before:
        click.echo(f"Trial {trial.id} is already recorded so. Nothing was changed.")
    else:
        click.echo(printable(f"Trial {trial.id}: {describe(campaign.history(trial.id)[-1])}."))
        if best := campaign.best:
            click.echo(printable(f"Best so far: {best_line(best, campaign.spec)}"))


@click.command()
@campaign_argument
@click.option("--trial", type=int, metavar="ID", help="Show all that happened to this trial.")
@json_option
def history(file: Path, directory: Path | None, trial: int | None, as_json: bool) -> None:
    """Show corrections with their old values, withdrawals and edits of the campaign file.

    \b
    Example:
      orchestrator history coupling.yaml
    """
    from orchestrator.analysis.history import describe

    events = load(file, directory, look=True).history(trial)
    if as_json:
        print_json(events)
        return
    rows = [
        (
            f"{datetime.fromisoformat(event['time']).astimezone():%Y-%m-%d %H:%M}",
            str(event.get("trial", "")),
            event["event"],
            describe(event),
        )
        for event in events
    ]
    print_table(rows, ("time", "trial", "event", "change"))


COMMANDS = [ask, tell, amend, withdraw, history]
