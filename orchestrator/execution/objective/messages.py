"""What passes between the driver, the coordinator and the workers. Nothing here loads numerics."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from orchestrator.spec.execution import Rungs
    from orchestrator.spec.parsing.curves import CurveFile

type Report = dict[str, float]  # metrics, and the "step" at which they were measured


@dataclass(frozen=True)
class Function:
    """A Python objective: `name` in a `file` or a `module`, or else `pickled`."""

    search_path: list[str]
    sources: dict[str, bytes]  # by path, as they were when the run began
    name: str = ""
    file: Path | None = None
    module: str | None = None
    pickled: bytes | None = None


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    templates: dict[str, tuple[bytes, int]]  # content and mode, by the name of the copy
    needs: list[frozenset[str]]  # each argument is left out unless these parameters are active
    extracted: dict[str, tuple[str | None, str | None]]  # the file and pattern of results
    curves: dict[str, CurveFile] = field(default_factory=dict)  # those that are lists


@dataclass(frozen=True)
class Job:
    """All that a worker needs to know for a whole run. `env` may hold credentials."""

    program: Function | Command
    fingerprint: dict[str, str]  # a digest for each part of the objective
    watched: dict[Path, str]  # the digests of the files that must not change during the run
    base: Path  # relative paths start here
    folder: Path  # the campaign's
    env: dict[str, str] = field(repr=False)
    secrets: dict[str, str] = field(repr=False)  # the user's `env`, and what it was made from
    timeout: float | None
    restart_after: int | None
    required: tuple[str, ...]  # the results that complete a trial
    rungs: Rungs | None
    files: list[str]  # patterns of what goes to a node that cannot see `base`,
    artifacts: list[str]  # and of what comes back first
    choices: bytes = b""  # pickled: what the names among the parameters' values stand for
    is_spooled: bool = False  # whether its own MLflow calls are taken into its trial's run
    grace: float = 0  # seconds in which a command's results may still appear on a network disk


@dataclass(frozen=True, slots=True)
class Task:
    """One attempt at a trial."""

    id: int
    seed: int
    params: dict[str, Any]
    batch: list[int] | None = None
    is_probe: bool = False  # a repeat of a trial that worked, to see if the objective still does

    @property
    def name(self) -> str:
        return f"probe-{self.id}" if self.is_probe else str(self.id)


@dataclass(slots=True)
class Progress:
    """A trial is still running. The worker waits to be told whether it should go on."""

    reports: list[Report]


@dataclass(slots=True)
class Ending:
    """How an attempt ended.

    It is `lost` if it was cut short from outside, and `interrupted` if its worker was asked to
    shut down as well. `unusable` means that this worker cannot run the objective at all, and
    `no_space` that a full disk spoiled the attempt.
    """

    kind: Literal["answered", "failed", "pruned", "lost", "interrupted", "unusable", "no_space"]
    answer: Any = None
    error: str | None = None
    seconds: float = 0.0
    reports: list[Report] = field(default_factory=list)  # those not yet sent
    output: str = ""  # the last of what it printed


@dataclass(frozen=True, slots=True)
class Load:
    """A worker's first message to the child in which a function runs."""

    function: Function
    folder: Path  # the campaign's
    choices: bytes


class Loaded:
    """The child can take tasks."""


class TrapsSignals:
    """The objective handles TERM itself, so its next answer may be its reaction to a shutdown."""


type ToChild = Load | Task | bool | None  # a bool answers `Progress`, and None says goodbye
type FromChild = Loaded | Progress | TrapsSignals | Ending


def log_file(folder: Path, name: object) -> Path:
    return folder / "logs" / f"{name}.log"
