"""A strategy driven directly, with the gate's rules but without a journal."""

from collections.abc import Callable
from typing import Any

import numpy as np

from strategies import Outcome, Problem, Proposal, Space, registry
from strategies.space.parameters import Array, Range

MOST_DUPLICATES = 8


def cube(dimension: int) -> Space:
    return Space([Range(f"x{i}", 0, 1) for i in range(dimension)])


class Driver:
    def __init__(self, name: str, problem: Problem, **options: Any) -> None:
        kind = registry.find(name)
        self.options = kind.options_type(**options).resolved(problem)
        self.strategy = registry.build(kind, problem, self.options)
        self.problem = problem
        self.pending: list[Proposal] = []
        self.history: list[Outcome] = []
        self.known: dict[bytes, dict[str, Any]] = {}
        self.rng = np.random.default_rng(problem.seed)

    def ask(self) -> Proposal:
        """A repaired point that has no result yet, if one can be found."""
        space = self.problem.space
        for _ in range(MOST_DUPLICATES):
            (proposal,) = self.strategy.propose(1, self.pending, self.rng)
            proposal.point = space.repair(proposal.point[None], self.rng)[0]
            if proposal.batch or proposal.point.tobytes() not in self.known:
                break
            self._observe(proposal, repeated=True, **self.known[proposal.point.tobytes()])
        else:
            proposal = Proposal(space.sample(1, self.rng)[0])
        self.pending.append(proposal)
        return proposal

    def tell(self, proposal: Proposal, *losses: float, **more: Any) -> None:
        """Record a result; with no losses, a failure."""
        self.pending = [each for each in self.pending if each is not proposal]
        results = {"losses": tuple(map(float, losses)) or None, **more}
        if not proposal.batch:
            self.known[proposal.point.tobytes()] = results
        self._observe(proposal, minibatch=bool(proposal.batch), **results)

    def minimise(
        self, function: Callable[[Array], float], trials: int, target: float = -np.inf
    ) -> list[float]:
        """The losses of so many trials on one worker, or fewer if one gets below the target."""
        losses: list[float] = []
        while len(losses) < trials and not (losses and losses[-1] < target):
            proposal = self.ask()
            losses.append(function(proposal.point))
            self.tell(proposal, losses[-1])
        return losses

    def _observe(self, proposal: Proposal, **results: Any) -> None:
        entropy = (self.problem.seed, len(self.history))
        outcome = Outcome(proposal.point, memo=proposal.memo, entropy=entropy, **results)
        self.history.append(outcome)
        self.strategy.observe(outcome)
