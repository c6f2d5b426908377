"""A journal and its state, kept in step."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from statistics import median
from threading import RLock
from typing import Any

from orchestrator.errors import CampaignError, RunError
from orchestrator.journal.folder import refuse_if_away
from orchestrator.journal.incumbents import Incumbents
from orchestrator.journal.records import Configured, Record
from orchestrator.journal.state import CampaignState
from orchestrator.journal.storage import Journal, Row, now
from orchestrator.journal.summary import Summary

OLDEST_RUNNING_LISTED = 8


class Store:
    """Threads take turns through `lock`. Do not keep `state`: a rollback replaces it."""

    def __init__(self, folder: Path | None) -> None:
        self.journal, self._folder = Journal(folder), folder
        self.lock = RLock()
        self._is_closed = self._is_previewing = self.is_for_looking = False
        self.state = CampaignState()
        self._incumbents = Incumbents(self.state)
        with _no_collection():
            self.refresh()

    def refresh(self) -> CampaignState:
        """Apply what other processes have appended. Once closed, it stays as it last was."""
        with self.lock:
            for row in () if self._is_closed else self.journal.read(self.state.last_record):
                self._apply(row)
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
        with self.lock, nullcontext() if self.journal.in_transaction else self._committed():
            yield self.state

    @contextmanager
    def _committed(self, *, is_copying: bool = False) -> Iterator[None]:
        caught_up = None
        try:
            with self.journal.transaction():
                if self._folder and not is_copying:
                    refuse_if_away(self._folder)
                if self._is_previewing:
                    self.state, self._is_previewing = CampaignState(), False
                caught_up = self.refresh().last_record
                yield
                if self.state.last_record != caught_up:
                    self.journal.write_summary(self.summary())
        except BaseException:
            if caught_up not in (None, self.state.last_record):
                self.state = CampaignState()  # it holds records that never reached the disk
                self.refresh()
            raise

    def append(self, record: Record) -> None:
        """Journal a record and apply it."""
        with self.transaction():
            self._apply(self.journal.append(record))

    def _apply(self, row: Row) -> None:
        self.state.apply(row.record, row.number, row.time)

    def extend(self, common: Row | None, rows: Sequence[Row]) -> None:
        """Take the records that follow `common` in another copy of the journal."""
        with self.lock, self._committed(is_copying=True):
            if self.journal.record(self.state.last_record) != common:
                raise RunError(f"{self.journal.path} was written meanwhile. Try again.")
            for row in rows:
                self.journal.copy(row)
                self._apply(row)

    @property
    def incumbents(self) -> Incumbents:
        with self.lock:
            kept = self._incumbents
            if kept.state is not self.state or kept.revision != self.state.revision:
                self._incumbents = Incumbents(self.state)
            self._incumbents.update()
            return self._incumbents

    def summary(self) -> Summary:
        state, best = self.state, self.incumbents.best
        running = (trial for trial in state.open.values() if trial.state == "running")
        return {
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
        }

    def close(self) -> None:
        with self.lock:
            self._is_closed = True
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
