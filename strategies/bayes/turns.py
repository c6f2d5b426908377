"""Two views of the same results: a wide one that explores, and a local one that refines.

The local view is a trust region in the manner of Eriksson et al. (2019), "Scalable global
optimization via local Bayesian optimization", whose size follows the nearest results.
"""

from functools import cached_property

import numpy as np

from strategies.acquisition.improvement import Score
from strategies.acquisition.outlook import Attitude
from strategies.acquisition.plateaus import novelty, plateau_width
from strategies.acquisition.plausibility import nearness_to_guess, plausibility
from strategies.base import Memo, Proposal
from strategies.bayes.batch import Batch
from strategies.bayes.view import MOST_FITTED, View
from strategies.space.parameters import Array
from strategies.surrogate.inputs import is_fine
from strategies.surrogate.kernel import Metric
from strategies.surrogate.prior import LOCAL, WIDE
from strategies.surrogate.readings import Rows

# These constants were tuned together: docs/benchmarks/auto.md says how.
YOUTH = 4  # results per parameter at age 0; the age is a logarithm
OLDEST = 1.5  # so that a long search still explores
BOLDNESS, CALMING = 1.3, 0.7  # of the wide view at age 0, and the fall of its log with age
EASING = 0.3  # the fall of its margin with age, in spreads of the leading results
SOBERING = 0.3  # the fall of its log once results look noisy
DOUBT = 0.15
TERRACED_CENTRING = 0.4  # among plateaus, the best is more often on an edge
LAST_BOLDNESS = 0.5  # a long shot that came off could not be confirmed any more
LOCAL_BOLDNESS = 0.9
NOISY = 0.015  # of the results' variance: above it, a few near neighbours say little
LOCAL_START = 5  # results, beyond one per parameter
NEIGHBOURS = 8  # per parameter
LOCAL_REACH = 2.4  # times the distance to the nearest few results
# Turns in rotation along a front, and the boldness of each: the models are at times too sure.
ROTATION = (("explore", 1.0), ("refine", 0.4), ("refine", 0.4), ("explore", 10.0), ("refine", 0.4))


class Turns:
    """Proposes from some rows of the history. `name` keeps its warm starts apart."""

    def __init__(self, batch: Batch, rows: Rows, risk: Score, name: str = "") -> None:
        rows = batch.history.learnable(rows)
        self._batch, self._rows, self._risk, self._name = batch, rows, risk, name
        self._space, self._dimension = batch.space, batch.space.dimension
        self._wide = View(batch, f"{name}wide", rows, WIDE)
        self._age = min(np.log(len(rows) / (YOUTH * (self._dimension + 1))), OLDEST)
        self._has_fine_number = bool(bool(is_fine(self._space).any()))
        self._noise = float(self._wide.goal.noise**2 / (self._wide.goal.warped.var() or 1.0))

    @cached_property
    def can_refine(self) -> bool:
        is_rough = self._noise >= NOISY or self._plateau > 0
        is_sparse = len(self._rows) < self._dimension + LOCAL_START
        return self._has_fine_number and not is_sparse and not is_rough

    @cached_property
    def _plateau(self) -> float:
        if not self._has_fine_number:
            return 0.0
        # The values that stand in for pruned trials tie by construction.
        finished = np.flatnonzero(~self._batch.history.pruned[self._wide.rows])
        return plateau_width(Metric(self._batch.inputs), self._wide.goal.readings.take(finished))

    def explore(self, memo: Memo, reach: float = 1.0) -> Proposal:
        """Early trials are worth most for what they teach, and later ones for what they find."""
        view, batch = self._wide, self._batch
        leaders = np.sort(view.goal.fitted)[: self._dimension + 2]
        roughness = self._noise / (self._noise + NOISY)
        boldness = BOLDNESS * np.exp(-CALMING * self._age - SOBERING * roughness)
        attitude = Attitude(boldness, -EASING * self._age * np.ptp(leaders), DOUBT)
        centring = TERRACED_CENTRING if self._plateau else 1.0
        bonuses = [self._risk, plausibility(self._space, view.anchors[0], centring)]
        if self._space.is_guessed.any():
            bonuses.append(nearness_to_guess(self._space, batch.history.points, batch.ranks))
        if self._plateau:
            taken = np.vstack([view.goal.points, *batch.latest_pending])
            bonuses.append(novelty(Metric(batch.inputs), self._plateau, taken))
        return view.propose(attitude, bonuses, "explore", memo, reach)

    def share(self, count: int) -> None:
        if count > 1 and self._space.is_per_batch.any():
            self._wide.share(count, LAST_BOLDNESS if self._batch.problem.is_last else 1.0)

    def finish(self) -> Proposal:
        """In a last batch, a trial is worth only what it may find."""
        return self._wide.propose(Attitude(LAST_BOLDNESS), [self._risk], "beat the best", {})

    def refine(self, memo: Memo) -> Proposal:
        view, reach = self._local
        return view.propose(Attitude(LOCAL_BOLDNESS), [self._risk], "refine", memo, reach)

    def extend_front(self, first_reach: float) -> Proposal:
        """Early models draw the search into corners, so its reach grows with the results."""
        history = self._batch.history
        turn, boldness = ROTATION[(len(history.tried) + len(self._batch.pending)) % len(ROTATION)]
        if self._batch.problem.is_last:
            turn, boldness = "refine", LAST_BOLDNESS
        reach = (first_reach + history.count / (10 * (self._dimension + 1))) * max(boldness, 1)
        return self._wide.propose(Attitude(boldness), [self._risk], turn, {}, reach)

    @cached_property
    def _local(self) -> tuple[View, Array]:
        """A view of the results nearest to the best, and how far to trust it."""
        batch, best = self._batch, self._wide.anchors[:1]
        points = batch.history.points
        distances = self._wide.goal.kernel.metric.between(points[self._rows], best)[:, 0]
        size = min(5 + NEIGHBOURS * self._dimension, MOST_FITTED)
        rows = self._rows[np.argsort(distances, kind="stable")[:size]]
        least = np.maximum(1 / batch.search.levels, 1e-9)
        extent = np.ptp(batch.inputs.place(points[rows]), axis=0).clip(min=least)
        extent[batch.inputs.labels] = 1
        nearest = points[rows[: self._dimension + 2]]
        reach = LOCAL_REACH * np.sqrt(np.mean((nearest - best) ** 2, axis=0))
        view = View(batch, f"{self._name}local", rows, LOCAL, extent)
        return view, np.maximum(reach, 0.02 * extent)
