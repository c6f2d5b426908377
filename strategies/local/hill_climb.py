"""Stochastic hill climbing: a (1+1) evolution strategy with the one-fifth success rule."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from strategies.base import Memo, Options, Outcome, option
from strategies.restarts import Restarting
from strategies.space.moves import steered
from strategies.space.parameters import Array


@dataclass(frozen=True)
class HillClimbOptions(Options):
    step: float = option(0.2, "the first step size, as a share of each range", low=1e-6, high=0.5)


class HillClimb(Restarting):
    """Greedy random moves from the best point, with an adapted step and restarts.

    Use it to improve a known good setting, on any kind of parameter.
    """

    options_type = HillClimbOptions
    success_rate = 0.2

    def begin(self) -> None:
        self.current: Outcome | None = None
        self.step: float = self.options.step

    @property
    def patience(self) -> int:
        return 40 + 20 * self.space.dimension

    def accepts(self, outcome: Outcome, current: Outcome) -> bool:
        return outcome.loss <= current.loss  # equal ones too, to cross a plateau

    def absorb(self, outcome: Outcome) -> None:
        moved = outcome.losses is not None and (
            self.current is None or self.accepts(outcome, self.current)
        )
        if moved:
            self.current = outcome
        if outcome.memo and "step" in outcome.memo:
            damping = 1 + self.space.dimension / 4
            self.step = steered(
                self.step, outcome.memo["step"], moved, rate=self.success_rate, damping=damping
            )

    def breed(self, pending: Sequence[Memo], rng: np.random.Generator) -> tuple[Array, Memo]:
        if self.current is None:
            return self.anywhere(rng), {}
        return self.moves.mutate(self.current.point, self.step, rng), {"step": self.step}
