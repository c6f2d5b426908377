"""What an objective returned, sorted into results and notes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from orchestrator.errors import shown

if TYPE_CHECKING:
    from orchestrator.spec.misfit import Misfit
    from orchestrator.spec.model import Spec

LONGEST_NOTE = 10_000  # characters
DEEPEST_NOTE = 8
MOST_EXTRAS = 1_000  # notes and undeclared results, of one trial
LONGEST_NOTES = 100_000  # characters, of all its notes


def plain(value: Any, depth: int = 0) -> Any:
    """Any value in JSON's types, NaN and infinity apart. What has no such form becomes text."""
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, Integral) and abs(int(value)) < 2**63:
        return int(value)
    if isinstance(value, Real | Decimal):
        return float(Decimal(value) if isinstance(value, int) else value)  # a huge int is inf
    if depth < DEEPEST_NOTE:
        if isinstance(value, Mapping):
            return {str(name): plain(each, depth + 1) for name, each in value.items()}
        if isinstance(value, list | tuple):
            if set(map(type, value)) == {float}:  # a long curve
                return list(value)
            return [plain(each, depth + 1) for each in value]
        if hasattr(value, "tolist"):  # NumPy, PyTorch and their like
            return plain(value.tolist(), depth + 1)
    return str(value)


@dataclass
class Reading:
    results: dict[str, float] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    unusable: str | None = None  # a needed result is NaN, infinite or None: the trial has failed
    mistake: str | None = None  # the answer has the wrong shape, or breaks a declared bound
    is_typed: bool = False  # it came from a sheet or the command line, or holds a bound


def read_answer(answer: Any, spec: Spec) -> Reading:
    """Numbers become results and the rest notes. A bare number is the only needed result."""
    answer, required = plain(answer), spec.awaited_names
    if isinstance(answer, list) and len(answer) == 1 and not _is_curve(answer, spec):
        [answer] = answer
    if not isinstance(answer, dict):
        if len(required) > 1 and answer is not None:
            names = ", ".join(required)
            return Reading(mistake=f"The result is {shown(answer)}. Give a dict with {names}.")
        answer = {required[0]: answer}
    reading = Reading()
    if spec.fit:
        answer = _without_curves(answer, spec.fit, reading)
    for name, value in _within_limits(answer, spec).items():
        if (stated := _stated(name, value, spec)) is not None:
            value, reading.notes[name] = stated
            reading.is_typed = True
        if type(value) in (int, float) and math.isfinite(value):
            reading.results[name] = float(value)
            if why := out_of_bounds(name, value, spec):
                reading.mistake = reading.mistake or f"{name} = {value:g} {why}"
        elif name not in required and not (spec.labels_of(name) and isinstance(value, str)):
            reading.notes[name] = _finite(value)
        elif value is None or isinstance(value, float):
            reading.unusable = f"{name} is {value}, not a finite number"
        else:
            wanted = " or ".join(spec.labels_of(name)) or "a number"
            reading.mistake = f"{name} is {shown(value)}, but a result must be {wanted}."
    reading.results = spec.scored(reading.results, reading.notes)
    return reading


def side_of(text: str) -> int:
    """-1 for a bound such as <0.05, 1 for one such as ≥90, and 0 for anything else."""
    return 0 if not text else (text[0] in ">≥＞") - (text[0] in "<≤＜")


def beyond_the_sign(text: str) -> str:
    return text[1:].removeprefix("=").strip()


def _stated(name: str, value: Any, spec: Spec) -> tuple[float, str] | None:
    """The number that stands for a bound or for a yes or no, and the text that is kept."""
    for label, number in spec.labels_of(name).items():
        if value == number or str(value).strip().casefold() == label.casefold():
            return number, label
    if not (isinstance(value, str) and name in spec.result_names and side_of(value)):
        return None
    limit, lod = beyond_the_sign(value), spec.results[name].lod if name in spec.results else None
    try:
        return lod if limit.upper() == "LOD" and lod is not None else float(limit), value
    except ValueError:
        return None


def _is_curve(answer: list[Any], spec: Spec) -> bool:
    return bool(spec.fit and spec.fit.curves) and not isinstance(answer[0], list | dict)


def _without_curves(answer: dict[str, Any], fit: Misfit, reading: Reading) -> dict[str, Any]:
    """Curves and their grids go among the notes whole, if they can be compared with a target."""
    # The objective's process imports this module, and must not load our `strategies`.
    from orchestrator.spec.misfit import NotFinite, Unmatched

    lists = [n for n in answer if n in fit.curves or (n in fit.lists and type(answer[n]) is list)]
    try:
        for name in filter(answer.__contains__, fit.curves):
            fit.simulated(name, answer)
        reading.notes = {name: _finite(answer[name]) for name in lists}
    except NotFinite as why:
        reading.unusable = str(why)
    except Unmatched as why:
        reading.mistake = str(why)
    return {name: value for name, value in answer.items() if name not in lists}


def out_of_bounds(name: str, value: float, spec: Spec) -> str | None:
    """Why a result cannot be right, if it cannot, in words that follow its value."""
    if name.endswith("_se") and name[:-3] in spec.result_names and value < 0:
        return "is a standard error, and cannot be negative."
    if name == spec.cost and value < 0:
        return "is a cost, and cannot be negative."
    if declared := spec.results.get(name):
        way_out = f"Correct it, or change results.{name} in the campaign file."
        if declared.min is not None and value < declared.min:
            return f"is below its min of {declared.min:g}. {way_out}"
        if declared.max is not None and value > declared.max:
            return f"is above its max of {declared.max:g}. {way_out}"
    return None


def _within_limits(answer: dict[str, Any], spec: Spec) -> dict[str, Any]:
    """What is long becomes text that is cut short, and what is past all room is only counted."""
    kept: dict[str, Any] = {}
    room = LONGEST_NOTES
    for name, value in answer.items():
        if name in spec.measured_names or (name == "gradient" and _are_slopes(value, spec)):
            kept[name] = value
        elif len(kept) < MOST_EXTRAS and (room > 0 or type(value) in (int, float)):
            text = str(value)
            is_long = len(text) > LONGEST_NOTE
            kept[name[:LONGEST_NOTE]] = f"{text[:LONGEST_NOTE]}…" if is_long else value
            room -= min(len(text), LONGEST_NOTE)
    if left_out := len(answer) - len(kept):
        kept["…"] = f"{left_out:,} more were left out"
    return kept


def _are_slopes(value: Any, spec: Spec) -> bool:
    return isinstance(value, dict) and all(
        name in spec.parameters and isinstance(slope, Real) for name, slope in value.items()
    )


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _finite(each) for name, each in value.items()}
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return list(map(_finite, value)) if isinstance(value, list) else value
