"""What a function passed from Python consists of: its code, and all that the code refers to."""

import functools
import inspect
import random
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from orchestrator.execution.objective.fingerprint import Fingerprint, digest
from orchestrator.execution.objective.fingerprint.sources import is_local

SCALARS = (bool, int, float, str)
GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator)


class Anatomy:
    def __init__(self, objective: Any) -> None:
        self.files: list[Path] = []  # of the user's modules
        self.definitions: list[Any] = []  # the user's functions and classes
        self.strings: set[str] = set()  # which may name programs that it calls
        self._seen: dict[int, Any] = {}
        self._values: list[Any] = []
        self.code = self._code_and_constants(objective)
        code = self.code.encode(errors="replace")
        self.fingerprint: Fingerprint = {
            "the function": digest(code),
            "the values that the function uses": self._digest_of_values(code),
        }

    def _code_and_constants(self, objective: Any) -> str:
        """Journals hold digests of exactly this text. All else waits in `_values`."""
        texts, waiting = [], [objective]
        while waiting:
            thing = waiting.pop()
            if isinstance(thing, SCALARS):
                texts.append(repr(thing))
                self.strings.add(str(thing))
            elif id(thing) not in self._seen:
                self._seen[id(thing)] = thing
                if inspect.isfunction(thing) and _is_users(thing):
                    texts.append(_code_text(thing.__code__))
                    waiting += _used_by(thing)
                else:
                    waiting += _wrapped_by(thing)
                self._values.append(thing)
        return "\n".join(texts)

    def _digest_of_values(self, code: bytes) -> str:
        """The code is not journalled, so it keeps the values from being guessed."""
        logs = {id(each) for thing in self._values for each in _logs_of(thing)}
        total, waiting = sha256(code), [each for each in self._values if id(each) not in logs]
        self._seen = {}
        while waiting:
            thing = waiting.pop()
            if thing is None or isinstance(thing, (*SCALARS, complex)):
                total.update(f"{thing!a},".encode())
            elif isinstance(thing, bytes | bytearray | memoryview):
                total.update(thing)
            elif id(thing) not in self._seen and id(thing) not in logs:
                # Whether equal tuples are one object differs from one process to the next.
                if not isinstance(thing, tuple | frozenset | np.dtype):
                    self._seen[id(thing)] = thing
                parts = self._parts_of(thing)
                total.update(f"{type(thing).__name__}[{len(parts)}]".encode())
                waiting += parts
        return total.hexdigest()[:16]

    def _parts_of(self, thing: Any) -> list[Any]:
        if isinstance(thing, ModuleType):
            self.files += filter(is_local, _file_of(thing))
            return [thing.__name__]
        if inspect.isfunction(thing) or inspect.isclass(thing):
            return self._parts_of_definition(thing)
        if isinstance(thing, staticmethod | classmethod):
            return [thing.__func__]
        if isinstance(thing, property):
            return [thing.fget]
        try:
            return _contents(thing)
        except Exception:  # it cannot be pickled, so the workers never get this one
            return []

    def _parts_of_definition(self, thing: Any) -> list[Any]:
        if not _is_users(thing):
            return [thing.__qualname__, getattr(thing, "__wrapped__", None)]
        self.definitions.append(thing)
        if inspect.isclass(thing):
            own = vars(thing).items()
            named = [v for n, v in own if not n.startswith(("__", "_abc")) or _is_written(v)]
            return [*thing.__bases__, *named]
        codes = _nested(thing.__code__)
        self.strings |= {each for code in codes for each in code.co_consts if type(each) is str}
        self.strings.discard(thing.__doc__ or "")
        return [_code_text(thing.__code__), thing.__kwdefaults__, vars(thing), *_used_by(thing)]


def _contents(thing: Any) -> list[Any]:
    """What pickling would save, less what differs between two processes that hold the same."""
    if isinstance(thing, GENERATORS):
        return []
    if type(thing) in (list, tuple):
        is_flat = all(type(each) in SCALARS for each in thing)
        return [ascii(thing)] if is_flat else list(thing)
    if isinstance(thing, dict):
        return [*thing, *thing.values()]
    if isinstance(thing, set | frozenset):
        return sorted(each if type(each) is str else _without_address(each) for each in thing)
    if isinstance(thing, np.ndarray) and not isinstance(thing, np.ma.MaskedArray):
        content = thing.tolist() if thing.dtype.hasobject else sha256(thing.tobytes()).digest()
        return [str(thing.dtype), thing.shape, content]
    if hasattr(thing, "columns") and hasattr(thing, "items"):  # a pandas table
        return [thing.index, *(part for column in thing.items() for part in column)]
    if hasattr(thing, "detach") and hasattr(thing, "cpu"):  # a PyTorch tensor
        return [thing.detach().cpu().double().numpy()]
    if hasattr(thing, "__array__") and not isinstance(thing, np.ndarray):
        return [np.asarray(thing)]
    reduced = thing.__reduce_ex__(4)
    if isinstance(reduced, str):
        return [reduced, getattr(thing, "__wrapped__", None)]
    return [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]


def _without_address(thing: Any) -> str:
    return re.sub(r" at 0x\w+", "", repr(thing))


def _logs_of(function: Any) -> Iterable[Any]:
    """Global lists that it only adds to, which grow when it is called by hand between runs."""
    if not (inspect.isfunction(function) and _is_users(function)):
        return []
    source = _code_text(function.__code__)
    names = set(re.findall(r"\b(\w+)\.append\(", source)) & function.__globals__.keys()
    unread = [name for name in names if not re.search(rf"\b{name}\b(?!\.append\()", source)]
    return [function.__globals__[name] for name in unread]


def _is_written(attribute: Any) -> bool:
    """A method such as `__call__`, unless Python made it, as it does for a dataclass."""
    return inspect.isfunction(attribute) and attribute.__name__ in ("__call__", "__init__")


def _file_of(module: ModuleType | None) -> list[Path]:
    file = getattr(module, "__file__", None) or ""
    return [Path(file)] if file.endswith(".py") and Path(file).is_file() else []


def _is_users(definition: Any) -> bool:
    name = definition.__module__ or ""
    if inspect.isclass(definition) and name != "__main__" and not _file_of(sys.modules.get(name)):
        return False  # built in, or compiled
    return all(map(is_local, _file_of(sys.modules.get(name))))


def _code_text(code: CodeType) -> str:
    with suppress(OSError):  # typed at a prompt, it has no source
        return inspect.getsource(code)
    constants = [
        _code_text(each) if inspect.iscode(each) else repr(each)
        for each in code.co_consts
        if not isinstance(each, frozenset)  # whose order differs between processes
    ]
    return f"{code.co_code.hex()} {code.co_names} {constants}"


def _nested(code: CodeType) -> list[CodeType]:
    codes = [code]
    for each in codes:
        codes += filter(inspect.iscode, each.co_consts)
    return codes


def _used_by(function: Any) -> list[Any]:
    used = [*(function.__defaults__ or ())]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            used.append(cell.cell_contents)
    names = [name for code in _nested(function.__code__) for name in code.co_names]
    return used + [function.__globals__[name] for name in names if name in function.__globals__]


def _wrapped_by(thing: Any) -> list[Any]:
    if isinstance(thing, functools.partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if inspect.ismethod(thing):
        return [thing.__func__]
    if inspect.isfunction(thing) or not callable(thing):
        return []
    kind = thing if inspect.isclass(thing) else type(thing)
    return [getattr(thing, "__wrapped__", None), *filter(inspect.isfunction, vars(kind).values())]
