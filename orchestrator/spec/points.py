"""Points that users give: where to start, a result from elsewhere, a table of candidates."""

from collections.abc import Collection, Mapping
from typing import Any

from orchestrator.errors import CampaignError, shown, suggestion
from orchestrator.spec.fields import Mistake
from orchestrator.spec.model import Rows, Spec
from orchestrator.spec.parameter import TOLERATED_EXCESS, is_number
from orchestrator.spec.values.vectors import scattered
from strategies.space.parameters import Params


def read_point(
    spec: Spec,
    given: Mapping[str, Any],
    tolerance: float = TOLERATED_EXCESS,
    over: Params | None = None,
) -> Params:
    """A whole point, each value in its own type and none inactive. `over` fills in the rest."""
    if not hasattr(given, "items"):  # a row of a pandas table will do
        raise CampaignError(f"{shown(given)} is not a point. Give a dict of parameters' values.")
    params = dict(over or {})
    for name, value in _with_named_candidate(spec, scattered(given, spec.vectors)).items():
        if name in spec.parameters and (value is not None or "null" in spec.whole[name].named):
            params[name] = read_value(spec, name, value, tolerance)
        elif name in spec.carried_names:
            params[name] = value
        elif name not in spec.parameters:
            raise CampaignError(
                f"{shown(name)} is not a parameter. {suggestion(name, spec.parameters)}"
            )
    while inactive := [name for name in params if not spec.is_active(name, params)]:
        del params[inactive[0]]
    if missing := [n for n in spec.parameters if n not in params and spec.is_active(n, params)]:
        raise CampaignError(f"{', '.join(missing)}: no value is given. A point needs them all.")
    return {
        name: params[name] for name in (*spec.parameters, *spec.carried_names) if name in params
    }


def _with_named_candidate(spec: Spec, given: dict[str, Any]) -> dict[str, Any]:
    """A candidate can be given by a column that names it, such as `compound`."""
    if not (given and given.keys() <= set(spec.carried_names)):
        return given
    rows = [row for row in spec.candidates if all(row.get(n) == v for n, v in given.items())]
    if len(rows) != 1:
        raise CampaignError(
            f"{shown(given)} names {len(rows)} of the candidates. Name exactly one."
        )
    return rows[0]


def read_value(spec: Spec, name: str, given: Any, tolerance: float) -> Any:
    parameter = spec.parameter_for(name, given)
    try:
        value = parameter.read(given)
    except ValueError as error:
        raise CampaignError(f"{name}: {error}") from None
    if parameter.excess(value) > tolerance:
        low, high = parameter.bounds
        raise CampaignError(
            f"{name}: {value:g} is outside its range of {low:g} to {high:g}. "
            "Correct it, or widen the range in the campaign file if it is right."
        )
    return value


def parameters_of(candidates: Rows, searched: Collection[str] = ()) -> dict[str, dict[str, Any]]:
    """A parameter for each column, except text that only names rows which the rest tell apart.

    The columns that a campaign has `searched` so far stay parameters when rows come and go.
    """
    columns: dict[str, list[Any]] = {
        name: [row.get(name) for row in candidates] for name in candidates[0]
    }
    described: dict[str, dict[str, Any]] = {}
    for name, column in columns.items():
        if None in column:
            message = f"row {column.index(None) + 1} has no {name}. Fill it in, or remove the row."
            raise Mistake(("candidates",), message)
        if all(map(is_number, column)):
            described[name] = {"min": min(column), "max": max(column)}
        else:
            described[name] = {"values": list(dict.fromkeys(map(str, column)))}
    informative = {
        name: each
        for name, each in described.items()
        if len(each.get("values", ())) < len(candidates) or name in searched
    }
    distinct = len(set(zip(*(columns[name] for name in informative), strict=True)))
    return informative if distinct == len(candidates) else described
