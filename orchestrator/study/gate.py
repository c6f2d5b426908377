"""The one gate between every strategy and the journal: rounding, constraints and duplicates."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from orchestrator.journal import records
from orchestrator.journal.store import Store
from orchestrator.journal.trial import Origin, Trial
from orchestrator.spec.model import Spec
from orchestrator.study.plates import Plate
from strategies import Proposal
from strategies.space.parameters import Array, Params

DUPLICATES_BEFORE_A_FRESH_SAMPLE = 8
SAMPLE_SIZES = (16, 1_024)
LARGEST_LISTED_SPACE = 2_000_000


class Gate:
    """Turns points into at most `count` trials, inside one transaction of the store."""

    def __init__(
        self, store: Store, spec: Spec, origin: Origin, count: int, plate: Plate | None
    ) -> None:
        self.store, self.origin, self.count, self.plate = store, origin, count, plate
        self.state, self.spec = store.state, spec
        self.space = self.spec.space
        self.trials: list[Trial] = []  # those it has made

    def admit_planned(self) -> None:
        """What needs no strategy: replicates still owed, then the user's untried start points."""
        self._replicate()
        for params in self.spec.starts_allowed:
            held = self.held()
            fits_batch = all(params.get(name) == value for name, value in held.items())
            if not (self._room and fits_batch) or self._earlier(params):
                continue
            if params in self.spec.start:
                self._add(params, reason="start point")
            elif not self._has_tried_guess():
                self._add(params, reason="guess")
            self._replicate()

    def _has_tried_guess(self) -> bool:
        """With any values of the other parameters, since those move with each edit."""
        guesses, trials = (
            self.spec.guesses,
            [*self.state.open.values(), *self.store.shortlist.trials],
        )
        return any(all(t.params.get(n, v) == v for n, v in guesses.items()) for t in trials)

    def admit_again(self, points: Sequence[tuple[Params, str]]) -> None:
        """One trial at each point, tried or not, but with the values that this batch shares."""
        for params, reason in points:
            shared = {name: value for name, value in self.held().items() if name in params}
            self._add(params | shared, reason=reason, replicate=None)

    def admit(self, proposals: Sequence[Proposal], author: str, rng: np.random.Generator) -> bool:
        """False means that no untried point is left."""
        for proposal in proposals:
            if not self._room:
                break
            [params] = self._settle(proposal.point[None], rng)
            if proposal.level is not None:
                params = params | dict.fromkeys(self.spec.full, proposal.level)
            earlier = self._earlier(params) if proposal.batch is None else None
            if earlier is None:
                self._add(params, author=author, **self._details(proposal))
            else:
                self.store.append(
                    records.Duplicate(of=earlier.id, author=author, memo=proposal.memo)
                )
                is_looping = self.state.duplicates_in_a_row >= DUPLICATES_BEFORE_A_FRESH_SAMPLE
                if is_looping and not self._add_fresh(rng):
                    return False
            self._replicate()
        return True

    @property
    def _room(self) -> int:
        return max(self.count - len(self.trials), 0)

    def _details(self, proposal: Proposal) -> dict[str, Any]:
        details = {"memo": proposal.memo, "reason": proposal.reason, "batch": proposal.batch}
        goal = self.spec.goals[0]
        expected = proposal.expected
        if expected and goal.direction != "match" and all(map(math.isfinite, expected)):
            mean, *ends = (goal.loss(float(each)) for each in expected)  # its own inverse
            mean, *ends = np.clip([mean, *ends], *self.spec.limits_of(goal.name)).tolist()
            details["expected"] = {"mean": mean, "low": min(ends), "high": max(ends)}
        return {name: value for name, value in details.items() if value is not None}

    def _add(self, params: Params, **details: Any) -> None:
        if self.spec.replicates > 1 and "batch" not in details:
            details.setdefault("replicate", (len(self.state.trials) + 1, 1, self._replicates()))
        if self.plate:
            details |= {"plate": self.plate.number, "well": next(self.plate.wells, None)}
        params = self.spec.with_carried(params)
        self.store.append(records.Proposed(params=params, origin=self.origin, **details))
        self.trials.append(self.state.trials[len(self.state.trials)])

    def _replicates(self) -> int:
        """Any left over for the next batch would be on another plate, or tie its shared values."""
        is_whole = self.spec.plate or self.spec.controls or self.held()
        is_cut_short = self.origin == "asked" and is_whole
        return min(self.spec.replicates, self._room) if is_cut_short else self.spec.replicates

    def _replicate(self) -> None:
        while self._room and (last := self.state.last_proposed) and last.replicate:
            first, place, total = last.replicate
            params = last.proposed or last.params
            if place == total or not self.spec.may_propose(params):
                return
            self._add(
                params,
                author=last.author,
                memo=last.memo,
                reason=f"replicate of trial {first}",
                replicate=(first, place + 1, total),
            )

    def _add_fresh(self, rng: np.random.Generator) -> bool:
        """A point that nobody has tried, by sampling or, when few are left, by listing them."""
        space = self.space
        for size in (*SAMPLE_SIZES, None):
            if size is None and (space.size or math.inf) > LARGEST_LISTED_SPACE:
                break
            points = space.sample(size, rng) if size else rng.permutation(space.every_point())
            for chunk in np.array_split(points, 1 + len(points) // SAMPLE_SIZES[-1]):
                for params in self._settle(chunk, rng):
                    if not self._earlier(params):
                        self._add(
                            params, reason="fresh sample: the strategy kept repeating itself"
                        )
                        return True
        return False

    def _settle(self, points: Array, rng: np.random.Generator) -> list[Params]:
        """The values that would really be run."""
        space, points = self.space, np.nan_to_num(points, nan=0.5, posinf=1, neginf=0)
        if not (held := self.held()):
            return space.decode(space.repair(points, rng))
        first = self.state.trials[self.state.batch_start].params
        points = np.where(space.is_per_batch, space.encode([first]), points)
        repaired = space.repair(points, rng, space.is_per_batch)
        # Decoding can move a float by its last digit, and a batch must share the very same one.
        unmoved: Any = np.isclose(repaired, points)[:, space.is_per_batch].all(axis=1)
        return [
            params | {n: v for n, v in held.items() if n in params} if kept else first
            for params, kept in zip(space.decode(repaired), unmoved, strict=True)
        ]

    def held(self) -> Params:
        """The values that the first trial of this batch has fixed for the rest."""
        first = self.state.trials.get(self.state.batch_start)
        if first is None or not self.space.is_per_batch.any():
            return {}
        return {
            n: first.params[n]
            for n, p in self.spec.parameters.items()
            if p.per_batch and n in first.params
        }

    def _earlier(self, params: Params) -> Trial | None:
        trials = self.state.at_point.get(self.spec.point(params), ())
        return min(trials, key=lambda trial: trial.state != "completed", default=None)
