"""The part of a long history that a model is shown, so that its work stops growing."""

from heapq import nsmallest
from typing import Any
from zlib import crc32

import numpy as np

from orchestrator.journal.incumbents import best_first
from orchestrator.journal.snapshot.lazy import Finished
from orchestrator.journal.state import CampaignState, Duplicate
from orchestrator.journal.trial import Trial

WHOLE_UP_TO = 2_000  # finished trials
STRIDE = 500  # how many more finish before the choice is made again
BEST, SPREAD, LATEST = 400, 300, 300


class Shortlist:
    """Of the first `cut` of the state's `finished`: the best, an even spread, and the latest.

    It depends on the records alone, so every process has the same.
    """

    def __init__(self, state: CampaignState, saved: dict[str, Any] | None = None) -> None:
        self.state, self.revision = state, state.revision
        self.cut: int = saved["cut"] if saved else 0
        self._places: list[int] = saved["places"] if saved else []
        self._losses: dict[int, tuple[float, ...] | None] = {}  # by place; None if not feasible

    def saved(self) -> dict[str, Any]:
        return {"cut": self.cut, "places": self._places}

    @property
    def entries(self) -> list[Trial | Duplicate]:
        """In the order in which they finished."""
        finished: Any = self.state.finished
        if isinstance(finished, Finished):
            return finished.at(self._places)  # in one query
        return [finished[place] for place in self._places]

    @property
    def trials(self) -> list[Trial]:
        """With all that have finished since the cut, by id."""
        entries = self.entries + self.state.finished[self.cut :]
        return sorted((each for each in entries if isinstance(each, Trial)), key=lambda t: t.id)

    def update(self) -> None:
        while len(self.state.finished) >= max(self.cut + STRIDE, WHOLE_UP_TO + STRIDE):
            later = range(self.cut, self.cut + STRIDE)
            self.cut, places = later.stop, [*self._places, *later]
            known = self._losses
            self._losses = {p: known[p] if p in known else self._losses_at(p) for p in places}
            ranked = [place for place in places if self._losses[place]]
            order = best_first(np.array([self._losses[place] for place in ranked]))
            spread = nsmallest(SPREAD, places, key=lambda place: crc32(place.to_bytes(4)))
            best = [ranked[row] for row in order[:BEST]]
            self._places = sorted({*best, *spread, *places[-LATEST:]})

    def _losses_at(self, place: int) -> tuple[float, ...] | None:
        trial, scoring = self.state.finished[place], self.state.spec.scoring
        if not (isinstance(trial, Trial) and self.state.is_final(trial)):
            return None
        is_kept = not scoring.constraints or scoring.is_feasible(trial.params, trial.results)
        return scoring.losses(trial.results) if is_kept else None
