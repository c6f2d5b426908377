"""Splitting an expression into tokens, as people type it."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

SYNONYMS = {
    "=": "==", "≤": "<=", "≥": ">=", "=<": "<=", "=>": ">=", "≠": "!=", "<>": "!=", "**": "^",
    "×": "*", "·": "*", "÷": "/", "−": "-", "–": "-", "±": "+-", "+/-": "+-",
    "&&": "and", "&": "and", "||": "or", "|": "or", "!": "not",
}  # fmt: skip
KEYWORDS = ("and", "or", "not", "in")
NUMBER = r"(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


class Token(NamedTuple):
    kind: str  # name, word (not a known name), quoted, number, sign, unknown or end
    text: str


def tokenise(text: str, names: Collection[str]) -> Iterator[Token]:
    """A known name is recognised whole, even with spaces or brackets in it."""
    unusual = [
        name
        for name in names
        if name in text and not name.isidentifier() and not re.fullmatch(NUMBER, name)
    ]
    signs = [*SYNONYMS, "==", "!=", "<=", ">=", "+-", *"<>+-*/^%()[],"]
    pattern = (
        rf"`(?P<ticked>[^`]*)`|(?P<name>{_any_of(unusual)})(?!\w)|(?P<number>{NUMBER})"
        r"""|(?P<quoted>"[^"]*"|'[^']*'|“[^”]*”|‘[^’]*’)"""
        rf"|(?P<word>\w+)|(?P<sign>{_any_of(signs)})|(?P<unknown>\S)"
    )
    for match in re.finditer(pattern, text):
        kind = str(match.lastgroup)
        found = match[kind]
        if kind == "sign":
            yield Token(kind, SYNONYMS.get(found, found))
        elif kind == "quoted":
            yield Token(kind, found[1:-1])
        elif kind == "ticked" or (kind == "word" and found in names):
            yield Token("name", found)
        elif kind == "word" and found.lower() in KEYWORDS:
            yield Token("sign", found.lower())
        else:
            yield Token(kind, found)
    yield Token("end", "")


def _any_of(texts: Collection[str]) -> str:
    longest_first = sorted(filter(None, texts), key=len, reverse=True)
    return "|".join(map(re.escape, longest_first)) or "(?!)"
