"""How any command ends when its input is wrong, or the system refuses to read or write."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from orchestrator.errors import CampaignError, RunError


class _WrongInput(click.ClickException):
    exit_code = 2


@contextmanager
def explained() -> Iterator[None]:
    """A command may add a note to an `OSError`, to say what became of its work."""
    try:
        yield
    except CampaignError as error:
        kind = click.ClickException if isinstance(error, RunError) else _WrongInput
        raise kind(str(error)) from error
    except OSError as error:
        _abandon_unwritable_output()
        notes = getattr(error, "__notes__", [])
        if isinstance(error, BrokenPipeError) and not notes:
            raise click.exceptions.Exit(1) from error  # as under `| head`, which needs no comment
        place = f"Cannot use {error.filename}" if error.filename else "Cannot write or read"
        lines = notes or ["What was recorded is kept. Free some space, or use another place."]
        message = " ".join([f"{place}: {error.strerror or error}.", *lines])
        raise click.ClickException(message) from error


def _abandon_unwritable_output() -> None:
    """Python would try it once more on exit, and complain."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
