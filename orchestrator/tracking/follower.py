"""The mirror's process. What to mirror arrives on standard input, whose end tells it to finish."""

import gc
import json
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import psutil
from filelock import Timeout

from orchestrator.errors import RunError
from orchestrator.journal import folder as folders
from orchestrator.journal.folder import FILE_NAME
from orchestrator.journal.store import Store
from orchestrator.tracking.attachments import REPORT, stamp
from orchestrator.tracking.copier import PARENT, Copier
from orchestrator.tracking.destination import Destination
from orchestrator.tracking.problems import explain, refuse_folders
from orchestrator.tracking.progress import Noticeboard, Progress

if TYPE_CHECKING:
    from orchestrator.tracking.server import Server

POLL_SECONDS = 0.5
IDLE_SECONDS = 10.0  # then it ends, unless trials are running; the next write starts another
RETRY_SECONDS = 300.0  # the same, while MLflow cannot be written
MOST_DOUBLINGS = 5  # of the pause between tries
LOCK_WAIT_SECONDS = 0.3  # outwaits others who only look
NICENESS = 10


class Gone(BaseException):
    """The campaign was deleted or archived, and nothing is left to do."""


class Follower:
    def __init__(
        self, folder: Path, created: str, destination: Destination, dismissed: threading.Event
    ) -> None:
        self.folder, self.destination, self.dismissed = folder, destination, dismissed
        self.noticeboard = Noticeboard(folder, created, destination)
        self.inode = (folder / FILE_NAME).stat().st_ino
        self.store = Store(folder)
        if self.store.state.created != created:
            raise Gone
        self.copier: Copier | None = None
        self.progress = Progress()
        self.copied: object = None  # the `_look` that MLflow shows
        self.is_running = False
        self.is_in_doubt = False  # a request that was given up may yet be carried out
        self.furthest = 0

    def follow(self) -> None:
        # Writers start no mirror while the lock is held, so look once more after releasing it.
        while self._look() != self.copied and not self.progress.problem:
            with self.noticeboard.lock.acquire(LOCK_WAIT_SECONDS, poll_interval=0.01):
                self._attend()

    def _attend(self) -> None:
        failures, last_seen, last_change = 0, None, time.monotonic()
        while True:
            was_dismissed, furthest = self.dismissed.is_set(), self.furthest
            if (seen := self._look()) != last_seen or self.is_running:
                last_seen, last_change = seen, time.monotonic()
            self._forget_what_is_stale()
            if seen != self.copied or not self.copier:
                self._try_to_copy(seen)
            idle = time.monotonic() - last_change
            if not self.progress.problem:
                failures = 0
                if was_dismissed or idle > IDLE_SECONDS:
                    return
            elif self.furthest > furthest:
                failures = 0  # it fails now and then, but gets somewhere
            else:
                failures += 1
                if self.dismissed.is_set() or idle > RETRY_SECONDS:
                    return
            self._pause(2 ** min(failures, MOST_DOUBLINGS))

    def _forget_what_is_stale(self) -> None:
        if self.noticeboard.is_wiped():
            self.copier, self.progress = None, Progress()
        if self.copier and not self.copier.is_current():
            self.copier = None

    def _pause(self, polls: int) -> None:
        for _ in range(polls):
            if self.dismissed.wait(POLL_SECONDS) or self.noticeboard.is_wiped():
                return

    def _look(self) -> object:
        """Read the journal, and return something that changes whenever MLflow should."""
        self._check_journal()
        run = self.store.refresh().run
        self.is_running = bool(run) and not run.get("ended") and folders.is_running(self.folder)
        if self.is_running:
            _give_way()
        return self.store.state.last_record, self.is_running, stamp(self.folder / REPORT)

    def _check_journal(self) -> None:
        """Reading a moved journal could roll the next campaign's commit back into it."""
        with suppress(OSError):
            if (self.folder / FILE_NAME).stat().st_ino == self.inode:
                return
        raise Gone

    def _try_to_copy(self, seen: object) -> None:
        # A failure with an old connection may only mean that someone tidied MLflow up.
        for is_last_try in (False, True) if self.copier else (True,):
            try:
                for _ in self._copy():
                    self._post(steps=self.progress.steps + 1)
            except Exception as error:  # whatever MLflow's many backends raise
                self.copier, self.is_in_doubt = None, True
                if is_last_try:
                    self._post(problem=explain(error, self.destination))
            else:
                self.copied = seen
                parent = self.copier and self.copier.held[PARENT].id
                self._post(record=self.store.state.last_record, problem=None, parent_id=parent)
                return

    def _copy(self) -> Iterator[None]:
        if not self.copier:
            self._post(record=0)
            self.copier = Copier(self._connect(), self.store, self.folder)
            yield from self.copier.read_back()
            experiment_id = self.copier.server.experiment.experiment_id
            self._post(experiment_id=experiment_id, campaign_id=self.copier.campaign_id)
        yield from self.copier.catch_up(self.is_running)
        if self.is_in_doubt:
            self.copier, self.is_in_doubt = None, False
            yield from self._copy()

    def _connect(self) -> Server:
        refuse_folders(self.destination)
        gc.disable()  # an import makes no garbage, and looking for it is a fifth of the time
        from orchestrator.tracking.server import Server

        if self.destination.is_sql:
            from orchestrator.tracking.database import open_database
        gc.freeze()
        gc.enable()
        self._check_journal()  # or a folder that was deleted meanwhile would come back
        connect = open_database if self.destination.is_sql else Server
        return connect(self.destination, self.folder.parent / "mlartifacts")

    def _post(self, **changes: object) -> None:
        self._check_journal()
        if self.copier:
            changes["done"] = self.copier.done
            self.furthest = max(self.furthest, len(self.copier.held))
        self.progress = replace(self.progress, **changes)  # type: ignore[arg-type]
        self.noticeboard.post(self.progress)


def _give_way() -> None:
    """The cores belong to the workers."""
    us = psutil.Process()
    us.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS if psutil.WINDOWS else max(us.nice(), NICENESS))


def main() -> None:
    folder, created, destination = json.loads(sys.stdin.readline())
    dismissed = threading.Event()
    # MLflow does without it, as in its slim edition, and starts a quarter sooner.
    sys.modules["pandas"] = None  # type: ignore[assignment]

    def await_dismissal() -> None:
        sys.stdin.read()
        dismissed.set()

    threading.Thread(target=await_dismissal, daemon=True).start()
    with suppress(Gone, RunError, Timeout):  # Timeout: another process is at work
        Follower(Path(folder), created, Destination(**destination), dismissed).follow()
    os._exit(0)  # someone is waiting, and unloading MLflow is slow


if __name__ == "__main__":
    main()
