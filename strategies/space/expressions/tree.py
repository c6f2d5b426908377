"""The nodes of a parsed expression: terms, which have a value, and claims, which have a margin."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from strategies.space.parameters import Array, Value

ROUNDING = 1e-12  # relative; 0.1 + 0.2 is at most 0.3
EQUAL = 1e-10  # relative; an equality with no tolerance of its own


@dataclass(frozen=True)
class Scope:
    """The values of names. One that is missing, None or NaN is absent.

    A claim about an absent name has the margin NaN: neither true nor false. Under `sums_skip`,
    an absent term that is added to others counts as nothing instead.
    """

    columns: Mapping[str, Any]
    sums_skip: bool = False
    scatter: float = EQUAL


class Quantity(NamedTuple):
    value: Any
    absent: Any
    size: Any  # of the numbers that it was summed from, which sets its rounding error


@dataclass(frozen=True)
class Node:
    def walk(self) -> Iterator[Node]:
        """This node and all below it."""
        yield self
        for field in list(vars(self).values()):
            for child in field if isinstance(field, tuple) else (field,):
                if isinstance(child, Node):
                    yield from child.walk()

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(node.name for node in self.walk() if isinstance(node, Name))


class Term(Node, ABC):
    @abstractmethod
    def evaluate(self, scope: Scope) -> Quantity: ...

    def slopes(self) -> dict[str, float] | None:
        """The coefficient of each name; None unless the term is linear."""
        return None if self.names else {}


@dataclass(frozen=True)
class Constant(Term):
    value: Value

    def evaluate(self, scope: Scope) -> Quantity:
        number = np.float64(self.value)
        return Quantity(number, np.False_, abs(number))

    def labels(self, scope: Scope) -> tuple[Any, Any]:
        return np.asarray(self.value, dtype=object), np.False_


@dataclass(frozen=True)
class Name(Term):
    name: str

    def evaluate(self, scope: Scope) -> Quantity:
        value = np.asarray(scope.columns.get(self.name), dtype=float)
        return Quantity(value, np.isnan(value), np.abs(value))

    def labels(self, scope: Scope) -> tuple[Any, Any]:
        """The values as they are, and which of them are absent."""
        value = np.asarray(scope.columns.get(self.name), dtype=object)
        return value, np.equal(value, np.array(None)) | (value != value)

    def slopes(self) -> dict[str, float]:
        return {self.name: 1.0}


@dataclass(frozen=True, eq=False)
class Lookup(Term):
    """A number that describes a parameter's label, as in ligand.price."""

    label: Name
    numbers: Mapping[Value, float]

    def evaluate(self, scope: Scope) -> Quantity:
        labels, _ = self.label.labels(scope)
        value = np.reshape([self.numbers.get(each, np.nan) for each in labels.flat], labels.shape)
        return Quantity(value, np.isnan(value), np.abs(value))

    __eq__, __hash__ = object.__eq__, object.__hash__


@dataclass(frozen=True)
class Sum(Term):
    added: tuple[Term, ...]
    subtracted: tuple[Term, ...] = ()

    def evaluate(self, scope: Scope) -> Quantity:
        parts = [term.evaluate(scope) for term in self.added]
        join = np.logical_and if scope.sums_skip else np.logical_or
        absent = reduce(join, (part.absent for part in parts))
        value = size = np.float64(0)
        for part in parts:
            if part.absent.any():
                part = Quantity(*(np.where(part.absent, 0.0, each) for each in part))
            value, size = value + part.value, size + part.size
        for part in (term.evaluate(scope) for term in self.subtracted):
            value, absent, size = value - part.value, absent | part.absent, size + part.size
        return Quantity(value, absent, size)

    def slopes(self) -> dict[str, float] | None:
        total: dict[str, float] = {}
        for sign, terms in ((1, self.added), (-1, self.subtracted)):
            for term in terms:
                if (slopes := term.slopes()) is None:
                    return None
                for name, slope in slopes.items():
                    total[name] = total.get(name, 0.0) + sign * slope
        return total


@dataclass(frozen=True)
class Call(Term):
    """A function, or an operator other than + and -."""

    function: Callable[..., Any]
    arguments: tuple[Term, ...]

    def evaluate(self, scope: Scope) -> Quantity:
        values, absent, _ = zip(*(term.evaluate(scope) for term in self.arguments), strict=True)
        value = self.function(*values) if len(values) == 1 else reduce(self.function, values)
        return Quantity(value, reduce(np.logical_or, absent), np.abs(value))

    def slopes(self) -> dict[str, float] | None:
        varying = [term for term in self.arguments if term.names]
        if len(varying) != 1:
            return super().slopes()
        divides = self.function is np.divide and varying[0] is self.arguments[0]
        if not (divides or self.function in (np.multiply, np.negative)):
            return None
        unit = tuple(Constant(1.0) if term.names else term for term in self.arguments)
        factor = float(Call(self.function, unit).evaluate(Scope({})).value)
        slopes = varying[0].slopes()
        return slopes and {name: factor * slope for name, slope in slopes.items()}


class Claim(Node, ABC):
    @abstractmethod
    def margin(self, scope: Scope) -> Array:
        """At most 0 where it holds; infinite where 'by how much' has no meaning."""

    def residual(self, scope: Scope) -> Array:
        """The margin, except that an exact equality keeps the sign of its miss."""
        return self.margin(scope)

    def parts(self) -> list[Claim]:
        """Claims that together say the same, with no kink where two limits meet."""
        return [self]


@dataclass(frozen=True)
class Count(Term):
    """1 where a claim holds and 0 elsewhere, as in (a > 0) + (b > 0) + (c > 0) <= 2."""

    claim: Claim

    def evaluate(self, scope: Scope) -> Quantity:
        margin = self.claim.margin(scope)
        return Quantity((margin <= 0) * 1.0, np.isnan(margin), 1.0)


@dataclass(frozen=True)
class Comparison(Claim):
    """difference <= 0, < 0 or == 0."""

    difference: Term
    sign: str
    tolerance: float | None = None

    def margin(self, scope: Scope) -> Array:
        gap, absent, size = self.difference.evaluate(scope)
        is_exact = self.sign == "==" and self.tolerance is None
        if self.sign == "==":
            gap = np.abs(gap) - (self.tolerance or 0.0)
        is_tie = np.isfinite(gap) & (
            np.abs(gap) <= size * (scope.scatter if is_exact else ROUNDING)
        )
        gap = np.where(is_tie, np.finfo(float).tiny if self.sign == "<" else 0.0, gap)
        return np.where(absent, np.nan, np.where(np.isnan(gap), np.inf, gap))

    def residual(self, scope: Scope) -> Array:
        if self.sign != "==" or self.tolerance:
            return self.margin(scope)
        gap, absent, _ = self.difference.evaluate(scope)
        return np.where(absent, np.nan, gap)

    def parts(self) -> list[Claim]:
        if not self.tolerance:
            return [self]
        sides = self.difference, Call(np.negative, (self.difference,))
        return [Comparison(Sum((side,), (Constant(self.tolerance),)), "<=") for side in sides]


@dataclass(frozen=True)
class Same(Claim):
    """A name equals a constant or another name, be they labels or numbers."""

    left: Name
    right: Name | Constant

    @property
    def as_numbers(self) -> Comparison:
        return Comparison(Sum((self.left,), (self.right,)), "==")

    def margin(self, scope: Scope) -> Array:
        (left, no_left), (right, no_right) = self.left.labels(scope), self.right.labels(scope)
        if any(isinstance(value, str | bool) for side in (right, left) for value in side.flat):
            return np.where(no_left | no_right, np.nan, np.where(left == right, -np.inf, np.inf))
        return self.as_numbers.margin(replace(scope, scatter=EQUAL))


@dataclass(frozen=True)
class Not(Claim):
    claim: Claim

    def margin(self, scope: Scope) -> Array:
        margin = self.claim.margin(scope)
        return np.where(margin == 0, np.finfo(float).tiny, -margin)


@dataclass(frozen=True)
class AllOf(Claim):
    claims: tuple[Claim, ...]

    def margin(self, scope: Scope) -> Array:
        margins = [claim.margin(scope) for claim in self.claims]
        worst = reduce(np.fmax, margins)
        return np.where(worst > 0, worst, reduce(np.maximum, margins))

    def parts(self) -> list[Claim]:
        return [part for claim in self.claims for part in claim.parts()]


@dataclass(frozen=True)
class AnyOf(Claim):
    claims: tuple[Claim, ...]

    def margin(self, scope: Scope) -> Array:
        margins = [claim.margin(scope) for claim in self.claims]
        best = reduce(np.fmin, margins)
        return np.where(best <= 0, best, reduce(np.minimum, margins))
