"""The state of a campaign in a size that does not grow with it. It is JSON as it stands."""

from typing import Any, Literal, NotRequired, TypedDict

from orchestrator.journal.records import Cause
from orchestrator.journal.trial import State

type Stop = Literal["soon", "now"]


class Run(TypedDict, total=False):
    """The latest run: empty before the first, and with the last four keys once it has ended."""

    started: str
    host: str
    pid: int
    fingerprint: dict[str, str] | None
    workers: int
    ended: str
    cause: Cause | None
    ending: str | None
    error: str | None


class RunningTrial(TypedDict):
    id: int
    started: str
    worker: str | None


class Cost(TypedDict):
    of: str  # the setting
    spent: float


class JobsOut(TypedDict):
    queued: int
    running: int
    reasons: list[str]  # why they wait


class Summary(TypedDict):
    id: str
    name: str
    file: str | None
    strategy: str
    parameters: list[str]
    goals: dict[str, str]  # each one's direction
    units: dict[str, str]
    budget: dict[str, Any]
    spent: int
    cost: NotRequired[Cost]
    counts: dict[State, int]
    best: dict[str, Any] | None
    trials_since_improvement: int
    elapsed: float
    median_seconds: float | None
    oldest_running: list[RunningTrial]
    jobs: NotRequired[JobsOut]
    run: Run
    stop: Stop | None
    last_record: int
    learn_from: NotRequired[list[Any]]  # the sources' names, for which a status has their trust
