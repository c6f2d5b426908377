"""A recursive-descent parser, with one method for each level of precedence."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from strategies.space.expressions import tree
from strategies.space.expressions.relation import ExpressionError, Misspelling, Relation
from strategies.space.expressions.tokens import Token, tokenise
from strategies.space.expressions.tree import Claim, Node, Term

MAX_LENGTH = 20_000
MAX_DEPTH = 30
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs, "sqrt": np.sqrt, "exp": np.exp, "log": np.log, "ln": np.log,
    "log10": np.log10, "log2": np.log2, "sin": np.sin, "cos": np.cos, "tan": np.tan,
    "tanh": np.tanh, "floor": np.floor, "ceil": np.ceil, "round": np.rint,
    "min": np.minimum, "max": np.maximum, "hypot": np.hypot, "pow": np.power, "sum": np.add,
}  # fmt: skip
PRODUCTS = {"*": np.multiply, "/": np.divide, "%": np.mod}
CONSTANTS = {"pi": math.pi, "true": True, "false": False}


def parse(text: str, names: Collection[str], lookups: Mapping[str, tree.Lookup] = {}) -> Relation:
    """Read a constraint or condition that may use these names."""
    if len(text) > MAX_LENGTH:
        raise ExpressionError(
            f"'{text[:40]}...' has {len(text):,} characters and the limit is {MAX_LENGTH:,}; "
            "split it into several"
        )
    return Relation(text.strip(), _Parser(text, [*names, *lookups], lookups).whole())


@dataclass(frozen=True)
class _Quoted(Node):
    """A label or a name, depending on where it stands."""

    text: str


class _Parser:
    def __init__(
        self, text: str, names: Collection[str], lookups: Mapping[str, tree.Lookup]
    ) -> None:
        self.text, self.names, self.lookups = text.strip(), names, lookups
        self.tokens = list(tokenise(text, names))[::-1]
        self.depth = 0

    def whole(self) -> Claim:
        node = self.disjunction()
        if self.tokens[-1].kind != "end":
            self.unexpected(self.tokens[-1], "an operator such as *, + or <=")
        claim = self.as_claim(node)
        if not claim.names:
            self.refuse("it names nothing that varies", ("", self.names))
        return claim

    def disjunction(self) -> Node:
        return self.joined("or", tree.AnyOf, self.conjunction)

    def conjunction(self) -> Node:
        return self.joined("and", tree.AllOf, self.negation)

    def joined(self, word: str, join: Callable[..., Claim], part: Callable[[], Node]) -> Node:
        parts = [part()]
        while self.take(word):
            parts.append(part())
        return join(tuple(map(self.as_claim, parts))) if len(parts) > 1 else parts[0]

    def negation(self) -> Node:
        if self.take("not"):
            return tree.Not(self.as_claim(self.nested(self.negation)))
        return self.comparison()

    def comparison(self) -> Node:
        left = self.sum()
        if self.take("not"):
            self.expect("in")
            return tree.Not(self.membership(left))
        if self.take("in"):
            return self.membership(left)
        links = []
        while sign := self.take("<=", "<", ">=", ">", "==", "!="):
            right = self.sum()
            links.append(self.compare(left, sign, right))
            left = right
        if len(links) > 1:
            return tree.AllOf(tuple(links))
        return links[0] if links else left

    def compare(self, left: Node, sign: str, right: Node) -> Claim:
        if sign == "!=":
            return tree.Not(self.equality(left, right))
        if sign == "==":
            return self.equality(left, right)
        low, high = (left, right) if "<" in sign else (right, left)
        return tree.Comparison(self.difference(low, high), sign.replace(">", "<"))

    def equality(self, left: Node, right: Node) -> Claim:
        if self.take("+-"):
            return tree.Comparison(self.difference(left, right), "==", self.tolerance())
        for one, other in ((left, right), (right, left)):
            if isinstance(one, _Quoted) and one.text in self.names:
                one = self.name(one.text)
            if isinstance(one, tree.Name) and isinstance(other, _Quoted):
                return tree.Same(one, tree.Constant(other.text))
            if isinstance(one, tree.Name) and isinstance(other, tree.Name | tree.Constant):
                return tree.Same(one, other)
        return tree.Comparison(self.difference(left, right), "==")

    def tolerance(self) -> float:
        token = self.tokens.pop()
        if token.kind != "number":
            self.unexpected(token, "a number, the tolerance,")
        return float(token.text)

    def membership(self, subject: Node) -> Claim:
        closing = "]" if self.expect("[", "(") == "[" else ")"
        return tree.AnyOf(tuple(self.equality(subject, item) for item in self.listed(closing)))

    def sum(self) -> Node:
        added, subtracted = [self.product()], list[Node]()
        while sign := self.take("+", "-"):
            (added if sign == "+" else subtracted).append(self.product())
        if len(added) + len(subtracted) == 1:
            return added[0]
        return tree.Sum(tuple(map(self.as_term, added)), tuple(map(self.as_term, subtracted)))

    def product(self) -> Node:
        node, depth = self.signed(), self.depth
        while sign := self.take(*PRODUCTS):
            factors = [node, self.signed()]
            while self.take(sign):
                factors.append(self.signed())
            node = self.call(PRODUCTS[sign], *factors)
            self.descend()
        self.depth = depth
        return node

    def signed(self) -> Node:
        if sign := self.take("-", "+"):
            node = self.as_term(self.nested(self.signed))
            if sign == "-" and isinstance(node, tree.Constant):
                return tree.Constant(-float(node.value))
            return self.call(np.negative, node) if sign == "-" else node
        base = self.atom()
        return self.call(np.power, base, self.nested(self.signed)) if self.take("^") else base

    def atom(self) -> Node:
        if self.take("("):
            node = self.nested(self.disjunction)
            self.expect(")")
            return node
        kind, text = token = self.tokens.pop()
        if kind in ("name", "word") and self.take("("):
            return self.function(text)
        if kind == "number":
            return tree.Constant(int(text) if text.isdecimal() and len(text) < 16 else float(text))
        if kind == "quoted":
            return _Quoted(text)
        if kind == "word" and text.lower() in CONSTANTS:
            return tree.Constant(CONSTANTS[text.lower()])
        if kind not in ("name", "word"):
            self.unexpected(token, "a name or a number")
        return self.name(text)

    def function(self, name: str) -> Term:
        if name not in FUNCTIONS:
            self.refuse(f"there is no function '{name}'", (name, FUNCTIONS))
        function, arguments = FUNCTIONS[name], self.listed(")")
        takes_one = getattr(function, "nin", 1) == 1
        if takes_one != (len(arguments) == 1):
            self.refuse(f"{name}() takes {'one value' if takes_one else 'two values or more'}")
        if name == "sum":
            return tree.Sum(tuple(map(self.as_term, arguments)))
        return self.call(function, *arguments)

    def listed(self, closing: str) -> list[Node]:
        items = [self.nested(self.disjunction)]
        while self.expect(",", closing) == ",":
            items.append(self.nested(self.disjunction))
        return items

    def name(self, text: str) -> tree.Name | tree.Lookup:
        if text not in self.names:
            self.refuse(
                f"'{text}' is not a known name (a label goes in quotes)", (text, self.names)
            )
        return self.lookups.get(text) or tree.Name(text)

    def call(self, function: Callable[..., Any], *arguments: Node) -> Term:
        return tree.Call(function, tuple(map(self.as_term, arguments)))

    def difference(self, left: Node, right: Node) -> Term:
        return tree.Sum((self.as_term(left),), (self.as_term(right),))

    def as_term(self, node: Node) -> Term:
        if isinstance(node, Claim):
            return tree.Count(node)
        return self.name(node.text) if isinstance(node, _Quoted) else node  # type: ignore[return-value]

    def as_claim(self, node: Node) -> Claim:
        if isinstance(node, Claim):
            return node
        if not isinstance(term := self.as_term(node), tree.Name):
            self.refuse("this is a number, not a comparison; add one, such as <= 10")
        return tree.Same(term, tree.Constant(True))

    def take(self, *signs: str) -> str | None:
        kind, text = self.tokens[-1]
        return self.tokens.pop().text if kind == "sign" and text in signs else None

    def expect(self, *signs: str) -> str:
        return self.take(*signs) or self.unexpected(self.tokens[-1], " or ".join(map(repr, signs)))

    def nested(self, part: Callable[[], Node]) -> Node:
        self.descend()
        node = part()
        self.depth -= 1
        return node

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self.refuse(f"it is nested more than {MAX_DEPTH} deep; split it into several")

    def unexpected(self, token: Token, wanted: str) -> NoReturn:
        advice = {
            "+-": "; a tolerance follows an equality, as in pH == 7.4 +- 0.1",
            ",": "; write decimals with a point, and join comparisons with 'and'",
        }.get(token.text, "")
        found = "the end" if token.kind == "end" else f"'{token.text}'"
        self.refuse(f"expected {wanted} but found {found}{advice}")

    def refuse(self, problem: str, misspelt: Misspelling | None = None) -> NoReturn:
        shown = self.text if len(self.text) <= 200 else self.text[:200] + "..."
        raise ExpressionError(f"in '{shown}': {problem}", misspelt)
