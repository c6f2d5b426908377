"""Models of every goal and limit, fitted to some rows of the history."""

import numpy as np

from strategies.acquisition.corner import best_corner
from strategies.acquisition.hypervolume import Undominated
from strategies.acquisition.improvement import Score, crowding
from strategies.acquisition.outlook import Attitude, Front, Incumbent, Outlook
from strategies.acquisition.search import Box
from strategies.acquisition.sharing import best_to_share
from strategies.base import Memo, Problem, Proposal
from strategies.bayes.batch import Batch
from strategies.ranking import is_on_front
from strategies.space.parameters import Array, Mask
from strategies.surrogate.inputs import Inputs
from strategies.surrogate.model import MOST_BELIEVED, Model
from strategies.surrogate.prior import Beliefs
from strategies.surrogate.readings import Readings, Rows, informative

MOST_FITTED = 256  # results in a model; fewer if there are several models
MOST_LIMITS = 8  # with a model of their own; the others share one
ANCHORS, LONG_FRONT = 5, 30
MOST_POLISHED = 48  # pending trials: among more, the place of one matters little
LARGEST = 1e300  # so that differences are finite
SKEWED = 1.5
ALWAYS_COMPARED = 20  # results, up to which the choice of axes is made afresh each time


def has_front(problem: Problem) -> bool:
    """Whether gains are measured in the goals' own units."""
    return problem.goals > 1 or any(problem.matched)


class View:
    """`name` keeps its fits apart from those of other views. The rows span `extent`."""

    def __init__(
        self, batch: Batch, name: str, rows: Rows, beliefs: Beliefs, extent: Array | float = 1.0
    ) -> None:
        self._batch, self._name, self._extent = batch, name, extent
        history, problem = batch.history, batch.problem
        self._is_wide = np.isscalar(extent)
        at_stake = _limits_at_stake(history.margins[rows])
        self._has_outputs = has_front(problem) or bool(len(at_stake))
        most = MOST_FITTED * 5 // 8 if self._has_outputs else MOST_FITTED
        self.rows = rows = rows[informative(batch.ranks[rows], most)]
        self._is_matched = np.array(problem.matched or [False] * problem.goals)

        # Volume is measured in the goals' own units, and a warp would stretch their best ends.
        of_goals = beliefs.unwarped() if problem.goals > 1 else beliefs
        goals = [
            self._model(
                f"goal {number}", history.goal(number).take(rows), of_goals, is_matched, number
            )
            for number, is_matched in enumerate(self._is_matched)
        ]
        limits = [
            self._model(name, known, beliefs, is_signed=True)
            for name, readings in self._limits(at_stake).items()
            if len((known := readings.take(rows[np.isfinite(readings.values[rows])])).values)
        ]
        self.goal = goals[0]
        self._outlook = Outlook(goals, limits, self._take_stock(goals, limits))
        self._believed = max(0, len(batch.pending) - MOST_BELIEVED)

    @property
    def anchors(self) -> Array:
        """The points to look round, the best first: the whole front, or else the best few."""
        front = self._batch.rng.permutation(self._leaders[: self._front_size])[:LONG_FRONT]
        return np.vstack([front, self._leaders[self._front_size : ANCHORS]])

    def propose(
        self,
        attitude: Attitude,
        bonuses: list[Score],
        reason: str,
        memo: Memo,
        reach: Array | float = 1.0,
    ) -> Proposal:
        """The point of most worth within reach of the first anchor."""
        batch, anchors = self._batch, self.anchors
        outlook = self._outlook.believing(np.array(batch.pending[self._believed :]))
        self._outlook, self._believed = outlook, len(batch.pending)
        box = Box.around(batch.space, anchors[0], reach)
        polish = len(anchors) < LONG_FRONT and len(batch.pending) < MOST_POLISHED
        if polish and isinstance(outlook.standard, Incumbent) and self._is_limited:
            corner = best_corner(batch.space, outlook.loss_and_margins, anchors[0], box)
            anchors = np.vstack([corner, anchors])
        crowded = crowding(self.goal, batch.latest_pending)

        def score(points: Array) -> Array:
            worth = outlook.score(points, attitude) - crowded(points)
            return sum((bonus(points) for bonus in bonuses), worth)

        point = batch.search.maximise(score, anchors, box, polish=polish)
        return batch.proposal(point, reason, self.goal, **memo)

    def share(self, count: int, boldness: float) -> None:
        """Settle the `per_batch` values for so many proposals."""
        batch = self._batch
        outlook = self._outlook.believing(np.array(batch.pending[self._believed :]))
        if (
            point := best_to_share(batch.search, outlook, self.anchors, count, boldness)
        ) is not None:
            batch.search.share(point)

    def _take_stock(self, goals: list[Model], limits: list[Model]) -> Incumbent | Front | None:
        """Fitted values stand for the readings, so that a lucky one sets no standard."""
        batch, rows = self._batch, self.rows
        history, points = batch.history, self.goal.points
        feasible = history.is_feasible()
        self._is_limited = bool((history.margins[rows] > 0).any())
        for limit in limits:
            feasible[rows] &= _seems_kept(limit, points)
        if has_front(batch.problem):
            losses = history.losses()
            fitted = np.column_stack([goal.unwarp(goal.fitted) for goal in goals])
            losses[rows] = np.where(self._is_matched, np.abs(fitted), fitted)
            losses = np.minimum(losses, losses[rows].max(axis=0)).clip(-LARGEST, LARGEST)
            self._leaders = batch.space.snap(history.points[batch.ranks.argsort()])
            self._front_size = int(is_on_front(history.losses()[feasible]).sum())
            if not feasible.any():
                return None
            return Front(Undominated.of(losses, feasible), self._is_matched)

        means, is_ruled_out = self.goal.fitted.copy(), ~batch.space.allows(points)
        if is_ruled_out.any():  # each stands for the nearest point that is allowed today
            points = points.copy()
            points[is_ruled_out] = batch.space.repair(points[is_ruled_out], batch.rng)
            means[is_ruled_out] = self.goal.predict(points[is_ruled_out])[0]
        counts = feasible[rows] if limits else np.ones(len(rows), dtype=bool)
        order = np.lexsort([np.where(counts, means, batch.ranks[rows]), ~counts])
        self._leaders, self._front_size = points[order], 1
        return Incumbent(means[order[0]]) if counts.any() else None

    def _limits(self, at_stake: Rows) -> dict[str, Readings]:
        history = self._batch.history
        limits = {f"limit {number}": history.limit(number) for number in at_stake[:MOST_LIMITS]}
        if len(rest := at_stake[MOST_LIMITS:]):
            margins = history.margins[:, rest]
            worst = np.fmax.reduce(margins / np.fmax.reduce(np.abs(margins)), axis=1)
            limits["other limits"] = Readings(history.points, worst)
        return limits

    def _model(
        self,
        name: str,
        readings: Readings,
        beliefs: Beliefs,
        is_signed: bool,
        goal: int | None = None,
    ) -> Model:
        """An output that crosses zero may have its long tail on either side."""
        batch, name = self._batch, f"{self._name} {name}"
        if is_signed:
            low, middle, high = np.quantile(readings.values / 4, [0, 0.5, 1], method="nearest")
            if middle - low > SKEWED * (high - middle):
                name, readings = f"{name}, turned", readings._replace(sign=-1.0)
        axes = {name: batch.inputs}
        if goal is not None and not is_signed and self._is_wide and batch.panels[goal].teachers:
            axes[name] = inputs = Inputs(batch.space)
            inputs.hints = batch.panels[goal].hints(readings)
        elif self._has_outputs and (logs := Inputs(batch.space, logarithmic=True)).is_logarithmic:
            axes[f"{name}, log"] = logs
        chosen = batch.fits.latest_of(list(axes))
        if chosen and batch.rng.random() > (ALWAYS_COMPARED / batch.history.count) ** 2:
            axes = {chosen: axes[chosen]}
        models = {
            key: batch.model(key, readings, beliefs, self._extent, inputs)
            for key, inputs in axes.items()
        }
        if len(models) > 1:
            chosen = min(models, key=lambda key: _typical_miss(models[key]))
            batch.fits.prefer(chosen, batch.history.count)
            return models[chosen]
        return models.popitem()[1]


def _limits_at_stake(margins: Array) -> Rows:
    """The limits worth a model: those that have been broken, or come near to it."""
    highest, lowest = np.fmax.reduce(margins) / 2, np.fmin.reduce(margins) / 2
    is_at_stake = (highest > lowest) & (highest > (lowest - highest) * 0.2)
    order = np.argsort(-(margins > 0).sum(axis=0), kind="stable")
    return order[is_at_stake[order]]


def _seems_kept(limit: Model, points: Array) -> Mask:
    """Where a reading below 0 would not just be luck."""
    return limit.predict(points)[0] <= limit.warp(np.zeros(1)) + limit.noise / 2


def _typical_miss(model: Model) -> float:
    """The mean logarithm of the leave-one-out errors, in the output's own units."""
    misses = np.abs(model.unwarp(model.leave_one_out()[0]) / 2 - model.unwarp(model.warped) / 2)
    return float(np.log(misses + 1e-300).mean())
