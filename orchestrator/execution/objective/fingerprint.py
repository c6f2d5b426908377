"""What an objective is made of, so that results of two versions are never mixed unannounced."""

import ast
import functools
import inspect
import os
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from orchestrator.errors import CampaignError
from orchestrator.execution.scheduling.recovery import last_to_work
from orchestrator.journal.state import CampaignState

SCALARS = (bool, int, float, str)


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]


def refuse_if_changed(state: CampaignState, fingerprint: dict[str, str]) -> None:
    before = state.run.get("fingerprint") or fingerprint
    if before == fingerprint or not last_to_work(state):
        return
    changed = [part for part in fingerprint | before if fingerprint.get(part) != before.get(part)]
    raise CampaignError(
        f"The objective has changed since the results so far were measured: {', '.join(changed)}."
        "\nIf they still hold, continue with --same-objective (in Python, same_objective=True)."
        "\nOtherwise start again with --fresh (fresh=True), which archives them."
    )


def module_files(name: str, search_path: Sequence[str]) -> list[Path]:
    """The source of a module and of the packages above it, found without running any of them."""
    files, places = [], list(search_path)
    for part in name.split("."):
        if not (found := PathFinder.find_spec(part, places)):
            break
        if found.origin and found.origin.endswith(".py"):
            files.append(Path(found.origin))
        places = list(found.submodule_search_locations or ())
    return files


def with_local_imports(files: Sequence[Path], search_path: Sequence[str]) -> dict[str, bytes]:
    """The content of these files, and of the user's own modules that they import, by path."""
    sources: dict[str, bytes] = {}
    waiting = list(files)
    while waiting:
        file = waiting.pop()
        if str(file) not in sources:
            sources[str(file)] = file.read_bytes()
            waiting += filter(is_local, _imports(file, sources[str(file)], search_path))
    return sources


def is_local(file: Path) -> bool:
    """The user's own, rather than installed or a part of this package."""
    return not (
        {"site-packages", "dist-packages"}.intersection(file.parts)
        or file.is_relative_to(sysconfig.get_path("stdlib"))
        or file.is_relative_to(Path(__file__).parents[2])
    )


def by_name(sources: dict[str, bytes], search_path: Sequence[str]) -> dict[str, str]:
    """Digests under names that stay the same when the project or its environment moves."""
    places = [Path(place) for place in search_path]

    def name(file: Path) -> str:
        holder = next((place for place in places if file.is_relative_to(place)), file.parent)
        return os.path.relpath(file, holder)

    return {name(Path(file)): digest(content) for file, content in sources.items()}


def describe(objective: Any) -> tuple[str, list[Path]]:
    """A callable's code with the functions and constants that it uses, and the user's modules."""
    texts, seen = [], set()
    files: list[Path] = []
    waiting = [objective]
    while waiting:
        thing = waiting.pop()
        if isinstance(thing, SCALARS):
            texts.append(repr(thing))
        elif id(thing) not in seen:
            seen.add(id(thing))
            if isinstance(thing, ModuleType):
                files += filter(is_local, _file_of(thing))
            elif inspect.isfunction(thing) and _is_users(thing):
                texts.append(_code_text(thing.__code__))
                waiting += _used_by(thing)
            else:
                waiting += _wrapped_by(thing)
    return "\n".join(texts), files


def _imports(file: Path, source: bytes, search_path: Sequence[str]) -> Iterator[Path]:
    try:
        nodes = ast.walk(ast.parse(source))
    except SyntaxError, ValueError:  # importing it will say so, with the line
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from module_files(alias.name, search_path)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(file.parents):
            places = [str(file.parents[node.level - 1])] if node.level else search_path
            for alias in node.names:
                yield from module_files(f"{node.module or ''}.{alias.name}".lstrip("."), places)


def _file_of(module: ModuleType | None) -> list[Path]:
    file = getattr(module, "__file__", None) or ""
    return [Path(file)] if file.endswith(".py") and Path(file).is_file() else []


def _is_users(function: Any) -> bool:
    return all(map(is_local, _file_of(sys.modules.get(function.__module__))))


def _code_text(code: CodeType) -> str:
    with suppress(OSError):  # typed at a prompt, it has no source
        return inspect.getsource(code)
    constants = [
        _code_text(each) if inspect.iscode(each) else repr(each)
        for each in code.co_consts
        if not isinstance(each, frozenset)  # whose order differs between processes
    ]
    return f"{code.co_code.hex()} {code.co_names} {constants}"


def _used_by(function: Any) -> list[Any]:
    used = [*(function.__defaults__ or ())]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            used.append(cell.cell_contents)
    codes = [function.__code__]
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
        used += [function.__globals__[n] for n in code.co_names if n in function.__globals__]
    return used


def _wrapped_by(thing: Any) -> list[Any]:
    if isinstance(thing, functools.partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if inspect.ismethod(thing):
        return [thing.__func__]
    if inspect.isfunction(thing) or not callable(thing):
        return []
    kind = thing if inspect.isclass(thing) else type(thing)
    return [getattr(thing, "__wrapped__", None), *filter(inspect.isfunction, vars(kind).values())]
