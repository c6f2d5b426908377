"""Settings become a `Spec` here, or a `Mistake` that says where they are wrong."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from orchestrator.errors import CampaignError, shown, suggestion
from orchestrator.spec.fields import Location, Mistake
from orchestrator.spec.knowledge.descriptors import described
from orchestrator.spec.messages import first_mistake
from orchestrator.spec.model import Past, Rows, Spec
from orchestrator.spec.parsing.targets import check_targets, with_curves_read
from orchestrator.spec.points import parameters_of, read_point, read_value
from orchestrator.spec.readings import plain
from orchestrator.spec.strategy import check_strategy
from orchestrator.spec.values.vectors import elements_of
from strategies import registry
from strategies.space.expressions import ExpressionError, parse

RESERVED_NAMES = ("trial", "campaign")  # columns of every sheet


def validate(settings: dict[str, Any], base: Path, past: Past | None = None) -> Spec:
    """`base` is the folder that relative paths start from."""
    settings = {key: value for key, value in settings.items() if value is not None}
    if isinstance(table := settings.get("candidates"), str | Path):
        from orchestrator.tables.candidates import read_candidates

        with _at("candidates"):
            settings["candidates"] = read_candidates(base / table)
    if isinstance(settings.get("parameters"), dict):
        settings["parameters"] = _with_elements(_with_descriptors(settings, base, past))
    if "match" in settings:
        settings["match"] = with_curves_read(settings["match"], base, past)
    spec = _parse(settings, past)
    if spec.candidates and spec.parameters.keys() == spec.full.keys():
        searched = past.spec.parameters if past and past.has_trials else ()
        settings["parameters"] = parameters_of(plain(spec.candidates), searched) | settings.get(
            "parameters", {}
        )
        spec = _parse(settings, past)
    check_targets(spec)
    _check_names(spec)
    _check_execution(spec)
    _check_relations(spec)
    _check_fidelity(spec)
    if spec.candidates:  # first, since a start point is completed from among them
        settings["candidates"] = _candidates(spec)
        spec = _parse(settings, past)
    if spec.start or spec.controls:
        read = {"start": _start(spec, past), "controls": _controls(spec)}
        spec = _parse(settings | read, past)
    with _at("constraints" if spec.constraints else "parameters"):
        spec.space.check()
    _check_cost(spec)
    # Importing a strategy takes longer than all else that a `tell` does.
    is_as_before = past and past.has_trials and spec.for_record() == past.spec.for_record()
    if not (is_as_before and spec.strategy.name in registry.LOCATIONS):
        check_strategy(spec, base)
    return spec


def _with_elements(parameters: dict[str, Any]) -> dict[str, Any]:
    expanded: dict[str, Any] = {}
    for name, keys in parameters.items():
        with _at("parameters", name):
            elements = elements_of(name, keys)
        if twice := elements.keys() & expanded.keys():
            raise Mistake(("parameters", name), f"gives {min(twice)} again. Rename one of them.")
        expanded |= elements
    return expanded


def _with_descriptors(settings: dict[str, Any], base: Path, past: Past | None) -> dict[str, Any]:
    parameters = dict(settings["parameters"])
    keyed = {name: keys for name, keys in parameters.items() if isinstance(keys, dict)}
    texts = [
        settings.get("constraints"),
        settings.get("cost"),
        *(k.get("when") for k in keyed.values()),
    ]
    flat = (
        each for text in texts for each in (text if isinstance(text, list | tuple) else [text])
    )
    expressions = "\n".join(each for each in flat if isinstance(each, str))
    earlier = past.spec.parameters if past and past.settings else {}
    for name, keys in keyed.items():
        given = keys.get("descriptors")
        if not (given is None or (isinstance(given, dict) and "coordinates" in given)):
            with _at("parameters", name, "descriptors"):
                before = earlier[name].descriptors if name in earlier else None
                parameters[name] = described(str(name), keys, expressions, base, before)
    return parameters


@contextmanager
def _at(*location: str | int) -> Iterator[None]:
    try:
        yield
    except CampaignError as error:
        raise Mistake(location, str(error)) from None
    except ExpressionError as error:
        advice = f". {suggestion(*error.misspelt)}" if error.misspelt else ""
        raise Mistake(location, f"{error}{advice}") from None


def _parse(settings: dict[str, Any], past: Past | None) -> Spec:
    try:
        return Spec.model_validate(settings).after(past)
    except ValidationError as error:
        raise first_mistake(error, Spec) from None


def _check_names(spec: Spec) -> None:
    if not spec.parameters:
        raise Mistake(("parameters",), "none is given. Add one, such as x: {min: 0, max: 1}.")
    if not spec.goals:
        raise Mistake((), "there is no goal. Add minimize: NAME, maximize: NAME or match.")
    goals = {goal.name for goal in spec.goals}
    named: list[tuple[Location, str]] = [
        *((("parameters", name), name) for name in (*spec.parameters, *spec.vectors)),
        *(((goal.direction,), goal.name) for goal in spec.goals),
        *((("results", name), name) for name in spec.results if name not in goals),
        *(
            (("context",), name)
            for name in spec.context
            if name in goals or name not in spec.results
        ),
    ]
    taken = dict.fromkeys(RESERVED_NAMES, "a column of every sheet")
    taken |= {"well": "a column of a plate's sheet"} if spec.plate else {}
    for location, name in named:
        if owner := taken.get(name.casefold()):
            raise Mistake(location, f"the name {shown(name)} is already {owner}. Choose another.")
        taken[name.casefold()] = f"used under {location[0]}"
    if spec.budget.reach is not None and len(spec.goals) > 1:
        raise Mistake(("budget", "reach"), "needs a single goal. Use trials, time or patience.")


def _check_fidelity(spec: Spec) -> None:
    for place, name in enumerate(spec.full):
        location, parameter = ("parameters", name, "fidelity"), spec.parameters[name]
        rules = [*spec.conditions.values(), *spec.scoring.known]
        if place:
            first = next(iter(spec.full))
            message = f"{first} is already the fidelity. Keep one, and derive the other from it."
            raise Mistake(location, message)
        if parameter.when or parameter.per_batch or any(name in each.names for each in rules):
            raise Mistake(
                location,
                "any point may be run at any level, so it cannot have `when` or `per_batch`, or "
                "be named in a condition or a constraint on parameters. Remove that.",
            )


def _check_cost(spec: Spec) -> None:
    if spec.budget.cost and not spec.cost:
        message = "needs a `cost`: seconds, steps, a result's name or an expression. Add one."
        raise Mistake(("budget", "cost"), message)
    try:
        pricing = spec.pricing
        if pricing.formula:
            pricing.formula.check_types({n: each.build(n) for n, each in spec.whole.items()})
    except ExpressionError as error:
        advice = suggestion(*error.misspelt) if error.misspelt else ""
        message = str(error).replace(f"({spec.cost}) <= 0", spec.cost or "")
        raise Mistake(("cost",), f"{message}. {advice}".strip()) from None
    if pricing.is_known:
        for params in spec.space.decode(spec.space.sample(256, np.random.default_rng(0))):
            if pricing.ahead(params) is None:
                message = f"is negative or not a number at {shown(params)}. It must be 0 or more."
                raise Mistake(("cost",), message)


def _check_execution(spec: Spec) -> None:
    if spec.early_stopping and len(spec.goals) > 1:
        raise Mistake(("early_stopping",), "needs a single goal to judge trials by. Remove it.")
    if spec.objective and spec.command:
        raise Mistake(("command",), "is given as well as objective. Keep one of them.")
    if spec.objective and not re.fullmatch(r".+:[\w.]+", spec.objective):
        message = f"is {shown(spec.objective)}, but must be FILE:FUNCTION, such as svm.py:loss."
        raise Mistake(("objective",), message)
    for name, result in spec.results.items():
        try:
            re.compile(result.pattern or "")
        except re.error as error:
            message = f"{shown(result.pattern)} is not a regular expression: {error}."
            raise Mistake(("results", name, "pattern"), message) from None


def _check_relations(spec: Spec) -> None:
    built = {name: parameter.build(name) for name, parameter in spec.whole.items()}
    for index, text in enumerate(spec.constraints):
        with _at("constraints", index):
            relation = spec.relation(text)
            relation.check_types(built)
        is_measured = not relation.names.isdisjoint(spec.result_names)
        if is_measured and relation.is_equality and relation.tolerance is None:
            for name in filter(spec.labels_of, relation.names):
                answers = " or ".join(f'{name} == "{each}"' for each in spec.labels_of(name))
                raise Mistake(("constraints", index), f"can only be {answers}.")
            message = f"a measurement is never exactly equal. Add a tolerance: {text} +- 0.1"
            raise Mistake(("constraints", index), message)
    for name, parameter in spec.parameters.items():
        if parameter.when:
            with _at("parameters", name, "when"):
                parse(parameter.when, spec.parameters, spec.lookups)
        if parameter.guess is not None:
            with _at("parameters", name, "guess"):
                read_value(spec, name, parameter.guess, tolerance=0)
        if parameter.previously is not None:
            try:
                spec.read(name, parameter.previously)
            except ValueError as error:
                raise Mistake(("parameters", name, "previously"), str(error)) from None


def _start(spec: Spec, past: Past | None) -> Rows:
    points = []
    for index, given in enumerate(spec.start):
        with _at("start", index):
            rest = _rest_of_start(spec, given, past.spec.start if past and past.has_trials else [])
            params = read_point(spec, spec.full | given, tolerance=0, over=rest)
        if broken := [each.text for each in spec.scoring.known if not each.is_kept_by(params)]:
            raise Mistake(("start", index), f"breaks the constraint {broken[0]}. Change either.")
        points.append(params)
    return points


def _rest_of_start(spec: Spec, given: dict[str, Any], before: Rows) -> dict[str, Any]:
    """What it had before, so that an edit does not make it a new point; else guess or middle."""
    named = [name for name in spec.parameters if given.get(name) is not None]
    if not named or len(named) == len(spec.parameters):
        return {}
    values, space = {n: read_value(spec, n, given[n], 0) for n in named}, spec.space
    [middle] = space.decode(space.centre[None])
    is_given = np.array([name in values for name in space.names])
    point = np.nan_to_num(space.encode([middle | values]), nan=0.5)
    space.check()
    [rest] = space.decode(space.repair(point, np.random.default_rng(0), is_given))
    earlier = next((each for each in before if values.items() <= each.items()), {})
    return rest | {name: value for name, value in earlier.items() if name in spec.parameters}


def _controls(spec: Spec) -> Rows:
    """A control need not give `per_batch` values, a fidelity, or what was added midway."""
    if spec.plate and len(spec.controls) >= spec.plate.size:
        raise Mistake(("controls",), "would fill the whole plate. List fewer.")
    shared = {n: (p.values or p.bounds)[0] for n, p in spec.parameters.items() if p.per_batch}
    added = {n: p.previously for n, p in spec.parameters.items() if p.previously is not None}
    rest, points = shared | spec.full | spec.recorded_values(added, added), []
    for index, given in enumerate(spec.controls):
        with _at("controls", index):
            points.append(read_point(spec, given, tolerance=0, over=rest))
    return points


def _candidates(spec: Spec) -> Rows:
    rows: dict[tuple[Any, ...], dict[str, Any]] = {}
    for index, given in enumerate(plain(spec.candidates)):
        with _at("candidates", index):
            row = read_point(spec, given | spec.full, math.inf)  # the space drops those outside
        if rows.setdefault(spec.point(row), row) != row:
            message = (
                "has the same parameters as an earlier row. Add a column that differs to them."
            )
            raise Mistake(("candidates", index), message)
    return list(rows.values())
