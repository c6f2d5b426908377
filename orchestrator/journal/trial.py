"""One evaluation of one point."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

type State = Literal["pending", "running", "completed", "failed", "pruned", "withdrawn"]
type Origin = Literal["asked", "dispatched", "imported"]  # by hand, by a run, from elsewhere

OPEN_STATES = ("pending", "running")
SPENT_STATES = ("completed", "failed", "pruned")  # those that count against the budget
ALWAYS_SHOWN = ("id", "state", "params", "results", "error", "started", "ended", "origin", "seed")
SHOWN_IF_SET = (
    *("proposed", "notes", "reason", "expected", "seconds", "worker", "attempt", "batch"),
    *("curve", "verdict", "foretold", "cost", "repeats", "means", "plate", "well", "job"),
)
NESTED = (
    "proposed",
    "notes",
    "expected",
    "batch",
    "curve",
    "foretold",
    "means",
    "memo",
    "job",
    "replicate",
    "assumed",
)


@dataclass(slots=True)
class Trial:
    id: int
    state: State
    params: dict[str, Any]  # as it was really run
    origin: Origin
    seed: int
    results: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    started: str | None = None  # ISO 8601, in UTC
    ended: str | None = None
    proposed: dict[str, Any] | None = None  # only where it differs from params
    notes: dict[str, Any] | None = None  # whatever came back that is not a number
    reason: str | None = None  # why it was proposed
    expected: dict[str, float] | None = None  # the model's mean, low and high for the first goal
    seconds: float | None = None
    worker: str | None = None
    attempt: int = 0  # how often a worker has started it
    batch: list[int] | None = None  # the examples of a minibatch
    curve: list[dict[str, float]] | None = None  # the objective's reports, each with its "step"
    verdict: str | None = None  # early stopping's latest decision, with its reason
    foretold: dict[str, float] | None = None  # the mean and spread that it expected of the goal
    cost: float | None = None  # once it has ended, if the campaign has a `cost`
    repeats: int | None = None  # on a best trial: how often its point was measured, if not once
    means: dict[str, float] | None = None  # and the mean results of those measurements
    plate: int | None = None  # the batch in which it was asked for, a sheet's column `batch`
    well: str | None = None
    dir: Path | None = None  # its folder in the campaign's, if it has one
    job: dict[str, Any] | None = None  # its batch job's id, and while that is out, its state

    # The rest is bookkeeping, and not part of the JSON.
    number: int = 0  # its place among all proposals, rejected ones included
    memo: dict[str, Any] | None = None
    author: str | None = None  # the strategy, space and seed to which the memo belongs
    replicate: tuple[int, int, int] | None = None  # the first one's id, its place, how many
    losses_charged: int = 0  # lost attempts that used up a retry
    is_lost: bool = False  # it ran out of retries, which says nothing about its point
    is_typed: bool = False  # a person typed its results, and may have slipped
    source: str | None = None  # identifies the row that an imported trial came from
    place: int = 0  # among all that have finished
    assumed: dict[str, Any] | None = None  # the params that came from `previously`
    is_moved: bool = False  # its params were corrected
    changed: int = 0  # the last journal record about it

    @property
    def is_queued(self) -> bool:
        return self.job is not None and self.job.get("state") == "queued"

    @property
    def is_open(self) -> bool:
        return self.state in OPEN_STATES

    @property
    def charge(self) -> float:
        """What it takes from `budget.cost`."""
        return self.cost if self.cost and self.origin != "imported" else 0.0

    @property
    def others(self) -> dict[str, Any]:
        """All that is recorded beside the parameters."""
        return (self.notes or {}) | self.results

    @property
    def as_typed(self) -> dict[str, str]:
        """The results that are not plain numbers, such as <0.05 or yes. Notes keep the text."""
        notes = self.notes or {}
        return {
            name: text
            for name in self.results
            if isinstance(text := notes.get(name), str)
            and text
            and not text.lower().startswith("failed")
        }

    def regroup(self, added: dict[str, Any], removed: Sequence[str]) -> bool:
        """Follow an edit that made parameters of results or notes, or the reverse. Any change?"""
        moved = {name: self.params.pop(name) for name in removed if name in self.params}
        if not (added or moved):
            return False
        numbers = {name: float(v) for name, v in moved.items() if type(v) in (int, float)}
        notes = (self.notes or {}) | {n: v for n, v in moved.items() if n not in numbers}
        self.params = self.params | added
        self.results = {n: v for n, v in (self.results | numbers).items() if n not in added}
        self.notes = {name: value for name, value in notes.items() if name not in added} or None
        return True

    def copy(self, point: Callable[[dict[str, Any]], dict[str, Any]] = dict) -> Trial:
        """A value: it shares nothing that can be changed with this one."""
        nested = {name: deepcopy(value) for name in NESTED if (value := getattr(self, name))}
        if self.proposed:
            nested["proposed"] = point(self.proposed)
        return replace(self, params=point(self.params), results=dict(self.results), **nested)

    def to_json(self) -> dict[str, Any]:
        copy = self.copy()
        fields = {name: getattr(copy, name) for name in ALWAYS_SHOWN}
        fields |= {"dir": str(self.dir)} if self.dir else {}
        return fields | {name: value for name in SHOWN_IF_SET if (value := getattr(copy, name))}
