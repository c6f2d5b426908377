"""The long-lived process in which a Python objective runs. The user's modules live only here.

May import: the messages, and nothing that is slow to load.
"""

import os
import pickle
import signal
import sys
import threading
import traceback
from multiprocessing.connection import Connection
from numbers import Real
from pathlib import Path

from orchestrator.execution.objective.child import loading
from orchestrator.execution.objective.child.surroundings import Surroundings
from orchestrator.execution.objective.messages import (
    Ending,
    Load,
    Loaded,
    Progress,
    Task,
    TrapsSignals,
)
from orchestrator.journal.folder import trial_folder
from orchestrator.spec.readings import plain
from orchestrator.spec.values.choices import as_given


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
        self._is_over = False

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
            if not self._is_over:
                self._channel.send(Progress([report]))
                self._is_over = not self._channel.recv()
            if self._is_over:
                raise Pruned

    def _close(self) -> bool:
        """Whether it was pruned. A thread that it leaves behind cannot report for the next."""
        with self._turn:
            was_pruned, self._is_over = self._is_over, True
        return was_pruned


def serve() -> None:
    """Load the objective, then answer tasks until the worker hangs up."""
    channel = Connection(int(sys.argv.pop()))
    os.set_inheritable(channel.fileno(), False)
    load: Load = channel.recv()
    try:
        objective = loading.load(load.function)
    except (Exception, SystemExit) as error:
        channel.send(_failure(error))
        return
    surroundings = Surroundings()
    loading.FrozenLoader.around_imports = surroundings.importing
    channel.send(Loaded())
    while task := channel.recv():
        trial = RunningTrial(task, load.folder, channel)
        ending = _attempt(objective, task, trial, surroundings, load.choices)
        if trial._close():  # even if it caught `Pruned`, and returned what it had
            ending = Ending("pruned")
        if signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
            channel.send(TrapsSignals())
        channel.send(ending)


def _attempt(
    objective: loading.Objective,
    task: Task,
    trial: RunningTrial,
    surroundings: Surroundings,
    choices: bytes,
) -> Ending:
    surroundings.seed(task.seed)
    try:
        try:
            # Objects are made anew, so that no trial gets an estimator that another has fitted.
            params = as_given(task.params, pickle.loads(choices)) if choices else task.params
            return Ending("answered", plain(objective(params, trial)))
        finally:
            surroundings.restore()
    except Pruned:
        return Ending("pruned")
    except KeyboardInterrupt:
        return Ending("lost", error="the objective was sent SIGINT")
    except BaseException as error:
        return _failure(error)


def _failure(error: BaseException) -> Ending:
    """Print the user's part of the traceback, and give it in one line."""
    shown = traceback.TracebackException.from_exception(error)
    ours = "<frozen", str(Path(__file__).parent)
    shown.stack[:] = [frame for frame in shown.stack if not frame.filename.startswith(ours)]
    print("".join(shown.format()), end="", file=sys.stderr)
    if isinstance(error, SystemExit):
        return Ending("failed", error=f"the objective called sys.exit({error.code!r})")
    name = type(error).__name__
    return Ending("failed", error=f"{name}: {shown}" if str(shown) else name)
