"""One parameter as the user describes it."""

import math
from collections.abc import Callable
from functools import cached_property
from numbers import Real
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PrivateAttr, model_validator
from pydantic.json_schema import SkipJsonSchema

from orchestrator.errors import shown, suggestion
from orchestrator.spec.fields import Section, shorthand
from orchestrator.spec.knowledge.descriptors import Descriptors
from orchestrator.spec.values.choices import as_stored, labelled, meaning_of, name_of
from orchestrator.spec.values.distributions import keys_of
from orchestrator.spec.values.vectors import LARGEST_SIZE
from strategies.space.parameters import Labels, Ordered, Parameter, Range, Steps, Value

MOST_VALUES = 10_000
LARGEST_BOUND = 1e300
TOLERATED_EXCESS = 0.05  # of the range: a value that was run may miss its bounds by this much
FIDELITY_LEVELS = 4  # that are used of a range
MOST_LEVELS = 1e15  # beyond this a float cannot tell neighbouring levels apart


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _listed(values: Any) -> Any:
    if isinstance(values, np.ndarray | range | tuple) and len(values) <= MOST_VALUES:
        values = list(values)
    if not isinstance(values, list):
        return values
    return [value.item() if isinstance(value, np.generic) else value for value in values]


Values = Annotated[
    list[Value], Field(min_length=1, max_length=MOST_VALUES), shorthand(_listed, list[Any])
]


class ParameterSpec(Section):
    """A range with min and max, or a list of values."""

    min: float | None = None
    max: float | None = None
    log: bool = False
    """Search evenly in the logarithm, for a range that spans orders of magnitude."""
    step: float | None = Field(None, gt=0)
    """Allow only min, min + step, and so on."""
    type: Literal["float", "int"] = "float"
    values: Values | None = None
    """Labels, which have no order, or numbers, which have."""
    descriptors: Annotated[Descriptors | None, shorthand(lambda read: read, str)] = None
    """A CSV or xlsx file: the labels in its first column, and then numbers that describe them."""
    guess: Value | None = None
    """The value that you would use today. It is tried first, and draws the early search."""
    size: int | None = Field(None, ge=1, le=LARGEST_SIZE, strict=True)
    """Make it a list of so many. Then min, max and guess may be lists too."""
    unit: str | None = None
    per_batch: bool = False
    """Hold one value across each batch."""
    fidelity: bool = False
    """The last value, or max, is the real thing, and the others are cheaper stand-ins for it."""
    when: str | None = None
    """The parameter exists only while this holds, such as: kernel == "poly"."""
    previously: Value | None = None
    """For a parameter added midway: the value that the earlier trials had."""

    named: SkipJsonSchema[list[str]] = []  # the values that stand for a list, null or an object
    _objects: dict[str, Any] = PrivateAttr({})  # by those names, as they were given

    @model_validator(mode="wrap")
    @classmethod
    def _take_any(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        keys = given if isinstance(given, dict | cls) else keys_of(given) or given
        if not (
            isinstance(keys, dict) and isinstance(values := _listed(keys.get("values")), list)
        ):
            return validate(keys)
        if any(isinstance(value, float) and not math.isfinite(value) for value in values):
            raise ValueError("lists a number that is not finite. Remove it.")
        labels, objects = labelled(values)
        if objects:
            single = {
                key: keys[key] for key in ("guess", "previously") if keys.get(key) is not None
            }
            stored = as_stored(single, dict.fromkeys(single, objects))
            keys = keys | stored | {"values": labels, "named": list(objects)}
        parameter = validate(keys)
        parameter._objects = objects
        return parameter

    @property
    def choices(self) -> dict[str, Any]:
        """What each of the named values stands for."""
        return {name: meaning_of(name) for name in self.named} | self._objects

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.values is not None:
            self._check_values(self.values)
        elif self.min is None or self.max is None:
            raise ValueError("needs both min and max, or a list of values.")
        else:
            self._check_range(self.min, self.max)
        return self

    def _check_values(self, values: list[Value]) -> None:
        if extra := sorted(self.model_fields_set & {"min", "max", "log", "step"}):
            raise ValueError(f"has both values and {extra[0]}. Give either a list or a range.")
        if self.descriptors and (missing := set(values) - set(self.descriptors.labels)):
            raise ValueError(
                f"has no descriptors for {shown(missing)[1:-1]}. Name their file again."
            )
        seen: set[object] = set()
        for value in values:
            if value in seen or str(value).strip() in seen:
                raise ValueError(f"lists {shown(value)} twice. Remove one.")
            seen |= {value, str(value).strip()}

    def _check_range(self, low: float, high: float) -> None:
        if low > high:
            raise ValueError(f"min {low:g} is above max {high:g}. Swap them.")
        if max(-low, high) > LARGEST_BOUND:
            raise ValueError(f"{low:g} to {high:g} is past ±{LARGEST_BOUND:g}. Narrow the range.")
        if self.log and low <= 0:
            raise ValueError(f"min is {low:g}, but a log scale needs it above 0. Raise min.")
        for key in ("min", "max", "step") if self.type == "int" else ():
            if (getattr(self, key) or 0) % 1:
                raise ValueError(
                    f"{key} is {getattr(self, key):g}, but type int needs whole numbers. "
                    "Round it, or remove the type."
                )
        step = self.step or (1 if self.type == "int" else None)
        if step and 0 < high - low < step * (1 - 1e-9):
            raise ValueError(f"step {step:g} is wider than {low:g} to {high:g}. Make it smaller.")
        if step and max(-low, high) / step > MOST_LEVELS:
            raise ValueError(f"step {step:g} is too fine for {low:g} to {high:g}. Make it larger.")

    @cached_property
    def is_label(self) -> bool:
        return bool(self.descriptors) or not all(map(is_number, self.values or ()))

    @property
    def is_range(self) -> bool:
        """Neither a list nor held at one value."""
        return self.values is None and self.min != self.max

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and greatest value of a parameter that is not a label."""
        ends: list[Any] = self.values or [self.min, self.max]
        return min(ends), max(ends)

    @cached_property
    def ladder(self) -> tuple[Value, ...]:
        """As a fidelity: its levels, from the cheapest to the real thing."""
        if self.values:
            return tuple(self.values)
        built = self.build("")
        spaced: Any = np.geomspace if self.bounds[0] > 0 else np.linspace
        levels = built.decode(built.encode(spaced(*self.bounds, FIDELITY_LEVELS))).tolist()
        return tuple(dict.fromkeys([*levels[:-1], *built.decode(np.ones(1)).tolist()]))

    @cached_property
    def _by_text(self) -> dict[str, Value]:
        exact = {str(value).strip(): value for value in self.values or ()}
        folded = {text.casefold(): value for text, value in exact.items()}
        return folded | exact if len(folded) == len(exact) else exact

    def build(self, name: str, *, as_labels: bool = False) -> Parameter:
        if self.is_label or as_labels:
            labels = tuple(self.values or self.bounds[:1])
            return Labels(
                name, labels, self.descriptors.likeness(labels) if self.descriptors else None
            )
        if self.values is not None:
            return Ordered(name, tuple(sorted(self.values)))
        if self.step or self.type == "int":
            return Steps(name, *self.bounds, self.log, self.step or 1, self.type == "int")
        return Range(name, *self.bounds, self.log)

    def read(self, given: Any) -> Value:
        """The value that a user means, in range or not. A ValueError says why there is none."""
        if self.is_label:
            text = str(given).strip()
            as_integer = text.removesuffix(".0") if is_number(given) else text
            as_name = (
                name_of(meaning_of(text) if isinstance(given, str) else given)
                if self.named
                else text
            )
            for key in (text, text.casefold(), as_integer, as_name):
                if key in self._by_text:
                    return self._by_text[key]
            raise ValueError(
                f"{shown(given)} is not one of its values. {suggestion(text, self.values or ())}"
            )
        try:
            number = math.nan if isinstance(given, bool) else float(given)
        except TypeError, ValueError, OverflowError:
            number = math.nan
        if not math.isfinite(number):
            raise ValueError(f"{shown(given)} is not a finite number.")
        if self.log and number <= 0:
            raise ValueError(f"{number:g} is not above 0, which its log scale needs.")
        if self.type == "int" and not number.is_integer():
            raise ValueError(f"{number:g} is not a whole number, which type int needs.")
        is_whole = self.type == "int" or isinstance(self._by_text.get(f"{number:.0f}"), int)
        return int(number) if is_whole and number.is_integer() else number

    def allows(self, value: Any, tolerance: float = TOLERATED_EXCESS) -> bool:
        """Whether a value that was once run is still within the labels or the range."""
        if self.is_label:
            return value in (self.values or ())
        is_comparable = is_number(value) and (value > 0 or not self.log)
        return is_comparable and self.excess(value) <= tolerance

    def excess(self, value: Any) -> float:
        """How far a value from `read` lies outside the bounds, as a share of the range."""
        if self.is_label:
            return 0.0
        scale = math.log if self.log else float
        low, high, at = map(scale, (*self.bounds, value))
        return max(low - at, at - high, 0) / ((high - low) or abs(high) or 1)
