"""Records as they are stored: a chain, in which each row's checksum covers the one before."""

import json
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from orchestrator.errors import RunError
from orchestrator.journal.records import KINDS, Imported, Proposed, Record

to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


class Damaged(RunError):
    """A journal is not as it was written."""

    @classmethod
    def at(cls, path: Path | str, how: str) -> Damaged:
        return cls(
            f"The journal {path} is damaged: {how}. Nothing was written to it. Restore it from a "
            "copy, or save what is sound with `orchestrator salvage`."
        )


class Row(NamedTuple):
    """It is JSON as it stands, and `Row(*that)` is the same row."""

    number: int
    time: str
    kind: str
    body: str
    trials: int  # how many there are by now, so that ids outlast the loss of an earlier row
    previous: str  # the checksum of the row before
    checksum: str  # of all the above, and so of the whole history

    @property
    def record(self) -> Record:
        try:
            return KINDS[self.kind](**json.loads(self.body))
        except KeyError, TypeError:
            raise RunError(
                f"Record {self.number} of the journal ({self.kind}) was written by a later "
                "release. Upgrade blackbox-orchestrator to open it."
            ) from None

    @property
    def is_sound(self) -> bool:
        return self.checksum == checksum(*self[:-1])

    def then(self, time: str, kind: str, body: str) -> Row:
        """The row that follows this one."""
        trials = self.trials + (kind in (Proposed.kind, Imported.kind))
        fields = self.number + 1, time, kind, body, trials, self.checksum
        return Row(*fields, checksum(*fields))

    def followed_by(self, record: Record, time: str | None = None) -> Row:
        return self.then(time or now(), record.kind, to_json(record.body()))

    def fault_after(self, before: Row) -> str | None:
        """What is wrong with this as the next row, if anything."""
        if self.number != before.number + 1:
            return missing(before.number + 1, self.number - 1)
        if not self.is_sound:
            return f"record {self.number} has been changed"
        if self.previous != before.checksum:
            return f"record {self.number} belongs to another history"
        return None


ORIGIN = Row(0, "", "", "", 0, "", "")  # what the first row follows


def checksum(*fields: object) -> str:
    """It guards against accidents, not forgery, so 64 bits are plenty."""
    return sha256("\n".join(map(str, fields)).encode(errors="replace")).hexdigest()[:16]


def missing(first: int, last: int) -> str:
    return (
        f"record {first} is missing" if first >= last else f"records {first} to {last} are missing"
    )


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")
