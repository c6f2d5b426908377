"""The tables of the journal's file, and how a file of an earlier format gets them."""

import json
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

from orchestrator.journal.folder import write_durably
from orchestrator.journal.rows import ORIGIN, Damaged, Row, checksum, missing

FORMAT_VERSION = 2
TABLES = (
    "CREATE TABLE records (number INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL,"
    " body TEXT NOT NULL, trials INTEGER NOT NULL, previous TEXT NOT NULL,"
    " checksum TEXT NOT NULL)",
    # One row, so that looking needs no replay. Its checksum covers that of the last record.
    "CREATE TABLE summary (only INTEGER PRIMARY KEY, body TEXT NOT NULL, checksum TEXT NOT NULL)",
    # The folder in which the journal was last written, which tells a copy from its original.
    "CREATE TABLE home (only INTEGER PRIMARY KEY, folder TEXT NOT NULL)",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
ADD_ROW = "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?)"


def version_of(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]


def put_summary(database: sqlite3.Connection, body: str, last: Row) -> None:
    row = body, checksum(body, last.checksum)
    database.execute("REPLACE INTO summary VALUES (1, ?, ?)", row)


@cache
def blank() -> bytes:
    """The file of a journal with no record yet."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        for statement in TABLES:
            database.execute(statement)
        put_summary(database, "null", ORIGIN)
        return database.serialize()


def migrate(database: sqlite3.Connection, path: Path, *, keep_copy: bool) -> None:
    """Chain the records of format 1. Call it inside a transaction, which makes it all or nothing.

    The chain depends on the records alone, so two copies of a journal still agree afterwards.
    """
    if version_of(database) != 1:  # another process came first
        return
    rows = [ORIGIN]
    for number, time, kind, body in database.execute("SELECT * FROM records ORDER BY number"):
        if number != len(rows):
            raise Damaged.at(path, missing(len(rows), number - 1))
        rows.append(rows[-1].then(time, kind, body))
        json.loads(body)
    [summary] = database.execute("SELECT body FROM summary").fetchone() or ["null"]
    if (length := (json.loads(summary) or {}).get("last_record", 0)) > rows[-1].number:
        raise Damaged.at(path, missing(len(rows), length))
    if keep_copy:
        database.execute("PRAGMA user_version = 1")  # fails now, if the file is read-only
        write_durably(path.with_name(f"{path.name}.format-1"), database.serialize())
    for statement in ("DROP TABLE records", "DROP TABLE summary", *TABLES):
        database.execute(statement)
    database.executemany(ADD_ROW, rows[1:])
    put_summary(database, summary, rows[-1])
