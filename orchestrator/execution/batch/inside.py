"""What a job runs, on the first of its nodes: one attempt at one trial."""

import signal
import sys
import time
from contextlib import closing
from pathlib import Path

from orchestrator.execution.batch.job_folder import JobFolder
from orchestrator.execution.objective.evaluator import Evaluator
from orchestrator.execution.objective.messages import Job, Progress, Report, Task

LOOK_SECONDS = 1.0  # between signs of life, and looks at whether it is still wanted
VERDICT_SECONDS = 5.0  # how long a trial waits at a rung for a driver that may have gone


def main() -> None:
    folder = JobFolder(Path(sys.argv[1]))
    if folder.is_wanted and (claimed := folder.claim()):
        Attempt(folder, *claimed).run()


class Attempt:
    def __init__(self, folder: JobFolder, job: Job, task: Task) -> None:
        self._folder, self._job, self._task = folder, job, task
        self._is_ended, self._look_due = False, 0.0
        self._sent = self._awaited = self._rung = 0  # reports, reports, and the last rung reached
        self._was_at_a_rung = False

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._signalled)
        with closing(Evaluator(self._job, self._is_interrupted)) as evaluator:
            reply = evaluator.start(self._task)
            while isinstance(reply, Progress):
                reply = evaluator.proceed(self._goes_on(reply.reports))
            self._folder.end(reply)

    def _signalled(self, *_: object) -> None:
        self._is_ended = True

    def _is_interrupted(self) -> bool:
        if time.monotonic() > self._look_due:
            self._look_due = time.monotonic() + LOOK_SECONDS
            self._folder.show_life()
            self._is_ended |= not self._folder.is_wanted
        return self._is_ended

    def _goes_on(self, reports: list[Report]) -> bool:
        self._folder.add_reports(reports)
        self._sent += len(reports)
        if not self._job.rungs:
            return True
        rung = max((self._job.rungs.reached(each["step"]) for each in reports), default=0)
        is_at_a_rung = rung > self._rung
        is_attended = self._folder.judged() >= self._awaited
        if is_attended and (is_at_a_rung or self._was_at_a_rung):  # a verdict may come a step late
            self._await_verdict()
        self._rung, self._was_at_a_rung = max(rung, self._rung), is_at_a_rung
        return not self._folder.is_pruned

    def _await_verdict(self) -> None:
        self._awaited, deadline = self._sent, time.monotonic() + VERDICT_SECONDS
        while self._folder.judged() < self._sent and time.monotonic() < deadline:
            if self._is_interrupted():
                return
            time.sleep(0.05)
