"""Commands that send a campaign to a cluster, and bring it home."""

import shlex
from pathlib import Path
from typing import Any

import click

from orchestrator.cli.options import campaign_argument, fresh_option, json_option, load, set_option
from orchestrator.cli.output import print_json, say
from orchestrator.journal import folder as folders
from orchestrator.wording import counted

address_option = click.option(
    "--address", metavar="URL", help="That of Ray's dashboard. By default, the one used last."
)


@click.command()
@campaign_argument
@address_option
@click.option("--budget", type=int, metavar="N", help="Trials over the campaign's whole life.")
@click.option("--workers", type=int, metavar="N", help="Trials at a time.")
@click.option("--strategy", metavar="NAME", help="One of `orchestrator strategies`.")
@set_option
@click.option("--same-objective", is_flag=True, help="Keep the results, though the code changed.")
@fresh_option
@json_option
def submit(
    file: Path,
    directory: Path | None,
    address: str | None,
    changes: tuple[str, ...],
    same_objective: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Run a campaign as a Ray job that outlives this terminal, or continue it.

    The cluster's token is read from RAY_AUTH_TOKEN or ~/.ray/auth_token. Afterwards status, logs,
    best, trials and stop work from here as usual.

    \b
    Example:
      orchestrator submit svm.yaml --address http://127.0.0.1:8265
    """
    from orchestrator.remote.submission import follow

    follow(folders.locate(file, directory), address)  # edits take effect only once it is home
    campaign = load(file, directory, set=changes, offline=True, **settings)
    submitted = campaign.submit(address, same_objective=same_objective)
    if submitted:
        named = shlex.join([str(file), *(["--dir", str(directory)] if directory else [])])
        say(f"Submitted. Its folder on the head is {submitted.folder}")
        say(f"Watch it with: orchestrator status {named}")
    if as_json:
        print_json(
            submitted and {key: getattr(submitted, key) for key in ("address", "job", "folder")}
        )
    elif submitted:
        click.echo(submitted.job)


@click.command()
@campaign_argument
@address_option
@click.option(
    "--abandon",
    is_flag=True,
    help="Take the campaign back as it is, even if the cluster has gone.",
)
def fetch(file: Path, directory: Path | None, address: str | None, abandon: bool) -> None:
    """Bring a submitted campaign's results, logs and trials' files here.

    \b
    Example:
      orchestrator fetch svm.yaml
    """
    campaign = load(file, directory, look=True, offline=True)
    campaign.fetch(address, abandon=abandon)
    trials = counted(len(campaign.store.state.trials), "trial")
    rest = "It is still running." if folders.away_at(campaign.folder) else "It is home again."
    say(f"{campaign.folder} holds {trials}. {rest}")


@click.command(hidden=True)
@click.argument("request")
def on_head(request: str) -> None:
    """What the Ray jobs of a submitted campaign run.

    \b
    Example:
      orchestrator on-head '{"campaign": ID, ...}'
    """
    from orchestrator.remote.head import answer

    answer(request)


COMMANDS = [submit, fetch, on_head]
