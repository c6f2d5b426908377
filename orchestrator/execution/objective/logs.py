"""What a trial prints: kept in its log, capped, and without credentials."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from orchestrator.execution.objective.messages import log_file

KEPT_AT_EACH_END = 500_000  # bytes
RECENT_BYTES = 4_000
LONGEST_LINE = 1_000_000
CUT_NOTICE = b"\n[... the middle of this output was dropped ...]\n"


def redacted(text: bytes, secrets: Mapping[str, str]) -> bytes:
    for name, value in secrets.items():
        text = text.replace(os.fsencode(value), os.fsencode(f"${{{name}}}"))
    return text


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

    def __init__(self, path: Path, secrets: Mapping[str, str]) -> None:
        self._path, self._secrets = path, secrets
        self._recent = b""

    def write(self, lines: bytes) -> None:
        if not lines:
            return
        lines = redacted(lines, self._secrets)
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
