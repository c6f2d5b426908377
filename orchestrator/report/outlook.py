"""What the model of a goal says, in the terms that the report needs."""

from functools import cached_property

import numpy as np

from orchestrator.analysis import predictions
from orchestrator.report.subject import Subject, loss
from orchestrator.spec.goals import Goal
from orchestrator.spec.points import TOLERATED_EXCESS
from strategies.space.cube import INACTIVE
from strategies.space.parameters import Array, Mask
from strategies.surrogate.predictor import Predictor

FEWEST_READINGS = 5
MOST_GOALS = 4
POOR_FIT, GOOD_FIT = 0.3, 0.7  # shares of the variation that the model foresees
SAMPLES = 4_096
SAMPLES_OVER_ALL_PARAMETERS = 25_000
NORMAL_SCORES = np.linspace(-5, 5, 201)


def outlooks(subject: Subject) -> list[Outlook]:
    """One for each goal with enough results, and enough difference among them, to learn from."""
    found = []
    for goal in subject.spec.goals[:MOST_GOALS]:
        readings = subject.readings(goal.name)[subject.is_completed]
        can_learn = len(readings) >= FEWEST_READINGS and readings.min() < readings.max()
        if can_learn and (predictor := predictions.predictor(subject.store, goal.name)):
            found.append(Outlook(subject, goal, predictor))
    return found


def is_in_range(points: Array) -> Mask:
    """False after a range has been narrowed past a point, or its label has been removed."""
    return np.abs(points - 0.5).max(axis=1) <= 0.5 + TOLERATED_EXCESS


class Outlook:
    def __init__(self, subject: Subject, goal: Goal, predictor: Predictor) -> None:
        self.subject, self.goal, self.predictor = subject, goal, predictor
        self.space = subject.spec.space

    def predict(self, points: Array) -> tuple[Array, Array, Array]:
        """The central value and 95% interval, without the noise of a single reading."""
        return self.predictor.predict(self._parked(points))

    def doubt(self, points: Array) -> Array:
        """Deviations on the model's own scale, where they do not grow with the result."""
        return self.predictor.model.predict(self._parked(points))[1]

    def _parked(self, points: Array) -> Array:
        return np.where(self.space.active(points), points, INACTIVE)

    @cached_property
    def validation(self) -> tuple[Array, Array, Array, Array]:
        """Readings, and each one's prediction from the others with its 95% interval."""
        return self.predictor.cross_validate()

    @cached_property
    def fit(self) -> float:
        """The cross-validated R² of ranks, which a few wild results can neither make nor break."""
        measured, predicted, _, _ = self.validation
        ordered = np.sort(measured)
        ranks = (ordered.searchsorted(measured) + ordered.searchsorted(measured, "right")) / 2
        errors = ranks - np.interp(predicted, ordered, np.sort(ranks))
        return max(0.0, 1 - np.mean(errors**2) / ranks.var()) if ranks.var() else 0.0

    @property
    def is_poor(self) -> bool:
        return self.fit < POOR_FIT

    @property
    def coverage(self) -> float:
        measured, _, low, high = self.validation
        return float(np.mean((low <= measured) & (measured <= high)))

    @cached_property
    def ranked(self) -> Array:
        """The points of completed trials: the feasible first, and then the better."""
        subject = self.subject
        readings = loss(self.goal, subject.readings(self.goal.name))
        order = np.lexsort((readings, subject.losses(self.goal)))
        is_completed = subject.is_completed[order]
        order = order[is_completed]
        points = subject.points[order]
        points = points[np.isfinite(points).all(axis=1)]
        is_inside = is_in_range(points)
        return points[is_inside] if is_inside.any() else points

    def anchor(self, columns: list[int]) -> Array | None:
        """The best tried point at which these parameters all apply.

        Each that it does not use has the best value tried, in case a figure switches it on.
        """
        active = self.space.active(self.ranked)
        applies = active[:, columns].all(axis=1)
        spare = self.ranked[active.argmax(axis=0), np.arange(self.space.dimension)]
        row = applies.argmax()
        return np.where(active[row], self.ranked[row], spare) if applies.any() else None

    def vary(self, anchor: Array, columns: list[int], positions: Array) -> tuple[Array, Mask]:
        """The anchor with these columns at each row of positions, and which of those can exist.

        Under an equality, such as a mixture's total, the other parameters make up the difference.
        """
        points = np.tile(anchor, (len(positions), 1))
        points[:, columns] = positions
        equalities = [each for each in self.space.constraints if each.is_equality]
        if not equalities or self.space.candidates is not None:
            return points, np.ones(len(points), dtype=bool)
        is_held = np.isin(np.arange(len(anchor)), columns)
        balanced = self.space.repair(points, np.random.default_rng(0), is_held)
        return balanced, np.abs(balanced[:, columns] - positions).max(axis=1) < 1e-6

    @cached_property
    def importance(self) -> Array:
        """Each parameter's share of the total effects, interactions included.

        Jansen (1999), "Analysis of variance designs for model output", on ranks of the model's
        mean, so that one dreadful corner does not decide it.
        """
        count = min(SAMPLES, max(64, SAMPLES_OVER_ALL_PARAMETERS // self.space.dimension))
        base, other = self._sample(count, seed=0), self._sample(count, seed=1)
        values = self.predict(base)[0]
        ordered, steps = np.sort(values), np.arange(count)
        ranks = np.interp(values, ordered, steps)
        effects = np.zeros(self.space.dimension)
        for column in range(self.space.dimension):
            mixed = base.copy()
            mixed[:, column] = other[:, column]
            effects[column] = np.mean(
                (np.interp(self.predict(mixed)[0], ordered, steps) - ranks) ** 2
            )
        return effects / (effects.sum() or 1.0)

    @cached_property
    def varied(self) -> list[int]:
        """The parameters that can differ, the most important first."""
        order = np.argsort(-self.importance, kind="stable").tolist()
        return [column for column in order if self.space.parameters[column].levels != 1]

    def _sample(self, count: int, seed: int) -> Array:
        """Allowed points whose inactive parameters have values too, ready to be switched on."""
        rng = np.random.default_rng(seed)
        points = self.space.sample(count, rng)
        spare = np.column_stack([each.snap(rng.random(count)) for each in self.space.parameters])
        return np.where(self.space.active(points), points, spare)

    def excess(self, points: Array) -> Array:
        """Above 0 where an inequality is broken: for certain, or by the predicted results."""
        scoring, columns = self.subject.spec.scoring, self.space.columns(points)
        for name in scoring.needed:
            is_needed = any(name in each.names for each in scoring.measured)
            if is_needed and (predictor := predictions.predictor(self.subject.store, name)):
                columns[name] = predictor.predict(self._parked(points)).mean
        excess = np.full(len(points), -1.0)
        for constraint in scoring.constraints:
            if not constraint.is_equality and constraint.names <= columns.keys():
                size = np.nan_to_num(np.abs(constraint.margin(columns)), nan=1.0)
                sign = np.where(constraint.permits(columns), -1, 1)
                excess = np.maximum(excess, sign * size / (size.max() or 1.0))
        return excess

    def expected_improvement(self, points: Array) -> Array:
        """On the best tried point, in the goal's units."""
        best = loss(self.goal, self.predict(self.ranked[:1])[0])
        model = self.predictor.model
        means, deviations = model.predict(self._parked(points))
        outcomes = model.unwarp(means[:, None] + deviations[:, None] * NORMAL_SCORES)
        gains = (best - loss(self.goal, self.predictor.sign * outcomes)).clip(min=0)
        expected = np.average(gains, axis=1, weights=np.exp(-(NORMAL_SCORES**2) / 2))
        return np.where(self.excess(points) > 0, 0.0, expected)

    @cached_property
    def promise(self) -> float:
        """The most that one more trial is expected to gain, anywhere or near the best."""
        rng = np.random.default_rng(0)
        scales = np.geomspace(0.003, 0.3, 300)[:, None]
        near = self.ranked[0] + scales * rng.standard_normal((len(scales), self.space.dimension))
        points = np.vstack([self.space.sample(1_000, rng), self.space.repair(near, rng)])
        return float(self.expected_improvement(points).max())
