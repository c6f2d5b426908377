"""A journal and its state, kept in step."""

import gc
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import median
from threading import RLock
from typing import Any
from uuid import uuid4

from orchestrator.errors import CampaignError, RunError
from orchestrator.journal import storage
from orchestrator.journal.folder import (
    UNSAVED,
    has_journal,
    name_of,
    refuse_if_away,
    write_durably,
)
from orchestrator.journal.incumbents import Incumbents
from orchestrator.journal.memory import MemoryJournal
from orchestrator.journal.records import Configured, Forked, Record
from orchestrator.journal.rows import ORIGIN, Damaged, Row, now, to_json
from orchestrator.journal.shortlist import Shortlist
from orchestrator.journal.snapshot.file import Snapshot
from orchestrator.journal.state import CampaignState
from orchestrator.journal.storage import Journal, summary_at
from orchestrator.journal.summary import JobsOut, Summary

OLDEST_RUNNING_LISTED = 8
REASONS_LISTED = 3
SNAPSHOT_EVERY, SNAPSHOT_ON_CLOSING = 3_000, 300  # records, which the next opening must replay
log = logging.getLogger("orchestrator")


class Store:
    """Threads take turns through `lock`. Do not keep `state`: a rollback replaces it."""

    def __init__(self, folder: Path | None) -> None:
        """With no folder, it is kept in memory."""
        self.journal = Journal(folder) if folder else MemoryJournal()
        self.lock, self._folder = RLock(), folder
        self._is_closed = self._is_previewing = self.is_for_looking = False
        self._is_writing = self._is_at_home = False
        self._snapshot: Snapshot | None = None
        try:
            self._load()
        except BaseException:
            self.journal.close()
            raise

    def _load(self) -> None:
        self._is_previewing, restored = False, None
        if self._snapshot:
            self._snapshot.close()
        with _no_collection():
            if isinstance(self.journal, Journal):
                self._snapshot = Snapshot(self.journal.path.parent)
                restored = self._snapshot.restore(self.journal)
            self.state, self._last, derived = restored or (CampaignState(), ORIGIN, {})
            self._incumbents = Incumbents(self.state, derived.get("incumbents"))
            self._shortlist = Shortlist(self.state, derived.get("shortlist"))
            self.refresh()

    def _save_snapshot(self, if_behind: int) -> None:
        snapshot, state = self._snapshot, self.state
        if not snapshot or self._is_previewing or state.last_record <= storage.ALWAYS_CHECKED:
            return
        is_costly = snapshot.has_failed or self._incumbents.has_started_again
        is_costly |= snapshot.revision != state.revision
        if state.last_record - snapshot.record > if_behind or (is_costly and self._is_closed):
            with suppress(RunError), _no_collection():  # it is not for a cache to report damage
                derived = {
                    "incumbents": self.incumbents.saved(),
                    "shortlist": self.shortlist.saved(),
                }
                snapshot.save(state, self._last, derived)

    def refresh(self) -> CampaignState:
        """Apply what other processes have appended. Once closed, it stays as it last was."""
        with self.lock:
            if not (self._is_closed or self._is_writing):
                try:
                    for row in self.journal.follow(self._last):
                        self._apply(row)
                except Damaged:
                    self._rescue()
                    raise
            return self.state

    def preview(self, settings: dict[str, Any]) -> None:
        """Show the campaign under settings that are not journalled, until something is written."""
        self.state.apply(Configured(settings, self.state.file), self.state.last_record, now())
        self._is_previewing = True

    def refuse_if_for_looking(self) -> None:
        if self.is_for_looking:
            raise CampaignError(
                "The campaign was opened with look=True, so nothing can be written to it. "
                "Load it again without that."
            )

    @contextmanager
    def transaction(self) -> Iterator[CampaignState]:
        """Catch up under the write lock, then commit all appends or none. It may be nested."""
        self.refuse_if_for_looking()
        with self.lock, nullcontext() if self._is_writing else self._committed():
            yield self.state

    @contextmanager
    def _committed(self, *, is_copying: bool = False) -> Iterator[None]:
        caught_up = None
        try:
            with self.journal.transaction():
                if self._folder and not is_copying:
                    refuse_if_away(self._folder)
                if self._is_previewing:
                    self._load()
                caught_up, self._is_writing = self.refresh().last_record, True
                if not self._is_at_home:
                    self._settle(may_fork=not is_copying)
                yield
                if self._last.number != caught_up and isinstance(self.journal, Journal):
                    self.journal.write_summary(self.summary(), self._last)
            self._is_at_home = True
        except BaseException as error:
            self._is_writing = False
            if isinstance(error, Damaged):
                self._rescue()
            if caught_up not in (None, self._last.number):
                self._load()  # the state holds records that never reached the disk
            raise
        finally:
            self._is_writing = False
        self._save_snapshot(if_behind=max(SNAPSHOT_EVERY, self._last.number // 8))

    def _settle(self, *, may_fork: bool) -> None:
        """A copy that is written becomes a campaign of its own."""
        journal, state = self.journal, self.state
        if isinstance(journal, Journal) and journal.settle(state.id, state.name) and may_fork:
            self.append(Forked(uuid4().hex, name_of(journal.path.parent)))
            log.info("This copy is now a campaign of its own, named %s.", self.state.name)

    def _rescue(self) -> None:
        """Results that the journal has lost may now be known to this process alone."""
        folder, state = self._folder, self.state
        if not (folder and state.id and has_journal(folder)):
            return
        found = summary_at(folder)
        if not found or (found["id"] == state.id and found["last_record"] < state.last_record):
            with suppress(OSError, Damaged):
                trials = [trial.to_json() for trial in state.trials.values()]
                known = {"seed": state.seed, "settings": state.settings, "trials": trials}
                write_durably(folder / UNSAVED.format(f"{state.last_record:09}"), to_json(known))

    def append(self, record: Record) -> None:
        """Journal a record and apply it."""
        with self.lock, nullcontext() if self._is_writing else self.transaction():
            self._add(self._last.followed_by(record))

    def extend(self, common: Row | None, rows: Sequence[Row]) -> None:
        """Take the rows that follow `common` in another copy of the journal."""
        with self.lock, self._committed(is_copying=True):
            if self._last != (common or ORIGIN):
                raise RunError(f"The journal in {self._folder} was written meanwhile. Try again.")
            for row in rows:
                if fault := row.fault_after(self._last):
                    raise RunError(f"The other copy of the journal is damaged: {fault}.")
                self._add(row)

    def _add(self, row: Row) -> None:
        self.journal.add(row)
        self._apply(row)

    def _apply(self, row: Row) -> None:
        """By way of the stored text, so that a writer sees just what a reader will."""
        record, self._last = row.record, row
        self.state.apply(record, row.number, row.time)

    @property
    def incumbents(self) -> Incumbents:
        with self.lock:
            if self._incumbents.revision != self.state.revision:
                self._incumbents = Incumbents(self.state)
            self._incumbents.update()
            return self._incumbents

    @property
    def shortlist(self) -> Shortlist:
        with self.lock:
            if self._shortlist.revision != self.state.revision:
                self._shortlist = Shortlist(self.state)
            self._shortlist.update()
            return self._shortlist

    def summary(self) -> Summary:
        state, best = self.state, self.incumbents.best
        if best and state.spec.fit:
            best = replace(best, notes=state.spec.without_curves(best.notes))
        running = (t for t in state.open.values() if t.state == "running" and not t.is_queued)
        summary: Summary = {
            "id": state.id,
            "name": state.name,
            "file": state.file,
            "strategy": state.spec.strategy.name,
            "parameters": list(state.spec.parameters),
            "goals": {goal.name: goal.direction for goal in state.spec.goals},
            "units": state.spec.units,
            "budget": state.spec.budget.model_dump(exclude_none=True),
            "spent": state.spent,
            "counts": {name: count for name, count in state.counts.items() if count},
            "best": best.to_json() if best else None,
            "trials_since_improvement": self.incumbents.trials_since_improvement,
            "elapsed": state.elapsed,
            "median_seconds": median(state.durations) if state.durations else None,
            "oldest_running": [
                {"id": trial.id, "started": trial.started or "", "worker": trial.worker}
                for trial in islice(running, OLDEST_RUNNING_LISTED)
            ],
            "run": state.run,
            "stop": state.stop,
            "last_record": state.last_record,
            "learn_from": [lesson.name for lesson in state.spec.learn_from],
        }
        if state.spec.cost:
            summary["cost"] = {"of": state.spec.cost, "spent": state.cost}
        if state.spec.jobs and (out := state.counts["running"]):
            waits = [t.job["reason"] for t in state.open.values() if t.job and t.is_queued]
            reasons = list(dict.fromkeys(filter(None, waits)))[:REASONS_LISTED]
            summary["jobs"] = JobsOut(queued=len(waits), running=out - len(waits), reasons=reasons)
        return summary

    def close(self) -> None:
        with self.lock:
            was_closed, self._is_closed = self._is_closed, True
            if self._snapshot and not was_closed:
                self._save_snapshot(if_behind=SNAPSHOT_ON_CLOSING)
                self._snapshot.close()
            self.journal.close()


@contextmanager
def _no_collection() -> Iterator[None]:
    """Replay makes many objects and no garbage, and looking for some doubles its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
