"""Making a new journal of what is sound in a damaged one, which is kept."""

import json
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from orchestrator.errors import CampaignError
from orchestrator.journal import folder as folders
from orchestrator.journal import records
from orchestrator.journal.rows import ORIGIN, Damaged, Row, missing
from orchestrator.journal.storage import Journal, connect, summary_at
from orchestrator.journal.store import Store
from orchestrator.journal.trial import OPEN_STATES

SHORTEST_ROW = 50  # bytes, which bounds the numbers that a file can hold
LOST = "its record was lost when the journal was damaged"


@dataclass
class Salvaged:
    kept_at: Path  # the damaged file
    trials: int = 0
    losses: list[str] = field(default_factory=list)


def salvage(folder: Path, settings: Callable[[], dict[str, Any]]) -> Salvaged | None:
    """None if the journal is sound. `settings` is called only if the journalled ones are lost."""
    if folders.has_coordinator(folder):
        raise CampaignError(f"{folder} is running. End it first with `orchestrator stop`.")
    with suppress(Damaged), closing(Journal(folder)) as journal:
        journal.check_whole()
        return None
    path, unsaved = folder / folders.FILE_NAME, folders.unsaved_files(folder)
    found = Salvaged(path.with_name(f"{path.name}.damaged-{datetime.now():%Y%m%d-%H%M%S-%f}"))
    known = json.loads(unsaved[-1].read_bytes()) if unsaved else {}
    with TemporaryDirectory(dir=folder) as scratch:
        rows = list(_sound_rows(Path(shutil.copy(path, Path(scratch, "damaged.db")))))
        with closing(Store(Path(scratch))) as store:
            if rows or known:
                store.extend(None, list(_mended(rows, known, settings, found.losses)))
                _finish(store, folder, known, found.losses, rows[-1].number if rows else 0)
            found.trials = sum(bool(trial.params) for trial in store.state.trials.values())
            has_any = bool(store.state.id)
        folders.write_durably(found.kept_at, path.read_bytes())
        for name in (folders.SEAL, folders.SNAPSHOT, f"{path.name}-journal"):
            (folder / name).unlink(missing_ok=True)
        if has_any:
            Path(scratch, path.name).replace(path)
        else:
            path.unlink()
    for file in unsaved:
        file.unlink()
    return found


def _sound_rows(copy: Path) -> Iterator[Row]:
    """One at a time, so that a page which cannot be read costs only its own rows."""
    with closing(connect(copy)) as database:
        try:
            database.execute(
                "PRAGMA writable_schema = ON"
            )  # lets it read a file that is cut short
            database.execute("SELECT * FROM records LIMIT 0")
        except sqlite3.Error:
            return
        last, number = ORIGIN, 0
        query = "SELECT * FROM records WHERE number > ? ORDER BY number LIMIT 1"
        for _ in range(copy.stat().st_size // SHORTEST_ROW):
            after, number = number, number + 1
            with suppress(sqlite3.Error, ValueError):
                if not (fields := database.execute(query, (after,)).fetchone()):
                    return
                if len(fields) < len(Row._fields):  # format 1 is trusted up to its first fault
                    json.loads(fields[-1])
                    if fields[0] != last.number + 1:
                        return
                    fields = last.then(*fields[1:])
                if (row := Row(*fields)).is_sound and row.number > last.number:
                    yield (last := row)
                    number = row.number


def _mended(
    rows: list[Row], known: dict[str, Any], settings: Callable[[], Any], losses: list[str]
) -> Iterator[Row]:
    """A new chain. A trial whose first record is lost keeps its id, as a withdrawn one."""
    kinds = {row.number: row for row in rows[:2]}
    created = (
        kinds[1].record if 1 in kinds else records.Created(uuid4().hex, "", known.get("seed", 0))
    )
    configured = (
        kinds[2].record
        if 2 in kinds
        else records.Configured(known.get("settings") or settings(), None)
    )
    yield (last := ORIGIN.followed_by(created, kinds[1].time if 1 in kinds else None))
    yield (last := last.followed_by(configured, last.time))
    lost, expected = set(), 1
    for row in rows:
        if row.number > expected:
            losses.append(missing(expected, row.number - 1))
        expected = row.number + 1
        while last.then(row.time, row.kind, row.body).trials < row.trials:
            yield (last := last.followed_by(records.Imported({}, "withdrawn", LOST), row.time))
            lost.add(last.trials)
        if row.number > 2 and getattr(row.record, "id", None) not in lost:
            yield (last := last.then(row.time, row.kind, row.body))


def _finish(
    store: Store, folder: Path, known: dict[str, Any], losses: list[str], last: int
) -> None:
    """Add what a process knew when the journal was taken from under it."""
    with store.transaction() as state:
        for trial in known.get("trials", ()):
            if trial["id"] > len(state.trials):
                store.append(records.Proposed(trial["params"], trial["origin"]))
            if trial["state"] not in OPEN_STATES:
                _catch_up(store, trial)
        # Its history now differs from that in MLflow, or on a cluster.
        store.append(records.Forked(uuid4().hex, state.name or folders.name_of(folder)))
    summary = summary_at(folder)
    length = summary.get("last_record") if summary else None
    if not known and length != last:
        losses.append(missing(last + 1, length) if length else f"any after record {last} are lost")
    if lost := [trial.id for trial in state.trials.values() if not trial.params]:
        losses.append(f"trials that are lost, and count as withdrawn: {_ranges(lost)}")
    if state.open:
        losses.append(f"trials that have no result here: {_ranges(sorted(state.open))}")


def _ranges(ids: list[int]) -> str:
    runs = ([id for _, id in run] for _, run in groupby(enumerate(ids), lambda p: p[1] - p[0]))
    return ", ".join(f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs)


def _catch_up(store: Store, known: dict[str, Any]) -> None:
    trial = store.state.trials[known["id"]]
    ending: dict[str, Any] = {
        n: known.get(n) for n in ("id", "state", "error", "results", "notes", "params")
    }
    if trial.is_open:
        ending |= {n: known.get(n) for n in ("seconds", "started", "ended")}
        store.append(records.Ended(**ending))
    elif any(getattr(trial, name) != value for name, value in ending.items()):
        store.append(records.Amended(**ending))
