"""The coordinator's loop: take what has happened, commit its consequences, give the orders."""

import sys
import threading
import time
from collections import deque
from contextlib import closing, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from filelock import Timeout

from orchestrator.errors import CampaignError
from orchestrator.execution.objective.messages import Job, Outcome
from orchestrator.execution.ray.staging import Depot
from orchestrator.execution.ray.worker_pool import Fleet
from orchestrator.execution.scheduling.scheduler import Event, Scheduler
from orchestrator.journal import folder as folders
from orchestrator.journal.store import Store
from orchestrator.journal.summary import Summary
from orchestrator.study.proposer import Draft, Proposer

TICK_SECONDS = 0.2  # how soon another process's `stop` or `withdraw` is noticed
LOCK_WAIT_SECONDS = 1.0  # outwaits those who only look
SWITCH_SECONDS = 0.0005  # how long thinking may keep the interpreter from serving


class Coordination:
    def __init__(
        self, job: Job, users_folders: list[str], details: dict[str, Any], is_private: bool
    ) -> None:
        self._job, self._users_folders = job, users_folders
        self._details, self._is_private = details, is_private
        self._events: SimpleQueue[Event] = SimpleQueue()
        self._drafts: SimpleQueue[Draft | None] = SimpleQueue()
        self._stop: str | None = None
        self._summary: Summary | None = None
        self._warnings: deque[str] = deque()
        self.depot = Depot(job)

    def run(self) -> Outcome:
        if not folders.has_journal(self._job.folder):
            blind = f"The Ray node that this process joined cannot see {self._job.folder}."
            way_out = "Run it on a node of the cluster, or use `orchestrator submit`."
            return Outcome(failure=f"{blind} {way_out}", is_mistake=True)
        sys.setswitchinterval(SWITCH_SECONDS)
        lock = folders.coordinator_lock(self._job.folder)
        try:
            with lock.acquire(LOCK_WAIT_SECONDS), closing(Store(self._job.folder)) as store:
                return self._run(store)
        except Timeout:
            return Outcome(is_refused=True)
        except CampaignError as error:
            return Outcome(failure=str(error))

    def exchange(self, stop: str | None) -> tuple[Summary | None, list[str]]:
        """The driver's wish to stop, for the latest summary and the warnings since last time."""
        self._stop = stop
        return self._summary, [self._warnings.popleft() for _ in range(len(self._warnings))]

    def _run(self, store: Store) -> Outcome:
        spec, run = store.state.spec, self.depot.open()
        fleet = Fleet(self._job, spec, self._users_folders, run, is_private=self._is_private)
        proposer = Proposer(store, self._job.base, "dispatched", fleet.planned_size())
        scheduler = Scheduler(proposer, self._details)
        fleet.serve(scheduler, self._events.put)
        threading.Thread(target=self._think, args=[scheduler], daemon=True).start()
        try:
            fleet.survey()
            _ = proposer.generation_size  # which builds the strategy while the workers start
            self._serve(scheduler, fleet)
        finally:
            self._drafts.put(None)
            fleet.close()
            self.depot.close()
        return Outcome(str(scheduler.ending), scheduler.failure, is_mistake=not fleet.has_worked)

    def _serve(self, scheduler: Scheduler, fleet: Fleet) -> None:
        summarised = 0.0
        while not scheduler.is_finished:
            events = self._next_events()
            if self._stop and scheduler.store.state.stop not in (self._stop, "now"):
                events.insert(0, partial(scheduler.stop, now=self._stop == "now"))
            orders = scheduler.step(events)
            fleet.carry_out(orders)
            if orders.think:
                self._drafts.put(orders.think)
            fleet.survey()
            self._warnings += fleet.warnings
            fleet.warnings.clear()
            if scheduler.is_finished or time.monotonic() - summarised > TICK_SECONDS / 2:
                self._summary, summarised = scheduler.store.summary(), time.monotonic()

    def _next_events(self) -> list[Event]:
        events = []
        with suppress(Empty):
            events.append(self._events.get(timeout=TICK_SECONDS))
        return events + [self._events.get() for _ in range(self._events.qsize())]

    def _think(self, scheduler: Scheduler) -> None:
        while draft := self._drafts.get():
            began = time.monotonic()
            try:
                draft.think()
            except CampaignError as error:
                self._events.put(partial(scheduler.fail, str(error)))
            else:
                self._events.put(partial(scheduler.thought, draft, time.monotonic() - began))
