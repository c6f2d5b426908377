"""The programs and settings that a script names, found by reading it.

Trials may write files beside the campaign file, and that must not count as a change. So a file
that is merely named counts only if it is a program, or settings that a shell script names.
"""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from orchestrator.execution.objective.fingerprint import sources

PROGRAMS = {
    *(".py", ".sh", ".bash", ".zsh", ".r", ".jl", ".m", ".awk", ".pl", ".rb", ".js", ".mjs"),
    *(".ts", ".lua", ".tcl", ".jar", ".c", ".cc", ".cpp", ".cu", ".h", ".f", ".f90", ".so"),
}
SETTINGS = {".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".nml", ".in", ".inp"}
OUTPUTS = {".log", ".out", ".err", ".lock", ".pid"}
EXECUTABLE_STARTS = (b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
LARGEST_SCRIPT = 1_000_000  # bytes
OUTPUT_FLAG = r"-o|--(?:out|output|log|cache|save)(?:[-_](?:file|path|to))?|--logfile|--outfile"
_WRITTEN = re.compile(
    rf"(?:>|(?<!\S)(?:tee(?: -a)?|touch|{OUTPUT_FLAG})[ =]|(?<!\S)(?:cp|mv) [^\n;&|]* ) *"
    r"(?:\$\([^)\n]*\)|[^\s;&|])*"
)
_WRITING = re.compile(r"""write_(?:text|bytes)|["'](?:[wax]b?|-o)["']| -o |\bcopy\w*\(""")
_COMMENT = re.compile(r"(?<!\S)#.*")
_NAME_WITH_SPACES = re.compile(r"""[/"']([\w./+-]+ [\w./ +-]+)["']""")
_MODULE = re.compile(r"(?<!\S)-m +([\w.]+)")


def is_output(argument: str, before: str) -> bool:
    return Path(argument).suffix in OUTPUTS or bool(re.fullmatch(OUTPUT_FLAG, before))


def called_by(files: Iterable[Path], texts: Iterable[str], base: Path) -> set[Path]:
    """The files that these files and lines of shell name, and those that they name in turn."""
    waiting = [*files, *(path for text in texts for path in _in_shell(text, [base]))]
    found: set[Path] = set()
    while waiting:
        if (file := Path(os.path.normpath(waiting.pop()))) not in found:
            found.add(file)
            with suppress(OSError):
                waiting += _in_file(file, base)
    return found


def named_in(strings: Iterable[str], code: str, places: list[Path]) -> list[Path]:
    """The programs among the strings of Python code, apart from those that it writes."""
    names = _names("\n".join(f"'{each}'" for each in strings))
    writing = "\n".join(filter(_WRITING.search, code.splitlines()))
    words = set(re.findall(r"\w+", writing))
    given = [value for name, value in re.findall(r"(?m)^\s*(\w+) *= (.*)", code) if name in words]
    written = set(_existing(_names("\n".join([writing, *given])), places))
    return [path for path in _existing(names, places) if path not in written and _is_program(path)]


def _in_file(file: Path, base: Path) -> list[Path]:
    if file.stat().st_size > LARGEST_SCRIPT or not _is_program(file):
        return []
    content, places = file.read_bytes(), [file.parent, base]
    if b"\0" in content:
        return []
    first_line = content.partition(b"\n")[0]
    if file.suffix == ".py" or re.match(rb"#!.*python", first_line):
        imported = sources.imported_by(file, content, list(map(str, places)))
        named = named_in(_strings(content), os.fsdecode(content), places)
        return [*filter(sources.is_local, imported), *named]
    named = _in_shell(os.fsdecode(content), places)
    is_shell = file.suffix.endswith("sh") or re.match(rb"#!.*sh\b", first_line)
    return named if is_shell else list(filter(_is_program, named))


def _in_shell(text: str, places: list[Path]) -> list[Path]:
    text = _COMMENT.sub("", text)
    written = set(_existing(_names(" ".join(_WRITTEN.findall(text))), places))
    named = [path for path in _existing(_names(text), places) if path not in written]
    for module in _MODULE.findall(text):
        named += sources.module_files(f"{module}.__main__", list(map(str, places)))
    return [path for path in named if _is_program(path) or _is_settings(path)]


def _strings(source: bytes) -> Iterator[str]:
    """All but docstrings."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            for child in () if isinstance(node, ast.Expr) else ast.iter_child_nodes(node):
                if isinstance(child, ast.Constant) and isinstance(child.value, str):
                    yield child.value


def _names(text: str) -> set[str]:
    """With each shorter ending of a path, whose start may be a variable: $HERE/sim.py."""
    words = {*re.findall(r"[\w./+@-]+", text), *_NAME_WITH_SPACES.findall(text)}
    paths = [word.strip("/").split("/") for word in words]
    return {"/".join(parts[start:]) for parts in paths for start in range(len(parts))}


def _existing(names: set[str], places: list[Path]) -> list[Path]:
    """A folder that is named may be one that the script changes to."""
    folders = [path for path in _within(places, names) if os.path.isdir(path)]  # noqa: PTH112
    paths = _within({*places, *folders}, names)
    return [path for path in paths if os.path.isfile(path) and _is_own(path)]  # noqa: PTH113


def _within(folders: Iterable[Path], names: set[str]) -> set[Path]:
    """The paths that may exist, by one listing of each folder."""
    starts = {
        name: name.removeprefix("./").partition("/")[0] for name in names if name.strip("./")
    }
    paths = set()
    for folder in folders:
        with suppress(OSError):
            entries = {"..", *os.listdir(folder)}  # noqa: PTH208
            paths |= {folder / name for name, start in starts.items() if start in entries}
    return {Path(os.path.normpath(path)) for path in paths}


def _is_own(path: Path) -> bool:
    is_in_environment = (path.parent.parent / "pyvenv.cfg").exists()
    return sources.is_local(path) and not (is_in_environment or sources.has_secret_name(path))


def _is_program(path: Path) -> bool:
    return path.suffix.lower() in PROGRAMS or _start(path, 4).startswith(EXECUTABLE_STARTS)


def _is_settings(path: Path) -> bool:
    is_campaign = re.search(rb"(?m)^(minimize|maximize|match) *:", _start(path, LARGEST_SCRIPT))
    return path.suffix.lower() in SETTINGS and not is_campaign


def _start(path: Path, size: int) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(size)
    return b""
