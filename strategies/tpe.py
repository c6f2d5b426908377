"""The multivariate tree-structured Parzen estimator.

See Bergstra, Bardenet, Bengio and Kégl (2011), and Watanabe's tutorial (2023).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri

from strategies.base import Feature, Options, Outcome, Problem, Proposal, Strategy, option
from strategies.ranking import order, usable
from strategies.space.moves import Moves
from strategies.space.parameters import Array

MOST_GOOD = 25
MOST_KEPT = 500  # results in the model: the better half of them, and the latest
PRIOR_WIDTH = 1.0


@dataclass(frozen=True)
class TpeOptions(Options):
    initial: int = option(10, "random trials before the model is used", low=2)
    good: float = option(0.1, "the share of results that count as good", low=0.01, high=0.5)
    candidates: int = option(24, "samples compared for each proposal", low=1, high=10_000)


class Parzen:
    """A mixture with one product kernel for each point, and a broad one as the prior.

    A number's kernel is a Gaussian cut off at the bounds. A label's keeps the label, or with the
    chance `width` draws it afresh. An inactive parameter has the prior's kernel.
    """

    def __init__(self, moves: Moves, points: Array, weights: Array, widths: Array) -> None:
        self.moves = moves
        self.centres = np.vstack([points, np.full(points.shape[1], 0.5)])
        widths = np.where(moves.space.active(points), widths, PRIOR_WIDTH)
        self.widths = np.vstack([widths, np.full(points.shape[1], PRIOR_WIDTH)])
        self.weights = np.append(weights / weights.mean(), 1) / (len(weights) + 1)
        self.below = ndtr(-self.centres / self.widths)
        self.inside = ndtr((1 - self.centres) / self.widths) - self.below

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        kernels = rng.choice(len(self.weights), count, p=self.weights)
        centres, widths = self.centres[kernels], self.widths[kernels]
        uniform, redraw = rng.random((2, *centres.shape))
        numbers = centres + widths * ndtri(self.below[kernels] + uniform * self.inside[kernels])
        labels = np.where(redraw < widths, uniform, centres)
        return np.where(self.moves.space.is_label, labels, numbers)

    def log_density(self, points: Array) -> Array:
        """Up to a constant that is the same for every mixture."""
        labels = self.moves.labels
        gaps = points[:, None] - self.centres
        logs = -0.5 * (gaps / self.widths) ** 2 - np.log(self.widths * self.inside)
        afresh = self.widths[:, labels]
        same = abs(gaps[..., labels]) < 1e-9
        logs[..., labels] = np.log(same * (1 - afresh) + afresh / self.moves.label_levels)
        active = self.moves.space.active(points)[:, None]
        return np.logaddexp.reduce((logs * active).sum(axis=2) + np.log(self.weights), axis=1)


class Tpe(Strategy):
    """A tree-structured Parzen estimator: samples where good results are denser than bad ones.

    Use it for a hundred to a few thousand trials on mixed or conditional spaces.
    """

    options_type = TpeOptions
    handles = frozenset({Feature.SEVERAL_GOALS, Feature.ONLY_LABELS})

    def __init__(self, problem: Problem, options: TpeOptions) -> None:
        super().__init__(problem, options)
        self.moves = Moves(self.space)
        self.outcomes: list[Outcome] = []  # oldest first
        self.seen = 0

    def observe(self, outcome: Outcome) -> None:
        if outcome.repeated or not usable(outcome, self.space):
            return
        self.seen += 1
        self.outcomes.append(outcome)
        if len(self.outcomes) > MOST_KEPT:
            ranking = order(self.outcomes, self.problem.goals)
            dropped = set(sorted(ranking[MOST_KEPT // 2 :])[: MOST_KEPT // 10])
            self.outcomes = [each for i, each in enumerate(self.outcomes) if i not in dropped]

    def propose(
        self, count: int, pending: Sequence[Proposal], rng: np.random.Generator
    ) -> list[Proposal]:
        completed = sum(each.losses is not None for each in self.outcomes)
        if not completed or self.seen < max(2, self.options.initial - len(pending)):
            return [Proposal(point, {}) for point in self.space.sample(count, rng)]
        points = np.array([each.point for each in self.outcomes])
        points = points[order(self.outcomes, self.problem.goals)]
        share = self.options.good * min(self.problem.goals, 2)
        split = min(math.ceil(share * self.seen), MOST_GOOD, completed, len(points) - 1)
        widths = self._widths(points[:split])
        good = Parzen(self.moves, points[:split], self._weights(split), widths)
        # A pending trial counts as bad until it is known, which keeps proposals apart.
        others = np.vstack([points[split:], *(each.point for each in pending)])
        spreads = np.tile(widths, (len(others) + count, 1))
        failed = slice(completed - split, len(points) - split)
        spreads[failed] = np.maximum(widths, self._reach(others[failed], points[:completed]))
        proposals = []
        for _ in range(count):
            bad = Parzen(self.moves, others, np.ones(len(others)), spreads[: len(others)])
            point = self._best_candidate(good, bad, np.vstack([points[:split], others]), rng)
            proposals.append(Proposal(point, {}))
            others = np.vstack([others, point])
        return proposals

    def _best_candidate(
        self, good: Parzen, bad: Parzen, taken: Array, rng: np.random.Generator
    ) -> Array:
        candidates = self.space.snap(good.sample(self.options.candidates, rng))
        ratios = good.log_density(candidates) - bad.log_density(candidates)
        is_new = (candidates[:, None] != taken).any(axis=2).all(axis=1)
        return candidates[np.lexsort((ratios, self.space.allows(candidates), is_new))[-1]]

    def _reach(self, failed: Array, completed: Array) -> Array:
        """A failure warns of its surroundings, about as far as the nearest success."""
        distances = cdist(failed, completed).min(axis=1) / math.sqrt(self.space.dimension)
        return np.outer(distances, ~self.space.is_label)

    def _weights(self, count: int) -> Array:
        return np.linspace(1, 1 / count, count) if self.problem.goals == 1 else np.ones(count)

    def _widths(self, good: Array) -> Array:
        """Scott's rule on the good points, kept from collapsing while results are few."""
        count, dimension = good.shape
        scott = good.std(axis=0) * count ** (-1 / (dimension + 4))
        least = max(self.seen**-0.8, 1e-3)
        widths = np.maximum(np.maximum(scott, least), self.moves.least_steps(good[0]))
        widths[self.moves.labels] = max(self.moves.least_chance, 1 / (count + 1))
        return widths.clip(max=PRIOR_WIDTH)
