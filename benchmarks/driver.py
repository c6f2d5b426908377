"""A study in memory, asked and told in a strategy's terms: points of the cube, and losses."""

from collections.abc import Callable
from typing import Any

import numpy as np

from orchestrator.study.replay import Replay
from orchestrator.study.study import Study
from strategies import Outcome, Problem, Proposal, Space, Strategy
from strategies.space.parameters import Array, Choice, Parameter, Range, Steps


def cube(dimension: int) -> Space:
    return Space([Range(f"x{i}", 0, 1) for i in range(dimension)])


class Driver:
    def __init__(self, name: str, problem: Problem, **options: Any) -> None:
        self.problem, space = problem, problem.space
        self._goals = [f"loss{i}" for i in range(problem.goals)]
        self._margins = [f"margin{i}" for i in range(problem.constraints)]
        self.study = Study.in_memory(
            parameters={each.name: _settings(each, space) for each in space.parameters},
            candidates=None if space.candidates is None else space.decode(space.candidates),
            minimize=self._goals,
            results=self._margins,
            constraints=[each.text for each in space.constraints]
            + [f"{margin} <= 0" for margin in self._margins],
            strategy={"name": name, **options},
            seed=problem.seed,
            budget=problem.budget,
            workers=problem.workers,
        )
        self.study.proposer.origin = "dispatched" if problem.dispatched else "asked"
        self.options = self.strategy.options
        self.rng = np.random.default_rng(problem.seed)
        self._pending: dict[int, tuple[int, Proposal]] = {}  # each trial's id, by its proposal's
        self._replay = Replay(
            self.study.store.state, self.study.proposer.author, pool_replicates=False
        )
        self._history: list[Outcome] = []

    @property
    def strategy(self) -> Strategy:
        """It has seen every result so far."""
        return self.study.proposer.draft(0).observe()

    @property
    def history(self) -> list[Outcome]:
        self._history += self._replay.new_outcomes()
        return self._history

    def ask(self) -> Proposal:
        return self.ask_for(1)[0]

    def ask_for(self, count: int) -> list[Proposal]:
        proposals = []
        for trial in self.study.ask(count):
            [point] = self.problem.space.encode([trial.params])
            expected: Any = trial.expected and tuple(trial.expected.values())
            proposals.append(Proposal(point, trial.memo, trial.reason, expected, trial.batch))
            self._pending[id(proposals[-1])] = trial.id, proposals[-1]
        return proposals

    def tell(
        self,
        proposal: Proposal,
        *losses: float,
        margins: tuple[float, ...] = (),
        gradient: Array | None = None,
    ) -> None:
        """Record a result; with no losses, a failure. A gradient is by the parameters' values."""
        trial, _ = self._pending.pop(id(proposal))
        if not losses:
            self.study.fail(trial)
            return
        results: dict[str, Any] = dict(
            zip(self._goals + self._margins, (*losses, *margins), strict=True)
        )
        if gradient is not None:
            results["gradient"] = dict(zip(self.problem.space.names, gradient, strict=True))
        self.study.tell(trial, results)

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


def _settings(parameter: Parameter, space: Space) -> dict[str, Any]:
    """A parameter as a campaign file would have it."""
    condition = space.conditions.get(parameter.name)
    settings: dict[str, Any] = {"when": condition.text} if condition else {}
    if isinstance(parameter, Choice):
        return settings | {"values": list(parameter.values)}
    assert isinstance(parameter, Range)
    if isinstance(parameter, Steps):
        settings |= {"step": parameter.step} | ({"type": "int"} if parameter.integer else {})
    return settings | {"min": parameter.low, "max": parameter.high, "log": parameter.log}
