"""The settings that say how trials are run. None of them changes what a result means."""

import math
import shlex
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import ByteSize, Field, model_validator

from orchestrator.errors import shown
from orchestrator.spec.fields import Duration, Name, Section, Texts, shorthand

MOST_WORKERS = 10_000
SMALLEST_SHARE = 1e-4  # of a resource that Ray can reserve
MEDIAN_GROWTH = 1.25  # the median rule looks again once a trial has run a quarter longer
EARLIEST_SHARE = 1 / 64  # of a trial's steps: `auto` judges none sooner
Rule = Literal["halving", "median", "auto"]


def _arguments(command: Any) -> Any:
    if not isinstance(command, list | tuple):
        return shlex.split(command) if isinstance(command, str) else command
    for index, entry in enumerate(command):
        for argument in entry if index and isinstance(entry, list) else [entry]:
            if not isinstance(argument, str) or "\0" in argument:
                raise ValueError(f"{shown(argument)} is not an argument. Write it as quoted text.")
    return command


def _scheduler(value: Any) -> Any:
    return {"scheduler": value} if isinstance(value, str) else value


def _rule(value: Any) -> Any:
    if isinstance(value, bool):
        return {} if value else None
    return {"rule": value} if isinstance(value, str) else value


class Resources(Section):
    """What one trial reserves. Fractions are allowed."""

    cpus: float = Field(1, ge=0)
    gpus: float = Field(0, ge=0)
    memory: ByteSize | None = None
    """Bytes, or a size such as 2GB."""
    custom: dict[Name, Annotated[float, Field(gt=0)]] = {}
    """Ray's custom resources, such as a licence."""

    @model_validator(mode="after")
    def _suit_ray(self) -> Self:
        if self.gpus > 1 and not self.gpus.is_integer():
            raise ValueError(f"gpus is {self.gpus:g}, but above 1 it must be a whole number.")
        for name, amount in {"cpus": self.cpus, "gpus": self.gpus, **self.custom}.items():
            if 0 < amount < SMALLEST_SHARE:
                raise ValueError(f"{name} is {amount:g}. Use {SMALLEST_SHARE:g} or more.")
        for name in self.custom.keys() & {"CPU", "GPU", "memory", "object_store_memory"}:
            raise ValueError(f"{name} is not a custom resource. Use cpus, gpus or memory.")
        return self


@dataclass(frozen=True)
class Rungs:
    """The steps at which a trial may be pruned: first, first * growth, first * growth², ..."""

    first: float
    growth: float

    def reached(self, step: float) -> int:
        """How many of them lie at or before a step."""
        if step < self.first:
            return 0
        return 1 + math.floor(math.log(step / self.first, self.growth) + 1e-9)


class EarlyStopping(Section):
    """Prune trials whose reports are poor."""

    rule: Rule = "halving"
    min_step: float = Field(1, gt=0)
    """No trial is pruned before this step."""
    max_step: float | None = Field(None, gt=0)
    """A trial's last step. By default it is learned from those that finish."""
    factor: float = Field(3, gt=1)
    """Under halving, one trial in this many passes each rung."""

    @model_validator(mode="after")
    def _leave_room(self) -> Self:
        if self.max_step is not None and self.max_step <= self.min_step:
            raise ValueError(f"max_step must be above min_step, which is {self.min_step:g}.")
        return self

    @property
    def rungs(self) -> Rungs:
        if self.rule == "auto":
            return Rungs(max(self.min_step, (self.max_step or 0) * EARLIEST_SHARE), 2)
        return Rungs(self.min_step, self.factor if self.rule == "halving" else MEDIAN_GROWTH)


class Jobs(Section):
    """Run each trial as a job of a batch system. `resources` gives its CPUs, GPUs and memory."""

    scheduler: Literal["slurm", "pbs", "lsf", "local"]
    queue: str | None = None
    account: str | None = None
    nodes: int = Field(1, ge=1)
    tasks_per_node: int = Field(1, ge=1)
    """MPI ranks on each node."""
    walltime: Duration | None = None
    setup: Texts = []
    """Lines of bash that come before the trial, such as `module load`."""
    options: Texts = []
    """Further options of sbatch, qsub or bsub."""
    poll: Duration | None = None
    """How often the scheduler is asked about the jobs. By default every 30 s."""
    grace: Duration | None = None
    """How long a result may take to appear on a network disk. By default 30 s."""

    @model_validator(mode="after")
    def _split_options(self) -> Self:
        try:
            _ = self.further_options
        except ValueError:
            raise ValueError(f"a quote is left open in {shown(self.options)}. Close it.") from None
        return self

    @property
    def further_options(self) -> list[str]:
        return [word for option in self.options for word in shlex.split(option)]

    @property
    def poll_seconds(self) -> float:
        return self.poll or (0.2 if self.scheduler == "local" else 30)

    @property
    def grace_seconds(self) -> float:
        return self.grace or (3 if self.scheduler == "local" else 30)


class ExecutionSpec(Section):
    objective: str | None = None
    """FILE:FUNCTION, relative to the campaign file, or MODULE:FUNCTION."""
    command: Annotated[
        list[Any], shorthand(_arguments, str | list[str | float | list[str | float]])
    ] = []
    """A program to run instead, with {{name}} for each value. An inner list is left out of a
    trial in which one of its parameters is inactive."""
    templates: Texts = []
    """Files that are copied into each trial's folder with {{name}} filled in."""
    env: dict[Name, str] = {}
    """Environment variables for the objective. Their values are never recorded."""
    artifacts: Texts = []
    """Patterns of the files in a trial's folder that go to MLflow."""
    files: Texts = ["."]
    """What is sent to nodes that lack it, besides the objective's own code. Secrets never are."""
    workers: int | None = Field(None, ge=1, le=MOST_WORKERS)
    """Trials at a time. By default as many as fit, yet few enough to learn within the budget."""
    resources: Resources = Resources()
    jobs: Annotated[Jobs | None, shorthand(_scheduler, Jobs | str | None)] = None
    timeout: Duration | None = None
    """The longest that one trial may take."""
    retries: int = Field(3, ge=0)
    """How often a trial is started again after its worker or node is lost."""
    restart_after: int | None = Field(None, ge=1)
    """Start the objective's process afresh after this many trials, if it leaks."""
    early_stopping: Annotated[
        EarlyStopping | None, shorthand(_rule, EarlyStopping | bool | Rule)
    ] = None
