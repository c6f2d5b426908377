"""Ending a process together with everything that it started, whatever happens to its owner."""

import os
import secrets
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

IS_SUPPORTED = sys.platform != "win32" and hasattr(signal, "SIGKILL")
# A tree's mark is inherited even by a process that leaves its parent and its session. One that
# drops its variables too still has it as its limit on file locks, which Linux does not enforce.
MARK = "ORCHESTRATOR_PROCESS_TREE"
MARKED_LIMIT: int | None = getattr(psutil, "RLIMIT_LOCKS", None)
_SPAWNING = threading.Lock()
GRACE_SECONDS = 3.0  # between TERM and KILL

# It remembers the last line it was sent, and acts when its owner's end of the pipe closes. It runs
# in the background because Ray kills a dying worker's direct children.
GUARD_SCRIPT = """
trap '' HUP INT TERM
exec 3<&0
{
    while read -r new_mark new_leader <&3; do mark=$new_mark leader=$new_leader; done
    [ -n "$leader" ] && kill -KILL "-$leader"
    [ -n "$mark" ] && exec "$@" "$mark" "${leader:--1}"
} &
"""


def python_calling(module: str, function: str) -> list[str]:
    """A command line that calls one of our functions, with the working directory off the path."""
    root = str(Path(__file__).parents[3])
    code = f"import sys; sys.path.append({root!r}); from {module} import {function}; {function}()"
    return [sys.executable, "-P", "-u", "-c", code]


class Guard:
    """A shell that outlives this process, and then kills the process tree that it was watching."""

    def __init__(self) -> None:
        shell = subprocess.Popen(
            ["/bin/sh", "-c", GUARD_SCRIPT, "guard", *python_calling(__name__, "kill_orphans")],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        assert shell.stdin
        self._lifeline = shell.stdin
        shell.wait()

    def watch(self, mark: str = "", leader: int | str = "") -> None:
        with suppress(BrokenPipeError):  # someone killed the guard, which need not end the trial
            self._lifeline.write(f"{mark} {leader}\n".encode())

    def close(self) -> None:
        self._lifeline.close()


class ProcessTree:
    """A child process in a session of its own, with no input, and all its descendants."""

    def __init__(
        self, arguments: Sequence[str], env: Mapping[str, str], guard: Guard, **options: Any
    ) -> None:
        self._guard, self._mark = guard, str(secrets.randbits(62))
        guard.watch(self._mark)
        with _handing_down(self._mark):
            self.leader = subprocess.Popen(
                arguments,
                env={**env, MARK: self._mark},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                **options,
            )
        guard.watch(self._mark, self.leader.pid)

    def members(self) -> list[psutil.Process]:
        return _members(self._mark, self.leader.pid)

    def end(self, *, at_once: bool = False) -> None:
        """Send TERM to whoever is left, and KILL to those who outstay the grace."""
        if members := self.members():
            if not at_once:
                _send(signal.SIGTERM, members)
                _wait(members)
            _kill_all(self._mark, self.leader.pid, members)
        self.leader.wait()
        self._guard.watch()


@contextmanager
def _handing_down(mark: str) -> Iterator[None]:
    """Put this process, for a moment, in the state that a child should inherit."""
    with _SPAWNING, ExitStack() as stack:
        # Ray starts workers with SIGINT blocked.
        blocked = signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
        stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, blocked)
        if MARKED_LIMIT is not None:
            with suppress(psutil.Error, OSError, ValueError):  # there is a lower hard limit
                own = psutil.Process()
                soft, hard = own.rlimit(MARKED_LIMIT)
                own.rlimit(MARKED_LIMIT, (int(mark), hard))
                stack.callback(own.rlimit, MARKED_LIMIT, (soft, hard))
        yield


def kill_orphans() -> None:
    """The guard's last act. There is no grace, since a new attempt may already be starting."""
    mark, leader = sys.argv[1:]
    _kill_all(mark, int(leader), [])


def _kill_all(mark: str, session: int, known: list[psutil.Process]) -> None:
    for _ in range(5):  # a process may fork between being listed and being killed
        members = {*_members(mark, session), *filter(_is_alive, known)}
        if not members:
            return
        _send(signal.SIGKILL, list(members))
        _wait(list(members))


def _members(mark: str, session: int) -> list[psutil.Process]:
    members = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if os.getsid(pid) == session or _is_marked(process, mark):
                members.add(process)
    for member in list(members):
        with suppress(psutil.Error):
            members.update(member.children(recursive=True))
    return list(filter(_is_alive, members))


def _is_marked(process: psutil.Process, mark: str) -> bool:
    has_limit = MARKED_LIMIT is not None and process.rlimit(MARKED_LIMIT)[0] == int(mark)
    return has_limit or process.environ().get(MARK) == mark


def _send(number: int, processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def _wait(processes: list[psutil.Process]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.01)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
