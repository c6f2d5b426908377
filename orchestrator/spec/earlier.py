"""What edits have ruled out. Proposals avoid it, but it can be recorded, and it still teaches."""

from collections.abc import Collection
from typing import Any

from orchestrator.spec.parameter import ParameterSpec, is_number
from strategies.space.parameters import Value

type Extent = dict[str, Any]  # the keys of a parameter that say which values it takes


def extent(parameter: ParameterSpec) -> Extent:
    keys = {"min", "max", "log", "step", "type", "values", "named"}
    return parameter.model_dump(include=keys, exclude_defaults=True)


def from_extent(keys: Extent) -> ParameterSpec:
    """Unchecked, since two valid lists together may be too long, or spell a label twice."""
    return ParameterSpec.model_construct(**keys)


def widest(old: ParameterSpec, new: ParameterSpec, run: Collection[Value]) -> ParameterSpec:
    """One parameter with the values of both, given those that trials have `run`."""
    if new.is_label or not all(map(is_number, run)):
        values = list(dict.fromkeys([*_listed(old), *_listed(new), *run]))
    elif new.is_range or old.is_range:
        return _widest_range(old, new, run)
    else:
        values = sorted(set(filter(is_number, _listed(old) + _listed(new))))
    keys = {"values": values, "named": list(dict.fromkeys([*old.named, *new.named]))}
    return new if len(values) == len(_listed(new)) else from_extent(keys)


def with_previously(whole: ParameterSpec, previously: Value | None) -> ParameterSpec:
    """With room for the value that trials had before the parameter was added."""
    if previously is None or whole.is_label:
        return whole
    try:
        value = whole.read(previously)
    except ValueError:  # validation refuses it
        return whole
    return widest(from_extent({"values": [value]}), whole, [value])


def _listed(parameter: ParameterSpec) -> list[Value]:
    return [] if parameter.is_range else parameter.values or [parameter.bounds[0]]


def _widest_range(old: ParameterSpec, new: ParameterSpec, run: Collection[Any]) -> ParameterSpec:
    """An old bound stays only if a trial lies on its side: it may have been a slip of the pen."""
    low, high = new.bounds
    old_ends = () if old.is_label else old.bounds
    if min(run, default=low) < low:
        low = min(*old_ends, *run, low)
    if max(run, default=high) > high:
        high = max(*old_ends, *run, high)
    keys = extent(new if new.is_range else old) | {"min": low, "max": high}
    if keys.get("log") and low <= 0:
        numbers = [*run, *new.bounds]
        if min(numbers) < 0 or not any(numbers):
            del keys["log"]
        else:  # zero counts as the lower bound, a decade below all else
            keys["min"] = min(filter(None, numbers)) / (10 if 0 in numbers else 1)
    if any(value % 1 for value in (*run, *(new.values or ()), keys["min"], high)):
        keys.pop("type", None)
    return from_extent(keys)
