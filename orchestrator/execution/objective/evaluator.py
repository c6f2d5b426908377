"""A worker's work, without Ray: attempts at trials, one at a time, each under its time limit."""

import math
import time
from collections.abc import Callable, Generator

from orchestrator.execution.objective import exhaustion
from orchestrator.execution.objective.command import CommandRunner
from orchestrator.execution.objective.function import FunctionRunner
from orchestrator.execution.objective.logs import Log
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
from orchestrator.execution.objective.receipts import Receipt, collect
from orchestrator.execution.objective.runner import Unusable
from orchestrator.journal.folder import trial_folder
from orchestrator.wording import duration_text

REPORT_SECONDS = 1.0  # reports that need no verdict are sent on this often
DENSE_REPORTS = 2_000  # past this many in a trial, only the latest is sent each time
MEMORY_SECONDS = 0.1  # between looks at how much memory is left
LONGEST_ERROR = 2_000  # characters
SETTLING_SHARE, LONGEST_SETTLING = 0.02, 0.25  # of a trial's time, and in seconds

type Attempt = Generator[Progress, bool, Ending]


class Evaluator:
    def __init__(self, job: Job, is_interrupted: Callable[[], bool] = lambda: False) -> None:
        self._job, self._is_interrupted = job, is_interrupted
        self._is_command = isinstance(job.program, Command)
        self._guard = Guard()
        self._runner = (CommandRunner if self._is_command else FunctionRunner)(job, self._guard)
        self._redactor = self._runner.redactor
        self._log = Log(log_file(job.folder, "start"), self._redactor)
        self._patience_ends = math.inf
        self._memory_due = 0.0
        self._task: Task | None = None  # that is under way

    def load(self) -> Ending:
        """Import the objective, or find the command. `answered` means that trials can start."""
        while not (ending := self._prepare()):
            pass
        return self._finished(ending)

    def start(self, task: Task, patience: float = math.inf) -> Progress | Ending:
        """After `patience` seconds it answers with `Progress`, even if there are no reports."""
        self._log = Log(log_file(self._job.folder, task.name), self._redactor)
        self._patience_ends = time.monotonic() + patience
        self._task, self._attempt = task, self._run(task)
        return self.proceed(None)

    def proceed(self, go_on: bool | None) -> Progress | Ending:
        """Carry on after `Progress`, or prune."""
        try:
            reply = self._attempt.send(go_on)  # type: ignore[arg-type]
        except StopIteration as stop:
            self._task = None
            return stop.value
        self._patience_ends = math.inf
        return reply

    def close(self) -> None:
        """A result that is whole by now can be collected, but none that TERM brings about."""
        kept = self._task and collect(self._job, self._task)
        self._runner.end(self._log)
        if self._task and self._is_command:
            Receipt(self._job, self._task).close(kept or Ending("interrupted"))
        if self._task:
            self._runner.spool.hand_over(self._task.name)
        self._runner.spool.close()
        self._guard.close()

    def _prepare(self) -> Ending | None:
        try:
            ending = self._runner.prepare(self._log) or self._cut_short()
            if ending and ending.kind == "answered":
                self._runner.verify_files()
        except (Unusable, OSError) as problem:
            return Ending("unusable", error=str(problem))
        if ending and ending.kind == "failed":
            ending.kind = "unusable"
        return ending

    def _run(self, task: Task) -> Attempt:
        if collected := collect(self._job, task):
            return collected
        while not (ending := self._prepare()):
            if time.monotonic() > self._patience_ends:
                yield Progress([])
        if ending.kind != "answered":
            return self._finished(ending)
        ending = self._finished((yield from self._measure(task)))
        self._runner.spool.hand_over(task.name)
        if self._lacked_space(task, ending):
            folder = trial_folder(self._job.folder, task.name)
            why = f"the disk filled up while trial {task.id} ran, in {folder}"
            ending = Ending("no_space", error=why, output=ending.output)
        if self._is_command:
            Receipt(self._job, task).close(ending)
        return ending

    def _measure(self, task: Task) -> Attempt:
        began = time.monotonic()
        try:
            self._runner.begin(task)
        except OSError as error:
            return Ending("unusable", error=f"cannot start trial {task.id}: {error}")
        self._memory_due = began + MEMORY_SECONDS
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
            if ending := self._cut_short():
                return ending
            if time.monotonic() > deadline:
                self._runner.end(self._log)
                limit = duration_text(self._job.timeout or 0)
                error = f"timeout: it was still running after {limit}"
                return Ending("failed", error=error) if go_on else Ending("pruned")
            if news:
                reports.add(self._redactor.value(news))
            if go_on and (reports.are_due or time.monotonic() > self._patience_ends):
                go_on = yield Progress(reports.take())
                if not (go_on or news or self._is_command):  # its next step may be its last
                    go_on = reports.is_next_urgent = True
            if news or self._is_command:
                self._runner.proceed(go_on)
        return news if go_on or news.kind == "answered" else Ending("pruned")

    def _cut_short(self) -> Ending | None:
        if self._is_interrupted():
            return Ending("interrupted")
        if time.monotonic() < self._memory_due:
            return None
        self._memory_due = time.monotonic() + MEMORY_SECONDS
        return self._runner.end_if_out_of_memory(self._log)

    def _lacked_space(self, task: Task, ending: Ending) -> bool:
        """A command that exits well may still have left a file of results cut short."""
        program = self._job.program
        is_in_doubt = ending.kind in ("failed", "unusable")
        if is_in_doubt and exhaustion.says_disk_is_full(ending):
            return True
        if isinstance(program, Command) and ending.kind == "answered":
            is_in_doubt = any(file for file, _ in program.extracted.values())
        return is_in_doubt and exhaustion.is_disk_full(trial_folder(self._job.folder, task.name))

    def _finished(self, ending: Ending) -> Ending:
        """Everything that the objective said leaves through here, its log or its reports."""
        if ending.kind in ("interrupted", "unusable") or self._is_command:
            self._runner.end(self._log)
        ending.answer = self._redactor.value(ending.answer)
        if ending.error:
            error = self._redactor.text(ending.error)[:LONGEST_ERROR]
            ending.error = error.encode(errors="replace").decode()
        ending.output = self._log.recent
        return ending


class _Reports:
    """Reports wait here until one reaches a rung, or they have waited long enough."""

    def __init__(self, job: Job) -> None:
        self._rungs = job.rungs
        self._waiting: list[Report] = []
        self._count = self._rung = 0
        self.is_next_urgent = False
        self._due = time.monotonic() + REPORT_SECONDS

    def add(self, report: Report) -> None:
        if not math.isfinite(report["step"]):
            return
        self._count += 1
        if self._count > DENSE_REPORTS and self._waiting:
            self._waiting.pop()
        self._waiting.append(report)
        if self.is_next_urgent or (self._rungs and not all(map(math.isfinite, report.values()))):
            self._due, self.is_next_urgent = 0.0, False
        if self._rungs and (rung := self._rungs.reached(report["step"])) > self._rung:
            # A verdict waits for the next report where this one may be the trial's last.
            self._rung, self._due, self.is_next_urgent = rung, 0.0, True

    @property
    def are_due(self) -> bool:
        return bool(self._waiting) and time.monotonic() >= self._due

    def take(self) -> list[Report]:
        taken, self._waiting = self._waiting, []
        self._due = time.monotonic() + REPORT_SECONDS
        return taken
