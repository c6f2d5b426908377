"""Commands that run the objective, stop it, and show what it printed."""

import time
from functools import partial
from pathlib import Path
from typing import Any

import click

from orchestrator.cli.inspect import print_best
from orchestrator.cli.options import campaign_argument, fresh_option, json_option, load, set_option
from orchestrator.cli.output import print_json, print_table, say
from orchestrator.journal import folder as folders
from orchestrator.wording import counted, duration_text, printable, value_text, values_text

INTERRUPTED = 130  # the shell's status for Ctrl-C


@click.command()
@campaign_argument
@click.option("--trial", "run_one", is_flag=True, help="Also evaluate the first sample point.")
@set_option
@json_option
def check(
    file: Path, directory: Path | None, run_one: bool, changes: tuple[str, ...], as_json: bool
) -> None:
    """Validate a campaign file and load its objective.

    It shows some sample points. Nothing is recorded, and no budget is spent.

    \b
    Example:
      orchestrator check svm.yaml --trial
    """
    from orchestrator.execution.checking import check_file

    found = check_file(file, folders.locate(file, directory), changes, trial=run_one)
    if as_json:
        print_json(found)
        return
    for line in found["read"]:
        say(printable(line))
    say(f"{file} is valid. Some sample points:")
    names = list(dict.fromkeys(name for params in found["samples"] for name in params))
    print_table(([value_text(each.get(n)) for n in names] for each in found["samples"]), names)
    if trial := found["trial"]:
        results, took = values_text(trial["results"]), duration_text(trial["seconds"])
        click.echo(f"\nThe first gave {results} in {took}.")


@click.command()
@campaign_argument
@click.option("--budget", type=int, metavar="N", help="Trials over the campaign's whole life.")
@click.option("--workers", type=int, metavar="N", help="Trials at a time.")
@click.option("--strategy", metavar="NAME", help="One of `orchestrator strategies`.")
@set_option
@click.option("--address", metavar="HOST:PORT", help="Join this Ray cluster, or `auto`.")
@click.option("--same-objective", is_flag=True, help="Keep the results, though the code changed.")
@click.option("--once", is_flag=True, help="Under `jobs`: collect, submit what fits, and exit.")
@fresh_option
@json_option
def run(
    file: Path,
    directory: Path | None,
    changes: tuple[str, ...],
    address: str | None,
    same_objective: bool,
    once: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Run a campaign, or continue it.

    The first Ctrl-C lets the running trials finish, and the second kills them.

    \b
    Example:
      orchestrator run svm.yaml --budget 60 --workers 2
    """
    campaign = load(file, directory, set=changes, **settings)
    answer = partial(print_best, campaign, as_json)
    try:
        campaign.run(address=address, same_objective=same_objective, once=once, when_done=answer)
    except KeyboardInterrupt:
        say("Run it again to continue.")
        raise click.exceptions.Exit(INTERRUPTED) from None


@click.command()
@campaign_argument
@click.option("--now", is_flag=True, help="Kill the running trials. The next run repeats them.")
def stop(file: Path, directory: Path | None, now: bool) -> None:
    """End a run, once its running trials have finished.

    \b
    Example:
      orchestrator stop svm.yaml --now
    """
    folder = folders.locate(file, directory)
    has_begun = folders.has_journal(folder)  # opened by its folder, it adopts no edit of the file
    campaign = load(folder if has_begun else file, directory, look=not has_begun, offline=True)
    if not campaign.stop(now=now):
        left = " It has jobs out, which --now cancels." if folders.jobs_out(folder) else ""
        say(f"The campaign is not running.{left}")
    elif now:
        say("Stopping now.")
    else:
        running = counted(campaign.store.state.counts["running"], "running trial")
        say(f"The run will end after its {running}. To kill them instead, add --now.")


@click.command()
@campaign_argument
@click.argument("position", type=int, required=False, metavar="[ID]")
@click.option("--trial", type=int, metavar="ID", help="Only this trial, with no heading.")
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the run ends.")
def logs(
    file: Path, directory: Path | None, position: int | None, trial: int | None, follow: bool
) -> None:
    """Show what trials printed, with the tracebacks of those that failed.

    \b
    Example:
      orchestrator logs svm.yaml --trial 3
    """
    campaign = load(file, directory, look=True)
    only = position if trial is None else trial
    if follow and folders.away_at(campaign.folder):
        from orchestrator.remote.submission import relay_logs

        relay_logs(campaign.folder, campaign.store, only, partial(click.echo, nl=False))
        return
    shown: dict[int, int] = {}  # how much of each trial's log
    while True:
        is_last = not (follow and campaign.status()["running"])
        for id, text in campaign.logs(only).items():
            if news := text[shown.get(id, 0) :]:
                heading = f"==> trial {id} <==\n" * (
                    only is None and id != next(reversed(shown), 0)
                )
                click.echo(heading + news, nl=False)
                shown.pop(id, None)
                shown[id] = len(text)
        if is_last:
            break
        time.sleep(1)
    if not shown:
        say("No trial has printed anything." if only is None else f"Trial {only} printed nothing.")


COMMANDS = [check, run, stop, logs]
