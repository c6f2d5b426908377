"""A run as the user's process sees it: check, start the coordinator, watch, and pass on Ctrl-C."""

import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from orchestrator.errors import CampaignError, RunError
from orchestrator.execution.objective.fingerprint import refuse_if_changed
from orchestrator.execution.objective.job import make_job
from orchestrator.execution.objective.messages import Job, Outcome
from orchestrator.execution.progress import Display
from orchestrator.execution.scheduling import capacity
from orchestrator.journal import folder as folders
from orchestrator.study.stopping import reason_to_end

if TYPE_CHECKING:
    from orchestrator.campaign import Campaign

WATCH_SECONDS = 0.1
ORPHAN_SECONDS = 20  # how long a coordinator may outlive a driver that was killed
CONTINUE = "Every result so far is safe. Run the campaign again to continue."
log = logging.getLogger("orchestrator")


def run(campaign: Campaign, objective: Callable[..., Any] | None, **options: Any) -> None:
    with campaign.source.explained():
        job = make_job(campaign.given, campaign.source.base, campaign.folder, objective)
    run_job(campaign, job, **options)


def run_job(
    campaign: Campaign,
    job: Job,
    *,
    address: str | None = None,
    same_objective: bool = False,
    progress: bool = True,
    when_done: Callable[[], None] = lambda: None,
) -> None:
    """Evaluate until the run ends, call `when_done`, and wait for MLflow.

    A run that Ctrl-C has ended raises KeyboardInterrupt instead of waiting.
    """
    signals = _Signals()
    if is_wanted(campaign, job, same_objective=same_objective):
        campaign.mirror.nudge()
        with Display(is_shown=progress) as display, signals:
            outcome = _run_on_ray(campaign, job, address, display, signals)
        campaign.store.refresh()
        if outcome.is_refused:
            raise _already_running(campaign)
        if outcome.failure:
            raise (CampaignError if outcome.is_mistake else RunError)(outcome.failure)
        log.info("Ended (%s).", outcome.ending)
    when_done()
    if not signals.received:
        campaign.mirror.finish()
    signals.pass_on()


def is_wanted(campaign: Campaign, job: Job, *, same_objective: bool) -> bool:
    """Whether there is anything to run. If a run may not start, that is raised."""
    _refuse_if_running(campaign)
    state = campaign.store.refresh()
    if not same_objective:
        refuse_if_changed(state, job.fingerprint)
    if not state.spec.budget.model_dump(exclude_none=True):
        log.info("There is no budget, so the run goes on until it is stopped.")
    is_tidy = not state.run or (state.run.get("ended") and not state.run["error"])
    if is_tidy and (met := reason_to_end(campaign.store, state.elapsed)):
        log.info("Nothing to run (%s). Raise the budget to go on.", met)
        return False
    return True


def _run_on_ray(
    campaign: Campaign, job: Job, address: str | None, display: Display, signals: _Signals
) -> Outcome:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    from orchestrator.execution.ray import actors, connection

    spec = campaign.spec
    cpus = capacity.most_useful(spec, 0) * (spec.resources.cpus or 1)
    details = {"host": socket.gethostname(), "pid": os.getpid(), "fingerprint": job.fingerprint}
    users_folders = [str(Path.cwd()), str(Path(sys.argv[0]).resolve().parent)]
    with connection.connected(address, cpus) as is_private:
        signals.listen()  # Ray has put in a handler of its own
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        kind: Any = ray.remote(actors.Coordinator).options(
            num_cpus=0, max_concurrency=6, scheduling_strategy=here
        )
        coordinator = kind.remote(job, users_folders, details=details, is_private=is_private)
        try:
            return _watch(campaign, coordinator, display, signals)
        except ray.exceptions.RayTaskError:
            raise
        except ray.exceptions.RayError:
            if signals.received:
                return Outcome("stopped")
            return Outcome(failure=f"The coordinator, or Ray itself, was killed. {CONTINUE}")
        finally:
            if not is_private and connection.is_head_alive():
                ray.kill(coordinator)


def _watch(campaign: Campaign, coordinator: Any, display: Display, signals: _Signals) -> Outcome:
    import ray

    from orchestrator.execution.ray.connection import HeadWatch

    head = HeadWatch()
    running, announced, is_done = coordinator.run.remote(), None, False
    while not is_done:
        is_done = bool(ray.wait([running], timeout=WATCH_SECONDS)[0])
        if signals.stop != announced:
            announced = signals.stop
            display.say(
                "Stopping now. The running trials will be run again next time."
                if announced == "now"
                else "Letting the running trials finish. Press Ctrl-C again to kill them."
            )
        summary, warnings = head.get(coordinator.exchange.remote(announced))
        for warning in warnings:
            log.warning("%s", warning)
        campaign.mirror.nudge()
        if summary:
            display.show(summary)
    return ray.get(running)


def _refuse_if_running(campaign: Campaign) -> None:
    folders.refuse_if_away(campaign.folder)
    deadline = time.monotonic() + ORPHAN_SECONDS
    while folders.is_running(campaign.folder):
        other = campaign.store.refresh().run
        is_orphan = other.get("host") == socket.gethostname() and not _is_alive(other["pid"])
        if not is_orphan or time.monotonic() > deadline:
            raise _already_running(campaign)
        time.sleep(WATCH_SECONDS)


def _is_alive(pid: int) -> bool:
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def _already_running(campaign: Campaign) -> CampaignError:
    state = campaign.store.refresh()
    other = state.run
    return RunError(
        f"{state.name} is already running, in process {other.get('pid')} on {other.get('host')}. "
        "Watch it with `orchestrator status`, or end it with `orchestrator stop`."
    )


class _Signals:
    """The first Ctrl-C asks a run to stop soon. The second, or a TERM, stops it now."""

    NUMBERS = (signal.SIGINT, signal.SIGTERM)

    def __init__(self) -> None:
        self.received: list[int] = []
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
    def stop(self) -> str | None:
        if not self.received:
            return None
        return "soon" if self.received == [signal.SIGINT] else "now"

    def pass_on(self) -> None:
        """End the caller as the signal would have, so that a script does not just carry on."""
        if signal.SIGTERM in self.received:
            raise SystemExit(128 + signal.SIGTERM)
        if self.received:
            raise KeyboardInterrupt

    def _receive(self, number: int, frame: object) -> None:
        self.received.append(number)
        if self.received.count(signal.SIGINT) > 3:  # something is stuck
            raise KeyboardInterrupt
