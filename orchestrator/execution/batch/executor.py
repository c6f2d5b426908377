"""Batch jobs as an executor. A seat serves one job, which its journalled name finds again."""

import math
import os
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from orchestrator.errors import RunError
from orchestrator.execution.batch.job_folder import JobFolder, variables_for
from orchestrator.execution.batch.systems import SYSTEMS, Fate, NotDone, Seen, System
from orchestrator.execution.objective.logs import Log, redactor_for
from orchestrator.execution.objective.messages import Ending, Job, Progress, Report, Task, log_file
from orchestrator.execution.scheduling.executor import (
    Event,
    Fault,
    JobSeen,
    Joined,
    Left,
    Notice,
    RealTime,
    Replied,
    Seat,
)
from orchestrator.journal.trial import Trial
from orchestrator.spec.model import Spec
from orchestrator.wording import duration_text

JOBS_BY_DEFAULT = 20  # in a queue that others use too
READ_SECONDS = 1.0  # between looks at the jobs' folders
HURRY_SECONDS = 3.0  # between queries, while something hangs on the answer
MOST_REFUSALS = 3  # in a row, with no job out whose end could make room
NEARLY_ALL = 0.9  # of the wall time: a job cut short after that has run out of it
LOSSES: dict[Fate, str] = {
    "preempted": "its job was preempted",
    "node_failed": "a node of its job failed",
    "cancelled": "its job was cancelled",
}


@dataclass(eq=False)
class Followed:
    seat: Seat
    folder: JobFolder
    may_submit: bool  # it is known not to be in the queue
    id: str | None = None
    reason: str | None = None  # why it waits
    told: JobSeen | None = None
    journalled: int = 0  # of its reports,
    read: int = 0  # and those that this run has read
    awaits_verdict: bool = False  # it ended badly, and the batch system may know why


class BatchExecutor(RealTime):
    def __init__(self, job: Job, spec: Spec, *, is_once: bool) -> None:
        """With `is_once`, only what has ended by the first `poll` is collected."""
        super().__init__()
        assert spec.jobs
        self._job, self._spec, self._settings, self._is_once = job, spec, spec.jobs, is_once
        self._name = spec.jobs.scheduler
        self._system = SYSTEMS[self._name]
        self._wanted, self._is_avoided = 0, False
        self._idle: set[Seat] = set()
        self._followed: dict[Seat, Followed] = {}
        self._collected: list[JobFolder] = []  # kept until their endings are journalled
        self._unwanted = {each.name: each for each in JobFolder.all_in(job.folder)}
        self._read_at = self._asked_at = -math.inf
        self._refusal, self._refusals = "", 0
        self._is_answering = True

    def room(self) -> float:
        if self._spec.workers or self._name != "local":
            return self._spec.workers or JOBS_BY_DEFAULT
        return max((os.process_cpu_count() or 1) // (self._spec.resources.cpus or 1), 1)

    def resize(self, wanted: int) -> None:
        self._wanted = 0 if self._is_avoided else int(min(wanted, self.room()))
        self._offer_seats()

    def reattach(self, trial: Trial, task: Task) -> Seat | None:
        folder = self._unwanted.get(f"{trial.worker}-{task.name}")
        if not (trial.worker and folder and folder.is_wanted):
            return None
        del self._unwanted[folder.name]
        seat, id = Seat(trial.worker, self._name), self._system.id_of(folder)
        self._followed[seat] = Followed(seat, folder, False, id, journalled=len(trial.curve or ()))
        return seat

    def start(self, seat: Seat, tasks: Sequence[Task]) -> None:
        self._idle.discard(seat)
        folder = JobFolder.of(self._job.folder, seat.name, tasks[0])
        try:
            folder.prepare(self._job, tasks[0], self._settings.setup)
        except OSError as error:
            raise RunError(f"Cannot write {folder.path}: {error.strerror}. Run again.") from None
        self._followed[seat] = Followed(seat, folder, may_submit=True)

    def proceed(self, seat: Seat, go_on: bool) -> None:
        if job := self._followed.get(seat):
            job.folder.judge(job.read, go_on)

    def cancel(self, seat: Seat) -> None:
        self._idle.discard(seat)
        if job := self._followed.pop(seat, None):
            job.folder.give_up()
            self._unwanted[job.folder.name], self._asked_at = job.folder, -math.inf

    def avoid(self, node: str, why: str) -> None:
        self._is_avoided, self._wanted = True, 0
        self._events.append(Fault(why))

    def poll(self) -> list[Event]:
        self._clear_away()
        is_collecting = not self._is_once or self._read_at == -math.inf
        if is_collecting and self.now() - self._read_at > min(
            READ_SECONDS, self._settings.poll_seconds
        ):
            self._read_at = self.now()
            for job in list(self._followed.values()):
                self._read(job)
        self._submit()
        if self.now() - self._asked_at > self._pause():
            self._ask(is_collecting)
        for job in self._followed.values():
            self._tell(job, job.told and job.told.began)
        self._offer_seats()
        return super().poll()

    @property
    def is_settled(self) -> bool:
        """Whether all that could be submitted has been, so that the driver may leave."""
        is_in_doubt = self._refusals > 0 and self._is_answering
        return not (self._events or is_in_doubt or self._ready())

    def tidy(self) -> None:
        """Call this once all that `poll` gave is in the journal."""
        self._clear_away()
        with suppress(NotDone):  # the jobs end themselves, and the next run asks again
            if folders := list(self._unwanted.values()):
                cancel(self._system, folders, self._system.look(folders))

    def _offer_seats(self) -> None:
        for _ in range(self._wanted - len(self._idle) - len(self._followed)):
            self._idle.add(seat := Seat(f"{self._name}-{secrets.token_hex(4)}", self._name))
            self._events.append(Joined(seat))

    def _clear_away(self) -> None:
        while self._collected:
            self._collected.pop().remove()

    # Submitting

    def _ready(self) -> list[Followed]:
        """An attempt waits for the cancelled one whose folder and checkpoints it will use."""
        leaving = {folder.task for folder in self._unwanted.values()}
        jobs = self._followed.values()
        return [job for job in jobs if job.may_submit and job.folder.task not in leaving]

    def _submit(self) -> None:
        for job in (ready := self._ready()):
            job.may_submit = False  # the next query says so again for any that are left
        for job in ready:
            try:
                variables = variables_for(self._job)
                self._system.submit(job.folder, self._settings, self._spec.resources, variables)
            except (NotDone, OSError) as problem:
                self._refused(redactor_for(self._job).text(str(problem)))
                return
            job.id, job.reason, self._refusals = self._system.id_of(job.folder), None, 0

    def _refused(self, message: str) -> None:
        """It may have been taken all the same, which the next query shows."""
        if message != self._refusal:
            self._events.append(Notice(f"A job was not accepted, and will be retried: {message}"))
        may_get_room = any(job.id for job in self._followed.values())
        self._refusal, self._refusals = message, 0 if may_get_room else self._refusals + 1
        self._asked_at = self.now()
        for job in self._followed.values():
            job.reason = job.reason if job.id else message

    def _submit_again(self, job: Followed) -> None:
        if self._refusals < MOST_REFUSALS:
            job.may_submit = True
            return
        fault = f"{self._name} refuses the jobs:\n  {self._refusal}\nThey have cost no budget."
        self._events.append(Fault(f"{fault} Mend `jobs` or `resources`, and run again."))
        self._release(job, Left(job.seat, "its job was refused", is_charged=False))

    # Following

    def _pause(self) -> float:
        is_awaited = any(job.awaits_verdict for job in self._followed.values())
        is_urgent = self._is_answering and (is_awaited or self._refusals or self._unwanted)
        return min(self._settings.poll_seconds, HURRY_SECONDS if is_urgent else math.inf)

    def _ask(self, is_collecting: bool) -> None:
        unwanted = list(self._unwanted.values())
        for folder in unwanted:
            folder.give_up()
        if not (folders := [job.folder for job in self._followed.values()] + unwanted):
            return
        self._asked_at = self.now()
        # An earlier driver's submission may be under way, and miss this list.
        held = [job for job in self._followed.values() if not job.id and job.folder.is_held]
        try:
            seen = self._system.look(folders)
        except NotDone as problem:
            if self._is_answering:
                self._events.append(Notice(f"Waiting for {self._name} to answer: {problem}"))
            self._is_answering = False
            return
        self._is_answering = True
        with suppress(NotDone):  # one may have just ended
            cancel(self._system, unwanted, seen)
        self._unwanted = {each.name: each for each in unwanted if each.path.exists()}
        for job in list(self._followed.values()):
            found = seen.get(job.folder.name)
            job.id = (found and found.id) or self._system.id_of(job.folder)
            if found and found.fate == "live":
                job.reason = found.reason
            elif job in held:
                continue
            elif not (job.id or job.folder.output.exists()):
                self._submit_again(job)
            elif is_collecting:
                self._conclude(job, found.fate if found else "ended")

    def _tell(self, job: Followed, began: str | None) -> None:
        news = JobSeen(job.seat, job.id, began, None if began else job.reason)
        if news != job.told:
            job.told = news
            self._events.append(news)

    def _read(self, job: Followed) -> None:
        job.folder.refresh()
        if began := job.folder.began():
            self._tell(job, began)
        ending = job.folder.ending()
        if ending and ending.kind in ("answered", "pruned"):
            self._reply(job, ending)
        elif reports := self._new_reports(job):
            self._events.append(Replied(job.seat, [Progress(reports)]))
        job.awaits_verdict = ending is not None

    def _new_reports(self, job: Followed) -> list[Report]:
        reports = job.folder.new_reports()
        known, job.read = max(job.journalled - job.read, 0), job.read + len(reports)
        return reports[known:]

    def _conclude(self, job: Followed, fate: Fate) -> None:
        """The batch system has finished with it."""
        folder, walltime = job.folder, self._settings.walltime
        folder.refresh()
        self._tell(job, folder.began())
        ending, seconds = folder.ending(), folder.seconds()
        if (
            not ending
            and fate == "ended"
            and folder.seconds_missed() < self._settings.grace_seconds
        ):
            return
        is_cut_short = not ending or ending.kind in ("interrupted", "lost")
        is_overdue = is_cut_short and seconds > NEARLY_ALL * (walltime or math.inf)
        if ending and ending.kind in ("answered", "pruned"):
            self._reply(job, ending)
        elif fate in LOSSES:
            self._release(job, Left(job.seat, LOSSES[fate], is_charged=fate != "preempted"))
        elif fate == "out_of_memory":
            error = "out of memory: its job was ended. Raise resources.memory."
            self._reply(job, Ending("failed", error=error, seconds=seconds))
        elif fate == "wall_time" or is_overdue:
            error = f"wall time: its job was ended after {duration_text(seconds)}"
            self._reply(job, Ending("failed", error=error, seconds=seconds))
        elif ending and not is_cut_short:
            self._reply(job, ending)
        elif not folder.began() and (fate == "crashed" or folder.output.exists()):
            error = (
                f"job {job.id} ended before its trial began. Check `setup`, and that the nodes "
                "see this Python and the campaign's folder."
            )
            self._reply(job, Ending("unusable", error=error))
        else:
            self._release(job, Left(job.seat, "its job was cut short"))

    def _reply(self, job: Followed, ending: Ending) -> None:
        ending.reports = self._new_reports(job) + ending.reports
        ending.output = ending.output or self._keep_output(job.folder)
        self._release(job, Replied(job.seat, [ending]), Left(job.seat, "its job is over"))

    def _release(self, job: Followed, *events: Event) -> None:
        self._keep_output(job.folder)
        del self._followed[job.seat]
        self._collected.append(job.folder)
        self._events += events

    def _keep_output(self, folder: JobFolder) -> str:
        """Move what the set-up lines and the batch system printed into the trial's log."""
        log = Log(log_file(self._job.folder, folder.task), redactor_for(self._job))
        with suppress(OSError):
            log.write(folder.output.read_bytes())
            folder.output.write_bytes(b"")
        return log.recent


def cancel(system: System, folders: Sequence[JobFolder], seen: dict[str, Seen]) -> None:
    """Cancel those that are still live, and clear the others away."""
    ids = []
    for folder in folders:
        if (job := seen.get(folder.name)) and job.fate == "live":
            ids.append(job.id)
        elif not folder.is_held:
            folder.remove()
    if ids:
        system.cancel(ids)
