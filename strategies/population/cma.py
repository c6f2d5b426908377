"""CMA-ES with active updates and IPOP restarts.

Symbols and equation numbers follow Hansen, The CMA Evolution Strategy: A Tutorial (2016).
Repaired points are injected as in Hansen, Injecting External Solutions Into CMA-ES (2011).
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from strategies.base import Memo, Options, Outcome, Problem, option
from strategies.ranking import beats, ranked
from strategies.restarts import RESOLUTION, Restarting
from strategies.space.parameters import Array

MOST_DOUBLINGS = 6
LARGEST_CONDITION = 1e14


@dataclass(frozen=True)
class CmaOptions(Options):
    population: int | None = option(
        None, "λ; by default 4 + 3 ln(parameters), or the workers", low=4, high=100_000
    )
    step: float = option(0.2, "the first σ, as a share of each range", low=1e-6, high=1)
    growth: float = option(2.0, "what each restart multiplies λ by", low=1, high=4)

    def resolved(self, problem: Problem) -> Self:
        usual = 4 + int(3 * math.log(problem.space.dimension))
        return replace(self, population=self.population or max(usual, problem.workers))


class Gaussian:
    """The search distribution N(m, σ²C) in n dimensions, and its update from λ ranked steps."""

    def __init__(self, mean: Array, sigma: float, population: int) -> None:
        n = len(mean)
        self.mean, self.sigma = mean, sigma
        self.C, self.root, self.inverse_root = np.eye(n), np.eye(n), np.eye(n)
        self.p_sigma, self.p_c = np.zeros(n), np.zeros(n)
        self.generation, self.condition = 0, 1.0
        self.tune(population)

    def tune(self, population: int) -> None:
        """Set the weights and the learning rates for a generation of this size."""
        n = len(self.mean)
        raw = math.log((population + 1) / 2) - np.log(np.arange(1, population + 1))  # (49)
        positive, negative = raw.clip(min=0), raw.clip(max=0)
        mu_eff = self.mu_eff = positive.sum() ** 2 / (positive**2).sum()
        self.c_sigma = (mu_eff + 2) / (n + mu_eff + 5)  # (55)
        self.d_sigma = 1 + 2 * max(0, math.sqrt((mu_eff - 1) / (n + 1)) - 1) + self.c_sigma
        self.c_c = (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n)  # (56)
        self.c_1 = 2 / ((n + 1.3) ** 2 + mu_eff)  # (57)
        rank_mu = 2 * (0.25 + mu_eff - 2 + 1 / mu_eff) / ((n + 2) ** 2 + mu_eff)
        self.c_mu = min(1 - self.c_1, rank_mu)  # (58)
        alpha = min(
            1 + self.c_1 / self.c_mu,  # (50)
            1 + 2 * negative.sum() ** 2 / (negative**2).sum() / (mu_eff + 2),  # (51)
            (1 - self.c_1 - self.c_mu) / (n * self.c_mu),  # (52)
        )
        self.weights = positive / positive.sum() - alpha * negative / negative.sum()  # (53)
        self.chi = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2))

    @property
    def deviations(self) -> Array:
        return self.sigma * np.sqrt(self.C.diagonal())

    def lengths(self, y: Array) -> Array:
        """Mahalanobis lengths of steps."""
        return np.linalg.norm(y @ self.inverse_root, axis=-1)

    def shortened(self, y: Array) -> Array:
        """A step that was not drawn from this distribution, cut to a plausible length."""
        n = len(y)
        longest = math.sqrt(n) + 2 * n / (n + 2)
        return y * longest / max(float(self.lengths(y)), longest)

    def adapt(self, y: Array, weights: Array) -> None:
        """Adapt σ and C to the steps `y`, best first."""
        n, c_sigma, c_c = len(self.mean), self.c_sigma, self.c_c
        self.generation += 1
        positive = weights.clip(min=0)
        y_w = positive @ y / np.linalg.norm(positive)  # (41), times √μ_eff

        self.p_sigma *= 1 - c_sigma
        self.p_sigma += math.sqrt(c_sigma * (2 - c_sigma)) * self.inverse_root @ y_w  # (43)
        length = float(np.linalg.norm(self.p_sigma)) / self.chi
        self.sigma *= math.exp(min(1, c_sigma / self.d_sigma * (length - 1)))  # (44)

        h = length / math.sqrt(1 - (1 - c_sigma) ** (2 * self.generation)) < 1.4 + 2 / (n + 1)
        self.p_c = (1 - c_c) * self.p_c + h * math.sqrt(c_c * (2 - c_c)) * y_w  # (45)
        w = np.where(weights < 0, weights * n / (self.lengths(y) ** 2 + 1e-12), weights)  # (46)
        kept = 1 + self.c_1 * ((1 - h) * c_c * (2 - c_c) - 1) - self.c_mu * weights.sum()
        rank_one, rank_mu = np.outer(self.p_c, self.p_c), (w * y.T) @ y
        self.C = kept * self.C + self.c_1 * rank_one + self.c_mu * rank_mu  # (47)
        self._decompose()

    def _decompose(self) -> None:
        variances, B = np.linalg.eigh(self.C)
        variances = variances.clip(min=variances[-1] / LARGEST_CONDITION / 2)
        self.condition = variances[-1] / variances[0]
        D = np.sqrt(variances)
        self.C, self.root, self.inverse_root = (B * D**2) @ B.T, (B * D) @ B.T, (B / D) @ B.T
        self.sigma = min(self.sigma, 0.5 / math.sqrt(self.C.diagonal().max()))


class CmaEs(Restarting):
    """CMA-ES: a Gaussian that learns the scale and the correlations of the parameters.

    Use it for hundreds to many thousands of trials on rugged or badly scaled problems.
    """

    options_type = CmaOptions

    def begin(self) -> None:
        # With labels alone the Gaussian idles along on a coordinate that is overwritten.
        self.numbers = self.moves.numbers if len(self.moves.numbers) else np.array([0])
        growth = self.options.growth ** min(self.era, MOST_DOUBLINGS)
        self.population = round(self.options.population * growth)
        self.centre = np.full(self.space.dimension, 0.5)
        if self.era:
            self.centre = self.anywhere(np.random.default_rng([self.problem.seed, self.era]))
        self.gaussian = Gaussian(self.centre[self.numbers], self.options.step, self.population)
        self.label_odds = [np.full(int(n), 1 / n) for n in self.moves.label_levels]
        self.generation: list[Outcome] = []

    @property
    def generation_size(self) -> int:
        return self.population

    @property
    def converged(self) -> bool:
        gaussian = self.gaussian
        collapsed = gaussian.deviations.max() < RESOLUTION and not len(self.moves.labels)
        return super().converged or collapsed or gaussian.condition > LARGEST_CONDITION

    @property
    def patience(self) -> int:
        return (30 + 10 * self.space.dimension) * self.population

    def breed(self, pending: Sequence[Memo], rng: np.random.Generator) -> tuple[Array, Memo]:
        gaussian = self.gaussian
        y = gaussian.root @ rng.standard_normal(len(self.numbers))
        point, steps = self.centre.copy(), np.zeros(len(self.centre))
        point[self.numbers] = gaussian.mean + gaussian.sigma * y
        steps[self.numbers] = gaussian.deviations
        point = self.moves.stir(point, steps, rng)
        if self.label_odds:
            drawn = [odds.cumsum().searchsorted(rng.random()) for odds in self.label_odds]
            labels = (np.array(drawn) + 0.5) / self.moves.label_levels
            point[self.moves.labels] = self.moves.relabel(labels, 0.0, rng)
        return point, {"mean": gaussian.mean.tolist(), "sigma": gaussian.sigma, "y": y.tolist()}

    def absorb(self, outcome: Outcome) -> None:
        if outcome.memo:
            self.generation.append(outcome)
            if len(self.generation) >= max(self.population, outcome.memo["crowd"]):
                self._update(ranked(self.generation, goals=1))
                self.generation = []
        elif beats(outcome, self.best):
            self.gaussian.mean = outcome.point[self.numbers]
            self._favour_labels(outcome.point[None], np.ones(1))

    def _update(self, generation: list[Outcome]) -> None:
        gaussian = self.gaussian
        memos = [each.memo or {} for each in generation]
        # A replay of corrected results must not stray far from the σ that was really used.
        used = statistics.median(memo["sigma"] for memo in memos)
        gaussian.sigma = min(max(gaussian.sigma, used / 2), used * 2)
        if generation[0].losses == generation[-1].losses:  # a plateau, or nothing but failures
            gaussian.sigma = min(1.5 * gaussian.sigma, 0.5 / math.sqrt(gaussian.C.max()))
            return
        if len(generation) != len(gaussian.weights):
            gaussian.tune(len(generation))
        points = np.array([each.point for each in generation])
        x, y, moved = self._steps(points, memos)
        failed = np.array([each.losses is None for each in generation])
        positive = np.where(failed, 0, gaussian.weights.clip(min=0))
        positive /= positive.sum()
        negative = np.where(moved, 0, gaussian.weights.clip(max=0))
        gaussian.mean = positive @ x
        gaussian.adapt(y, positive + negative)
        self._favour_labels(points, positive)

    def _steps(self, points: Array, memos: list[Memo]) -> tuple[Array, Array, Array]:
        """Where each trial ran, its step, and whether it was moved from where it was drawn.

        A step is taken from the distribution that drew it, which may be generations old.
        Rounding is not a move: the Gaussian needs to see its own small steps.
        """
        means = np.array([memo["mean"] for memo in memos])
        sigmas = np.array([[memo["sigma"]] for memo in memos])
        y = np.array([memo["y"] for memo in memos])
        drawn, ran = means + sigmas * y, points[:, self.numbers]
        rounding = np.array([self.moves.cells(each)[self.numbers] for each in points]) / 2 + 1e-9
        matters = self.space.active(points) & ~self.space.is_label
        differs = (abs(ran - drawn) > rounding) & matters[:, self.numbers]
        x, moved = np.where(differs, ran, drawn), differs.any(axis=1)
        for i in np.flatnonzero(moved):
            y[i] = self.gaussian.shortened((x[i] - means[i]) / sigmas[i])
        return x.clip(0, 1), y, moved

    def _favour_labels(self, points: Array, weights: Array) -> None:
        """Move each label's odds towards its weighted share among these points."""
        rate = min(0.5, 0.1 * self.gaussian.mu_eff)
        for odds, column in zip(self.label_odds, self.moves.labels, strict=True):
            chosen = (points[:, column] * len(odds)).astype(int).clip(max=len(odds) - 1)
            odds += rate * (np.bincount(chosen, weights, len(odds)) - odds)
