"""The state's trials in a strategy's terms, in the order in which it must see them."""

import math
from bisect import bisect
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np

from orchestrator.journal.shortlist import Shortlist
from orchestrator.journal.state import CampaignState, Duplicate
from orchestrator.journal.trial import Trial
from orchestrator.spec.goals import mean_results
from orchestrator.spec.model import Spec
from orchestrator.spec.parameter import is_number
from orchestrator.study.mending import Mending
from strategies import Outcome, Proposal
from strategies.space.parameters import Array, Range

type Entry = Trial | Duplicate
_number = attrgetter("number")


class Replay:
    """A cursor over one revision of a state, for one author: others' memos are left out."""

    def __init__(
        self,
        state: CampaignState,
        author: str,
        *,
        pool_replicates: bool,
        spec: Spec | None = None,
        mending: Mending | None = None,
        shows_coarse: bool = False,
    ) -> None:
        self.state, self.spec, self.author = state, spec or state.spec, author
        self.pool_replicates = pool_replicates
        self._shows_coarse = shows_coarse  # trials below full fidelity
        self._changes = mending.changes if mending else {}
        self._unfinished = mending.unfinished if mending else []  # told once, after the others
        self._early = {trial.id for trial in self._unfinished}
        self._seen = 0
        self._last_step = 0.0
        self._first: list[Entry] = []
        self._pools: dict[int, list[Trial]] = {}  # ended replicates that wait for the others

    def skip_to(self, shortlist: Shortlist) -> int:
        """Before the first outcome: leave out what the shortlist does. Returns how many."""
        self._seen, self._first = shortlist.cut, shortlist.entries
        return self._seen - len(self._first)

    def new_outcomes(self) -> list[Outcome]:
        """What has finished since the last call."""
        entries = self._new_entries()
        self._seen += len(entries)
        entries = [*self._first, *entries, *self._unfinished]
        self._first, self._unfinished = [], []
        pairs = [(entry, trial) for entry in entries if (trial := self._answer(entry))]
        points = self._points([trial for _, trial in pairs])
        placed = _are_placed(points)
        return [
            self._outcome(entry, trial, point)
            for (entry, trial), point, is_placed in zip(pairs, points, placed, strict=True)
            if is_placed
        ]

    def pending(self) -> list[Proposal]:
        """Every proposal whose outcome is still to come."""
        state = self.state
        waiting = (trial for trial in state.open.values() if trial.id not in self._early)
        entries: list[Entry] = [*waiting, *state.finished[self._seen :]]
        entries += [duplicate for each in state.waiting.values() for duplicate in each]
        by_proposal = {self._proposal_id(entry): entry for entry in entries}
        entries = sorted(by_proposal.values(), key=_number)
        trials = [entry.of if isinstance(entry, Duplicate) else entry for entry in entries]
        points = self._points(trials)
        placed = _are_placed(points)
        return [
            Proposal(point, self._memo(entry), batch=trial.batch)
            for entry, trial, point, is_placed in zip(entries, trials, points, placed, strict=True)
            if is_placed
        ]

    def _new_entries(self) -> list[Entry]:
        """In commit order; or under `synchronous`, batch by batch in the order of proposal."""
        finished, ends = self.state.finished, self.state.batch_ends
        if not self.spec.is_synchronous:
            return finished[self._seen :]
        batches = pairwise([self._seen, *ends[bisect(ends, self._seen) :]])
        return [entry for a, b in batches for entry in sorted(finished[a:b], key=_number)]

    def _proposal_id(self, entry: Entry) -> tuple[str, int]:
        if self.pool_replicates and isinstance(entry, Trial) and entry.replicate:
            return "replicates of", entry.replicate[0]
        return "number", entry.number

    def _points(self, trials: list[Trial]) -> Array:
        if not trials:
            return np.empty((0, self.spec.space.dimension))
        return self.spec.space.encode([trial.params for trial in trials])

    def _memo(self, entry: Entry) -> dict[str, Any] | None:
        return entry.memo if entry.author == self.author else None

    def _answer(self, entry: Entry) -> Trial | None:
        """The trial whose results stand for an entry, if any do yet."""
        trial = entry.of if isinstance(entry, Duplicate) else entry
        if trial.id in self._changes:
            trial = replace(trial, results=trial.results | self._changes[trial.id])
        if isinstance(entry, Trial) and trial.replicate and self.pool_replicates:
            first, _, count = trial.replicate
            self._pools.setdefault(first, []).append(trial)
            if len(self._pools[first]) < count:
                return None
            trial = _pooled(self._pools.pop(first))
        is_unscored = trial.state == "pruned" and any(
            goal.name not in trial.results for goal in self.spec.goals
        )
        if not (self._shows_coarse or self.spec.is_full(trial.params)):
            return None
        is_lost = trial.state == "failed" and trial.is_lost
        return None if trial.state == "withdrawn" or is_unscored or is_lost else trial

    def _outcome(self, entry: Entry, trial: Trial, point: Array) -> Outcome:
        outcome = Outcome(
            point,
            None,
            self._memo(entry),
            seconds=trial.seconds,
            pruned=trial.state == "pruned",
            minibatch=trial.batch is not None,
            repeated=isinstance(entry, Duplicate),
            entropy=(self.state.seed, entry.number, 1),
        )
        if trial.cost is not None and not self.spec.pricing.counts_steps:
            outcome.cost = self._whole_cost(trial, trial.cost)
        if outcome.pruned and trial.foretold:
            goal, mean = self.spec.goals[0], trial.foretold["mean"]
            outcome.foretold = (
                -mean if goal.direction == "maximize" else mean,
                trial.foretold["spread"],
            )
        if trial.state != "failed":
            scoring = self.spec.scoring
            outcome.losses = scoring.losses(trial.results)
            outcome.errors = scoring.standard_errors(trial.results)
            if self.spec.match:
                outcome.undershot = scoring.undershot(trial.results)
            if self.spec.fit and trial.batch is None:
                outcome.residuals = self.spec.fit.residuals(trial.others)
            if scoring.measured:
                margins = scoring.margins(trial.params, trial.results)
                # Unless it was pruned, a limit is missing only if no trial has measured it.
                kept = (-1.0 if math.isnan(each) else each for each in margins)
                outcome.margins = margins if outcome.pruned else tuple(kept)
                outcome.margin_errors = scoring.margin_errors(trial.params, trial.results)
            if trial.notes and isinstance(trial.notes.get("gradient"), dict):
                outcome.gradient = self._gradient(trial, trial.notes["gradient"])
        return outcome

    def _whole_cost(self, trial: Trial, cost: float) -> float:
        """What a pruned trial would have cost, had it run to the end."""
        if not trial.curve or self.spec.pricing.is_known:
            return cost
        step, stopping = trial.curve[-1]["step"], self.spec.early_stopping
        self._last_step = max(self._last_step, step, (stopping and stopping.max_step) or 0)
        return cost * self._last_step / step if trial.state == "pruned" and step > 0 else cost

    def _gradient(self, trial: Trial, slopes: dict[str, Any]) -> Array:
        """The chain rule, from result by value to loss by unit coordinate. NaN where not given."""
        goal = self.spec.goals[0]
        is_below = self.spec.scoring.undershot(trial.results)[0]
        sign = -1 if goal.direction == "maximize" or is_below else 1
        gradient = np.full(self.spec.space.dimension, np.nan)
        for column, parameter in enumerate(self.spec.space.parameters):
            slope, value = slopes.get(parameter.name), trial.params.get(parameter.name)
            if isinstance(parameter, Range) and is_number(slope) and value is not None:
                first, last = parameter.edges
                stretch = value * math.log(last / first) if parameter.log else last - first
                gradient[column] = sign * slopes[parameter.name] * stretch
        return gradient


def _are_placed(points: Array) -> Any:
    """False where a value has no place in the space, as when an active parameter lacks one."""
    return np.isfinite(points).all(axis=1).tolist()


def _pooled(replicates: list[Trial]) -> Trial:
    if completed := [trial for trial in replicates if trial.state == "completed"]:
        return replace(completed[0], results=mean_results([t.results for t in completed]))
    return min(replicates, key=lambda trial: trial.state == "withdrawn")
