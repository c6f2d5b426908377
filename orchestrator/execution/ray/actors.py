"""The two kinds of Ray actor. Each imports the rest only after putting its path in order."""

import math
import os
import signal
import socket
import sys
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import ray

from orchestrator.execution.objective.messages import Ending, Job, Progress, Task
from orchestrator.execution.scheduling.executor import Seat
from orchestrator.execution.scheduling.messages import Launch, News, Outcome
from orchestrator.journal.summary import Stop

PATIENCE_SECONDS = 1.0  # with several tasks that were expected to be quick


class Site(NamedTuple):
    """What the driver knows about where the actors run."""

    users_folders: list[str]
    is_private: bool  # this Ray was started for the run,
    is_local: bool  # or at least by the same program


def _demote(folders: list[str]) -> None:
    """Ray puts the driver's folders first, where a user's strategies.py would hide ours."""
    sys.path.sort(key=lambda place: place in folders)


class Worker:
    def __init__(self, job: Job, site: Site, run: str, coordinator: Any) -> None:
        _demote(site.users_folders)
        from orchestrator.execution.ray.staging import evaluator_here

        self._is_terminated = False
        self._context = ray.get_runtime_context()
        signal.signal(signal.SIGTERM, self._terminated)
        self._evaluator = evaluator_here(job, run, coordinator, self._is_interrupted)

    def load(self) -> tuple[Seat, Ending]:
        """Who it is, and whether it can run trials."""
        seat = Seat(f"{socket.gethostname()}:{os.getpid()}", self._context.get_node_id())
        return seat, self._evaluator.load()

    def start(self, tasks: Sequence[Task]) -> list[Progress | Ending]:
        """A slow trial holds up neither the results before it nor the tasks after it."""
        deadline = time.monotonic() + (PATIENCE_SECONDS if len(tasks) > 1 else math.inf)
        replies: list[Progress | Ending] = []
        for task in tasks:
            if self._is_terminated:
                return [*replies, Ending("interrupted")]
            replies.append(reply := self._evaluator.start(task, deadline - time.monotonic()))
            is_routine = isinstance(reply, Ending) and reply.kind in ("answered", "failed")
            if not is_routine or time.monotonic() > deadline:
                break
        return replies

    def proceed(self, go_on: bool) -> list[Progress | Ending]:
        return [self._evaluator.proceed(go_on)]

    def close(self) -> None:
        self._evaluator.close()

    def _terminated(self, *_: object) -> None:
        self._is_terminated = True

    def _is_interrupted(self) -> bool:
        return self._is_terminated or self._context.is_canceled()


class Coordinator:
    """`run` takes one of its threads, and the driver's and workers' calls take the others."""

    def __init__(self, job: Job, site: Site, launch: Launch) -> None:
        _demote(site.users_folders)
        from orchestrator.execution.ray.coordinator import Coordination

        self._coordination = Coordination(job, site, launch)

    def run(self) -> Outcome:
        return self._coordination.run()

    def exchange(self, stop: Stop | None) -> News:
        return self._coordination.exchange(stop)

    def project(self) -> Any:
        return self._coordination.stager.project()

    def receive(self, name: str, output: bytes, files: dict[str, bytes]) -> None:
        self._coordination.stager.receive(name, output, files)
