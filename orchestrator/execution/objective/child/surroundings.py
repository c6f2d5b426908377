"""The state of the process that a trial may disturb, and that the next one must find as it was."""

import io
import multiprocessing
import os
import random
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

STREAMS = ("stdin", "stdout", "stderr")  # in the order of their descriptors


class Surroundings:
    """As they are once the objective has been imported."""

    def __init__(self) -> None:
        self._folder = Path.cwd()
        self._variables = dict(os.environb)
        self._mask = os.umask(0o077)
        os.umask(self._mask)
        self._descriptors = [os.dup(number) for number in range(len(STREAMS))]
        self._streams = {name: getattr(sys, name) for name in STREAMS}
        self._start_method = multiprocessing.get_start_method(allow_none=True)
        self._seed = 0
        self._is_importing = False

    def seed(self, seed: int) -> None:
        """Otherwise every worker would draw the same numbers after a `seed(0)` at import."""
        self._seed = seed
        random.seed(seed)
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed(seed)

    @contextmanager
    def importing(self, module: str) -> Iterator[None]:
        """A module that a trial imports runs only once, so the variables that it sets stay."""
        is_outermost, self._is_importing = not self._is_importing, True
        before = dict(os.environb) if is_outermost else {}
        try:
            yield
        finally:
            if is_outermost:
                self._is_importing = False
                self._variables |= os.environb.items() - before.items()
        if module == "numpy.random":
            sys.modules[module].seed(self._seed)

    def restore(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)
        _end_mlflow_runs()
        self._restore_streams()
        os.chdir(self._folder)
        os.umask(self._mask)
        multiprocessing.set_start_method(self._start_method, force=True)
        if dict(os.environb) != self._variables:
            os.environb.clear()
            os.environb.update(self._variables)

    def _restore_streams(self) -> None:
        for number, (name, stream) in enumerate(self._streams.items()):
            with suppress(Exception):  # whatever the trial has put there
                getattr(sys, name).flush()
            os.dup2(self._descriptors[number], number)
            setattr(sys, name, stream)  # dropping the trial's wrapper may close what it wrapped
            if _is_closed(stream):
                raw = io.FileIO(number, "w" if number else "r", closefd=False)
                stream = io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)
                self._streams[name] = stream
                setattr(sys, name, stream)
                setattr(sys, f"__{name}__", stream)


def _is_closed(stream: object) -> bool:
    try:
        return getattr(stream, "closed", False)
    except ValueError:  # its buffer was detached
        return True


def _end_mlflow_runs() -> None:
    """A run that the objective left open would collect the next trial's logs."""
    while (mlflow := sys.modules.get("mlflow")) and mlflow.active_run():
        mlflow.end_run()
    if getattr(mlflow, "get_active_model_id", bool)():  # new metrics would be linked to it
        sys.modules["mlflow"].clear_active_model()
