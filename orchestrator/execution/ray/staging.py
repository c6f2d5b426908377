"""Workers on nodes that cannot see the campaign's folder: files go out, and output comes back."""

import fcntl
import math
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4

import ray
from filelock import FileLock
from ray.exceptions import RayError

from orchestrator.errors import CampaignError
from orchestrator.execution.objective import bundle
from orchestrator.execution.objective.evaluator import Evaluator
from orchestrator.execution.objective.logs import Log
from orchestrator.execution.objective.messages import (
    Ending,
    Job,
    Progress,
    Task,
    log_file,
)
from orchestrator.execution.ray.internals import session_folder
from orchestrator.journal.folder import trial_folder

BEACON = "beacon"  # a file that names the run, for workers to see if they share the disk
LOG_SECONDS = 2.0  # how often a running trial's output is sent
MOST_RETURNED_BYTES = 200_000_000  # of one trial's folder

type Files = dict[str, bytes]  # by their paths in a trial's folder


class Stager:
    """The coordinator's side. Its methods are called on threads that schedule nothing."""

    def __init__(self, job: Job) -> None:
        self._job, self._packing = job, Lock()
        self._packed: Any = None

    @contextmanager
    def announced(self) -> Iterator[str]:
        """Yields a name for the run."""
        run, beacon = uuid4().hex, self._job.folder / BEACON
        with suppress(OSError):  # a full disk is the journal's to report
            beacon.write_text(run, "ascii")
        try:
            yield run
        finally:
            beacon.unlink(missing_ok=True)

    def project(self) -> Any:
        """A reference to the user's files, packed when first wanted, or else why there is none."""
        with self._packing:
            if self._packed is None:
                try:
                    packed = bundle.pack(self._job, bundle.passwords_in(self._job.secrets))
                    self._packed = ray.put(packed.archive)
                except CampaignError as error:
                    self._packed = str(error)
            return self._packed

    def receive(self, name: str, output: bytes, files: Files) -> None:
        Log(log_file(self._job.folder, name)).write(output)
        for path, content in files.items():
            target = trial_folder(self._job.folder, name) / path
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)


def evaluator_here(
    job: Job, run: str, coordinator: Any, is_interrupted: Callable[[], bool]
) -> Evaluator | StagedEvaluator:
    with suppress(OSError):
        if job.base.is_dir() and (job.folder / BEACON).read_text("ascii") == run:
            return Evaluator(job, is_interrupted)
    return StagedEvaluator(job, run, coordinator, is_interrupted)


class StagedEvaluator:
    """An evaluator that works in a copy of the user's files, which a node's workers share."""

    def __init__(
        self, job: Job, run: str, coordinator: Any, is_interrupted: Callable[[], bool]
    ) -> None:
        self._coordinator, self._is_interrupted = coordinator, is_interrupted
        self._home = session_folder() / f"orchestrator-{run}"
        self._home.mkdir(mode=0o700, exist_ok=True)
        self._presence = (self._home / "workers").open("a")
        fcntl.flock(self._presence, fcntl.LOCK_SH)
        self._project, self._job = self._home / "project", job
        self._unpacked = self._home / "unpacked"  # an empty file, made after all the others
        self._evaluator: Evaluator | None = None
        self._name, self._log_due = "start", math.inf

    def load(self) -> Ending:
        try:
            with FileLock(self._home / "unpacking"):
                if not self._unpacked.exists():
                    self._fetch()
        except (CampaignError, OSError) as problem:
            return Ending("unusable", error=f"This node cannot see {self._job.base}. {problem}")
        job = bundle.relocated(self._job, self._project, self._home)
        self._evaluator = Evaluator(job, self._keep_watch)
        return self._evaluator.load()

    def start(self, task: Task, patience: float) -> Progress | Ending:
        assert self._evaluator
        self._name, self._log_due = task.name, time.monotonic() + LOG_SECONDS
        return self._sent_ahead(self._evaluator.start(task, patience))

    def proceed(self, go_on: bool) -> Progress | Ending:
        assert self._evaluator
        return self._sent_ahead(self._evaluator.proceed(go_on))

    def close(self) -> None:
        """The last worker to leave removes the copy, but for what the objective wrote in it."""
        if self._evaluator:
            self._evaluator.close()
        with self._presence, suppress(OSError):
            fcntl.flock(self._presence, fcntl.LOCK_EX | fcntl.LOCK_NB)
            unpacked = self._unpacked.stat().st_ctime_ns
            self._unpacked.unlink()
            for path in self._project.rglob("*"):
                if path.is_file() and path.stat().st_ctime_ns <= unpacked:
                    path.unlink()

    def _fetch(self) -> None:
        project = ray.get(self._coordinator.project.remote())
        if isinstance(project, str):
            raise CampaignError(project)
        bundle.unpack(ray.get(project), self._project)
        self._unpacked.touch()

    def _keep_watch(self) -> bool:
        """The evaluator asks many times a second whether it is interrupted."""
        if time.monotonic() > self._log_due:
            self._send({})
        return self._is_interrupted()

    def _sent_ahead(self, reply: Progress | Ending) -> Progress | Ending:
        """Files arrive before the result is journalled, so the mirror never misses them."""
        if isinstance(reply, Progress):
            return reply
        if reply.kind in ("lost", "interrupted", "no_space"):
            self._send({})  # the folder stays, for the next attempt to find its checkpoints
            return reply
        folder = trial_folder(self._home, self._name)
        files, left = _read(folder, self._job.artifacts)
        if left:
            limit = f"{MOST_RETURNED_BYTES // 10**6} MB"
            notice = f"[past the limit of {limit}, so left in {folder}: {', '.join(left[:10])}]\n"
            Log(log_file(self._home, self._name)).write(os.fsencode(notice))
        if self._send(files) and not left:
            shutil.rmtree(folder, ignore_errors=True)
        return reply

    def _send(self, files: Files) -> bool:
        self._log_due = time.monotonic() + LOG_SECONDS
        log, output = log_file(self._home, self._name), b""
        with suppress(FileNotFoundError):
            output = log.read_bytes()
            log.unlink()
        with suppress(RayError):  # the result matters more, and the files stay on this node
            if output or files:
                ray.get(self._coordinator.receive.remote(self._name, output, files))
            return True
        return False


def _read(folder: Path, artifacts: Sequence[str]) -> tuple[Files, list[str]]:
    """As much of a trial's folder as may be sent, artifacts first, and the names of the rest."""
    files, left, room = {}, [], MOST_RETURNED_BYTES
    paths = {str(p.relative_to(folder)): p for p in folder.rglob("*") if _is_own_file(p, folder)}
    for name in sorted(paths, key=lambda name: not any(fnmatch(name, a) for a in artifacts)):
        path = paths[name]
        with suppress(OSError):
            if path.stat().st_size <= room:
                files[name] = path.read_bytes()
                room -= len(files[name])
        if name not in files:
            left.append(name)
    return files, left


def _is_own_file(path: Path, folder: Path) -> bool:
    return path.is_file() and path.resolve().is_relative_to(folder.resolve())
