"""Evidence on disk of a command's attempt, so that a result outlives the loss of its run.

A receipt is written once the earlier results are cleared away, and removed if the attempt is known
to have ended badly. So a whole `result.json` with a receipt is that very attempt's.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from orchestrator.execution.objective.fingerprint import digest
from orchestrator.execution.objective.logs import redactor_for
from orchestrator.execution.objective.messages import Command, Ending, Job, Task
from orchestrator.journal.folder import trial_folder

RESULT_FILE = "result.json"


class Receipt:
    def __init__(self, job: Job, task: Task) -> None:
        self._job, self._result = job, trial_folder(job.folder, task.name) / RESULT_FILE
        self._file = job.folder / "attempts" / f"{task.name}.json"
        self._interim = self._file.with_name("interim")  # this command writes before it is done
        what = [sorted(job.fingerprint.items()), task.seed, task.params, task.batch]
        self._key = digest(json.dumps(what).encode())
        self._first_whole: int | None = None

    def open(self) -> None:
        self._file.parent.mkdir(exist_ok=True)
        self._file.write_text(json.dumps({"of": self._key}))

    def watch(self) -> None:
        """Call this while the command runs, to learn whether it revises its result."""
        with suppress(OSError):
            written = self._result.stat().st_mtime_ns
            if self._first_whole is None:
                self._first_whole = written if self._whole_result() else None
            elif written != self._first_whole:
                self._interim.touch()

    def close(self, ending: Ending) -> None:
        with suppress(OSError):
            self._file.unlink(missing_ok=True)
            if ending.kind == "answered":
                kept = {"answer": ending.answer, "seconds": ending.seconds}
                self._file.write_text(json.dumps({"of": self._key, "ending": kept}))

    def collect(self) -> Ending | None:
        receipt = _read(self._file)
        if receipt.get("of") != self._key:
            return None
        if "ending" in receipt:
            return Ending("answered", **receipt["ending"])
        if self._interim.exists() or not (answer := self._whole_result()):
            return None
        seconds = max(self._result.stat().st_mtime - self._file.stat().st_mtime, 0)
        return Ending("answered", redactor_for(self._job).value(answer), seconds=seconds)

    def _whole_result(self) -> dict[str, Any] | None:
        """Where a pattern is searched for, an estimate on the way could be taken for the end."""
        assert isinstance(self._job.program, Command)
        answer = _read(self._result)
        is_whole = answer.keys() >= set(self._job.required) and not self._job.program.extracted
        return answer if is_whole else None


def collect(job: Job, task: Task) -> Ending | None:
    """The result of an earlier attempt at this very task, if it got as far as having one."""
    has_receipt = isinstance(job.program, Command) and not task.is_probe
    return Receipt(job, task).collect() if has_receipt else None


def _read(file: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, RecursionError):
        if isinstance(content := json.loads(file.read_bytes()), dict):
            return content
    return {}
