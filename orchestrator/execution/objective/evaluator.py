"""A worker's work, without Ray: attempts at trials, one at a time, each under its time limit."""

import math
import os
import time
from collections.abc import Callable, Generator

from orchestrator.execution.objective.command import CommandRunner
from orchestrator.execution.objective.function import FunctionRunner
from orchestrator.execution.objective.logs import Log, redacted
from orchestrator.execution.objective.messages import (
    Command,
    Ending,
    Job,
    Progress,
    Report,
    Task,
    log_file,
)
from orchestrator.execution.objective.process_tree import Guard
from orchestrator.execution.objective.runner import Unusable
from orchestrator.wording import duration_text

REPORT_SECONDS = 1.0  # reports that need no verdict are sent on this often
DENSE_REPORTS = 2_000  # past this many in a trial, only the latest is sent each time
LONGEST_ERROR = 2_000  # characters
SETTLING_SHARE, LONGEST_SETTLING = 0.02, 0.25  # of a trial's time, and in seconds

type Attempt = Generator[Progress, bool, Ending]


class Evaluator:
    def __init__(self, job: Job, is_interrupted: Callable[[], bool] = lambda: False) -> None:
        self._job, self._is_interrupted = job, is_interrupted
        self._guard = Guard()
        kind = CommandRunner if isinstance(job.program, Command) else FunctionRunner
        self._runner = kind(job, self._guard)
        self._log = Log(log_file(job.folder, "start"), job.secrets)

    def load(self) -> Ending:
        """Import the objective, or find the command. `answered` means that trials can start."""
        try:
            while not (ending := self._runner.prepare(self._log)):
                if self._is_interrupted():
                    return self._finished(Ending("interrupted"))
        except (Unusable, OSError) as problem:
            ending = Ending("unusable", error=str(problem))
        if ending.kind == "failed":
            ending.kind = "unusable"
        return self._finished(ending)

    def start(self, task: Task) -> Progress | Ending:
        self._log = Log(log_file(self._job.folder, task.name), self._job.secrets)
        if (loaded := self.load()).kind != "answered":
            return loaded
        self._attempt = self._run(task)
        return self.proceed(None)

    def proceed(self, go_on: bool | None) -> Progress | Ending:
        """Carry on after `Progress`, or prune."""
        try:
            return self._attempt.send(go_on)  # type: ignore[arg-type]
        except StopIteration as stop:
            return self._finished(stop.value)

    def close(self) -> None:
        self._runner.end(self._log)
        self._guard.close()

    def _run(self, task: Task) -> Attempt:
        began = time.monotonic()
        try:
            self._runner.begin(task)
        except OSError as error:
            return Ending("unusable", error=f"cannot start trial {task.id}: {error}")
        reports = _Reports(self._job)
        ending = yield from self._follow(reports, began + (self._job.timeout or math.inf))
        ending.seconds, ending.reports = time.monotonic() - began, reports.take()
        if self._runner.may_trap_signals or ending.kind in ("failed", "lost"):
            # A shutdown signals processes one by one, and may not have reached this one yet.
            time.sleep(min(SETTLING_SHARE * ending.seconds, LONGEST_SETTLING))
        return Ending("interrupted") if self._is_interrupted() else ending

    def _follow(self, reports: _Reports, deadline: float) -> Attempt:
        go_on = True
        while not isinstance(news := self._runner.poll(self._log), Ending):
            if self._is_interrupted():
                return Ending("interrupted")
            if time.monotonic() > deadline:
                self._runner.end(self._log)
                limit = duration_text(self._job.timeout or 0)
                return Ending("failed", error=f"timeout: it was still running after {limit}")
            if news and go_on:
                reports.add(news)
            if go_on and reports.are_due:
                go_on = yield Progress(reports.take())
            if news:
                self._runner.proceed(go_on)
        return news if go_on else Ending("pruned")

    def _finished(self, ending: Ending) -> Ending:
        is_command = isinstance(self._job.program, Command)
        if ending.kind in ("interrupted", "unusable") or is_command:
            self._runner.end(self._log)
        if ending.error:
            error = redacted(ending.error.encode(errors="replace"), self._job.secrets)
            ending.error = os.fsdecode(error)[:LONGEST_ERROR]
        ending.output = self._log.recent
        return ending


class _Reports:
    """Reports wait here until one reaches a rung, or they have waited long enough."""

    def __init__(self, job: Job) -> None:
        self._rungs = job.rungs
        self._waiting: list[Report] = []
        self._count = self._rung = 0
        self._due = time.monotonic() + REPORT_SECONDS

    def add(self, report: Report) -> None:
        if not math.isfinite(report["step"]):
            return
        self._count += 1
        if self._count > DENSE_REPORTS and self._waiting:
            self._waiting.pop()
        self._waiting.append(report)
        if self._rungs and (rung := self._rungs.reached(report["step"])) > self._rung:
            self._rung, self._due = rung, 0.0

    @property
    def are_due(self) -> bool:
        return bool(self._waiting) and time.monotonic() >= self._due

    def take(self) -> list[Report]:
        taken, self._waiting = self._waiting, []
        self._due = time.monotonic() + REPORT_SECONDS
        return taken
