"""Curves to match, taken out of their files so that the settings hold them whole."""

import json
from pathlib import Path
from typing import Any

from orchestrator.errors import CampaignError, shown
from orchestrator.spec.fields import Mistake
from orchestrator.spec.misfit import MISFIT, Unmatched
from orchestrator.spec.model import Past, Spec
from orchestrator.spec.parsing.curves import CurveFile, pick_curve, read_columns
from orchestrator.tables.files import content_of


def with_curves_read(match: Any, base: Path, past: Past | None) -> Any:
    if not isinstance(match, dict):
        return match
    targets = {}
    for name, given in match.items():
        try:
            targets[name] = _read(str(name), given, base, past, list(map(str, match)))
        except CampaignError as error:
            raise Mistake(("match", name), str(error)) from None
    return targets


def _read(name: str, given: Any, base: Path, past: Past | None, names: list[str]) -> Any:
    if isinstance(given, Path) or hasattr(given, "columns") or _is_file_name(given):
        given = {"file": given}
    if not isinstance(given, dict) or "file" not in given or "values" in given:
        return given
    rest = {key: value for key, value in given.items() if key not in ("file", "column", "axis")}
    if isinstance(rest.get("se"), str):
        del rest["se"]
    table = given["file"]
    file = None if hasattr(table, "columns") else str(table)
    known = past.spec.match.get(name) if past and past.settings else None
    if file and known and known.file == file and not (base / file).exists():
        return known.model_dump(exclude_none=True) | rest
    content = content_of(file or table, base)
    columns = read_columns(content, Path(file or "the table").name)
    return pick_curve(columns, name, given, names) | rest | {"file": file}


def _is_file_name(given: Any) -> bool:
    try:
        float(given)
    except TypeError, ValueError:
        return isinstance(given, str)
    return False


def curve_file(name: str, spec: Spec) -> CurveFile:
    target, column = spec.match[name], spec.results[name].column if name in spec.results else None
    return CurveFile(name, column, target.axis, len(target.values or ()), list(spec.match))


def told_curve(name: str, text: str, spec: Spec) -> dict[str, Any]:
    """A trial's curve as a person gives it: a list in brackets, or the path of a file."""
    assert spec.fit
    try:
        is_list = text.startswith("[")
        found = {name: json.loads(text)} if is_list else curve_file(name, spec).read(Path(text))
        spec.fit.simulated(name, found)
    except Unmatched as why:
        raise CampaignError(str(why)) from None
    except ValueError, RecursionError:
        raise CampaignError(f"{name} is {shown(text)}. Write it as [0.5, 1.2].") from None
    return found


def check_targets(spec: Spec) -> None:
    if spec.misfit is False and spec.fit:
        message = "is false, but a curve or a standard error only counts in a misfit. Remove it."
        raise Mistake(("misfit",), message)
    if spec.misfit and not spec.match:
        raise Mistake(("misfit",), "needs targets to join. Give them under match.")
    for name, result in spec.results.items():
        if result.column and not (result.file and spec.fit and name in spec.fit.curves):
            message = "is for a curve under match that a command writes to a `file`. Remove it."
            raise Mistake(("results", name, "column"), message)
        if result.pattern and not result.file and spec.fit and name in spec.fit.curves:
            message = "needs a `file` to search, since the result is a curve. Add one."
            raise Mistake(("results", name, "pattern"), message)
    for name in spec.fit.targets if spec.fit else ():
        if name.casefold() in {MISFIT, *map(str.casefold, spec.parameters)}:
            raise Mistake(("match", name), "is already in use as a name. Choose another.")
