"""The worker actor. It imports the rest only after putting its path in order."""

import math
import os
import signal
import socket
import time
from collections.abc import Sequence
from typing import Any

import ray

from orchestrator.execution.objective.messages import Ending, Job, Progress, Task
from orchestrator.execution.ray.site import Site
from orchestrator.execution.scheduling.executor import Seat

PATIENCE_SECONDS = 1.0  # with several tasks that were expected to be quick


class Worker:
    def __init__(self, job: Job, site: Site, run: str, coordinator: Any) -> None:
        site.put_path_in_order()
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
