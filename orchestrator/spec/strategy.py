"""From the `strategy` setting to a class and its options."""

import sys
from dataclasses import fields
from functools import partial
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any
from zlib import crc32

import numpy as np
from pydantic import TypeAdapter, ValidationError

from orchestrator.errors import shown, suggestion
from orchestrator.spec.fields import Mistake
from orchestrator.spec.messages import first_mistake
from orchestrator.spec.model import Spec
from orchestrator.spec.parameter import is_number
from strategies import Feature, Options, Problem, Strategy, registry
from strategies.base import Fidelity
from strategies.space.parameters import Array

GUESSED_SAVING = 10  # of each level of fidelity against the next, where its value says nothing


def choose_strategy(spec: Spec, base: Path) -> tuple[type[Strategy], Options]:
    """The class that the settings name, if it suits the problem, and the user's options for it."""
    name = spec.strategy.name
    kind = find_strategy(name, base)
    needs = {
        Feature.SEVERAL_GOALS: len(spec.goals) > 1,
        Feature.ONLY_LABELS: all(each.is_label for each in spec.parameters.values()),
    }
    for feature, needed in needs.items():
        if needed and feature not in registry.handles(kind):
            raise Mistake(("strategy",), f"{name} cannot handle {feature.value}. Use auto or ga.")
    return kind, read_options(kind, spec.strategy.model_extra or {})


def check_strategy(spec: Spec, base: Path) -> None:
    """Refuse a strategy or options that do not suit the problem, before any trial is made."""
    _, options = choose_strategy(spec, base)
    try:
        options.resolved(problem_of(spec, seed=0))
    except ValueError as error:
        raise Mistake(("strategy",), str(error)) from None


def problem_of(
    spec: Spec, seed: int, workers: int | None = None, dispatched: bool = False
) -> Problem:
    goals = [goal.name for goal in spec.goals]
    return Problem(
        spec.space,
        seed,
        goals=len(spec.goals),
        constraints=len(spec.scoring.measured),
        matched=tuple(goal.direction == "match" for goal in spec.goals),
        budget=spec.budget.trials,
        workers=spec.workers or workers or 1,
        synchronous=spec.is_synchronous,
        dispatched=dispatched,
        lessons=tuple(each.build(spec.space, goals) for each in spec.learn_from if each.scores),
        price=partial(_price, spec) if spec.pricing.is_known else None,
        fidelity=_fidelity(spec),
        has_residuals=bool(spec.fit) and len(spec.goals) == 1,
    )


def _fidelity(spec: Spec) -> Fidelity | None:
    name = next(iter(spec.full), None)
    if name is None or len(values := spec.parameters[name].ladder) < 2:
        return None
    column = spec.space.names.index(name)
    positions = spec.space.encode([{name: value} for value in values])[:, column]
    shares = GUESSED_SAVING ** np.arange(1.0 - len(values), 1)
    if not spec.parameters[name].is_label and min(numbers := np.array(values, float)) > 0:
        shares = np.minimum(numbers / numbers[-1], numbers[-1] / numbers)  # cells, or their size
    return Fidelity(column, values, positions, shares)


def _price(spec: Spec, points: Array) -> Array:
    assert spec.pricing.formula
    columns = spec.space.whole.columns(spec.space.widen(points))
    return np.broadcast_to(spec.pricing.formula.residual(columns), len(points))


def find_strategy(name: str, base: Path) -> type[Strategy]:
    if name in registry.LOCATIONS:
        return registry.find(name)
    if ":" not in name:
        message = f"there is no strategy {shown(name)}. {suggestion(name, registry.LOCATIONS)}"
        raise Mistake(("strategy",), message)
    where, _, attribute = name.rpartition(":")
    try:
        is_file = where.endswith(".py")
        kind = getattr(_import_file(base / where), attribute) if is_file else resolve_name(name)
    except Exception as error:  # the user's module may raise anything
        message = f"cannot load {name}: {type(error).__name__}: {error}"
        raise Mistake(("strategy",), message) from None
    if not (isinstance(kind, type) and issubclass(kind, Strategy)) or kind.__abstractmethods__:
        message = f"{name} must be a subclass of strategies.Strategy with observe and propose."
        raise Mistake(("strategy",), message)
    return kind


def read_options(kind: type[Strategy], given: dict[str, Any]) -> Options:
    known = {field.name: field.metadata for field in fields(kind.options_type)}
    for name in given.keys() - known.keys():
        way_out = suggestion(name, known) if known else "It has none, so remove it."
        raise Mistake(("strategy", name), f"is not an option of this strategy. {way_out}")
    for name, value in given.items():
        low, high = known[name].get("low", -float("inf")), known[name].get("high", float("inf"))
        if is_number(value) and not low <= value <= high:
            rule = f"at most {high:g}" if value > high else f"at least {low:g}"
            raise Mistake(("strategy", name), f"is {value:g}, but must be {rule}.")
    try:
        return TypeAdapter(kind.options_type).validate_python(given)
    except ValidationError as error:
        raise first_mistake(error, kind.options_type, within=("strategy",)) from None


def _import_file(path: Path) -> ModuleType:
    # Under a name of our choosing, since the file itself may well be called strategies.py.
    name = f"_own_strategy_{crc32(bytes(path))}"
    found = spec_from_file_location(name, path)
    assert found and found.loader
    module = sys.modules[name] = module_from_spec(found)
    found.loader.exec_module(module)
    return module
