"""`auto` with a part taken out or a constant changed, to see what that is worth."""

from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import click

from strategies.acquisition import plateaus, plausibility
from strategies.bayes import auto, turns
from strategies.surrogate import kernel, prior

PARTS: dict[str, dict[str, Any]] = {  # what to replace in `turns`
    "effects": {"WIDE": prior.WIDE._replace(effects=prior.ABSENT)},
    "warp": {"WIDE": prior.WIDE.unwarped()},
    "plateaus": {"plateau_width": lambda *_: 0.0},
    "place": {"plausibility": lambda *_: lambda points: 0.0},
    "age": {"CALMING": 0.0, "EASING": 0.0},
    "local": {"LOCAL_START": 10**9},
}
TUNED = turns, auto, plausibility, plateaus, prior, kernel
without_option = click.option(
    "--without", type=click.Choice(list(PARTS)), help="Take this part out of auto."
)
scale_option = click.option(
    "--scale",
    type=(str, float),
    multiple=True,
    help="Multiply a constant of auto, such as BOLDNESS 1.5 or WIDE.length 2.",
)
type Factors = tuple[tuple[str, float], ...]


def altered(without: str | None, factors: Factors = ()) -> ExitStack:
    """The changes last until the stack is closed."""
    stack = ExitStack()
    if without:
        stack.enter_context(patch.multiple(turns, **PARTS[without]))
    for path, factor in factors:
        name, *fields = path.split(".")
        module = next((each for each in TUNED if hasattr(each, name)), None)
        if module is None:
            raise click.UsageError(f"auto has no constant called {name!r}")
        stack.enter_context(
            patch.object(module, name, _scaled(getattr(module, name), fields, factor))
        )
    return stack


def _scaled(value: Any, fields: list[str], factor: float) -> Any:
    if not fields:
        return type(value)(value * factor)
    return value._replace(**{fields[0]: _scaled(getattr(value, fields[0]), fields[1:], factor)})
