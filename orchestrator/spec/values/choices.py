"""Choices that are not text or numbers. Inside, each is a label: its name."""

import ast
import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from zlib import crc32

from orchestrator.spec.values.vectors import Vectors, gathered, scattered

type Choices = dict[str, Any]  # by parameter and name; and for a vector, its elements' names
LONGEST_NAME = 200  # of an object; JSON is never cut


def is_plain(value: Any) -> bool:
    return isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))


def name_of(value: Any) -> str:
    """The same in every process: JSON if that says it all, and else as Python would write it."""
    with suppress(TypeError, ValueError):
        text = json.dumps(value, ensure_ascii=False, sort_keys=True, allow_nan=False)
        if json.loads(text) == value:
            return text
    text = getattr(value, "__name__", None) or repr(value)
    if type(value).__repr__ is object.__repr__ and hasattr(value, "__dict__"):
        fields = (f"{name}={each!r}" for name, each in vars(value).items() if name[0] != "_")
        text = f"{type(value).__name__}({', '.join(fields)})"
    elif isinstance(value, set | frozenset):
        text = f"{{{', '.join(sorted(map(repr, value)))}}}"
    text = " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", text).split())
    return f"{text[:LONGEST_NAME]}… {crc32(text.encode()):08x}" if text[LONGEST_NAME:] else text


def labelled(values: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    """The values with names in place of objects, and what each name stands for."""
    labels: list[Any] = []
    objects: dict[str, Any] = {}
    for value in values:
        if not is_plain(value):
            name = name_of(value)
            if name in objects and objects[name] is not value and meaning_of(name) == name:
                name = f"{name} #{len(labels) + 1}"  # such as two lambdas
            objects[name], value = value, name
        labels.append(value)
    return labels, objects


def meaning_of(name: str) -> Any:
    """What a name alone says. That of an object, which only its program can make, stays a name."""
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return read(name)
    return name


def as_given(params: Mapping[str, Any], choices: Choices) -> dict[str, Any]:
    """Lists and dicts are made anew, so that a caller may change them."""
    given = dict(params)
    for name in choices.keys() & params.keys():
        value = choices[name].get(params[name], params[name])
        is_json = type(value) in (list, dict) and (fresh := meaning_of(params[name])) == value
        given[name] = fresh if is_json else value
    return gathered(given, _vectors(choices))


def _vectors(choices: Choices) -> Vectors:
    return {name: each for name, each in choices.items() if type(each) is tuple}


def as_stored(params: Mapping[str, Any], choices: Choices) -> dict[str, Any]:
    stored = scattered(params, _vectors(choices))
    for name in choices.keys() & stored.keys():
        if not is_plain(value := stored[name]):
            same = (label for label, each in choices[name].items() if each is value)
            label = next(same, None) or name_of(value)
            stored[name] = label if label in choices[name] else value
    return stored
