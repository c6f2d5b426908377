"""Commands for MLflow."""

import signal
from contextlib import suppress
from pathlib import Path

import click

from orchestrator.cli.options import campaign_argument, load
from orchestrator.cli.output import say
from orchestrator.errors import RunError
from orchestrator.wording import counted


@click.command()
@campaign_argument
@click.option("--port", type=click.IntRange(1, 65535), help="By default 5000, or any free one.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def ui(file: Path, directory: Path | None, port: int | None, no_browser: bool) -> None:
    """Open the campaign's runs in MLflow.

    \b
    Example:
      orchestrator ui svm.yaml
    """
    import webbrowser

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server ends too
    with suppress(KeyboardInterrupt), load(file, directory, look=True).ui(port) as viewer:
        click.echo(viewer.url)
        say(f"The campaign's own run, with its report: {viewer.parent_url}")
        if not no_browser:
            webbrowser.open(viewer.url)
        if viewer.server:
            say("Serving MLflow to this machine. Ctrl-C ends it.")
            if status := viewer.server.wait():
                raise RunError(f"MLflow's server ended with status {status}. Start it again.")


@click.command()
@campaign_argument
@click.option("--uri", help="Replay the campaign into this MLflow instead of its own.")
@click.option("--experiment", help="Use this experiment instead of its own.")
def sync(file: Path, directory: Path | None, uri: str | None, experiment: str | None) -> None:
    """Catch MLflow up with the campaign. It is safe to repeat.

    \b
    Example:
      orchestrator sync svm.yaml
      orchestrator sync svm.yaml --uri https://mlflow.example.org
    """
    campaign = load(file, directory, look=True)
    place = campaign.sync(uri, experiment)
    say(f"MLflow is up to date, with {counted(len(campaign.store.state.trials), 'trial')}.")
    click.echo(place)


COMMANDS = [ui, sync]
