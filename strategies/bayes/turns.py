"""Two views of the same results: a wide model that explores, and a local one that refines.

The local model is a trust region in the manner of Eriksson et al. (2019), "Scalable global
optimization via local Bayesian optimization", whose size follows the nearest results. Early
in a campaign the judge weighs the two for each trial; later they take turns.
"""

from functools import cached_property, partial

import numpy as np

from strategies.base import Memo, Proposal
from strategies.bayes.acquisition import Score, augmented_improvement, crowding
from strategies.bayes.clues import Clues
from strategies.bayes.gp import Model
from strategies.bayes.history import Rows, informative
from strategies.bayes.judge import MOST_PARAMETERS, MOST_PENDING, judgement, most_results
from strategies.bayes.kernel import bowl
from strategies.bayes.modelled import MOST_FITTED, Batch, best_points
from strategies.bayes.plausibility import plausibility
from strategies.bayes.prior import Beliefs, Normal
from strategies.bayes.search import Box, is_fine
from strategies.space.parameters import Array

# These constants were tuned together on generated problems: docs/benchmarks/auto.md says how.
WIDE = Beliefs(
    length=0.29,
    label_length=0.55,
    coarse_length=0.9,
    common_spread=0.5,
    own_spread=0.24,
    sparsity=0.12,
    upwards=3.3,
    noise=Normal(2e-3, 2.7),
    power=Normal(0.75, 0.75),
    shift=Normal(2.7, 1.6),
    least_shift=65,
)
LOCAL = WIDE._replace(
    length=0.42,
    own_spread=1.3,
    sparsity=0.0,
    upwards=2.3,
    tilt_spread=0.45,
    noise=Normal(0.035, 5.0),
    power=Normal(1.0, 1.0),
    shift=Normal(2.0, 1.9),
)
WIDE_TREND = partial(bowl, depth=0.55)
YOUTH = 4  # results per parameter at age 0; the age is a logarithm
OLDEST = 1.5  # so that a long search still explores
BOLDNESS, CALMING = 1.35, 0.5  # of the wide model at age 0, and the fall of its log with age
EASING = 0.2  # the fall of its margin with age, in spreads of the leading results
LOCAL_BOLDNESS = 0.8
NOISY = 0.02  # of the results' variance: above it, a few near neighbours say little
NEIGHBOURS = 8  # per parameter
LOCAL_REACH = 2.0  # times the distance to the nearest few results
SPARSE_EXTENT = 0.3  # the least extent of the local model, until each parameter has been varied
STRIDE = 0.3  # of the distance from the best point


class Turns:
    """Proposes from some rows of the history. `name` keeps its warm starts apart."""

    def __init__(self, batch: Batch, rows: Rows, risk: Score, name: str = "") -> None:
        rows = batch.history.learnable(rows)
        self._batch, self._rows, self._risk, self._name = batch, rows, risk, name
        self._space, self._dimension = batch.space, batch.space.dimension
        fitted = rows[informative(batch.values[rows], MOST_FITTED)]
        self.wide = batch.model(f"{name}wide", fitted, beliefs=WIDE, trend=WIDE_TREND)
        self._age = min(np.log(len(rows) / (YOUTH * (self._dimension + 1))), OLDEST)
        self._is_sparse = len(rows) < self._dimension + 4
        self._has_fine_number = any(is_fine(self._space))

    @cached_property
    def can_refine(self) -> bool:
        is_noisy = self.wide.noise**2 >= NOISY * self.wide.warped.var()
        return self._has_fine_number and not self._is_sparse and not is_noisy

    @property
    def can_judge(self) -> bool:
        """Only in campaigns like those it learnt from. On a coarse grid it is no help."""
        return (
            self._has_fine_number
            and self._dimension <= MOST_PARAMETERS
            and len(self._batch.pending) <= MOST_PENDING
            and len(self._rows) <= most_results(self._dimension)
        )

    def hearing(self) -> tuple[Clues, Score]:
        """What the judge is told about the next trial, and how it then scores points."""
        clues = Clues(self._space, self.wide, self._local[0], self._batch.latest_pending)
        plausible = plausibility(self._space, best_points(self.wide)[0])
        gain, cost = judgement(clues, plausible, self._age), self._cost(self.wide)
        return clues, lambda points: gain(points) - cost(points)

    def judge(self) -> Proposal:
        """It counts as a turn of the model in whose region the point falls."""
        (_, score), (local, box) = self.hearing(), self._local
        point = self._batch.search.maximise(score, best_points(self.wide), strides=self._strides)
        if self.can_refine and box.holds(point[None]).all():
            return self._batch.proposal(point, "refine", local, turn="refine")
        return self._batch.proposal(point, "explore", self.wide, turn="explore")

    def _strides(self, starts: Array) -> Array:
        """Short near the best point, where the score has its finest detail."""
        squares = self.wide.kernel.squared_distances(starts, best_points(self.wide)[:1])
        lengths = np.sqrt(squares / self._dimension) + 1e-4
        return np.minimum(STRIDE * lengths * self.wide.hyperparameters.lengthscales, 0.1)

    def explore(self, memo: Memo, reach: float = 1.0) -> Proposal:
        """Early trials are worth most for what they teach, and later ones for what they find."""
        model, best = self.wide, best_points(self.wide)[0]
        leaders = np.sort(model.fitted)[: self._dimension + 2]
        margin = -EASING * self._age * np.ptp(leaders)
        worth = self._worth(model, BOLDNESS * np.exp(-CALMING * self._age), margin)
        plausible = plausibility(self._space, best)
        box = Box.around(self._space, best, reach)
        return self._propose(
            model, lambda points: worth(points) + plausible(points), box, "explore", memo
        )

    def refine(self, memo: Memo) -> Proposal:
        model, box = self._local
        return self._propose(model, self._worth(model, LOCAL_BOLDNESS, 0.0), box, "refine", memo)

    @cached_property
    def _local(self) -> tuple[Model, Box]:
        points, best = self._batch.history.points, best_points(self.wide)[:1]
        distances = self.wide.kernel.squared_distances(points[self._rows], best)[:, 0]
        size = min(5 + NEIGHBOURS * self._dimension, MOST_FITTED)
        rows = self._rows[np.argsort(distances, kind="stable")[:size]]
        least = (
            SPARSE_EXTENT if self._is_sparse else np.maximum(1 / self._batch.search.levels, 1e-9)
        )
        extent = np.where(self._space.is_label, 1, np.ptp(points[rows], axis=0).clip(min=least))
        nearest = points[rows[: self._dimension + 2]]
        reach = LOCAL_REACH * np.sqrt(np.mean((nearest - best) ** 2, axis=0))
        box = Box.around(self._space, best[0], np.maximum(reach, 0.02 * extent))
        model = self._batch.model(
            f"{self._name}local", rows, extent=extent, beliefs=LOCAL, trend=bowl
        )
        return model, box

    def _worth(self, model: Model, boldness: float, margin: float) -> Score:
        pending = self._batch.latest_pending
        improvement = augmented_improvement(model.believing(pending), boldness, margin)
        cost = self._cost(model)
        return lambda points: improvement(points) - cost(points)

    def _cost(self, model: Model) -> Score:
        crowded = crowding(model, self._batch.latest_pending)
        return lambda points: crowded(points) - self._risk(points)

    def _propose(self, model: Model, score: Score, box: Box, reason: str, memo: Memo) -> Proposal:
        point = self._batch.search.maximise(score, best_points(model), box)
        return self._batch.proposal(point, reason, model, **memo)
