"""The append-only journal: one SQLite file, in which a commit is on disk before it returns."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.errors import RunError
from orchestrator.journal.records import KINDS, Record
from orchestrator.journal.summary import Summary

FILE_NAME = "journal.db"
FORMAT_VERSION = 1
LOCK_WAIT_SECONDS = 60
RECORDS_PER_READ = 2_000  # a reader blocks writers, so each read is short

TABLES = (
    "CREATE TABLE IF NOT EXISTS records"
    " (number INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL)",
    # One row that can be rebuilt from the records, so that looking needs no replay.
    "CREATE TABLE IF NOT EXISTS summary (only INTEGER PRIMARY KEY, body TEXT NOT NULL)",
)
_to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


class Row(NamedTuple):
    """A record as it is stored. It is JSON as it stands, and `Row(*that)` is the same row."""

    number: int
    time: str
    kind: str
    body: dict[str, Any]

    @property
    def record(self) -> Record:
        return KINDS[self.kind](**self.body)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


class Journal:
    """Any number of processes may read and append. With no folder it lives in memory."""

    def __init__(self, folder: Path | None) -> None:
        self.path = folder / FILE_NAME if folder else ":memory:"
        with self._explained():
            self._database = sqlite3.connect(
                self.path, timeout=LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._database.execute("PRAGMA synchronous = FULL")
            # Not WAL, which is unsafe on network file systems. Keeping the rollback file between
            # commits halves their cost; `close` removes it.
            self._database.execute("PRAGMA journal_mode = PERSIST")
            [version] = self._database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise RunError(
                f"{self.path} is in journal format {version}, and this release reads formats up "
                f"to {FORMAT_VERSION}. Upgrade blackbox-orchestrator to open it."
            )
        if version == 0:
            with self.transaction():
                for statement in (*TABLES, f"PRAGMA user_version = {FORMAT_VERSION}"):
                    self._database.execute(statement)

    @property
    def in_transaction(self) -> bool:
        with self._explained():
            return self._database.in_transaction

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the write lock; commit everything appended meanwhile, or nothing."""
        with self._explained():
            try:
                self._database.execute("BEGIN IMMEDIATE")
                yield
                self._database.commit()
            finally:
                self._database.rollback()

    def append(self, record: Record) -> Row:
        """Add a record inside a transaction, and return it exactly as a reader will see it."""
        time, kind, text = now(), record.kind, _to_json(record.body())
        cursor = self._database.execute(
            "INSERT INTO records (time, kind, body) VALUES (?, ?, ?)", (time, kind, text)
        )
        return Row(cursor.lastrowid or 0, time, kind, json.loads(text))

    def copy(self, record: Row) -> None:
        """Add a record of another copy of this journal, as it is there."""
        row = (*record[:3], _to_json(record.body))
        self._database.execute("INSERT INTO records VALUES (?, ?, ?, ?)", row)

    def record(self, number: int) -> Row | None:
        """That one, or the last if the journal is shorter."""
        query = "SELECT * FROM records WHERE number <= ? ORDER BY number DESC LIMIT 1"
        with self._explained():
            row = self._database.execute(query, (number,)).fetchone()
            return row and Row(row[0], row[1], row[2], json.loads(row[3]))

    def read(self, after: int = 0) -> Iterator[Row]:
        """The records that follow record number `after`, in commit order."""
        query = "SELECT * FROM records WHERE number > ? ORDER BY number LIMIT ?"
        while True:
            with self._explained():
                rows = self._database.execute(query, (after, RECORDS_PER_READ)).fetchall()
                bodies = json.loads(f"[{','.join(row[3] for row in rows)}]")
            for (number, time, kind, _), body in zip(rows, bodies, strict=True):
                yield Row(number, time, kind, body)
            if len(rows) < RECORDS_PER_READ:
                return
            after = rows[-1][0]

    def write_summary(self, summary: Summary) -> None:
        self._database.execute("REPLACE INTO summary VALUES (1, ?)", (_to_json(summary),))

    def read_summary(self) -> Summary | None:
        with self._explained():
            row = self._database.execute("SELECT body FROM summary").fetchone()
        return json.loads(row[0]) if row else None

    def close(self) -> None:
        with suppress(sqlite3.Error):  # a rollback file that stays behind is harmless
            self._database.execute("PRAGMA journal_mode = DELETE")
        self._database.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError as error:
            raise RunError(f"{self.path}: {error} Open the campaign again.") from error
        except sqlite3.OperationalError as error:
            raise RunError(
                f"Cannot use the journal {self.path}: {error}. Everything acknowledged so far is "
                "safe. Check the disk's free space and permissions, then repeat the command."
            ) from error
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            raise RunError(
                f"{self.path} is damaged or is not a journal ({error}). Restore it from a copy."
            ) from error
