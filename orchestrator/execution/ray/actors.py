"""The two kinds of Ray actor. Each imports the rest only after putting its path in order."""

import os
import signal
import socket
import sys
from typing import Any

import ray

from orchestrator.execution.objective.messages import Ending, Job, Outcome, Progress, Task
from orchestrator.journal.summary import Summary


def _demote(folders: list[str]) -> None:
    """Ray puts the driver's folders first, where a user's strategies.py would hide ours."""
    sys.path.sort(key=lambda place: place in folders)


class Worker:
    def __init__(self, job: Job, users_folders: list[str], run: str, coordinator: Any) -> None:
        _demote(users_folders)
        from orchestrator.execution.ray.staging import evaluator_here

        self._is_terminated = False
        self._context = ray.get_runtime_context()
        signal.signal(signal.SIGTERM, self._terminated)
        self._evaluator = evaluator_here(job, run, coordinator, self._is_interrupted)

    def load(self) -> tuple[str, str, Ending]:
        """Its name, its node, and whether it can run trials."""
        name = f"{socket.gethostname()}:{os.getpid()}"
        return name, self._context.get_node_id(), self._evaluator.load()

    def start(self, task: Task) -> Progress | Ending:
        return Ending("interrupted") if self._is_terminated else self._evaluator.start(task)

    def proceed(self, go_on: bool) -> Progress | Ending:
        return self._evaluator.proceed(go_on)

    def close(self) -> None:
        self._evaluator.close()

    def _terminated(self, *_: object) -> None:
        self._is_terminated = True

    def _is_interrupted(self) -> bool:
        return self._is_terminated or self._context.is_canceled()


class Coordinator:
    """`run` takes one of its threads, and the driver's and workers' calls take the others."""

    def __init__(self, job: Job, users_folders: list[str], **options: Any) -> None:
        _demote(users_folders)
        from orchestrator.execution.ray.coordinator import Coordination

        self._coordination = Coordination(job, users_folders, **options)

    def run(self) -> Outcome:
        return self._coordination.run()

    def exchange(self, stop: str | None) -> tuple[Summary | None, list[str]]:
        return self._coordination.exchange(stop)

    def supply(self) -> Any:
        return self._coordination.depot.supply()

    def receive(self, name: str, output: bytes, files: dict[str, bytes]) -> None:
        self._coordination.depot.receive(name, output, files)
