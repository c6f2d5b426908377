"""What the sections of the settings have in common."""

import ast
import inspect
import re
from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

Location = tuple[str | int, ...]
SECONDS_IN = {
    "ms": 1e-3,
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}
_AMOUNT_AND_UNIT = re.compile(rf"(\d+\.?\d*|\.\d+)\s*({'|'.join(SECONDS_IN)})(?![a-z])\s*")


def _describe_fields(schema: dict[str, Any], section: type) -> None:
    """By the string under each. Pydantic would parse the source on import, for every command."""
    for kind in section.__mro__[: section.__mro__.index(Section)]:
        definition: Any = ast.parse(inspect.getsource(kind)).body[0]
        for field, below in pairwise(definition.body):
            match field, below:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    schema["properties"].get(name, {})["description"] = inspect.cleandoc(text)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        json_schema_extra=_describe_fields,
        defer_build=True,  # only the whole campaign is validated, so only its validator is built
    )


class Mistake(Exception):
    """A fault in the settings, with the keys that lead to it."""

    def __init__(self, location: Location, message: str) -> None:
        super().__init__(message)
        self.location = location


def shorthand(expand: Callable[[Any], Any], accepted: Any) -> BeforeValidator:
    """Accept a short form of a setting, and say so in the JSON Schema."""
    return BeforeValidator(expand, json_schema_input_type=accepted)


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if _AMOUNT_AND_UNIT.sub("", text):
        if text.isdecimal():
            return text
        raise ValueError(f"{value!r} is not a duration. Write seconds, or 90s, 10m, 1h30m or 2d.")
    return sum(float(amount) * SECONDS_IN[unit] for amount, unit in _AMOUNT_AND_UNIT.findall(text))


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Names = Annotated[list[Name], shorthand(_as_list, str | list[str])]
Texts = Annotated[list[str], shorthand(_as_list, str | list[str])]
Duration = Annotated[float, Field(gt=0), shorthand(_seconds, float | str)]
