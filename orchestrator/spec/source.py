"""Settings from a campaign file or from Python, with errors that point into them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from orchestrator.errors import CampaignError, shown
from orchestrator.spec.fields import Location, Mistake
from orchestrator.spec.model import Past, Spec
from orchestrator.spec.parsing.validation import validate
from orchestrator.spec.parsing.yaml_reader import Document, YamlMistake
from orchestrator.spec.values.vectors import ELEMENT
from orchestrator.text import decode

LARGEST_FILE = 500_000  # bytes
SHORTHAND_KEY = {"budget": "trials", "strategy": "name", "tracking": "uri"}


@dataclass(frozen=True)
class Source:
    settings: dict[str, Any]
    base: Path  # relative paths start here
    file: Path | None = None
    document: Document | None = None
    overridden: list[Location] = field(default_factory=list)

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            with file.open("rb") as stream:
                content = stream.read(LARGEST_FILE + 1)
        except OSError as error:
            raise CampaignError(
                f"Cannot read {file}: {error.strerror}. "
                "Check the path, or write a campaign file with `orchestrator init`."
            ) from None
        if len(content) > LARGEST_FILE:
            raise CampaignError(
                f"{file} is past the limit of {LARGEST_FILE // 1000} kB for a campaign file. "
                "Put a long table in a candidates file."
            )
        try:
            document = Document(decode(content, file).replace("\N{NO-BREAK SPACE}", " "))
        except YamlMistake as mistake:
            raise CampaignError(f"{file}, line {mistake.line}: {mistake}") from None
        if not isinstance(document.data, dict):
            raise CampaignError(
                f"{file} is not a campaign file, which has keys such as parameters and minimize. "
                "`orchestrator init` writes an example."
            )
        return cls(document.data, file.resolve().parent, file, document)

    def changed(self, assignments: Sequence[str], keys: Mapping[str, Any]) -> Self:
        """With `KEY=VALUE` assignments (dotted keys, YAML values) and whole keys put in."""
        changes = [_parse_assignment(text) for text in assignments]
        for key, value in copied(dict(keys)).items():
            if value is not None:
                # A bare number of trials leaves the budget's other limits in force.
                is_trials = key == "budget" and not isinstance(value, dict)
                changes.append((("budget", "trials") if is_trials else (key,), value))
        settings = self.settings
        for location, value in changes:
            settings = _with_value(settings, location, value)
        overridden = [*self.overridden, *(location for location, _ in changes)]
        return replace(self, settings=settings, overridden=overridden)

    def validate(self, past: Past | None = None) -> Spec:
        """The settings of a new campaign, or an edit of one with a `past`."""
        with self.explained():
            return validate(self.settings, self.base, past)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a mistake into an error that names its file, line and keys."""
        try:
            yield
        except Mistake as mistake:
            location = mistake.location
            if location[:1] == ("parameters",) and location[1:]:
                location = ("parameters", self._as_written(location[1]), *location[2:])
            is_overridden = any(location[: len(each)] == each for each in self.overridden)
            place = "" if is_overridden or not self.file else str(self.file)
            if place and self.document and (line := self.document.line(location)):
                place += f", line {line}"
            keys = "".join(f" #{k + 1}" if isinstance(k, int) else f".{k}" for k in location)[1:]
            joint = " " if str(mistake).startswith(("is ", "has ", "needs ", "lists ")) else ": "
            message = f"{keys}{joint}{mistake}" if keys else str(mistake)
            raise CampaignError(f"{place}: {message}" if place else message) from None

    def _as_written(self, parameter: str | int) -> str | int:
        """An element's settings are those of its vector."""
        found, written = ELEMENT.fullmatch(str(parameter)), self.settings.get("parameters")
        return (
            found[1] if found and isinstance(written, dict) and found[1] in written else parameter
        )


def copied(value: Any) -> Any:
    """With dicts and lists of its own. Anything else, such as a table or a function, is shared."""
    if type(value) is dict:
        return {key: copied(each) for key, each in value.items()}
    return list(map(copied, value)) if type(value) is list else value


def _parse_assignment(text: str) -> tuple[Location, Any]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise CampaignError(
            f"--set {shown(text)} must be KEY=VALUE, such as parameters.C.max=100."
        )
    location = tuple(key.strip().split("."))
    try:
        return location, Document(value, location).data
    except YamlMistake as mistake:
        raise CampaignError(f"--set {key}: {mistake}") from None


def _with_value(settings: dict[str, Any], location: Location, value: Any) -> dict[str, Any]:
    key, rest = str(location[0]), location[1:]
    if not rest:
        return {**settings, key: value}
    inner = settings.get(key)
    if not isinstance(inner, dict):
        is_shorthand = key in SHORTHAND_KEY and not isinstance(inner, bool | None)
        inner = {SHORTHAND_KEY[key]: inner} if is_shorthand else {}
    return {**settings, key: _with_value(inner, rest, value)}
