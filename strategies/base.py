"""What a strategy is: a fold over finished trials that can be asked for points."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from strategies.space.cube import Space
from strategies.space.parameters import Array, Mask, Value

type Memo = dict[str, Any]  # small, and of JSON's types only (finite numbers; lists, not arrays)


@dataclass(frozen=True, eq=False)
class Lesson:
    """Results of a related campaign, at points of `Space.whole`."""

    name: str
    points: Array
    is_shared: Mask  # which parameters it had
    is_feasible: Mask  # which points kept the measured constraints, for all that is known
    scores: dict[int, Array]  # by the number of a goal: normal scores of the losses
    fits: dict[int, Memo]  # likewise: the hyperparameters of a model of them


class Fidelity(NamedTuple):
    """The levels at which a point can be run, from the cheapest to the real thing.

    The space holds its parameter at the last, so a strategy that ignores this runs in full.
    """

    column: int
    values: tuple[Value, ...]
    positions: Array  # in that column
    shares: Array  # of the full price: a guess, until costs are known


@dataclass(frozen=True)
class Problem:
    """What a strategy is told in advance.

    `budget`, `workers` and `dispatched` may differ each time a campaign is opened. They may steer
    `propose` and `Options.resolved`, but never `observe`.
    """

    space: Space
    seed: int = 0
    goals: int = 1
    constraints: int = 0  # measured ones; the known ones belong to the space
    matched: tuple[bool, ...] = ()  # per goal: its loss is the distance to a target
    budget: int | None = None
    workers: int = 1
    synchronous: bool = False
    dispatched: bool = False  # workers are waiting on proposals, rather than a person
    has_residuals: bool = False  # the only goal is a misfit, and outcomes have its residuals
    is_last: bool = False  # no batch follows, so that nothing is worth learning for later
    lessons: tuple[Lesson, ...] = ()
    price: Callable[[Array], Array] | None = None  # what points cost, if that is known ahead
    fidelity: Fidelity | None = None


class Left(NamedTuple):
    """What the finished trials have left of the budget."""

    cost: float = np.inf
    trials: float = np.inf
    share: float = 0.5  # without a budget, a search is always halfway


@dataclass(slots=True)
class Proposal:
    """A point to try. Among pending trials, `point` is as it is being run, after the gate."""

    point: Array
    memo: Memo | None = None  # journalled; None for a point that this strategy did not propose
    reason: str | None = None  # shown to the user
    expected: tuple[float, float, float] | None = None  # the first loss: mean and 95% interval
    batch: list[int] | None = None  # the examples to evaluate on; None for all of them
    level: Value | None = None  # of the fidelity parameter; None for the real thing


@dataclass(slots=True)
class Outcome:
    """A finished trial, in a strategy's terms.

    `point` is as it was run: rounded, repaired, or changed by hand. An import or an edit can put
    it outside the cube or the known constraints; `Space.widen` places it for a model.
    A margin is NaN if the trial was pruned before it reported what that constraint needs.
    """

    point: Array
    losses: tuple[float, ...] | None  # finite, one per goal, lower is better; None if it failed
    memo: Memo | None = None  # None for a point that this strategy did not propose
    margins: tuple[float, ...] = ()  # one per measured constraint, which holds if at most 0
    errors: tuple[float | None, ...] = ()  # standard errors of the losses, if any were given
    undershot: tuple[bool, ...] = ()  # per goal: a matched result lies below its target
    gradient: Array | None = None  # of the first loss, by unit coordinates, if it was given
    seconds: float | None = None  # how long a worker took; None if told by hand
    pruned: bool = False  # stopped early: the losses are its last report, not a final value
    minibatch: bool = False  # evaluated on some of the examples only
    repeated: bool = False  # a duplicate, answered from the record: no new information
    entropy: tuple[int, ...] = (0,)
    margin_errors: tuple[float | None, ...] = ()  # as `errors`, for the margins
    cost: float | None = None  # of a whole trial at this point, where that can differ
    foretold: tuple[float, float] | None = None  # if pruned: the final loss's mean and spread
    residuals: Array | None = None  # the loss is the sum of their squares

    @property
    def loss(self) -> float:
        """The first loss; infinite for a failed trial."""
        return np.inf if self.losses is None else self.losses[0]

    def rng(self) -> np.random.Generator:
        """The only randomness that `observe` may use: the same on every replay."""
        return np.random.default_rng(self.entropy)


class Feature(Enum):
    """What a strategy can take account of. A value completes the phrase 'cannot handle ...'."""

    SEVERAL_GOALS = "several goals"
    MEASURED_CONSTRAINTS = "measured constraints"
    NOISE = "single replicates"  # without it, the replicates of a point arrive as their mean
    ONLY_LABELS = "a space of labels alone"


def option(default: Any, meaning: str, *, low: float = -np.inf, high: float = np.inf) -> Any:
    """A field of an `Options` class. A number from the user must lie from low to high."""
    return field(default=default, metadata={"meaning": meaning, "low": low, "high": high})


@dataclass(frozen=True)
class Options:
    """A strategy's settings. `__post_init__` may refuse a combination with a ValueError."""

    def resolved(self, problem: Problem) -> Self:
        """These options with every default that depends on the problem filled in.

        The result is journalled, so a later budget or worker count does not rewrite the past.
        """
        return self


class Strategy(ABC):
    """An optimiser. It minimises, in the unit cube, and does no I/O.

    Outcomes arrive in any order, some never, and some for points that it did not propose.
    The first line of a subclass's docstring tells users what it is, the second when to use it.
    """

    options_type: ClassVar[type[Options]] = Options
    handles: ClassVar[frozenset[Feature]] = frozenset({Feature.ONLY_LABELS})
    takes_shortlist: ClassVar[bool] = False  # of a long history: its best, a spread, the latest
    memo_version: ClassVar[int] = 0  # raise it when memos or options change their meaning

    def __init__(self, problem: Problem, options: Any) -> None:
        self.problem = problem
        self.space = problem.space
        self.options = options
        self.left = Left()  # set before each `propose`

    @property
    def generation_size(self) -> int:
        """How many points to ask for at a time under `synchronous`."""
        return self.problem.workers

    def pass_over(self, count: int) -> None:  # noqa: B027
        """Under `takes_shortlist`, before any outcome: so many will never be observed."""

    @abstractmethod
    def observe(self, outcome: Outcome) -> None:
        """Take in a finished trial. This is cheap, and the only thing that changes state."""

    @abstractmethod
    def propose(
        self, count: int, pending: Sequence[Proposal], rng: np.random.Generator
    ) -> list[Proposal]:
        """Return `count` points, given those still running; fewer only if it has no more at all.

        It may cache only what a fresh process would recompute bit for bit. Rounding, known
        constraints and duplicates are the gate's job, so a point need not be snapped.
        """
