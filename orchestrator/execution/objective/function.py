"""A worker's end of the conversation with the `child` in which a Python objective runs."""

from contextlib import suppress
from multiprocessing import Pipe
from subprocess import TimeoutExpired

from orchestrator.execution.objective.logs import Log
from orchestrator.execution.objective.messages import (
    Ending,
    FromChild,
    Function,
    Job,
    Load,
    Loaded,
    Progress,
    Report,
    Task,
    ToChild,
    TrapsSignals,
)
from orchestrator.execution.objective.process_tree import Guard, python_calling
from orchestrator.execution.objective.runner import TICK_SECONDS, Runner, death

EXIT_SECONDS = 1.0  # for the objective's own exit handlers


class FunctionRunner(Runner):
    def __init__(self, job: Job, guard: Guard) -> None:
        super().__init__(job, guard)
        self._is_loaded = self._is_busy = False
        self._trials = 0

    def prepare(self, log: Log) -> Ending | None:
        is_worn = self._trials == self.job.restart_after
        if self._is_loaded and (is_worn or self._exit_status() is not None):
            self.end(log)
        if self._is_loaded:
            return Ending("answered")
        if not self._tree:
            self._start_child()
        news = self.poll(log)
        assert not isinstance(news, dict)
        return news

    def begin(self, task: Task) -> None:
        self._trials += 1
        self._is_busy, self.may_trap_signals = True, False
        self._send(task)

    def poll(self, log: Log) -> Report | Ending | None:
        if self._channel.fileno() in self._listen(log, self._channel.fileno()):
            try:
                message = self._channel.recv()
            except EOFError, OSError:
                self._wait_for_exit(TICK_SECONDS)
            else:
                return self._read(message, log)
        if (status := self._exit_status()) is None:
            return None
        self.end(log)
        return death("the objective's process", status)

    def proceed(self, go_on: bool) -> None:
        self._send(go_on)

    def end(self, log: Log) -> None:
        if not self._tree:
            return
        if self._is_loaded and not self._is_busy:
            self._send(None)
            self._wait_for_exit(EXIT_SECONDS)
        super().end(log)
        self._channel.close()
        self._is_loaded = self._is_busy = False
        self._trials = 0

    def _start_child(self) -> None:
        self._channel, theirs = Pipe()
        with theirs:
            child = python_calling("orchestrator.execution.objective.child", "serve")
            descriptor = theirs.fileno()
            self._spawn([*child, str(descriptor)], {}, cwd=self.job.base, pass_fds=[descriptor])
        assert isinstance(self.job.program, Function)
        self._send(Load(self.job.program, self.job.folder, self.job.choices))

    def _read(self, message: FromChild, log: Log) -> Report | Ending | None:
        match message:
            case Progress(reports):
                return reports[0]
            case TrapsSignals():
                self.may_trap_signals = True
                return None
            case Loaded():
                self._is_loaded = True
                message = Ending("answered")
        self._drain(log)
        self._is_busy = False
        return message

    def _send(self, message: ToChild) -> None:
        with suppress(OSError):  # the next poll finds out why it has gone
            self._channel.send(message)

    def _exit_status(self) -> int | None:
        assert self._tree
        return self._tree.leader.poll()

    def _wait_for_exit(self, seconds: float) -> None:
        assert self._tree
        with suppress(TimeoutExpired):
            self._tree.leader.wait(seconds)
