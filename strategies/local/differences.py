"""Finite differences that respect bounds, steps and failed trials."""

from dataclasses import dataclass

import numpy as np

from strategies.base import Outcome, option
from strategies.local.runs import Batch, LocalOptions, Routine, Run
from strategies.space.parameters import Array


@dataclass(frozen=True)
class DifferenceOptions(LocalOptions):
    difference: float = option(
        1e-5, "the finite difference, as a share of range; raise it for noise", low=1e-7, high=0.25
    )


def rounded(run: Run, x: Array) -> Array:
    """Each number inside its bounds and at its nearest level."""
    x, space = x.clip(0, 1), run.moves.space
    for i in np.flatnonzero(~space.is_continuous[run.moves.numbers]):
        x[i : i + 1] = space.parameters[run.moves.numbers[i]].snap(x[i : i + 1])
    return x


def offsets(run: Run, x: Array, difference: float) -> tuple[Array, Array]:
    """Two different offsets along each axis from a rounded x, each of one level at least.

    They lie on either side, or at a bound both inwards. With only two levels the second is 0.
    """
    size = np.maximum(difference, run.cells(x))
    up, down = rounded(run, x + size) - x, rounded(run, x - size) - x
    first = np.where(up > size / 4, up, down)
    beyond = rounded(run, x + 2 * first) - x
    second = np.where((up > size / 4) & (-down > size / 4), down, beyond)
    return first, np.where(abs(second - first) > abs(first) / 8, second, 0.0)


class Slopes:
    """The loss and its gradient along a run: the objective's own, or else forward differences."""

    def __init__(self, run: Run, difference: float) -> None:
        self.run, self.difference = run, difference
        self.given = False  # whether the last result came with a gradient

    def outcome(self, x: Array, batch: Batch = None) -> Routine[Outcome]:
        """The result at x. Spare workers start on the differences there."""
        x = rounded(self.run, x)
        spare = [] if self.given else list(x + np.diag(offsets(self.run, x, self.difference)[0]))
        (outcome,) = yield from self.run.outcomes([x], spare, batch)
        self.given = outcome.gradient is not None
        return outcome

    def gradient(self, x: Array, batch: Batch = None) -> Routine[Array]:
        """The gradient at x: 0 where trials fail, and for a stepped number at its best level."""
        outcome = yield from self.outcome(x, batch)
        x = rounded(self.run, x)
        if outcome.losses is None:
            return np.zeros(len(x))
        slopes = np.full(len(x), np.nan)
        if outcome.gradient is not None:
            slopes = outcome.gradient[self.run.moves.numbers]
        first, second = offsets(self.run, x, self.difference)
        axes, stepped = ~np.isfinite(slopes), self.run.cells(x) > 0
        rise = yield from self._rises(x, outcome, first * axes, batch)
        # Across a whole step the slope may change sign, so a rise calls for the other side too.
        again = axes & np.where(stepped, (rise >= 0) & (first * second < 0), rise == np.inf)
        other = yield from self._rises(x, outcome, second * again, batch)
        rise, offset = np.where(other < rise, (other, second), (rise, first))
        is_sloping = np.where(stepped, rise < 0, rise < np.inf)
        return np.divide(rise, offset, out=np.where(axes, 0.0, slopes), where=is_sloping)

    def _rises(self, x: Array, centre: Outcome, offset: Array, batch: Batch) -> Routine[Array]:
        """How the loss changes with each axis's offset; infinite if that is 0 or fails."""
        axes, rises = np.flatnonzero(offset), np.full(len(x), np.inf)
        rises[axes] = yield from self.run.losses(list(x + np.diag(offset)[axes]), batch=batch)
        return rises - centre.loss


def unblocked(x: Array, gradient: Array, cells: Array) -> Array:
    """The gradient without the parts that only press against a bound."""
    blocked = np.where(gradient > 0, x <= 0.51 * cells, x >= 1 - 0.51 * cells)
    return np.where(blocked, 0.0, gradient)
