"""Gradient descent, on the whole objective or on minibatches of its examples."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from strategies.base import Problem, option
from strategies.local.differences import DifferenceOptions, Slopes, unblocked
from strategies.local.runs import TOLERANCE, Batch, LocalSearch, Routine, Run
from strategies.space.parameters import Array

MOST_STEPS = 2000  # of one run
GROWTH, BACKING_OFF = 1.5, 0.4  # of the learning rate, after a good step and a bad one


@dataclass(frozen=True)
class GradientOptions(DifferenceOptions):
    learning_rate: float | None = option(
        None, "with each range scaled to 1; by default the first move is `step`", low=1e-300
    )
    schedule: Literal["adaptive", "constant", "decay"] | None = option(
        None, "by default adaptive; decay for minibatches; constant if learning_rate is given"
    )
    decay: float = option(0.05, "under decay, step k has the rate / (1 + decay × k)", low=0)
    examples: int | None = option(
        None, "how many examples the objective averages; turns on minibatches", low=1, high=10**7
    )
    labels: tuple[str | int, ...] | None = option(
        None, "each example's class, to balance the minibatches; implies `examples`"
    )
    batch_size: int = option(32, "examples per minibatch; 1 is stochastic descent", low=1)
    check_every: int = option(10, "minibatch steps between trials on all the examples", low=1)

    def __post_init__(self) -> None:
        if self.labels is not None and len(self.labels) != (
            self.examples or len(self.labels) or 1
        ):
            raise ValueError(
                f"labels has {len(self.labels)} entries; give one for each of the examples"
            )
        if self.schedule == "adaptive" and (self.examples or self.labels):
            raise ValueError(
                "schedule: adaptive compares losses, which differ between minibatches; "
                "use decay or constant"
            )

    def resolved(self, problem: Problem) -> Self:
        examples = len(self.labels) if self.labels else self.examples
        usual: Any = "constant" if self.learning_rate else "decay" if examples else "adaptive"
        return replace(self, examples=examples, schedule=self.schedule or usual)


class GradientDescent(LocalSearch):
    """Gradient descent, by finite differences in parallel or the objective's own gradient.

    Use it for smooth objectives that return a gradient, or that are a mean over examples.
    """

    options_type = GradientOptions

    def descend(self, run: Run) -> Routine[None]:
        options, x = self.options, run.start
        slopes, rate = Slopes(run, options.difference), 0.0
        visited = set()
        for k, batch in enumerate(itertools.islice(self._batches(run), MOST_STEPS)):
            if batch and k % options.check_every == 0:
                yield from run.loss(x)  # only a result on all the examples can be the best
            gradient = unblocked(x, (yield from slopes.gradient(x, batch)), run.cells(x))
            if (steepness := float(np.linalg.norm(gradient))) == 0:
                if batch and (yield from slopes.outcome(x, batch)).losses:
                    continue  # this batch is fitted already, but the next may not be
                return
            given = (options.learning_rate or 0) * (run.unit or 1)
            rate = rate or given or run.radius / steepness
            slowing = 1 + options.decay * k if options.schedule == "decay" else 1
            arrival = yield from self._step(slopes, x, rate / slowing * gradient, batch)
            if arrival is None:
                return
            x, share = arrival
            if options.schedule == "constant" and not batch and x.tobytes() in visited:
                return  # the rate is too high: it bounces between the bounds
            visited.add(x.tobytes())
            rate *= share * (GROWTH if options.schedule == "adaptive" else 1)

    def _step(
        self, slopes: Slopes, x: Array, ascent: Array, batch: Batch
    ) -> Routine[tuple[Array, float] | None]:
        """Where a step leads, and the share of it that was taken; None once it is too short.

        It is shortened while it fails or, under the adaptive schedule, does not improve.
        """
        if batch:
            return (x - ascent).clip(0, 1), 1.0
        here = yield from slopes.outcome(x)
        bar = here.loss if self.options.schedule == "adaptive" else np.inf
        share = min(1.0, 1 / abs(ascent).max()) if bar < np.inf else 1.0
        failures = 0
        while abs((ahead := (x - share * ascent).clip(0, 1)) - x).max() > TOLERANCE:
            if (there := (yield from slopes.outcome(ahead))).loss < bar:
                # Known constraints may have moved the point: go on from where it really ran.
                ran = there.point[slopes.run.moves.numbers].clip(0, 1)
                return np.where(slopes.run.cells(x) == 0, ran, ahead), share
            failures += there.losses is None
            share *= BACKING_OFF ** (1 + failures)
        return None

    def _batches(self, run: Run) -> Iterator[Batch]:
        options = self.options
        if options.examples is None or options.batch_size >= options.examples:
            return itertools.repeat(None)
        classes = options.labels or np.zeros(options.examples)
        return minibatches(classes, options.batch_size, np.random.default_rng(run.seed))


def minibatches(
    classes: Sequence[str | int] | Array, size: int, rng: np.random.Generator
) -> Iterator[list[int]]:
    """Shuffled epochs without end. Every batch has the classes in their overall proportions."""
    _, codes = np.unique(classes, return_inverse=True)
    members = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
    while True:
        places = np.empty(len(codes))
        for group in members:  # each class is dealt evenly along the epoch
            places[rng.permutation(group)] = (np.arange(len(group)) + rng.random()) / len(group)
        epoch = np.argsort(places)
        for first in range(0, len(epoch), size):
            yield sorted(epoch[first : first + size].tolist())
