"""Asking the strategy for trials: replay what is new, propose, and pass the gate."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from hashlib import sha256
from pathlib import Path
from traceback import extract_tb

import numpy as np
from pydantic import TypeAdapter
from threadpoolctl import ThreadpoolController

from orchestrator.errors import RunError
from orchestrator.journal import records
from orchestrator.journal.state import CampaignState
from orchestrator.journal.store import Store
from orchestrator.journal.trial import Origin, Trial
from orchestrator.spec.model import Spec
from orchestrator.spec.strategy import choose_strategy, problem_of
from orchestrator.study.gate import Gate
from orchestrator.study.mending import Mending, mending_of
from orchestrator.study.plates import Plate, controls_within, is_safe_control, worth_repeating
from orchestrator.study.replay import Replay
from orchestrator.study.stopping import left_of
from orchestrator.wording import values_text
from strategies import Feature, Outcome, Proposal, Strategy, registry
from strategies.space.parameters import Params

REPEATS_IN = 4  # at most one trial in so many repeats a doubtful or a leading one
SHAPE_MEMOS = {  # the settings under which a memo keeps its meaning
    "strategy": True,
    "parameters": {"__all__": {"min", "max", "log", "step", "type", "values", "when", "fidelity"}},
    **dict.fromkeys(
        ("minimize", "maximize", "match", "misfit", "constraints", "candidates"), True
    ),
}


@dataclass
class Draft:
    """One call of the strategy. `think` touches no journal, so it may run in another thread."""

    strategy: Strategy
    author: str
    outcomes: list[Outcome]
    pending: list[Proposal]
    count: int  # of trials wanted
    points: int  # of proposals that they need
    rng: np.random.Generator
    proposals: list[Proposal] = field(default_factory=list)

    def observe(self) -> Strategy:
        """Bring the strategy up to date, which is the first half of thinking."""
        for outcome in self.outcomes:
            self.strategy.observe(outcome)
        self.outcomes = []
        return self.strategy

    def think(self) -> Draft:
        with _working(self.strategy):
            self.observe()
            self.proposals = list(self.strategy.propose(self.points, self.pending, self.rng))
            for proposal in self.proposals:
                proposal.point = np.reshape(proposal.point, self.strategy.space.dimension)
                json.dumps(proposal.memo, allow_nan=False)
        return self


class Proposer:
    """`ask` does it all. A coordinator takes the steps itself, with one draft out at a time:

    `open_batch`, then `admit(draft(count).think())` until it has enough or is `exhausted`.
    """

    def __init__(self, store: Store, base: Path, origin: Origin, workers: int | None = None):
        self.store, self.base, self.origin, self.workers = store, base, origin, workers
        self.exhausted: str | None = None  # after `admit`: why there can be no more
        self._takes_shortlist = False
        self._built: tuple[tuple[object, ...], Strategy, Replay] | None = None
        self._limited: Spec | None = None
        self._plate: Plate | None = None
        self._is_last = False

    @property
    def spec(self) -> Spec:
        return self._limited or self.store.state.spec

    @contextmanager
    def within(self, limited: Spec | None, *, is_last: bool) -> Iterator[None]:
        """For a while, propose under narrower settings, or as if no batch followed."""
        self._limited, self._is_last = limited, is_last
        try:
            yield
        finally:
            self._limited, self._is_last = None, False

    def ask(self, count: int) -> list[Trial]:
        """A batch of `count` new trials, or fewer if the space is exhausted."""
        state, controls, repeats = self.store.refresh(), [], []
        if self.origin == "asked":
            self._plate, controls = Plate.next_of(state), controls_within(self.spec)
            count -= len(controls)
            repeats = worth_repeating(self.store, self.spec, count, is_last=self._is_last)
        room = min(len(repeats), max(count // REPEATS_IN, 1))
        trials = self._fill(self.open_batch(count - room), count - room)
        held = self._gate(0).held()
        repeats = [
            (p, why) for p, why in repeats if all(p.get(n, held[n]) == held[n] for n in held)
        ]
        safe = [params for params in controls if is_safe_control(self.spec, params, held)]
        trials = self._fill(
            trials + self._again(repeats[:room]), count + len(controls) - len(safe)
        )
        return trials + self._again([(params, "control") for params in safe if trials])

    def _fill(self, trials: list[Trial], count: int) -> list[Trial]:
        while len(trials) < count and not self.exhausted:
            try:
                trials += self.admit(self.draft(count - len(trials)).think())
            except BaseException:
                self._built = None  # it may have seen only some of the outcomes
                raise
        return trials

    def _again(self, points: list[tuple[Params, str]]) -> list[Trial]:
        if not points:
            return []
        with self.store.transaction():
            gate = self._gate(len(points))
            gate.admit_again(points)
        return gate.trials

    def _gate(self, count: int) -> Gate:
        return Gate(self.store, self.spec, self.origin, count, self._plate)

    @property
    def author(self) -> str:
        """Whose memos the strategy is shown."""
        return self._current()[1].author

    @property
    def generation_size(self) -> int:
        """How many trials a synchronous batch should have."""
        return self._current()[0].generation_size * self.store.state.spec.replicates

    def open_batch(self, count: int) -> list[Trial]:
        """Begin a batch with the trials that need no strategy, if there are any."""
        self.exhausted = None
        spec = self.store.state.spec
        if not (spec.is_synchronous or spec.starts_allowed or spec.replicates > 1):
            return []
        with self.store.transaction():
            if spec.is_synchronous:
                self.store.append(records.Batch())
            gate = self._gate(count)
            gate.admit_planned()
        return gate.trials

    def draft(self, count: int) -> Draft:
        strategy, replay = self._current()
        state = self.store.state
        strategy.left = left_of(state)
        rng = np.random.default_rng((state.seed, state.proposals))
        points = -(-count // state.spec.replicates)
        outcomes = replay.new_outcomes()
        return Draft(strategy, replay.author, outcomes, replay.pending(), count, points, rng)

    def admit(self, draft: Draft) -> list[Trial]:
        """Journal a draft as trials: fewer than it asked for if some were duplicates."""
        with self.store.transaction() as state:
            if self.spec.space is not draft.strategy.space:  # edited by another process
                return []
            if draft.author not in state.options:
                options = TypeAdapter(type(self._options)).dump_python(self._options, mode="json")
                self.store.append(records.Resolved(author=draft.author, options=options))
            gate = self._gate(draft.count)
            has_room = gate.admit(draft.proposals, draft.author, draft.rng)
            if not (has_room and draft.proposals):
                self.exhausted = _exhaustion(state, gate.held(), bool(self._limited))
        return gate.trials

    def _current(self) -> tuple[Strategy, Replay]:
        """The strategy so far, or a new one if the past has changed since it was built."""
        state = self.store.state
        mending = self._mending()
        basis = (state, state.revision, self.spec.space, mending, self._is_last)
        if self._built is None or self._built[0] != (*basis, self._cut()):
            strategy, replay = self._build(state, mending)
            if cut := self._cut():
                strategy.pass_over(replay.skip_to(self.store.shortlist))
            self._built = ((*basis, cut), strategy, replay)
        return self._built[1:]

    def _cut(self) -> int:
        """A run replays all, once. So does a synchronous campaign, whose order must not matter."""
        is_short = self._takes_shortlist and self.origin == "asked"
        is_short &= not self.store.state.spec.is_synchronous
        return self.store.shortlist.cut if is_short else 0

    def _mending(self) -> Mending | None:
        """None if it would change nothing. Workers are not kept waiting for a search for slips."""
        if self.origin != "asked" and not (self.spec.context or self.spec.optional):
            return None
        mending = mending_of(self.store.state)
        return mending if mending.changes or mending.unfinished else None

    def _build(self, state: CampaignState, mending: Mending | None) -> tuple[Strategy, Replay]:
        spec = self.spec
        problem = problem_of(spec, state.seed, self.workers, self.origin == "dispatched")
        problem = replace(problem, is_last=self._is_last)
        shape = spec.model_dump_json(include=SHAPE_MEMOS, exclude_defaults=True)  # type: ignore[arg-type]
        kind, options = choose_strategy(spec, self.base)
        identity = f"{shape}{state.seed}{spec.is_synchronous}{kind.memo_version or ''}"
        author = sha256(identity.encode()).hexdigest()[:8]
        if author in state.options:
            self._options = TypeAdapter(kind.options_type).validate_python(state.options[author])
        else:
            self._options = options.resolved(problem)
        strategy = registry.build(kind, problem, self._options)
        self._takes_shortlist = kind.takes_shortlist
        pool = Feature.NOISE not in kind.handles
        return strategy, Replay(
            state,
            author,
            pool_replicates=pool,
            spec=spec,
            mending=mending,
            shows_coarse=registry.uses_fidelity(kind),
        )


def _exhaustion(state: CampaignState, held: Params, is_limited: bool) -> str:
    if is_limited:
        return "no untried point is left within the limits of this batch"
    if held and len(state.at_point) < (state.spec.space.size or math.inf):
        return f"no point is left with {values_text(held)}, which this batch shares"
    waiting = sum(all(each.is_open for each in trials) for trials in state.at_point.values())
    if waiting:
        return f"all remaining points are pending ({waiting} of {len(state.at_point)})"
    return f"all {len(state.at_point)} points tried"


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()  # finding the libraries is slow, so it is done once


@contextmanager
def _working(strategy: Strategy) -> Iterator[None]:
    try:
        # Small matrices are faster on one thread, and their results then repeat exactly.
        with _blas().limit(limits=1, user_api="blas"):
            yield
    except Exception as error:
        place = extract_tb(error.__traceback__)[-1]
        raise RunError(
            f"The strategy {type(strategy).__name__} failed at {place.filename}, line "
            f"{place.lineno}: {type(error).__name__}: {error}. No result is lost, and another "
            "strategy can continue from here."
        ) from error
