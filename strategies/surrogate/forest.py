"""Extremely randomised trees (Geurts, Ernst and Wehenkel 2006) in place of a Gaussian process."""

import copy
from typing import Self

import numpy as np

from strategies.space.parameters import Array
from strategies.surrogate.inputs import Inputs
from strategies.surrogate.kernel import Metric, matern
from strategies.surrogate.readings import Readings
from strategies.surrogate.warp import Heights

TREES = 24


class Forest:
    """Its uncertainty is how much the trees disagree."""

    def __init__(self, inputs: Inputs, readings: Readings, rng: np.random.Generator) -> None:
        from sklearn.tree import ExtraTreeRegressor

        self.points, self._inputs = readings.points, inputs
        self.fitted = np.log(Heights(readings.values).observed + 0.1)
        rows = inputs.place(self.points)
        self._seen = [(column, np.unique(rows[:, column])) for column in inputs.labels]
        self._metric, self._pending = Metric(inputs, 0.1), self.points[:0]
        features, state = self._features(self.points), np.random.RandomState(rng.integers(2**32))
        self._trees = [
            ExtraTreeRegressor(random_state=state).fit(features, self.fitted, check_input=False)
            for _ in range(TREES)
        ]

    def _features(self, points: Array) -> Array:
        rows = self._inputs.place(points)
        one_hot = [rows[:, column, None] == labels for column, labels in self._seen]
        return np.hstack([rows[:, self._inputs.numbers], *one_hot]).astype(np.float32, order="C")

    def predict(self, points: Array) -> tuple[Array, Array]:
        features = self._features(points)
        votes = np.array([tree.predict(features, check_input=False) for tree in self._trees])
        means, deviations = votes.mean(axis=0), votes.std(axis=0)
        if len(self._pending):
            # Near a pending trial, lie that the result will be ordinary and certain.
            nearness = matern(self._metric.between(points, self._pending).min(axis=1))[0]
            means += nearness * (np.median(self.fitted) - means).clip(min=0)
            deviations *= 1 - nearness
        return means, deviations + 1e-3

    def believing(self, pending: Array) -> Self:
        believer = copy.copy(self)
        believer._pending = pending
        return believer
