"""Saving and restoring a snapshot. It is never trusted: whatever is amiss, the records answer."""

import json
import sqlite3
from array import array
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import MISSING, fields
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any
from zlib import crc32

from orchestrator.journal.folder import SNAPSHOT
from orchestrator.journal.rows import Row, checksum, to_json
from orchestrator.journal.snapshot.lazy import (
    AtPoint,
    Entry,
    Finished,
    Trials,
    at_hand,
    digest,
    lead,
    leading_name,
)
from orchestrator.journal.state import RECENT_DURATIONS, CampaignState, Duplicate
from orchestrator.journal.storage import Journal, connect
from orchestrator.journal.trial import Trial
from orchestrator.spec.model import Spec

VERSION = 1  # raise it when the state that the same records add up to changes
TABLES = (
    "CREATE TABLE IF NOT EXISTS head (part INTEGER PRIMARY KEY, content BLOB)",
    # Trials and duplicates. A key ends in the body's checksum, so a row is never overwritten
    # while a process that restored an earlier head may still want it.
    "CREATE TABLE IF NOT EXISTS entries (key INTEGER PRIMARY KEY, body TEXT)",
)
NOT_PLAIN = {"spec", "trials", "open", "at_point", "waiting", "finished", "last_proposed"}
DEFAULTS = {each.name: each.default for each in fields(Trial)} | {"results": MISSING}
LAYOUT = checksum(VERSION, *DEFAULTS, *vars(CampaignState()))
_values_of = attrgetter(*DEFAULTS)

type Derived = dict[str, Any]  # what the store has worked out from the state, as JSON


class Snapshot:
    """It follows one state: a new one, or that which `restore` has given."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / SNAPSHOT
        self.record = self.revision = 0  # of the state, when it was restored or last saved
        self._keys = array("q")  # of each trial's row, by id - 1
        self._points = array("I")  # the digest of each trial's point, likewise
        self._leads = array("d")
        self._finished = array("q")  # a trial's id, or a duplicate's key, which is negative
        self._replayed: dict[int, str] | None = None  # the rows, if the file has failed
        self._restored = 0
        self._database: sqlite3.Connection | None = None
        self._is_closed = False

    def restore(self, journal: Journal) -> tuple[CampaignState, Row, Derived] | None:
        """None unless there is a sound snapshot of this very history."""
        if not self._path.exists():
            return None
        with suppress(sqlite3.Error, ValueError, TypeError), self._opened() as database:
            query = "SELECT content FROM head ORDER BY part"
            recorded, *parts = (content for [content] in database.execute(query).fetchall())
            if recorded == _checksum(parts):
                head = json.loads(parts[0])
                if journal.record(head["last"][0]) == (last := Row(*head["last"])):
                    for column, content in zip(self._columns, parts[1:], strict=True):
                        column.frombytes(content)
                    self._restored = last.number
                    return self._state_from(head), last, head["derived"]
        self._discard()
        return None

    def save(self, state: CampaignState, last: Row, derived: Derived) -> None:
        """If it cannot be written, commands are only slower."""
        if self.has_failed or not self._path.exists():
            list(state.finished)  # loads them all, to be written afresh
            self.record = 0
            self._disconnect()
        rows = list(self._new_rows(state))
        head = {
            "last": last,
            "state": {n: v for n, v in vars(state).items() if n not in NOT_PLAIN}
            | {"durations": list(state.durations)},
            "earlier": state.spec.earlier,
            "open": list(state.open),
            "waiting": [_fields(each) for waiting in state.waiting.values() for each in waiting],
            "last_proposed": state.last_proposed and state.last_proposed.id,
            "derived": derived,
        }
        parts = [to_json(head).encode(), *(column.tobytes() for column in self._columns)]
        self.record, self.revision, self._replayed = last.number, state.revision, None
        with suppress(sqlite3.Error), self._opened() as database, database:
            database.execute("BEGIN IMMEDIATE")
            for statement in TABLES:
                database.execute(statement)
            database.executemany("REPLACE INTO entries VALUES (?, ?)", rows)
            contents = enumerate([_checksum(parts), *parts])
            database.executemany("REPLACE INTO head VALUES (?, ?)", contents)

    @property
    def has_failed(self) -> bool:
        return self._replayed is not None

    def close(self) -> None:
        """Trials can still be fetched, but the file is no longer kept open."""
        self._is_closed = True
        self._disconnect()

    @property
    def _columns(self) -> tuple[array[Any], ...]:
        return self._keys, self._points, self._leads, self._finished

    def _state_from(self, head: dict[str, Any]) -> CampaignState:
        state = CampaignState()
        vars(state).update(head["state"])
        state.spec = Spec.model_validate(state.settings).remembering(head["earlier"])
        state.counts = Counter(state.counts)
        state.durations = deque(state.durations, RECENT_DURATIONS)
        state.trials = self._trials = Trials(self._leads, self._read_trials)
        state.at_point = AtPoint(state, self._points)
        state.finished = Finished(self._finished[:], self._read_entries)  # type: ignore[assignment]
        self._trials.fetch_all(head["open"])
        state.open = {id: state.trials[id] for id in head["open"]}
        for duplicate in map(self._duplicate, head["waiting"]):
            state.waiting.setdefault(duplicate.of.id, []).append(duplicate)
        state.last_proposed = state.trials.get(head["last_proposed"])
        self.record, self.revision = state.last_record, state.revision
        return state

    def _new_rows(self, state: CampaignState) -> Iterator[tuple[int, str]]:
        """Those of whatever has changed since the last save. It brings the columns up to date."""
        for column in self._columns[:3]:
            column.extend([0] * (len(state.trials) - len(column)))
        name, is_edited = leading_name(state.spec), state.revision != self.revision
        for trial in at_hand(state):
            if trial.changed > self.record:
                self._keys[trial.id - 1], _ = row = _row(trial)
                yield row
            if is_edited or trial.changed > self.record:
                self._points[trial.id - 1] = digest(state.point_claimed(trial))
                self._leads[trial.id - 1] = lead(name, {} if trial.is_moved else trial.params)
        later = state.finished[len(self._finished) if self.record else 0 :]
        del self._finished[len(state.finished) - len(later) :]
        for entry in later:
            if isinstance(entry, Trial):
                self._finished.append(entry.id)
            else:
                yield (row := _row(entry))
                self._finished.append(row[0])

    def _read_trials(self, ids: Sequence[int]) -> list[Trial]:
        return [Trial(**each) for each in self._read([self._keys[id - 1] for id in ids])]

    def _read_entries(self, keys: Sequence[int]) -> list[Entry]:
        self._trials.fetch_all(keys)
        duplicates = map(self._duplicate, self._read([key for key in keys if key < 0]))
        return [self._trials[key] if key > 0 else next(duplicates) for key in keys]

    def _duplicate(self, stored: dict[str, Any]) -> Duplicate:
        fields: dict[str, Any] = stored | {"of": self._trials[stored["of"]]}
        return Duplicate(**fields)

    def _read(self, keys: Sequence[int]) -> list[dict[str, Any]]:
        if not keys:
            return []
        if self._replayed is None:
            query = "SELECT key, body FROM entries WHERE key IN (SELECT value FROM json_each(?))"
            with suppress(sqlite3.Error, AttributeError), self._opened() as database:
                found = database.execute(query, (to_json(keys),)).fetchall()
                sound = {key: body for key, body in found if _key(key >> 32, body) == key}
                if len(sound) == len(set(keys)):
                    return _decoded(sound[key] for key in keys)
            self._discard()
            self._replayed = self._replay()
        return _decoded(self._replayed[key >> 32] for key in keys)

    def _replay(self) -> dict[int, str]:
        state = CampaignState()
        with closing(Journal(self._path.parent)) as journal:
            for row in islice(journal.read(), self._restored):
                state.apply(row.record, row.number, row.time)
        return {
            key >> 32: body for key, body in map(_row, [*state.open.values(), *state.finished])
        }

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        if self._database is None:
            self._database = connect(self._path)
            self._database.execute("PRAGMA synchronous = OFF")
        try:
            yield self._database
        finally:
            if self._is_closed:
                self._disconnect()

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _discard(self) -> None:
        self._disconnect()
        with suppress(OSError):
            self._path.unlink()


def _fields(entry: Entry) -> dict[str, Any]:
    if isinstance(entry, Duplicate):
        return {each.name: getattr(entry, each.name) for each in fields(entry)} | {
            "of": entry.of.id
        }
    pairs = zip(DEFAULTS.items(), _values_of(entry), strict=True)
    return {name: value for (name, default), value in pairs if value is not default}


def _row(entry: Entry) -> tuple[int, str]:
    body = to_json(_fields(entry))
    return _key(entry.id if isinstance(entry, Trial) else -entry.number, body), body


def _key(number: int, body: str) -> int:
    return number << 32 | crc32(body.encode())


def _checksum(parts: Iterable[bytes]) -> str:
    return checksum(LAYOUT, *map(crc32, parts))


def _decoded(bodies: Iterable[str]) -> list[dict[str, Any]]:
    return json.loads(f"[{','.join(bodies)}]")
