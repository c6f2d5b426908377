"""Deterministic local methods as a fold over results.

Such a method is written as an ordinary loop: a generator that yields when it needs a result that
the record lacks. A run is then a function of its start, which every memo repeats, and of the
record. So `observe` only files results, and a replay never reruns a run that is over.

Each run occupies a lane. Spare workers get the points that a run will probably need next, and
after that further lanes.
"""

import hashlib
import itertools
import math
import statistics
from abc import abstractmethod
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from strategies.base import Memo, Options, Outcome, Problem, Proposal, Strategy, option
from strategies.ranking import beats, usable
from strategies.space.moves import Moves
from strategies.space.parameters import Array

TOLERANCE = 1e-7  # a run ends when its moves are shorter than this
LARGEST_LOSS = 1e100  # in a run's unit, so that squares do not overflow
MOST_LABEL_TRIALS = 12  # at the start of a run
MOST_EMPTY_RUNS = 3  # in a row that need nothing new, before a random point is taken instead
BLOCKING_FAILURES = 3  # in a run: it has met a failing region, along which another would creep

type Batch = list[int] | None


@dataclass
class Wanted:
    """Points without which a run cannot go on, and spare ones that it may need after them."""

    points: Sequence[Array]
    spare: Sequence[Array] = ()
    batch: Batch = None


type Routine[Result] = Generator[Wanted, None, Result]


@dataclass(frozen=True)
class LocalOptions(Options):
    step: float = option(0.2, "the first move, as a share of each range", low=1e-6, high=0.5)


@dataclass
class Run:
    """One descent. A method sees only the free numbers, `x`; the labels stay as in `base`."""

    moves: Moves
    record: dict[str, Outcome]
    base: Array
    radius: float  # the scale of the first moves
    seed: tuple[int, ...]
    steps: int = 0  # requests answered so far
    failed: set[str] = field(default_factory=set)  # the keys of its points that failed
    reason: str | None = None  # shown with the run's next proposals
    settled: bool = False  # it converged, so a new start is worth more than polishing its result
    unit: float | None = None  # of the losses that it sees, so that their scale does not matter
    wanted: Wanted | None = None
    routine: Routine[None] = field(init=False)

    @property
    def start(self) -> Array:
        return self.base[self.moves.numbers]

    def point(self, x: Array) -> Array:
        point = self.base.copy()
        point[self.moves.numbers] = x
        return point

    def cells(self, x: Array) -> Array:
        return self.moves.cells(self.point(x))[self.moves.numbers]

    def key(self, x: Array, batch: Batch = None) -> str:
        return key_of(self.moves.space.snap(self.point(x)[None])[0], batch)

    def outcomes(
        self, xs: Sequence[Array], spare: Sequence[Array] = (), batch: Batch = None
    ) -> Routine[list[Outcome]]:
        keys = [self.key(x, batch) for x in xs]
        while not all(key in self.record for key in keys):
            yield Wanted(xs, spare, batch)
        self.steps += 1
        self.failed.update(key for key in keys if self.record[key].losses is None)
        return [self._rescaled(self.record[key]) for key in keys]

    def _rescaled(self, outcome: Outcome) -> Outcome:
        if outcome.losses is None:
            return outcome
        # A power of two near the first loss, as dividing by that rounds nothing.
        self.unit = self.unit or math.ldexp(0.5, math.frexp(outcome.loss or 1.0)[1])
        limit = LARGEST_LOSS * self.unit
        loss = min(max(outcome.loss, -limit), limit) / self.unit
        slopes = None if outcome.gradient is None else outcome.gradient.clip(-limit, limit)
        return replace(
            outcome, losses=(loss,), gradient=None if slopes is None else slopes / self.unit
        )

    def losses(
        self, xs: Sequence[Array], spare: Sequence[Array] = (), batch: Batch = None
    ) -> Routine[Array]:
        """The losses at these points, infinite where a trial failed."""
        return np.array([each.loss for each in (yield from self.outcomes(xs, spare, batch))])

    def loss(self, x: Array, spare: Sequence[Array] = ()) -> Routine[float]:
        return float((yield from self.losses([x], spare))[0])


def key_of(point: Array, batch: Batch = None) -> str:
    content = (point.round(11) + 0.0).tobytes() + repr(batch).encode()
    return hashlib.blake2b(content, digest_size=8).hexdigest()


class LocalSearch(Strategy):
    """Runs a subclass's `descend` from the best point, and from random ones once that is done.

    A memo holds the run's `start`, the `key` of the point asked for, and the run's `steps` so far.
    """

    options_type: ClassVar[type[Options]] = LocalOptions
    handles = frozenset()

    def __init__(self, problem: Problem, options: Any) -> None:
        super().__init__(problem, options)
        self.moves = Moves(self.space)
        self.record: dict[str, Outcome] = {}
        self.lanes: dict[int, Memo] = {}  # the furthest memo of each lane's latest run
        self.best: Outcome | None = None
        self.polished: float | None = None  # the best loss that a run has set out from
        self.first_losses: list[float] = []
        self._runs: dict[int, tuple[Memo, Run]] = {}  # a cache of how far each lane has come

    @abstractmethod
    def descend(self, run: Run) -> Routine[None]:
        """Improve on `run.start` until converged, or for a limited number of steps."""

    def observe(self, outcome: Outcome) -> None:
        if not usable(outcome, self.space):
            return
        if memo := outcome.memo:
            self.record.setdefault(memo["key"], outcome)
            _note(self.lanes, memo)
            self.polished = memo["start"].get("loss", self.polished)
        if not outcome.minibatch:
            self.record.setdefault(key_of(outcome.point), outcome)
            if beats(outcome, self.best):
                self.best = outcome
            if outcome.losses is not None and len(self.first_losses) < 50:
                self.first_losses.append(outcome.loss)

    def propose(
        self, count: int, pending: Sequence[Proposal], rng: np.random.Generator
    ) -> list[Proposal]:
        lanes, taken = dict(self.lanes), set()
        for each in pending:
            taken.add(each.memo["key"] if each.memo else key_of(each.point))
            if each.memo:
                _note(lanes, each.memo)
        proposals = list(itertools.islice(self._candidates(lanes, taken, pending, rng), count))
        missing = count - len(proposals)
        return proposals + [Proposal(self.space.sample(1, rng)[0]) for _ in range(missing)]

    def _candidates(
        self,
        lanes: dict[int, Memo],
        taken: set[str],
        pending: Sequence[Proposal],
        rng: np.random.Generator,
    ) -> Iterator[Proposal]:
        """Useful points, the most useful first: the lane that holds the best point leads."""
        leader = self.best.memo["start"]["lane"] if self.best and self.best.memo else 0
        idle = 0
        for lane in itertools.chain([leader], (i for i in itertools.count() if i != leader)):
            start, run = self._live_run(lane, lanes, pending, rng, leads=lane == leader)
            offered = len(taken)
            yield from self._offers(start, run, taken)
            idle = idle + 1 if len(taken) == offered and lane not in lanes else 0
            if run.wanted is None or idle == MOST_EMPTY_RUNS:
                return

    def _offers(self, start: Memo, run: Run, taken: set[str]) -> Iterator[Proposal]:
        if (wanted := run.wanted) is None:
            return
        for x in (*wanted.points, *wanted.spare):
            if (key := run.key(x, wanted.batch)) not in self.record and key not in taken:
                taken.add(key)
                memo = {"start": start, "key": key, "steps": run.steps}
                yield Proposal(run.point(x), memo, run.reason, batch=wanted.batch)

    def _live_run(
        self,
        lane: int,
        lanes: dict[int, Memo],
        pending: Sequence[Proposal],
        rng: np.random.Generator,
        *,
        leads: bool,
    ) -> tuple[Memo, Run]:
        """The lane's run if it can go on, or else a new one."""
        polish = leads and self._worth_polishing()
        number = 0
        if latest := lanes.get(lane):
            run = self._advanced(latest["start"])
            # A run that falls short of its own memos has had a result corrected or withdrawn.
            broken = run.steps < latest["steps"]
            if run.wanted and not broken and not (polish and self._is_overtaken(latest["start"])):
                return latest["start"], run
            number = latest["start"]["run"] + 1
            is_spent = run.settled or len(run.failed) >= BLOCKING_FAILURES
            if is_spent and self.best and self.best.memo:
                polish &= self.best.memo["start"] != latest["start"]
        start: Memo = {"lane": lane, "run": number, "radius": self.options.step}
        for point, notes in self._starting_points(lane, number, polish, pending, rng):
            attempt = start | notes | {"point": point.tolist()}
            if (run := self._advanced(attempt)).wanted:
                break
        return attempt, run

    def _starting_points(
        self,
        lane: int,
        number: int,
        polish: bool,
        pending: Sequence[Proposal],
        rng: np.random.Generator,
    ) -> Iterator[tuple[Array, Memo]]:
        if polish and self.best is not None:
            yield self.best.point, {"loss": self.best.loss, "radius": self._reach(self.best)}
        elif lane == number == 0:
            given = [each.point for each in pending if each.memo is None]
            centre = np.full((1, self.space.dimension), 0.5)
            yield given[0] if given else self.space.repair(centre, rng)[0], {}
        for _ in range(MOST_EMPTY_RUNS):
            yield self.space.sample(1, rng)[0], {}

    def _worth_polishing(self) -> bool:
        """Whether the best loss has changed noticeably since a run last set out from it."""
        if self.best is None or self.polished is None:
            return self.best is not None
        half_scale = statistics.median_low(self.first_losses) / 2 - self.best.loss / 2
        return abs(self.best.loss - self.polished) > 2e-7 * half_scale

    def _is_overtaken(self, start: Memo) -> bool:
        """Whether the best result is a foreign one that this run did not set out from."""
        return bool(self.best and self.best.memo is None and self.best.loss != start.get("loss"))

    def _reach(self, best: Outcome) -> float:
        """The scale for a run from the best point: a share of the way its own run had come."""
        if best.memo is None:
            return self.options.step
        travelled = abs(best.point - best.memo["start"]["point"]).max()
        return float(np.clip(travelled / 2, self.options.step / 20, self.options.step))

    def _advanced(self, start: Memo) -> Run:
        """The run from this start, taken as far as the record allows."""
        cached, run = self._runs.get(start["lane"], (None, None))
        if run is None or cached != start:
            seed = (self.problem.seed, start["lane"], start["run"])
            run = Run(self.moves, self.record, np.array(start["point"]), start["radius"], seed)
            run.routine = self._whole_run(run)
            self._runs[start["lane"]] = start, run
        run.wanted = next(run.routine, None)
        return run

    def _whole_run(self, run: Run) -> Routine[None]:
        yield from self._choose_labels(run)
        if len(self.moves.numbers):
            yield from self.descend(run)

    def _choose_labels(self, run: Run) -> Routine[None]:
        """Try other labels at the start, one at a time, and keep each that is better."""
        changes = [
            (column, (level + 0.5) / levels)
            for column, levels in zip(self.moves.labels, self.moves.label_levels, strict=True)
            for level in range(int(levels))
        ]
        if not changes:
            return
        lowest = yield from run.loss(run.start)
        for i in np.random.default_rng(run.seed).permutation(len(changes))[:MOST_LABEL_TRIALS]:
            column, position = changes[i]
            kept, run.base[column] = run.base[column], position
            if (loss := (yield from run.loss(run.start))) < lowest:
                lowest = loss
            else:
                run.base[column] = kept


def _note(lanes: dict[int, Memo], memo: Memo) -> None:
    def progress(each: Memo) -> tuple[int, int]:
        return each["start"]["run"], each["steps"]

    lane = memo["start"]["lane"]
    lanes[lane] = max(memo, lanes.get(lane, memo), key=progress)
