"""Data goes to standard output and talk to standard error. Users' text is never markup."""

import io
import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click

from orchestrator.wording import printable


def use_any_character() -> None:
    """Pipes and files get UTF-8, on Windows too. A terminal gets an escape for what it lacks."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def say(message: str) -> None:
    click.echo(message, err=True)


def print_json(data: Any) -> None:
    """A list gets a line for each item, which stays quick and easy to search at any length."""
    if isinstance(data, list) and data:
        click.echo("[\n" + ",\n".join(map(json.dumps, data)) + "\n]")
    else:
        click.echo(json.dumps(data, indent=2))


def print_table(rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> None:
    """Aligned columns, never wrapped or cut, so that other programs can read them too."""
    table = [list(map(printable, row)) for row in ([header, *rows] if header else rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in table]
    if header:
        lines[0] = click.style(lines[0], bold=True)
    click.echo("\n".join(lines))
