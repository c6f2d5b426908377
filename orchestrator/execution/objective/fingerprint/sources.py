"""The user's own Python files that an objective imports, found without running any of them."""

import ast
import sysconfig
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from importlib.machinery import PathFinder
from pathlib import Path

from orchestrator.execution.objective.fingerprint import Fingerprint, digest

SECRET_FILES = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", ".pgpass", "kubeconfig"),
    *("secret", "secrets", "secret.*", "secrets.*", "credentials", "credentials.*"),
    *("token", "token.txt", "token.json", "auth_token", "*.p12", "*.pfx", "*.keytab"),
)


def module_files(name: str, search_path: Sequence[str]) -> list[Path]:
    """The source of a module and of the packages above it."""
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
            waiting += filter(is_local, imported_by(file, sources[str(file)], search_path))
    return sources


def is_local(file: Path) -> bool:
    """The user's own, rather than installed or a part of this package."""
    return not (
        {"site-packages", "dist-packages"}.intersection(file.parts)
        or file.is_relative_to(sysconfig.get_path("stdlib"))
        or file.is_relative_to(Path(__file__).parents[3])
    )


def by_name(sources: dict[str, bytes], search_path: Sequence[str]) -> Fingerprint:
    """Digests under names that stay the same when the project or its environment moves."""
    places = [Path(place) for place in search_path]

    def name(file: Path) -> str:
        holder = next((place for place in places if file.is_relative_to(place)), file.parent)
        return file.relative_to(holder, walk_up=True).as_posix()

    return {name(Path(file)): digest(content) for file, content in sources.items()}


def has_secret_name(file: Path) -> bool:
    names = (file.name.lower(), file.resolve().name.lower())
    return any(fnmatch(name, pattern) for name in names for pattern in SECRET_FILES)


def imported_by(file: Path, source: bytes, search_path: Sequence[str]) -> Iterator[Path]:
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
