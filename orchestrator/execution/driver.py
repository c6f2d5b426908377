"""A run as the user's process sees it: check, start the coordinator, watch, and pass on Ctrl-C."""

import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Protocol

import psutil

from orchestrator.errors import CampaignError, RunError
from orchestrator.execution.objective.fingerprint import refuse_if_changed
from orchestrator.execution.objective.messages import Job
from orchestrator.execution.objective.process_tree import IS_SUPPORTED
from orchestrator.execution.progress import Display
from orchestrator.execution.scheduling.messages import Failed, Finished, Launch, News, Refused
from orchestrator.journal import folder as folders
from orchestrator.journal.state import CampaignState
from orchestrator.journal.store import Store
from orchestrator.journal.summary import Stop
from orchestrator.study.stopping import reason_to_end

LOOK_SECONDS = 0.1
ORPHAN_SECONDS = 20  # how long a coordinator may outlive a driver that was killed
log = logging.getLogger("orchestrator")


class Follower(Protocol):
    """Something that keeps up with the journal, as MLflow's mirror does."""

    def nudge(self) -> None: ...

    def finish(self) -> None: ...


def run(
    store: Store,
    job: Job,
    mirror: Follower,
    *,
    address: str | None = None,
    same_objective: bool = False,
    once: bool = False,
    progress: bool = True,
    when_done: Callable[[], None] = lambda: None,
) -> None:
    """Evaluate until the run ends, call `when_done`, and wait for MLflow.

    A run that Ctrl-C has ended raises KeyboardInterrupt instead of waiting.
    """
    if not IS_SUPPORTED:
        raise CampaignError(
            "`run` needs Linux or macOS. On Windows, run it inside WSL, "
            "or run the trials yourself with `ask` and `tell`."
        )
    has_jobs = store.state.spec.jobs is not None
    if once and not has_jobs:
        raise CampaignError("--once needs `jobs`, since Ray's trials end with their run.")
    if address and has_jobs:
        raise CampaignError("`jobs` uses no Ray. Use `run` with no address, or remove `jobs`.")
    signals = _Signals(leaves_on_term=has_jobs)
    if is_wanted(store, job, same_objective=same_objective):
        mirror.nudge()
        launch = Launch(socket.gethostname(), os.getpid(), job.fingerprint)
        with Display(is_shown=progress) as display, signals:
            watch = partial(_watch, mirror, display, signals)
            if has_jobs:
                from orchestrator.execution.batch.launch import run_as_jobs

                outcome = run_as_jobs(job, launch, watch, signals.is_terminated, once=once)
            else:
                from orchestrator.execution.ray.launch import run_on_ray

                # Ray puts in signal handlers of its own.
                outcome = run_on_ray(store, job, launch, watch, address, signals.listen)
        store.refresh()
        match outcome:
            case Refused():
                raise _already_running(store)
            case Failed(message, is_mistake):
                raise (CampaignError if is_mistake else RunError)(message)
            case Finished(reason):
                log.info("Ended (%s).", reason)
    when_done()
    if not signals.received:
        mirror.finish()
    signals.pass_on()


def is_wanted(store: Store, job: Job, *, same_objective: bool) -> bool:
    """Whether there is anything to run. If a run may not start, that is raised."""
    _refuse_if_running(store, job.folder)
    state = store.refresh()
    _refuse_to_abandon_jobs(state, job.folder)
    if not same_objective:
        refuse_if_changed(state, job.fingerprint)
    if not state.spec.budget.model_dump(exclude_none=True):
        log.info("There is no budget, so the run goes on until it is stopped.")
    is_tidy = not state.run or (state.run.get("ended") and not state.run["error"])
    if is_tidy and not state.counts["running"] and (met := reason_to_end(store, state.elapsed)):
        log.info("Nothing to run (%s). Raise the budget to go on.", met)
        return False
    return True


def _watch(mirror: Follower, display: Display, signals: _Signals, news: News) -> Stop | None:
    display.announce(news.stop)
    for warning in news.warnings:
        log.warning("%s", warning)
    mirror.nudge()
    if news.summary:
        display.show(news.summary)
    return signals.stop


def _refuse_to_abandon_jobs(state: CampaignState, folder: Path) -> None:
    scheduler = state.spec.jobs and state.spec.jobs.scheduler
    for name in folders.jobs_out(folder):
        if (other := name.partition("-")[0]) != scheduler:
            raise CampaignError(
                f"The campaign still has {other} jobs out. Put `jobs` back until they have ended, "
                "or cancel them with `orchestrator stop --now`."
            )


def _refuse_if_running(store: Store, folder: Path) -> None:
    folders.refuse_if_away(folder)
    deadline = time.monotonic() + ORPHAN_SECONDS
    while folders.is_running(folder):
        other = store.refresh().run
        is_orphan = other.get("host") == socket.gethostname() and not _is_alive(other["pid"])
        if not is_orphan or time.monotonic() > deadline:
            raise _already_running(store)
        time.sleep(LOOK_SECONDS)


def _is_alive(pid: int) -> bool:
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def _already_running(store: Store) -> CampaignError:
    state = store.refresh()
    other = state.run
    return RunError(
        f"{state.name} is already running, in process {other.get('pid')} on {other.get('host')}. "
        "Watch it with `orchestrator status`, or end it with `orchestrator stop`."
    )


class _Signals:
    """The first Ctrl-C asks a run to stop soon. The second, or a TERM, stops it now."""

    NUMBERS = (signal.SIGINT, signal.SIGTERM)

    def __init__(self, *, leaves_on_term: bool) -> None:
        """With `leaves_on_term`, a TERM stops no trial: it may only be the user logging out."""
        self.received: list[int] = []
        self._leaves_on_term = leaves_on_term
        self._is_main = threading.current_thread() is threading.main_thread()
        self._before = {number: signal.getsignal(number) for number in self.NUMBERS}

    def __enter__(self) -> _Signals:
        self.listen()
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._before.items() if self._is_main else ():
            signal.signal(number, handler)

    def listen(self) -> None:
        for number in self.NUMBERS if self._is_main else ():
            signal.signal(number, self._receive)

    @property
    def stop(self) -> Stop | None:
        if not self.received or (self._leaves_on_term and self.is_terminated()):
            return None
        return "soon" if self.received == [signal.SIGINT] else "now"

    def is_terminated(self) -> bool:
        return signal.SIGTERM in self.received

    def pass_on(self) -> None:
        """End the caller as the signal would have, so that a script does not just carry on."""
        if self.is_terminated():
            raise SystemExit(128 + signal.SIGTERM)
        if self.received:
            raise KeyboardInterrupt

    def _receive(self, number: int, frame: object) -> None:
        self.received.append(number)
        if self.received.count(signal.SIGINT) > 3:  # something is stuck
            raise KeyboardInterrupt
