"""A parsed constraint or condition, and what can be asked of it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strategies.space.expressions import tree
from strategies.space.parameters import Array, Choice, Labels, Parameter, Value

# Relative to both sides together, so a mixture that should sum to 100 may miss by about 0.5.
DISPENSING_SCATTER = 2.5e-3

type Misspelling = tuple[Value, Collection[Value]]  # a word, and those that would have done
type Problem = tuple[str, Misspelling | None]


class ExpressionError(ValueError):
    """A constraint or condition that cannot be read, or cannot be met."""

    def __init__(self, message: str, misspelt: Misspelling | None = None) -> None:
        super().__init__(message)
        self.misspelt = misspelt  # whoever shows the message can add a suggestion


@dataclass(frozen=True)
class Relation:
    """A claim about named values, each a scalar or an array. Missing, None and NaN are absent.

    As a condition (`holds`), a comparison with an absent name is not true. As a constraint
    (`permits`, `is_kept_by`), an absent term drops out of a sum, and any other comparison
    with it does not apply.
    """

    text: str
    claim: tree.Claim = field(repr=False)

    @cached_property
    def names(self) -> frozenset[str]:
        return self.claim.names

    @property
    def is_equality(self) -> bool:
        claim = self.claim
        return isinstance(claim, tree.Same) or getattr(claim, "sign", None) == "=="

    @property
    def tolerance(self) -> float | None:
        return getattr(self.claim, "tolerance", None)

    @property
    def parts(self) -> list[Relation]:
        """Its separate limits, such as the two sides of a range: each is easier to learn."""
        return [Relation(self.text, claim) for claim in self.claim.parts()]

    def holds(self, columns: Mapping[str, Any]) -> NDArray[np.bool_]:
        return self._margin(tree.Scope(columns)) <= 0

    def margin(self, columns: Mapping[str, Any]) -> Array:
        """At most 0 where it holds, in its own units (±1 for labels); NaN if a name is absent."""
        return np.nan_to_num(self._margin(tree.Scope(columns)), nan=np.nan, posinf=1, neginf=-1)

    def residual(self, columns: Mapping[str, Any]) -> Array:
        """A constraint's margin, signed for an exact equality; not finite where it has no size."""
        with np.errstate(all="ignore"):
            return self.claim.residual(tree.Scope(columns, sums_skip=True))

    def permits(self, columns: Mapping[str, Any]) -> NDArray[np.bool_]:
        return ~(self._margin(tree.Scope(columns, sums_skip=True)) > 0)

    def is_kept_by(self, values: Mapping[str, Any]) -> bool:
        """Whether a recorded trial keeps it, allowing an equality the scatter of dispensing."""
        scope = tree.Scope(values, sums_skip=True, scatter=DISPENSING_SCATTER)
        return not self._margin(scope) > 0

    def _margin(self, scope: tree.Scope) -> Array:
        with np.errstate(all="ignore"):
            return self.claim.margin(scope)

    def check_types(self, parameters: Mapping[str, Parameter]) -> None:
        """Refuse arithmetic on labels and unknown labels. Any other name is taken for a number."""
        for problem, misspelt in _type_problems(self.claim, parameters):
            raise ExpressionError(f"in '{self.text}': {problem}", misspelt)


def _type_problems(claim: tree.Claim, parameters: Mapping[str, Parameter]) -> Iterator[Problem]:
    labelled = {name for name in claim.names if isinstance(parameters.get(name), Labels)}
    for node in claim.walk():
        if isinstance(node, tree.Same) and isinstance(node.right, tree.Constant):
            yield from _unknown_label(node.left.name, node.right.value, parameters)
        elif isinstance(node, tree.Same) and len(node.names - labelled) == 1 < len(node.names):
            yield (
                f"{' and '.join(sorted(node.names))} are a label and a number, so never equal",
                None,
            )
        elif isinstance(node, tree.Comparison):
            looked_up = {id(each.label) for each in node.walk() if isinstance(each, tree.Lookup)}
            direct = (each for each in node.walk() if id(each) not in looked_up)
            for name in sorted({x.name for x in direct if isinstance(x, tree.Name)} & labelled):
                if not _has_only_numbers(parameters[name]):
                    yield (
                        (
                            f"'{name}' takes labels, which have no size; "
                            'compare it with ==, != or in, as in name == "label"'
                        ),
                        None,
                    )


def _has_only_numbers(parameter: Parameter) -> bool:
    return not any(isinstance(value, str) for value in getattr(parameter, "values", ()))


def _unknown_label(
    name: str, value: Value, parameters: Mapping[str, Parameter]
) -> Iterator[Problem]:
    parameter = parameters.get(name)
    if isinstance(parameter, Choice) and value not in parameter.values:
        yield f"'{name}' has no value {value!r} (text goes in quotes)", (value, parameter.values)
    elif not isinstance(parameter, Choice) and isinstance(value, str | bool):
        yield (
            (
                f"'{name}' is a number, so it cannot be {value!r}; compare it with a number, "
                "or with another name in `backticks`"
            ),
            None,
        )
