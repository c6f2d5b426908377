"""Every kind of journal record. `CampaignState.apply` says what each one means.

To add a kind, add a class here and a case there. To add a field, give it a default: a field at its
default is not stored, so journals written without it read as before.
"""

import re
from dataclasses import MISSING, dataclass, fields
from typing import Any, ClassVar, Literal, dataclass_transform

from orchestrator.journal.trial import Origin, State

type Values = dict[str, Any]
type Cause = Literal[
    "reach", "trials", "cost", "time", "patience", "exhausted", "stopped", "detached", "failed"
]

KINDS: dict[str, type[Record]] = {}


@dataclass_transform(frozen_default=True)
class Record:
    """A subclass is a frozen dataclass of JSON values, stored under its name in snake case."""

    kind: ClassVar[str]
    _defaults: ClassVar[Values]

    def __init_subclass__(cls) -> None:
        made: Any = dataclass(frozen=True)(cls)
        cls.kind = re.sub(r"\B(?=[A-Z])", "_", cls.__name__).lower()
        cls._defaults = {each.name: each.default for each in fields(made)}
        KINDS[cls.kind] = cls

    def body(self) -> Values:
        defaults = self._defaults
        return {n: v for n, v in vars(self).items() if defaults[n] is MISSING or v != defaults[n]}


# The campaign


class Created(Record):
    id: str
    name: str
    seed: int


class Forked(Record):
    """A copy, or a salvaged journal, goes its own way from here as another campaign."""

    id: str
    name: str


class Configured(Record):
    settings: Values  # without credentials
    file: str | None  # the campaign file, relative to the campaign's folder if it can be


class Resolved(Record):
    """A strategy's options, with every default that depends on the problem filled in."""

    author: str
    options: Values


# Proposals


class Batch(Record):
    """A synchronous batch begins: only now may a strategy see what ended since the last."""


class Proposed(Record):
    """A new trial, which takes the next id. Each field is one of `Trial`."""

    params: Values
    origin: Origin
    author: str | None = None
    memo: Values | None = None
    reason: str | None = None
    expected: dict[str, float] | None = None
    batch: list[int] | None = None
    replicate: tuple[int, int, int] | None = None
    plate: int | None = None
    well: str | None = None


class Duplicate(Record):
    """A proposal of a point that trial `of` already has, which answers it at no cost."""

    of: int
    author: str
    memo: Values | None = None


# Results. In each, `params` are given only if the trial was run differently.


class Imported(Record):
    """A new trial from elsewhere. Without a `state`, some of its results are still to come."""

    params: Values
    state: State | None = None
    error: str | None = None
    results: dict[str, float] | None = None
    notes: Values | None = None
    source: str | None = None  # identifies the row that it came from
    typed: bool = False


class Measured(Record):
    """Some of a trial's results arrived, before or after those that complete it."""

    id: int
    results: dict[str, float] | None = None
    notes: Values | None = None
    params: Values | None = None


class Ended(Record):
    id: int
    state: State
    error: str | None = None
    results: dict[str, float] | None = None
    notes: Values | None = None
    params: Values | None = None
    seconds: float | None = None
    started: str | None = None  # where the times of the records are not those of the trial
    ended: str | None = None
    lost: bool = False  # it ran out of retries
    typed: bool = False  # its results came from a sheet or the command line, or hold a bound


class Amended(Record):
    id: int
    state: State
    error: str | None = None
    results: dict[str, float] | None = None
    notes: Values | None = None
    params: Values | None = None


class Withdrawn(Record):
    id: int
    reason: str | None = None


# Running


class Started(Record):
    id: int
    worker: str


class JobSeen(Record):
    """The attempt is a job of a batch system. It is queued until it `began`."""

    id: int
    job: str | None = None  # the system's id for it
    began: str | None = None
    reason: str | None = None  # why it waits, in the system's words

    @property
    def shown(self) -> Values:
        state = "running" if self.began else "queued"
        return {"id": self.job, "state": state, "reason": self.reason}


class Reported(Record):
    id: int
    reports: list[dict[str, float]]


class Judged(Record):
    """Early stopping has decided whether a trial goes on."""

    id: int
    step: float
    goes_on: bool
    reason: str
    foretold: dict[str, float] | None = None  # the mean and spread of the goal's final value


class Lost(Record):
    """An attempt was cut short from outside. The trial waits to be run again."""

    id: int
    reason: str
    charged: bool  # it uses up a retry


class RunStarted(Record):
    host: str | None = None
    pid: int | None = None
    fingerprint: dict[str, str] | None = None


class RunUpdated(Record):
    """The last of a run has the time at which it `ended`, and why."""

    elapsed: float  # seconds of running, over the campaign's life
    workers: int
    ended: str | None = None
    cause: Cause | None = None
    ending: str | None = None  # the cause in words
    error: str | None = None


class StopRequested(Record):
    now: bool
