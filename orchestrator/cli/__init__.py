"""The `orchestrator` command. Modules here import numerics only inside a command.

May import: campaign and all below it.
"""

import atexit
import gc
import logging
import sys
from typing import Any

import click

from orchestrator.cli import (
    inspect,
    lab,
    reporting,
    running,
    salvaging,
    setup,
    submitting,
    tracking,
)
from orchestrator.cli.failures import explained
from orchestrator.cli.output import use_any_character

MODULES = (setup, running, submitting, lab, inspect, reporting, tracking, salvaging)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use, not of the alphabet

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """A summary that is too long for the terminal is wrapped, where click would cut it."""
        shown = (each for each in self.commands.items() if not each[1].hidden)
        rows = [(name, command.get_short_help_str(limit=sys.maxsize)) for name, command in shown]
        with formatter.section("Commands"):
            formatter.write_dl(rows)

    def main(self, *arguments: Any, **options: Any) -> Any:
        use_any_character()
        atexit.register(gc.freeze)  # or the last collection visits every module
        gc.set_threshold(500_000)  # imports make many objects and no garbage
        return super().main(*arguments, **options)

    def make_context(self, *arguments: Any, **options: Any) -> click.Context:
        with explained():  # --help is printed here
            return super().make_context(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        with explained():
            return super().invoke(ctx)


class _Talk(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        # Unlike click.echo, this passes through a live display, which then makes room for it.
        print(prefix + record.getMessage(), file=sys.stderr)


@click.group(
    cls=_Commands,
    commands=[command for module in MODULES for command in module.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 99},
)
@click.version_option(package_name="blackbox-orchestrator")
def main() -> None:
    """Find the best settings of an expensive experiment in the fewest tries.

    \b
    Example:
      orchestrator init svm.yaml
      orchestrator run svm.yaml
      orchestrator best svm.yaml
    """
    log = logging.getLogger("orchestrator")
    log.handlers, log.propagate = [_Talk()], False
    log.setLevel(logging.INFO)
