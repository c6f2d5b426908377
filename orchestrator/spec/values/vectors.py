"""Parameters with a `size`. Inside, each element is a parameter: shape[0], shape[1], and so on."""

import re
from collections.abc import Mapping
from typing import Any

from orchestrator.errors import CampaignError, shown

type Vectors = Mapping[str, tuple[str, ...]]  # the names of each one's elements

LARGEST_SIZE = 1_000
ELEMENT = re.compile(r"(.+)\[\d+\]")
OF_EACH = ("min", "max", "guess", "previously")  # keys that may list a value for each element


def elements_of(name: str, keys: Any) -> dict[str, Any]:
    """The settings of a parameter's elements, or else its own. A faulty size is left as it is."""
    size = keys.get("size") if isinstance(keys, dict) else None
    if type(size) is not int or not 1 <= size <= LARGEST_SIZE or ELEMENT.fullmatch(str(name)):
        return {name: keys}
    listed = {key: _checked(key, keys[key], size) for key in OF_EACH if _is_list(keys.get(key))}
    return {
        f"{name}[{place}]": keys | {key: each[place] for key, each in listed.items()}
        for place in range(size)
    }


def gathered(params: Mapping[str, Any], vectors: Vectors) -> dict[str, Any]:
    """With a list in the place of each vector's elements."""
    owners = {each: name for name, elements in vectors.items() for each in elements}
    point: dict[str, Any] = {}
    for name, value in params.items():
        if name not in owners:
            point[name] = value
        elif (owner := owners[name]) not in point:
            point[owner] = [params.get(each) for each in vectors[owner]]
    return point


def scattered(params: Mapping[str, Any], vectors: Vectors) -> dict[str, Any]:
    point: dict[str, Any] = {}
    for name, value in params.items():
        if elements := vectors.get(name):
            point |= zip(elements, _checked(name, value, len(elements)), strict=True)
        else:
            point[name] = value
    return point


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1


def _checked(name: str, value: Any, size: int) -> list[Any]:
    if not (_is_list(value) and len(value) == size):
        raise CampaignError(f"{name} is {shown(value)}. Give a list of {size}, which is the size.")
    return value.tolist() if hasattr(value, "tolist") else list(value)
