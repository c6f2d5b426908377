"""YAML 1.2 as plain data, with the line of every key and with labels kept as they were typed."""

import re
from itertools import pairwise
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from orchestrator.errors import shown
from orchestrator.spec.fields import Location

DEEPEST_NESTING = 20
MOST_NODES = 200_000  # counted with aliases expanded
ALWAYS_TEXT = {
    *("objective", "command", "templates", "artifacts", "files", "env", "tracking"),
    *("minimize", "maximize", "constraints"),
}
_NUMBER = re.compile(r"[-+]?((0|[1-9][\d_]{0,30})(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_CHEMICAL_NAME = re.compile(r"(\d+|[NOS])['′]*,(\d+|[NOS])['′]*[a-z]?(-|,|$)")


class YamlMistake(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class Document:
    """`data` is what the text says, as if it stood at `location` in a campaign file."""

    def __init__(self, text: str, location: Location = ()) -> None:
        self.lines: dict[Location, int] = {}
        self._nodes = 0
        root = _compose(text)
        self.data = None if root is None else self._convert(root, location)

    def line(self, location: Location) -> int | None:
        """The line of a key, or of the nearest key above it."""
        prefixes = (location[:length] for length in range(len(location), 0, -1))
        return next((self.lines[each] for each in prefixes if each in self.lines), None)

    def _convert(self, node: Node, location: Location) -> Any:
        self._nodes += 1
        if self._nodes > MOST_NODES or len(location) > DEEPEST_NESTING:
            raise YamlMistake(
                _line(node),
                f"with its aliases expanded the file is past the limit of {MOST_NODES:,} values "
                f"or {DEEPEST_NESTING} levels. Put a long table in a candidates file.",
            )
        if isinstance(node, MappingNode):
            return self._mapping(node, location)
        if isinstance(node, SequenceNode):
            self.lines |= {(*location, i): _line(item) for i, item in enumerate(node.value)}
            items = [self._convert(item, (*location, i)) for i, item in enumerate(node.value)]
            return _values(node, items) if location[2:] == ("values",) else items
        return _scalar(node, location)

    def _mapping(self, node: MappingNode, location: Location) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise YamlMistake(_line(key), 'a {{name}} needs quotes, as in "{{name}}".')
            if key.value == "<<":
                for source in value.value if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(source, MappingNode):
                        raise YamlMistake(_line(key), "<< can only merge a mapping.")
                    self._convert(source, (*location, "<<"))  # counts against the limits
                    merged = self._mapping(source, location) | merged
                continue
            if key.value in own:
                first = self.lines[(*location, key.value)]
                message = f"{shown(key.value)} is already given on line {first}. Remove one."
                raise YamlMistake(_line(key), message)
            self.lines[(*location, key.value)] = _line(key)
            own[key.value] = self._convert(value, (*location, key.value))
        return merged | own


def _compose(text: str) -> Node | None:
    parser = YAML(typ="safe", pure=True)
    parser.max_depth = DEEPEST_NESTING
    try:
        return parser.compose(text)
    except MaxDepthExceededError as error:
        message = f"nesting is past the limit of {DEEPEST_NESTING} levels. Flatten it."
        raise YamlMistake(error.problem_mark.line + 1, message) from None
    except MarkedYAMLError as error:
        mark = error.context_mark if "flow" in (error.context or "") else error.problem_mark
        hint = (
            "Indent with spaces, not tabs"
            if "\\t" in error.problem
            else ("Check the indentation and brackets, and quote text that holds a colon")
        )
        raise YamlMistake(mark.line + 1, f"not valid YAML: {error.problem}. {hint}.") from None
    except YAMLError as error:
        raise YamlMistake(1, f"not valid YAML: {str(error).splitlines()[0]}.") from None


def _line(node: Node) -> int:
    return node.start_mark.line + 1


def _scalar(node: Any, location: Location) -> Any:
    text = node.value
    is_free_text = len(location) > 1 and (location[0] in ALWAYS_TEXT or location[-1] == "unit")
    if node.style or (is_free_text and text):
        return text
    if node.tag.endswith(":null"):
        return None
    if node.tag.endswith(":bool"):
        return text.lower() == "true"
    if _NUMBER.fullmatch(text) and node.tag.endswith((":int", ":float")):
        return (
            int(text.replace("_", ""))
            if node.tag.endswith(":int")
            else float(text.replace("_", ""))
        )
    return text


def _values(node: SequenceNode, items: list[Any]) -> list[Any]:
    """A parameter's values. Among labels, only a plainly written number stays a number."""
    if not all(isinstance(each, ScalarNode) for each in node.value):
        return items
    _refuse_split_values(node)
    texts = [each.value for each in node.value]
    if all(type(item) in (int, float) for item in items):
        return items
    if any(isinstance(item, str) and re.fullmatch(r"0\d+", item) for item in items):
        return texts
    return [
        item if isinstance(item, bool) or text in (str(item), _exponent_form(text)) else text
        for item, text in zip(items, texts, strict=True)
    ]


def _exponent_form(text: str) -> str | None:
    return text if re.fullmatch(r"[\d.]+e-\d+", text) else None


def _refuse_split_values(node: SequenceNode) -> None:
    """In [1,4-dioxane, THF] or [0,5, 1,5] a comma is meant as part of a value."""
    neighbours = list(pairwise(node.value)) if node.flow_style else []
    tight = [
        (left, f"{left.value},{right.value}")
        for left, right in neighbours
        if right.start_mark.index == left.end_mark.index + 1 and not (left.style or right.style)
    ]
    for left, joined in tight:
        is_chemical = not joined.replace(",", "").isalnum() and _CHEMICAL_NAME.search(joined)
        if len(tight) < len(neighbours) or is_chemical:
            raise YamlMistake(
                _line(left),
                f"{shown(joined)} could be one value or two. Put it in quotes if it is one label, "
                "use a point in a number, or put a space after the comma if they are two.",
            )
