"""Running any program as the objective: its folder, its arguments and its answer."""

import json
import os
import pickle
import re
import shutil
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from subprocess import TimeoutExpired
from typing import Any

from orchestrator.errors import CampaignError, shown
from orchestrator.execution.objective.logs import Log
from orchestrator.execution.objective.messages import (
    Command,
    Ending,
    Job,
    Report,
    Task,
)
from orchestrator.execution.objective.placeholders import BUILT_IN_VALUES, PLACEHOLDER, filled
from orchestrator.execution.objective.process_tree import Guard
from orchestrator.execution.objective.receipts import RESULT_FILE, Receipt
from orchestrator.execution.objective.runner import TICK_SECONDS, Runner, Unusable, death
from orchestrator.journal.folder import trial_folder
from orchestrator.spec.readings import plain
from orchestrator.spec.values.choices import as_given, name_of

PARAMS_FILE, BATCH_FILE = "params.json", "batch.json"
LARGEST_RESULT_FILE = 256_000_000  # bytes
NO_RESULT = (
    f"the command gave no result. It must write {RESULT_FILE}, print a JSON object as its last "
    "line, or match the `file` and `pattern` of a result"
)


class NoAnswer(Exception):
    """The command succeeded, but its results cannot be read."""


class CommandRunner(Runner):
    def __init__(self, job: Job, guard: Guard) -> None:
        super().__init__(job, guard)
        assert isinstance(job.program, Command)
        self._command = job.program
        self._env.setdefault("PYTHONUNBUFFERED", "1")  # or its reports would come too late
        self._printed_patterns = {
            name: re.compile(pattern)
            for name, (file, pattern) in self._command.extracted.items()
            if pattern and not file
        }

    def prepare(self, log: Log) -> Ending:
        program = self._command.arguments[0]
        is_fixed = not PLACEHOLDER.search(program) and Path(program).name not in self._copies
        if is_fixed and not shutil.which(program, path=self._env.get("PATH")):
            way_out = (
                "Make it executable (chmod +x)" if Path(program).is_file() else "Check its path"
            )
            raise Unusable(f"there is no executable {program}. {way_out}.")
        return Ending("answered")

    def begin(self, task: Task) -> None:
        self._folder = trial_folder(self.job.folder, task.name)
        self._reports: deque[Report] = deque()
        self._printed: dict[str, str] = {}
        self._last_line = ""
        self._ending: Ending | None = None
        own = (task.id, task.seed, self._folder, self.job.base)
        built_in = dict(zip(BUILT_IN_VALUES, map(str, own), strict=True))
        params = as_given(task.params, pickle.loads(self.job.choices) if self.job.choices else {})
        values = built_in | params | task.params  # a vector, and also each of its elements
        self._write_inputs(task, params, values)
        self._receipt = Receipt(self.job, task)
        self._receipt.open()
        env = {f"ORCHESTRATOR_{n.replace('.', '_').upper()}": v for n, v in built_in.items()}
        pairs = zip(self._command.arguments, self._command.needs, strict=True)
        arguments = [filled(text, values) for text, needed in pairs if needed <= values.keys()]
        self._spawn(arguments, env | {"PWD": str(self._folder)}, cwd=self._folder)

    def poll(self, log: Log) -> Report | Ending | None:
        if self._tree and not (self._reports or self._ending):
            leader = self._tree.leader
            if self._streams:
                self._listen(log)
            else:
                with suppress(TimeoutExpired):
                    leader.wait(TICK_SECONDS)
            status = leader.poll()
            self._receipt.watch()
            if status is not None:
                self._ending = self._conclude(status, log)
        return self._reports.popleft() if self._reports else self._ending

    def proceed(self, go_on: bool) -> None:
        """A command does not wait for its verdict. If it has finished since, its answer stands."""
        if not go_on and self._tree and self._tree.leader.poll() is None:
            self._reports.clear()
            self._ending = Ending("pruned")

    @property
    def _copies(self) -> set[str]:
        return {Path(name).name for name in self._command.templates}

    def _write_inputs(self, task: Task, params: dict[str, Any], values: dict[str, Any]) -> None:
        folder = self._folder
        folder.mkdir(parents=True, exist_ok=True)
        outputs = [file for file, _ in self._command.extracted.values() if file]
        for name in (RESULT_FILE, *outputs):  # an earlier attempt's
            (folder / name).unlink(missing_ok=True)
        (folder / PARAMS_FILE).write_text(json.dumps(params, indent=2, default=name_of) + "\n")
        if task.batch is not None:
            (folder / BATCH_FILE).write_text(json.dumps(task.batch))
        for name, (content, mode) in self._command.templates.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(os.fsencode(filled(os.fsdecode(content), values)))
            (folder / name).chmod(mode | 0o200)

    def _heard(self, stream: int, lines: bytes, log: Log) -> None:
        log.write(lines)
        if stream != self._stdout:
            return
        for line in filter(str.strip, lines.decode(errors="replace").splitlines()):
            self._last_line = line
            for name, pattern in self._printed_patterns.items():
                if (found := _last_match(pattern, line)) is not None:
                    self._printed[name] = found
            if '"step"' in line and (printed := _json_object(line)):
                report = {n: plain(v) for n, v in printed.items() if type(v) in (int, float)}
                if "step" in report:
                    self._reports.append(report)

    def _conclude(self, status: int, log: Log) -> Ending:
        self._drain(log)
        try:
            return death("the command", status) if status else Ending("answered", self._awaited())
        except NoAnswer as problem:
            return Ending("failed", error=str(problem))
        finally:
            self.end(log)

    def _awaited(self) -> dict[str, Any]:
        """Another node may have written it. Listing a folder refreshes what this one knows."""
        deadline = time.monotonic() + self.job.grace
        while time.monotonic() < deadline:
            with suppress(NoAnswer, OSError):
                list(self._folder.iterdir())
                return self._answer()
            time.sleep(TICK_SECONDS * 4)
        return self._answer()

    def _answer(self) -> dict[str, Any]:
        if (self._folder / RESULT_FILE).exists():
            text = self._read(RESULT_FILE)
            if (answer := _json_object(text)) is None:
                raise NoAnswer(
                    f"{RESULT_FILE} holds {self._shown(text)}, which is not a JSON object"
                )
        else:
            answer = _json_object(self._last_line) or {}
        for name, (file, pattern) in self._command.extracted.items():
            if name in self._command.curves:
                answer |= self._curve(name, file or "", pattern)
                continue
            found = self._printed.get(name)
            if file:
                text = self._read(file)
                found = _last_match(re.compile(pattern, re.MULTILINE), text) if pattern else text
            if found is None:
                place = file or "the command's output"
                raise NoAnswer(
                    f"nothing in {place} matches {shown(pattern)}, the pattern of {name}"
                )
            answer[name] = self._number(name, found)
        if not answer:
            raise NoAnswer(NO_RESULT)
        return answer

    def _curve(self, name: str, file: str, pattern: str | None) -> dict[str, list[float]]:
        text = self._read(file)
        if pattern:
            found = re.finditer(pattern, text, re.MULTILINE)
            return {name: [self._number(name, each[min(each.re.groups, 1)]) for each in found]}
        try:
            return self._command.curves[name].read(self._folder / file)
        except CampaignError as why:
            raise NoAnswer(self.redactor.text(f"{name} in {file}: {why}")) from None

    def _number(self, name: str, text: str) -> float:
        try:
            return float(re.sub(r"(?<=[\d.])[dD](?=[-+\d])", "e", text))  # as in 1.5D-03
        except ValueError:
            quoted = self._shown(text)
            raise NoAnswer(f"{name} was read as {quoted}, which is not a number") from None

    def _shown(self, text: str) -> str:
        """Redacted first, since half a secret would no longer be recognised."""
        return shown(self.redactor.text(text))

    def _read(self, name: str) -> str:
        try:
            if (self._folder / name).stat().st_size > LARGEST_RESULT_FILE:
                raise NoAnswer(f"{name} is past the limit of {LARGEST_RESULT_FILE // 10**6} MB")
            return (self._folder / name).read_text("utf-8-sig", errors="replace")
        except OSError as error:
            raise NoAnswer(f"cannot read {name} in the trial's folder: {error.strerror}") from None


def _json_object(text: str) -> dict[str, Any] | None:
    try:
        content = json.loads(text)
    except ValueError, RecursionError:
        return None
    return content if isinstance(content, dict) else None


def _last_match(pattern: re.Pattern[str], text: str) -> str | None:
    """The last, since programs print an estimate at each iteration."""
    matches = deque(pattern.finditer(text), maxlen=1)
    return matches[0][min(pattern.groups, 1)] if matches else None
