"""The append-only journal: one SQLite file, in which a commit is on disk before it returns."""

import json
import os
import sqlite3
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from orchestrator.errors import RunError
from orchestrator.journal import formats
from orchestrator.journal.folder import (
    FILE_NAME,
    SEAL,
    SUFFIX,
    has_coordinator,
    has_journal,
    name_of,
    unsaved_files,
)
from orchestrator.journal.formats import FORMAT_VERSION
from orchestrator.journal.rows import ORIGIN, Damaged, Row, checksum, missing, to_json
from orchestrator.journal.summary import Summary

LOCK_WAIT_SECONDS = 60
CREATION_WAIT_SECONDS = 1.0
RECORDS_PER_READ = 2_000  # a reader blocks writers, so each read is short
ALWAYS_CHECKED = 2_000  # records: up to so many, checking them all takes a few milliseconds


class Unwritable(RunError):
    """The journal can be read, but not changed."""


class Journal:
    """Any number of processes may read and append. Opening one checks it for damage."""

    def __init__(self, folder: Path) -> None:
        self.path, self._seal = folder / FILE_NAME, folder / SEAL
        self._why_unwritable = "it is read-only. Copy the campaign to where you may write"
        self._has_seal = False
        _create(self.path)
        with self._explained():
            self._database = connect(self.path)
        try:
            with self._explained():
                self._prepare()
                self._has_seal = self._check()
        except BaseException as error:
            self.close()
            if isinstance(error, ValueError | TypeError):  # a cell is not text, or not JSON
                raise self._explanation(error) from error
            raise

    def _prepare(self) -> None:
        self._database.execute("PRAGMA synchronous = FULL")
        self._database.execute("PRAGMA fullfsync = ON")  # or macOS leaves it in the drive's cache
        # Not WAL, which is unsafe on network file systems. Keeping the rollback file between
        # commits halves their cost; `close` removes it.
        self._database.execute("PRAGMA journal_mode = PERSIST")
        version = formats.version_of(self._database)
        if version > FORMAT_VERSION:
            raise RunError(
                f"{self.path} is in journal format {version}, and this release reads formats up "
                f"to {FORMAT_VERSION}. Upgrade blackbox-orchestrator to open it."
            )
        if version < 1:
            raise Damaged.at(self.path, "it has been emptied")
        if version < FORMAT_VERSION:
            self._migrate()

    def _migrate(self) -> None:
        """In place; or where the file must stay as it is, in a copy that can only be read."""
        if has_coordinator(self.path.parent):
            self._why_unwritable = "an earlier release is running it. Let that run end"
        else:
            with suppress(Unwritable, OSError), self.transaction():
                formats.migrate(self._database, self.path, keep_copy=True)
        if formats.version_of(self._database) < FORMAT_VERSION:
            with closing(self._database) as old:
                self._database = connect(":memory:")
                old.backup(self._database)
            formats.migrate(self._database, self.path, keep_copy=False)
            self._database.execute("PRAGMA query_only = ON")

    def _check(self) -> bool:
        """Check every record, unless the seal shows that only our own commits have come since.

        Returns whether the journal is long enough to have a seal.
        """
        if unsaved := unsaved_files(self.path.parent):
            how = f"it lost results while it was open, which are kept in {unsaved[-1].name}"
            raise Damaged.at(self.path, how)
        stamp, summary = self._stamp(), self.read_summary()
        # SQLite pads a last page that is cut short with zeros, and says nothing.
        if self.path.stat().st_size % self._database.execute("PRAGMA page_size").fetchone()[0]:
            raise Damaged.at(self.path, "it is cut short")
        _home_of(self._database)  # which every write needs, and no checksum covers
        is_long = bool(summary and summary["last_record"] > ALWAYS_CHECKED)
        if not (is_long and self._is_sealed()):
            deque(self.read(), maxlen=0)
            if is_long:
                self._put_seal(stamp)
        return is_long

    def check_whole(self) -> None:
        """Every record, and the file's own structure, whose faults only a write may meet."""
        deque(self.read(), maxlen=0)
        with self._explained():
            [found] = self._database.execute("PRAGMA quick_check(1)").fetchone()
        if found != "ok":
            raise Damaged.at(self.path, "it is garbled")

    def _stamp(self) -> str:
        """What any write to the file changes."""
        found = self.path.stat()
        return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"

    def _is_sealed(self) -> bool:
        with suppress(OSError):
            return self._seal.read_bytes().strip() == self._stamp().encode()
        return False

    def _put_seal(self, stamp: str | None = None) -> None:
        # Without a seal, opening is only slower. Truncating one would make it wait for the disk.
        with suppress(OSError), self._seal.open("r+b" if self._seal.exists() else "wb") as seal:
            seal.write(f"{stamp or self._stamp():64}".encode())

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the write lock; commit everything appended meanwhile, or nothing."""
        with self._explained():
            try:
                self._database.execute("BEGIN IMMEDIATE")
                was_sealed = self._has_seal and self._is_sealed()
                yield
                self._database.commit()
            finally:
                self._database.rollback()
        if was_sealed:
            self._put_seal()

    def add(self, row: Row) -> None:
        """Append inside a transaction."""
        self._database.execute(formats.ADD_ROW, row)

    def record(self, number: int) -> Row | None:
        """That one, or the last if the journal is shorter."""
        query = "SELECT * FROM records WHERE number <= ? ORDER BY number DESC LIMIT 1"
        with self._explained():
            found = self._database.execute(query, (number,)).fetchone()
        return found and Row(*found)

    def read(self, after: int = 0) -> Iterator[Row]:
        """The rows that follow number `after`, in commit order."""
        return self.follow(self.record(after) or ORIGIN)

    def follow(self, last: Row) -> Iterator[Row]:
        """The rows that follow one which the journal has held, each checked against the chain."""
        query = "SELECT * FROM records WHERE number >= ? ORDER BY number LIMIT ?"
        while True:
            with self._explained():
                found = self._database.execute(query, (last.number, RECORDS_PER_READ)).fetchall()
            if last.number and found[:1] != [last]:
                raise Damaged.at(
                    self.path,
                    f"it has lost record {last.number}, as if an older copy was put over it",
                )
            for row in map(Row._make, found[bool(last.number) :]):
                if fault := row.fault_after(last):
                    raise Damaged.at(self.path, fault)
                yield (last := row)
            if len(found) < RECORDS_PER_READ:
                return

    def write_summary(self, summary: Summary, last: Row) -> None:
        formats.put_summary(self._database, to_json(summary), last)

    def read_summary(self) -> Summary | None:
        """None before the first record."""
        query = (
            "SELECT summary.body, summary.checksum, number, records.checksum FROM summary"
            " LEFT JOIN records ON number = (SELECT max(number) FROM records)"
        )
        with self._explained():
            if not (found := self._database.execute(query).fetchone()):
                raise Damaged.at(self.path, "it has been emptied")
            body, recorded, length, last = found
            summary: Summary | None = json.loads(body)
        if recorded != checksum(body, last or ""):
            expected = summary.get("last_record", 0) if isinstance(summary, dict) else 0
            is_short = expected > (length or 0)
            how = missing((length or 0) + 1, expected) if is_short else "its end has been changed"
            raise Damaged.at(self.path, how)
        return summary

    def settle(self, id: str, name: str) -> bool:
        """Inside a transaction: make this folder the journal's home. Was it a copy?

        It is one if the campaign with its id still lives elsewhere; otherwise it has only moved.
        """
        here, home = self.path.parent.resolve(), _home_of(self._database)
        if home == here:
            return False
        self._database.execute("REPLACE INTO home VALUES (1, ?)", (to_json(str(here)),))
        if not id or (home is None and name_of(here) == name):  # format 1 recorded no home
            return False
        for other in filter(None, [home, *here.parent.glob(f"*{SUFFIX}")]):
            with suppress(OSError, sqlite3.Error, ValueError, TypeError):
                if has_journal(other) and not other.samefile(here) and _lives_at(other, id):
                    return True
        return False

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
        except sqlite3.Error as error:
            raise self._explanation(error) from error

    def _explanation(self, error: Exception) -> RunError:
        name = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
        if name == "READONLY_DBMOVED":
            return Damaged.at(self.path, "it was moved, deleted or replaced while it was open")
        if name.startswith(("READONLY", "CANTOPEN", "PERM")):
            return Unwritable(f"Cannot write the journal {self.path}: {self._why_unwritable}.")
        if name.startswith(("BUSY", "LOCKED", "FULL", "IOERR", "NOMEM", "TOOBIG")):
            return RunError(
                f"Cannot use the journal {self.path}: {error}. Everything acknowledged so far is "
                "safe. Check the disk's free space and permissions, then repeat the command."
            )
        return Damaged.at(self.path, f"it is cut short or garbled ({str(error)[:80]})")


def connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(
        path, timeout=LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )


def _create(path: Path) -> None:
    """In one write, so that a journal which is empty for long has been emptied."""
    if not path.exists():
        try:
            with path.open("xb", buffering=0) as file:
                file.write(formats.blank())
                os.fsync(file.fileno())
        except FileExistsError:
            pass
        except OSError as error:
            with suppress(OSError):
                path.unlink()
            raise Unwritable(
                f"Cannot make the journal {path}: {error.strerror}. "
                "Choose another folder with --dir."
            ) from None
    while (found := path.stat()).st_size < len(formats.blank()):
        if not 0 <= time.time() - found.st_mtime < CREATION_WAIT_SECONDS:
            break
        time.sleep(0.01)  # another process may be making it


def summary_at(folder: Path) -> Summary | None:
    """That of a neighbour, of any format, which is neither checked nor migrated."""
    with (
        suppress(sqlite3.Error, ValueError, TypeError),
        closing(connect(folder / FILE_NAME)) as database,
    ):
        for [body] in database.execute("SELECT body FROM summary").fetchall():
            return json.loads(body)
    return None


def _lives_at(folder: Path, id: str) -> bool:
    if not (summary := summary_at(folder)) or summary["id"] != id:
        return False
    with closing(connect(folder / FILE_NAME)) as database:
        home = _home_of(database) if formats.version_of(database) > 1 else None
    return home is None or (home.exists() and home.samefile(folder))


def _home_of(database: sqlite3.Connection) -> Path | None:
    found = database.execute("SELECT folder FROM home").fetchone()
    return found and Path(json.loads(found[0]))
