"""Whether the new values of a row are fit to be recorded. What is not is objected to."""

from typing import Any

from orchestrator.errors import suggestion
from orchestrator.sheets.entries import Entry, EntryReader, as_value
from orchestrator.sheets.matching import agrees
from orchestrator.spec.parameter import ParameterSpec
from orchestrator.spec.readings import out_of_bounds
from orchestrator.wording import value_text


def checked_params(
    reader: EntryReader, entry: Entry, given: dict[str, Any], others: dict[str, Any]
) -> dict[str, Any]:
    """Those of the `given` values that pass. With the `others` they must make a whole point."""
    spec, params = reader.spec, {}
    whole = others | {name: as_value(value) for name, value in given.items()}
    for name in spec.parameters:
        if not spec.is_active(name, whole) or (name in others and name not in given):
            continue
        parameter = spec.parameter_for(name, whole.get(name))
        try:
            params[name] = _allowed(parameter, whole.get(name))
        except ValueError as why:
            reader.object_to(entry, name, str(why))
            continue
        if parameter.excess(params[name]):
            place = f"Row {entry.number}: " if entry.number else ""
            reader.table.notices.append(
                f"{place}{name} = {value_text(params[name])} is a little outside "
                f"{_bounds(parameter)}, and is kept."
            )
    if entry.candidate and spec.point(others | params) != spec.point(entry.candidate[1]):
        objection = "names a candidate with other values than this row has. Correct either."
        reader.object_to(entry, entry.candidate[0], objection)
    return params


def checked_results(
    reader: EntryReader, entry: Entry, recorded: dict[str, float]
) -> dict[str, float]:
    """The row's results, each exactly as it is `recorded` if the row only repeats it."""
    results = {}
    for name, number in entry.results.items():
        is_known = name in recorded and agrees(number, recorded[name])
        results[name] = recorded[name] if is_known else float(number)
        if not is_known and (why := out_of_bounds(name, results[name], reader.spec)):
            reader.object_to(entry, name, why)
    return results


def _allowed(parameter: ParameterSpec, given: Any) -> Any:
    if given is None:
        raise ValueError("needs a value: what was it in this experiment?")
    if parameter.is_label and given not in (labels := parameter.values or []):
        advice = f"{suggestion(given, labels)} If it is new, add it to the campaign file."
        raise ValueError(f"is not one of its values. {advice}")
    try:
        value = parameter.read(given)
    except ValueError as why:
        raise ValueError(f"cannot be right: {why}") from None
    if not parameter.allows(value):
        raise ValueError(
            f"is far outside the range of {_bounds(parameter)}, and may be a typo. "
            "If it is right, widen the range in the campaign file."
        )
    return value


def _bounds(parameter: ParameterSpec) -> str:
    return " to ".join(map(value_text, parameter.bounds))
