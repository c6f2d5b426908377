"""A worker's end of the conversation with the `host` of a Python objective."""

from contextlib import suppress
from multiprocessing import Pipe
from subprocess import TimeoutExpired
from typing import Any

from orchestrator.execution.objective.logs import Log
from orchestrator.execution.objective.messages import Ending, Job, Report, Task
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
        if not self._family:
            self._start_host()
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
                kind, content = self._channel.recv()
            except EOFError, OSError:
                self._wait_for_exit(TICK_SECONDS)
            else:
                return self._read(kind, content, log)
        if (status := self._exit_status()) is None:
            return None
        self.end(log)
        return death("the objective's process", status)

    def proceed(self, go_on: bool) -> None:
        self._send(go_on)

    def end(self, log: Log) -> None:
        if not self._family:
            return
        if self._is_loaded and not self._is_busy:
            self._send(None)
            self._wait_for_exit(EXIT_SECONDS)
        super().end(log)
        self._channel.close()
        self._is_loaded = self._is_busy = False
        self._trials = 0

    def _start_host(self) -> None:
        self._channel, theirs = Pipe()
        with theirs:
            host = python_calling("orchestrator.execution.objective.child", "serve")
            descriptor = theirs.fileno()
            self._spawn([*host, str(descriptor)], {}, cwd=self.job.base, pass_fds=[descriptor])
        self._send((self.job.program, self.job.folder))

    def _read(self, kind: Any, content: Any, log: Log) -> Report | Ending | None:
        if kind == "report":
            return content
        if kind == "traps":
            self.may_trap_signals = True
            return None
        self._drain(log)
        self._is_busy = False
        if kind == "ready":
            self._is_loaded = True
            return Ending("answered")
        return Ending(kind, content) if kind == "answered" else Ending(kind, error=content)

    def _send(self, message: object) -> None:
        with suppress(OSError):  # the next poll finds out why it has gone
            self._channel.send(message)

    def _exit_status(self) -> int | None:
        assert self._family
        return self._family.leader.poll()

    def _wait_for_exit(self, seconds: float) -> None:
        assert self._family
        with suppress(TimeoutExpired):
            self._family.leader.wait(seconds)
