"""The caller's side of the mirror: start its process, and wait for it."""

import json
import logging
import os
import shlex
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from orchestrator.errors import CampaignError, RunError
from orchestrator.journal.folder import away_at, has_journal, locate
from orchestrator.journal.store import Store
from orchestrator.spec.model import Tracking
from orchestrator.spec.source import Source
from orchestrator.tracking.destination import (
    Destination,
    absolute_uri,
    private_environment,
    sqlite_uri,
)
from orchestrator.tracking.progress import Noticeboard, Progress

BRIEF_WAIT_SECONDS = 4.0
STALL_SECONDS = 60.0  # without any advance; a request that hangs fails well before this
LOOK_SECONDS = 0.02
CHECK_SECONDS = 1.0
MOST_RESTARTS = 2
DETACHED_ON_WINDOWS = 0x0000_0200 | 0x0800_0000  # CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW
log = logging.getLogger("orchestrator")


class Mirror:
    """Keeps MLflow in step with a campaign, and never fails the call that wrote to it."""

    def __init__(
        self, store: Store, folder: Path, source: Source, tracking: Tracking | None
    ) -> None:
        """`tracking` is as it was given, with the credentials that the journal lacks."""
        self._store, self._folder, self._source, self._given = store, folder, source, tracking
        self._feed: Feed | None = None
        self._is_nudged = False
        self._next_check = 0.0
        self._warned_of: str | None = None

    def nudge(self) -> None:
        """See that a process is following the journal."""
        if not self._is_nudged:
            self._feed, self._is_nudged = self._new_feed(), True
        if self._feed is None:
            return
        with suppress(OSError):  # waiting tries again, and reports it
            self._feed.start()
        if time.monotonic() > self._next_check:
            self._next_check = time.monotonic() + CHECK_SECONDS
            progress = self._feed.noticeboard.read()
            if progress and progress.problem and not self._warned_of:
                self._warn(progress.problem)

    def close(self) -> None:
        """If anything was written, wait a few seconds. The process does the rest by itself."""
        if feed := self._take_feed():
            deadline = time.monotonic() + BRIEF_WAIT_SECONDS
            for _ in feed.drain():
                if time.monotonic() > deadline:
                    break
            self._say_what_is_left(feed)

    def finish(self) -> None:
        """Wait for as long as the mirror advances, or until Ctrl-C."""
        if feed := self._take_feed() or self._new_feed():
            with suppress(KeyboardInterrupt):
                _wait_with_bar(feed)
            self._say_what_is_left(feed)

    def sync(self, uri: str | None = None, experiment: str | None = None) -> Feed:
        """Check every run, and wait until all are right. Unlike the rest, this can fail."""
        if not has_journal(self._folder):
            raise CampaignError(
                f"{self._folder} holds no campaign yet. Begin with `run` or `ask`."
            )
        name = self._store.refresh().name
        destination = self.destination(uri, experiment)
        if destination is None:
            raise CampaignError(
                f"Campaign {name} has `tracking: false`. Remove that, or name a place with "
                "`sync --uri`, such as sqlite:///mlflow.db."
            )
        if (cluster := away_at(self._folder)) and not destination.database:
            raise RunError(  # a second mirror would make duplicates
                f"Until its job is over, the cluster at {cluster} feeds MLflow. "
                f"Look at {destination} directly."
            )
        feed = Feed(self._store, self._folder, destination)
        with suppress(OSError):  # no mirror has been here yet
            feed.noticeboard.wipe()
        _wait_with_bar(feed)
        if not feed.is_caught_up:
            stalled = f"MLflow at {destination} has taken nothing for {STALL_SECONDS:g} s."
            raise RunError(feed.progress.problem or stalled)
        return feed

    def destination(
        self, uri: str | None = None, experiment: str | None = None
    ) -> Destination | None:
        """The campaign's own, or else the one given here. None while tracking is off."""
        tracking = self._tracking()
        if tracking is None and not uri:
            return None
        tracking = tracking or Tracking()
        experiment = experiment or tracking.experiment or self._store.state.name
        base = self._source.base if tracking.uri and not uri else Path()
        uri = uri or tracking.uri or os.environ.get("MLFLOW_TRACKING_URI")
        if not uri:
            return Destination(sqlite_uri(self._folder.parent / "mlflow.db"), experiment)
        return Destination(absolute_uri(uri, base), experiment)

    def _tracking(self) -> Tracking | None:
        """A campaign opened from its journal has no credentials, but its file may have them."""
        is_overridden = any(keys[0] == "tracking" for keys in self._source.overridden)
        if self._source.file and not self._source.document and not is_overridden:
            with suppress(CampaignError):  # it has gone, or is being edited
                source = Source.read(self._source.file)
                if "tracking" in source.settings:
                    return source.validate(self._store.state).tracking
        return self._given

    def _new_feed(self) -> Feed | None:
        if away_at(self._folder) or not has_journal(self._folder):
            return None
        destination = self.destination()
        return Feed(self._store, self._folder, destination) if destination else None

    def _take_feed(self) -> Feed | None:
        feed, self._feed, self._is_nudged = self._feed, None, False
        return feed

    def _say_what_is_left(self, feed: Feed) -> None:
        if feed.progress.problem:
            if feed.progress.problem != self._warned_of:
                self._warn(feed.progress.problem)
        elif not feed.is_caught_up and has_journal(feed.folder):
            log.info("MLflow is catching up in the background. To wait for it: %s", self._command)
        self._warned_of = None

    def _warn(self, problem: str) -> None:
        self._warned_of = problem
        log.warning("%s No result is lost. To catch MLflow up later: %s", problem, self._command)

    @property
    def _command(self) -> str:
        file, folder = self._source.file, self._folder
        is_beside = file and locate(file) == folder
        return shlex.join(["orchestrator", "sync", str(file if is_beside else folder)])


class Feed:
    """One campaign's mirror to one destination, in a process of ours or of another command."""

    def __init__(self, store: Store, folder: Path, destination: Destination) -> None:
        self.store, self.folder, self.destination = store, folder, destination
        self.noticeboard = Noticeboard(self.folder, store.state.created, destination)
        self.progress = Progress()
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def is_caught_up(self) -> bool:
        return self.progress.record >= self.store.state.last_record and not self.progress.problem

    @property
    def place(self) -> str:
        """Where the runs are."""
        place = str(self.destination)
        return runs_page(place, self) if self.destination.is_web else place

    def start(self) -> None:
        if self._is_ours_alive() or not has_journal(self.folder) or self.noticeboard.is_attended():
            return
        self.noticeboard.wipe()
        self._let_go()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "orchestrator.tracking.follower"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env=_environment(),
            process_group=0,  # out of the reach of Ctrl-C
            creationflags=DETACHED_ON_WINDOWS if sys.platform == "win32" else 0,
        )
        orders = [str(self.folder), self.store.state.created, asdict(self.destination)]
        assert self._process.stdin
        self._process.stdin.write(json.dumps(orders).encode() + b"\n")  # unlike argv, private

    def drain(self) -> Iterator[Progress]:
        """Tell the mirror to finish, and watch until it has caught up, failed or stalled."""
        try:
            yield from self._watch()
        except OSError as error:
            self._give_up(f"cannot start ({error.strerror})")
        finally:
            self._let_go()

    def _watch(self) -> Iterator[Progress]:
        starts, advanced = 0, time.monotonic()
        while has_journal(self.folder) and time.monotonic() < advanced + STALL_SECONDS:
            self._hang_up()
            is_ours = self._is_ours_alive()
            is_alive = is_ours or self.noticeboard.is_attended()
            if (latest := self.noticeboard.read()) and latest != self.progress:
                self.progress, advanced = latest, time.monotonic()
            # Only a live mirror's notice, or the last of our own, speaks of the present.
            is_current = is_alive or self._process is not None
            if is_current and not is_ours and (self.is_caught_up or self.progress.problem):
                return
            if not is_alive:
                if (starts := starts + 1) > MOST_RESTARTS:
                    self._give_up("keeps ending before it is done")
                    return
                self.start()
                self.progress = Progress()
            yield self.progress
            time.sleep(LOOK_SECONDS)

    def _give_up(self, why: str) -> None:
        self.progress = replace(self.progress, problem=f"The process that feeds MLflow {why}.")

    def _is_ours_alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def _hang_up(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()

    def _let_go(self) -> None:
        self._hang_up()
        with warnings.catch_warnings(action="ignore", category=ResourceWarning):
            self._process = None  # it is meant to outlive this handle


def parent_page(server: str, feed: Feed) -> str:
    run = f"experiments/{feed.progress.experiment_id}/runs/{feed.progress.parent_id}"
    return f"{server.rstrip('/')}/#/{run}?workflowType=machine_learning"


def runs_page(server: str, feed: Feed) -> str:
    """The address of the table of this campaign's runs, among all those of its experiment."""
    return (
        f"{server.rstrip('/')}/#/experiments/{feed.progress.experiment_id}/runs"
        f"?workflowType=machine_learning&viewStateShareKey={feed.progress.campaign_id}"
    )


def _wait_with_bar(feed: Feed) -> None:
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = ("Catching MLflow up", bars.BarColumn(), bars.MofNCompleteColumn(), "trials")
    with bars.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=len(feed.store.refresh().trials))
        for progress in feed.drain():
            bar.update(task, completed=progress.done)


def _environment() -> dict[str, str]:
    paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
    return {
        "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
        **private_environment(),
        # MLflow's own retries take minutes, and a retried request can create a run twice.
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
        "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # which costs a request for each run
        "MLFLOW_REGISTRY_URI": "",  # the destination's own, whose schema has been checked
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),  # this copy of the package
    }
