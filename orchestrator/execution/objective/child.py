"""The long-lived process in which a Python objective runs. The user's modules live only here."""

import inspect
import os
import pickle
import random
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from importlib import import_module, machinery, util
from multiprocessing.connection import Connection
from numbers import Real
from operator import attrgetter
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from orchestrator.execution.objective.messages import (
    Ending,
    Function,
    Load,
    Loaded,
    Progress,
    Task,
    TrapsSignals,
    trial_folder,
)
from orchestrator.spec.readings import plain

type Objective = Callable[..., Any]


class Pruned(BaseException):
    """Raised by `report` to end a trial early. `except Exception` does not swallow it."""


class RunningTrial:
    """An objective's second argument."""

    def __init__(self, task: Task, folder: Path, channel: Connection) -> None:
        self.id = task.id
        self.seed = task.seed
        self.batch = task.batch  # the examples to evaluate on, or None for all of them
        self._task, self._folder, self._channel = task, folder, channel
        self._turn = threading.Lock()

    @property
    def dir(self) -> Path:
        """This trial's own folder. It is kept across retries, so checkpoints belong here."""
        path = trial_folder(self._folder, self._task.name)
        path.mkdir(parents=True, exist_ok=True)
        return path

    def report(self, step: float, **metrics: float) -> None:
        """Record progress. Under `early_stopping` this may end the trial."""
        report = plain({**metrics, "step": step})
        for name, value in report.items():
            if not isinstance(value, Real):
                raise TypeError(f"trial.report: {name} is {value!r}, but must be a number")
        with self._turn:
            self._channel.send(Progress([report]))
            if not self._channel.recv():
                raise Pruned


def serve() -> None:
    """Load the objective, then answer tasks until the worker hangs up."""
    channel = Connection(int(sys.argv.pop()))
    os.set_inheritable(channel.fileno(), False)
    load: Load = channel.recv()
    try:
        call = _with_trial(_load(load.function))
    except (Exception, SystemExit) as error:
        channel.send(Ending("failed", error=_explain(error)))
        return
    channel.send(Loaded())
    while task := channel.recv():
        _seed(task.seed)
        try:
            answer = call(task.params, RunningTrial(task, load.folder, channel))
            reply = Ending("answered", plain(answer))
        except Pruned:
            reply = Ending("pruned")
        except KeyboardInterrupt:
            reply = Ending("lost", error="the objective was sent SIGINT")
        except BaseException as error:
            reply = Ending("failed", error=_explain(error))
        _end_mlflow_runs()
        if signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
            channel.send(TrapsSignals())
        channel.send(reply)


def _load(function: Function) -> Objective:
    sys.path[:] = dict.fromkeys([*function.search_path, *sys.path])
    _freeze(function.sources)
    if function.pickled:
        return pickle.loads(function.pickled)
    module = _import_file(function.file) if function.file else import_module(function.module or "")
    objective = attrgetter(function.name)(module)
    if not callable(objective):
        raise TypeError(f"{function.name} is not a function")
    return objective


def _import_file(path: Path) -> ModuleType:
    # Its own name lets multiprocessing find it again, unless that name is taken (random.py).
    name = f"_{path.stem}" if path.stem in sys.modules else path.stem
    found = util.spec_from_file_location(name, path, loader=_FrozenLoader(name, str(path)))
    assert found and found.loader
    module = sys.modules[name] = util.module_from_spec(found)
    found.loader.exec_module(module)
    return module


class _FrozenLoader(machinery.SourceFileLoader):
    """Serves the code as it was when the run began, so that an edit cannot mix two versions."""

    sources: dict[str, bytes]

    def get_code(self, fullname: str) -> CodeType | None:
        if self.path in self.sources:
            return self.source_to_code(self.sources[self.path], self.path)
        return super().get_code(fullname)


def _freeze(sources: dict[str, bytes]) -> None:
    _FrozenLoader.sources = sources
    hook = machinery.FileFinder.path_hook(
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (_FrozenLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )
    sys.path_hooks.insert(0, hook)
    sys.path_importer_cache.clear()


def _with_trial(objective: Objective) -> Objective:
    """A second argument that has a default is left alone, unless it is called `trial`."""
    others = list(inspect.signature(objective).parameters.values())[1:]
    if any(each.name == "trial" and each.kind != each.POSITIONAL_ONLY for each in others):
        return lambda params, trial: objective(params, trial=trial)
    if any(each.default is each.empty and each.kind < each.VAR_POSITIONAL for each in others):
        return objective
    return lambda params, trial: objective(params)


def _seed(seed: int) -> None:
    """Otherwise every worker would draw the same numbers after a `seed(0)` at import."""
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)


def _end_mlflow_runs() -> None:
    """A run that the objective left open would collect the next trial's logs."""
    while (mlflow := sys.modules.get("mlflow")) and mlflow.active_run():
        mlflow.end_run()


def _explain(error: BaseException) -> str:
    """Print the user's part of the traceback, and return it in one line."""
    shown = traceback.TracebackException.from_exception(error)
    shown.stack[:] = [f for f in shown.stack if not f.filename.startswith(("<frozen", __file__))]
    print("".join(shown.format()), end="", file=sys.stderr)
    if isinstance(error, SystemExit):
        return f"the objective called sys.exit({error.code!r})"
    return f"{type(error).__name__}: {shown}" if str(shown) else type(error).__name__
