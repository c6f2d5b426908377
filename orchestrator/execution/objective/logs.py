"""What a trial prints: kept in its log, capped, and without credentials."""

import os
from contextlib import suppress
from pathlib import Path

from orchestrator.credentials import HIDDEN, Redactor, credentials_in, secrets_of, settings_of
from orchestrator.execution.objective.messages import Command, Job, log_file

KEPT_AT_EACH_END = 500_000  # bytes
RECENT_BYTES = 4_000
LONGEST_LINE = 1_000_000
CUT_NOTICE = b"\n[... the middle of this output was dropped ...]\n"


def redactor_for(job: Job) -> Redactor:
    """For what the objective can know here: its `env`, its command, and what it inherits."""
    arguments = job.program.arguments if isinstance(job.program, Command) else []
    secrets = dict.fromkeys(credentials_in(arguments), HIDDEN) | secrets_of(os.environ)
    return Redactor(secrets | secrets_of(job.secrets), settings_of(job.secrets))


def read_logs(folder: Path, trial: int | None) -> dict[int, str]:
    """One trial's log, or all of them in order."""
    pattern = log_file(folder, "*" if trial is None else trial)
    files = {int(f.stem): f for f in pattern.parent.glob(pattern.name) if f.stem.isdecimal()}
    return {id: files[id].read_bytes().decode(errors="replace") for id in sorted(files)}


class Lines:
    """Regroups the pieces of a stream so that none ends within a line."""

    def __init__(self) -> None:
        self._rest = b""

    def take(self, piece: bytes) -> bytes:
        text = self._rest + piece
        end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        if len(text) - end > LONGEST_LINE:
            end = len(text)
        self._rest = text[end:]
        return text[:end]

    def flush(self) -> bytes:
        rest, self._rest = self._rest, b""
        return rest and rest + b"\n"


class Log:
    """The file is made only if there is output. A retry adds to it."""

    def __init__(self, path: Path, redactor: Redactor | None = None) -> None:
        self._path, self._redactor = path, redactor
        self._recent = b""

    def write(self, lines: bytes) -> None:
        if not lines:
            return
        if self._redactor:
            lines = os.fsencode(self._redactor.text(os.fsdecode(lines)))
        self._recent = (self._recent + lines)[-RECENT_BYTES:]
        with suppress(OSError):  # a full disk is the journal's to report
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(lines)
                size = file.tell()
            if size > 3 * KEPT_AT_EACH_END:
                text = self._path.read_bytes()
                ends = text[:KEPT_AT_EACH_END], text[-KEPT_AT_EACH_END:]
                self._path.write_bytes(CUT_NOTICE.join(ends))

    @property
    def recent(self) -> str:
        return self._recent.decode(errors="replace")
