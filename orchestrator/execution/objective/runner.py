"""What running a function and running a command have in common: a child process to listen to."""

import os
import select
import signal
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from orchestrator.execution.objective import exhaustion
from orchestrator.execution.objective.fingerprint import digest_of
from orchestrator.execution.objective.logs import Lines, Log, redactor_for
from orchestrator.execution.objective.messages import Ending, Job, Report, Task
from orchestrator.execution.objective.process_tree import Guard, ProcessTree
from orchestrator.execution.objective.spool import Spool

TICK_SECONDS = 0.05
PIECE_BYTES = 65_536
MOST_PIECES_LEFT = 32  # more than a pipe holds, yet a bound if a descendant keeps printing
WITHHELD = ("RAY_AUTH_TOKEN", "MLFLOW_RUN_ID")
SHUTDOWN_SIGNALS = ("SIGTERM", "SIGHUP", "SIGINT")


class Unusable(Exception):
    """No trial can be run here, through no fault of its point."""


class Runner(ABC):
    may_trap_signals = True  # whether an answer could be the objective's reaction to a shutdown

    def __init__(self, job: Job, guard: Guard) -> None:
        self.job = job
        self.redactor = redactor_for(job)
        self._guard = guard
        self._verified: dict[Path, tuple[int, int]] = {}
        self._env = {n: v for n, v in os.environ.items() if n not in WITHHELD} | job.env
        self.spool = Spool(job.folder, self.redactor)
        if job.is_spooled:
            self._env = self.spool.environment(self._env)
        self._tree: ProcessTree | None = None
        self._streams: dict[int, Lines] = {}

    @abstractmethod
    def prepare(self, log: Log) -> Ending | None:
        """Move towards being able to `begin`. An `answered` ending means that it now can."""

    @abstractmethod
    def begin(self, task: Task) -> None: ...

    @abstractmethod
    def poll(self, log: Log) -> Report | Ending | None:
        """Wait briefly for news. A report is answered by `proceed` before the next poll."""

    @abstractmethod
    def proceed(self, go_on: bool) -> None: ...

    def verify_files(self) -> None:
        for path, digest in self.job.watched.items():
            status = path.stat()
            if self._verified.get(path) != (status.st_size, status.st_mtime_ns):
                if digest_of(path) != digest:
                    raise Unusable(
                        f"{path} was edited during the run, and results must not be mixed."
                    )
                self._verified[path] = status.st_size, status.st_mtime_ns

    def end_if_out_of_memory(self, log: Log) -> Ending | None:
        """Only a trial that holds most of the memory is to blame for its running out."""
        memory = exhaustion.memory()
        if not self._tree or memory.free_share > exhaustion.LEAST_FREE_SHARE:
            return None
        held = sum(map(exhaustion.private_bytes, self._tree.members()))
        if held < memory.total / 2:
            return None
        self._tree.end(at_once=True)
        self.end(log)
        amounts = f"{held / 1e9:.3g} GB of the {memory.total / 1e9:.3g} GB that there is"
        return Ending("failed", error=f"out of memory: it had taken {amounts}")

    def end(self, log: Log) -> None:
        """End the child and its descendants, and keep their last words."""
        if tree := self._tree:
            tree.end()
            self._drain(log)
            self._tree, self._streams = None, {}
            with tree.leader:
                pass  # which closes its pipes

    def _spawn(self, arguments: Sequence[str], env: dict[str, str], **options: Any) -> None:
        self._tree = ProcessTree(arguments, self._env | env, self._guard, **options)
        exhaustion.volunteer_for_the_oom_killer(self._tree.leader.pid)
        stdout, stderr = self._tree.leader.stdout, self._tree.leader.stderr
        assert stdout and stderr
        self._stdout = stdout.fileno()
        self._streams = {stdout.fileno(): Lines(), stderr.fileno(): Lines()}

    def _listen(self, log: Log, *others: int, seconds: float = TICK_SECONDS) -> list[int]:
        """Log what is printed. Returns the descriptors that had something to read."""
        poller = select.poll()
        for descriptor in (*self._streams, *others):
            poller.register(descriptor, select.POLLIN)
        ready = [descriptor for descriptor, _ in poller.poll(seconds * 1000)]
        for stream in self._streams.keys() & ready:
            piece = os.read(stream, PIECE_BYTES)
            lines = (
                self._streams[stream].take(piece) if piece else self._streams.pop(stream).flush()
            )
            self._heard(stream, lines, log)
        return ready

    def _drain(self, log: Log) -> None:
        for _ in range(MOST_PIECES_LEFT):
            if not self._listen(log, seconds=0):
                break
        for stream, lines in self._streams.items():
            self._heard(stream, lines.flush(), log)

    def _heard(self, stream: int, lines: bytes, log: Log) -> None:
        log.write(lines)


def death(what: str, status: int) -> Ending:
    """The ending of a child that exited, or was killed, when it should not have."""
    if status >= 0:
        return Ending("failed", error=f"{what} exited with status {status}")
    names = {each.value: each.name for each in signal.Signals}
    name = names.get(-status, f"signal {-status}")
    error = f"{what} was killed by {name}{', perhaps for lack of memory' * (name == 'SIGKILL')}"
    return Ending("lost" if name in SHUTDOWN_SIGNALS else "failed", error=error)
