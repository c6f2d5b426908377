"""Loading the objective as it was when the run began, here and in any process that it starts."""

import inspect
import multiprocessing
import pickle
import sys
from annotationlib import Format
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib import import_module, machinery, util
from operator import attrgetter
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from orchestrator.execution.objective.messages import Function

type Objective = Callable[..., Any]


class FrozenLoader(machinery.SourceFileLoader):
    """Serves the code as it was when the run began, so that an edit cannot mix two versions."""

    sources: dict[str, bytes]
    around_imports: Callable[[str], AbstractContextManager[Any]] = nullcontext

    def get_code(self, fullname: str) -> CodeType | None:
        if self.path in self.sources:
            return self.source_to_code(self.sources[self.path], self.path)
        return super().get_code(fullname)

    def exec_module(self, module: ModuleType) -> None:
        with FrozenLoader.around_imports(module.__name__):
            super().exec_module(module)


@dataclass(frozen=True)
class _Inheritance:
    """Unpickled by each process that `multiprocessing` spawns, ahead of that process's work."""

    function: Function

    def __reduce__(self) -> tuple[Any, ...]:
        return _inherit, (self.function,)


def load(function: Function) -> Objective:
    """The objective, as a function of the parameters and the trial."""
    # `multiprocessing` has no public way to change its default and leave the choice open, or to
    # send something along to every process.
    private: Any = multiprocessing
    if sys.platform == "linux":  # a pool's workers then see the trial's globals
        private.context._default_context._default_context = multiprocessing.get_context("fork")
    private.current_process()._config["objective"] = _Inheritance(function)
    _freeze(function)
    if function.pickled:
        return _with_trial(_unpickle(function.pickled))
    module = _import_file(function.file) if function.file else import_module(function.module or "")
    objective = attrgetter(function.name)(module)
    if not callable(objective):
        raise TypeError(f"{function.name} is not a function")
    return _with_trial(objective)


def _inherit(function: Function) -> _Inheritance:
    _freeze(function)
    if function.pickled:
        _unpickle(function.pickled)
    return _Inheritance(function)


def _freeze(function: Function) -> None:
    sys.path[:] = dict.fromkeys([*function.search_path, *sys.path])
    FrozenLoader.sources = function.sources
    hook = machinery.FileFinder.path_hook(
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (FrozenLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )
    sys.path_hooks.insert(0, hook)
    sys.path_importer_cache.clear()


def _unpickle(pickled: bytes) -> Objective:
    """A script's functions and classes get their names back, by which a pool sends them on."""
    objective, named = pickle.loads(pickled)
    for each in named:
        module = sys.modules.setdefault(each.__module__, ModuleType(each.__module__))
        setattr(module, each.__name__, each)
    return objective


def _import_file(path: Path) -> ModuleType:
    # Its own name lets multiprocessing find it again, unless that name is taken (random.py).
    name = f"_{path.stem}" if path.stem in sys.modules else path.stem
    found = util.spec_from_file_location(name, path, loader=FrozenLoader(name, str(path)))
    assert found and found.loader
    module = sys.modules[name] = util.module_from_spec(found)
    found.loader.exec_module(module)
    return module


def _with_trial(objective: Objective) -> Objective:
    """A second argument that has a default is left alone, unless it is called `trial`."""
    signature = inspect.signature(objective, annotation_format=Format.FORWARDREF)
    others = list(signature.parameters.values())[1:]
    if any(each.name == "trial" and each.kind != each.POSITIONAL_ONLY for each in others):
        return lambda params, trial: objective(params, trial=trial)
    if any(each.default is each.empty and each.kind < each.VAR_POSITIONAL for each in others):
        return objective
    return lambda params, trial: objective(params)
