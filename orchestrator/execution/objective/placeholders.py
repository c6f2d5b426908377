"""`{{name}}` in a command's arguments and templates, and what an inactive parameter leaves."""

import json
import re
from collections.abc import Collection, Mapping

from orchestrator.errors import suggestion
from orchestrator.spec.fields import Location, Mistake

PLACEHOLDER = re.compile(r"\{\{ *([^\W\d][^{}\n\"',:=|]*?) *(?:\| *([^{}\n]*?) *)?\}\}")
BUILT_IN_VALUES = ("trial.id", "trial.seed", "trial.dir", "campaign.base")
_FLAG_WITH_VALUE = re.compile(rf"-[\w.-]+=?{PLACEHOLDER.pattern}")


def filled(text: str, values: Mapping[str, object]) -> str:
    """An inactive parameter leaves what follows the bar in {{name|3}}, or else nothing."""

    def value(found: re.Match[str]) -> str:
        given = values.get(found[1], found[2] or "")
        return given if isinstance(given, str) else json.dumps(given)

    return PLACEHOLDER.sub(value, text)


def needed_by(*texts: str) -> frozenset[str]:
    """The names for which these give no stand-in."""
    every = (found for text in texts for found in PLACEHOLDER.finditer(text))
    return frozenset(found[1] for found in every if found[2] is None)


def check_names(text: str, known: Collection[str], location: Location) -> None:
    known = [*known, *BUILT_IN_VALUES]
    for name, _ in PLACEHOLDER.findall(text):
        if name not in known:
            message = f"{{{{{name}}}}} is not a parameter. {suggestion(name, known)}"
            raise Mistake(location, message)


def check_clear_when_inactive(
    argument: str, conditional: Collection[str], location: Location
) -> None:
    """Only `--flag={{name}}` can be left out by itself and leave its neighbours' meaning."""
    unclear = needed_by(argument).intersection(conditional)
    if unclear and not _FLAG_WITH_VALUE.fullmatch(argument):
        name = min(unclear)
        flag, held = f"--{name}", f"{{{{{name}}}}}"
        raise Mistake(
            location,
            f"{name} is inactive in some trials, and a program would misread the gap that it "
            f'leaves. To leave it out with its flag, write "{flag}={held}" or the inner list '
            f'[{flag}, "{held}"]. To pass a stand-in such as 0, write "{{{{{name}|0}}}}".',
        )
