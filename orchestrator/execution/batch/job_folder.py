"""One job's folder. The driver and the job share nothing else, so either may be absent.

Each file has a single writer, and appears whole or is only added to.
"""

import fcntl
import json
import os
import pickle
import shlex
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from orchestrator.execution.objective.messages import Ending, Job, Report, Task
from orchestrator.execution.objective.process_tree import python_calling
from orchestrator.journal.folder import JOB_BEGAN, JOB_ENDING, JOB_WANTED, JOBS, write_durably

VARIABLES = "ORCHESTRATOR_JOB_SECRETS"  # `env` travels in this one, and never touches our disk


def variables_for(job: Job) -> dict[str, str]:
    """In hexadecimal, since PBS splits values at commas."""
    return {VARIABLES: json.dumps([job.env, job.secrets]).encode().hex()}


class JobFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name  # the job's: SYSTEM-RANDOM-TASK, whose first two parts are its seat
        self.system, _, self.task = self.name.split("-", 2)
        self.script = path / "job.sh"
        self.output = path / "output"  # of the script, apart from the trial's own
        self.submitted = path / "submitted"  # what the batch system answered
        self._input, self._claim = path / "input", path / JOB_BEGAN
        self._reports, self._read_bytes = path / "reports", 0

    @classmethod
    def all_in(cls, folder: Path) -> list[JobFolder]:
        """In a copy of a campaign, the jobs that are still out remain the original's."""
        found = [cls(path) for path in (folder / JOBS).glob("*-????????-*/")]
        for each in found:
            if each._is_a_copy() and not each.ending():
                each.remove()
        return [each for each in found if each.path.exists()]

    def _is_a_copy(self) -> bool:
        with suppress(OSError):
            return not self.path.samefile(os.fsdecode((self.path / "home").read_bytes()))
        return False

    @classmethod
    def of(cls, folder: Path, seat: str, task: Task) -> JobFolder:
        return cls(folder / JOBS / f"{seat}-{task.name}")

    @property
    def is_wanted(self) -> bool:
        """A job ends itself once it is not, whether or not its batch system can be reached."""
        try:
            (self.path / JOB_WANTED).stat()
        except OSError as error:  # a network disk that falters cancels nothing
            return not isinstance(error, FileNotFoundError)
        return True

    # The driver's side

    def prepare(self, job: Job, task: Task, setup: Sequence[str]) -> None:
        """No value of the trial enters the script, so none can be taken for code."""
        self.path.mkdir(mode=0o700, parents=True)
        self._input.write_bytes(pickle.dumps((replace(job, env={}, secrets={}), task)))
        program = [*python_calling("orchestrator.execution.batch.inside", "main"), str(self.path)]
        lines = [
            "#!/bin/bash",
            "set -e",
            f"exec >>{shlex.quote(str(self.output))} 2>&1",
            f"cd {shlex.quote(str(job.base))}",
            *setup,
            f"exec {shlex.join(program)}\n",
        ]
        self.script.write_bytes(os.fsencode("\n".join(lines)))
        (self.path / "home").write_bytes(bytes(self.path))
        (self.path / JOB_WANTED).touch()

    def hold(self) -> IO[bytes]:
        """A locked file. A process that inherits it keeps the lock, even if the driver dies."""
        file = (self.path / "lock").open("a+b")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            file.close()
            raise
        return file

    @property
    def is_held(self) -> bool:
        try:
            self.hold().close()
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def refresh(self) -> None:
        """Listing a folder makes a network disk forget that a file was missing from it."""
        with suppress(OSError):
            list(self.path.iterdir())

    def began(self) -> str | None:
        with suppress(OSError, ValueError):
            return datetime.fromtimestamp(float(self._claim.read_bytes()), UTC).isoformat()
        return None

    def seconds(self) -> float:
        """From its beginning to its last sign of life."""
        with suppress(OSError, ValueError):
            return max(self._claim.stat().st_mtime - float(self._claim.read_bytes()), 0)
        return 0

    def new_reports(self) -> list[Report]:
        with suppress(OSError), self._reports.open("rb") as file:
            file.seek(self._read_bytes)
            whole = [line for line in file if line.endswith(b"\n")]
            self._read_bytes += sum(map(len, whole))
            return list(map(json.loads, whole))
        return []

    def judge(self, reports: int, go_on: bool) -> None:
        with suppress(OSError):  # the job goes on without a verdict
            if not go_on:
                (self.path / "pruned").touch()
            (self.path / "judged").write_bytes(b"%d" % reports)

    def ending(self) -> Ending | None:
        with suppress(OSError, ValueError):
            return Ending(**json.loads((self.path / JOB_ENDING).read_bytes()))
        return None

    def seconds_missed(self) -> float:
        """Since this was first asked, by this run or an earlier one."""
        note = self.path / "missed"
        with suppress(OSError, ValueError):
            return time.time() - float(note.read_bytes())
        note.write_bytes(b"%f" % time.time())
        return 0

    def give_up(self) -> None:
        (self.path / JOB_WANTED).unlink(missing_ok=True)

    def remove(self) -> None:
        self.give_up()
        shutil.rmtree(self.path, ignore_errors=True)

    # The job's side

    def claim(self) -> tuple[Job, Task] | None:
        """What to run, unless this job has been here before: requeued, or submitted twice."""
        try:
            with self._claim.open("xb") as file:
                file.write(b"%f" % time.time())
        except FileExistsError, FileNotFoundError:
            return None
        job, task = pickle.loads(self._input.read_bytes())
        env, secrets = json.loads(bytes.fromhex(os.environ.pop(VARIABLES)))
        return replace(job, env=env, secrets=secrets), task

    def show_life(self) -> None:
        with suppress(OSError):
            os.utime(self._claim)

    def add_reports(self, reports: Sequence[Report]) -> None:
        with self._reports.open("a", encoding="ascii") as file:
            file.writelines(json.dumps(report) + "\n" for report in reports)

    def judged(self) -> int:
        """How many of its reports the driver has seen."""
        self.refresh()
        with suppress(OSError, ValueError):
            return int((self.path / "judged").read_bytes())
        return 0

    @property
    def is_pruned(self) -> bool:
        return (self.path / "pruned").exists()

    def end(self, ending: Ending) -> None:
        self.show_life()
        with suppress(FileNotFoundError):  # it was cancelled, and cleared away
            write_durably(self.path / JOB_ENDING, json.dumps(asdict(ending)))
