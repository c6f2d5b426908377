"""Extremely randomised trees (Geurts, Ernst and Wehenkel 2006) in place of a Gaussian process."""

import copy
from typing import Self

import numpy as np

from strategies.bayes.kernel import Kernel
from strategies.bayes.warp import Heights
from strategies.space.cube import Space
from strategies.space.parameters import Array

TREES = 24


class Forest:
    """Its uncertainty is how much the trees disagree."""

    def __init__(
        self, space: Space, points: Array, values: Array, rng: np.random.Generator
    ) -> None:
        from sklearn.tree import ExtraTreeRegressor

        self.points = points
        self.fitted = np.log(Heights(values).observed + 0.1)
        self._is_label = space.is_label
        self._seen = [(i, np.unique(points[:, i])) for i in np.flatnonzero(space.is_label)]
        self._kernel = Kernel(space.is_label, np.full(space.dimension, 0.1))
        self._pending = points[:0]
        features, state = self._features(points), np.random.RandomState(rng.integers(2**32))
        self._trees = [
            ExtraTreeRegressor(random_state=state).fit(features, self.fitted, check_input=False)
            for _ in range(TREES)
        ]

    def _features(self, points: Array) -> Array:
        one_hot = [points[:, column, None] == labels for column, labels in self._seen]
        return np.hstack([points[:, ~self._is_label], *one_hot]).astype(np.float32, order="C")

    def predict(self, points: Array) -> tuple[Array, Array]:
        features = self._features(points)
        votes = np.array([tree.predict(features, check_input=False) for tree in self._trees])
        means, deviations = votes.mean(axis=0), votes.std(axis=0)
        if len(self._pending):
            # Near a pending trial, lie that the result will be ordinary and certain.
            nearness = self._kernel(points, self._pending).max(axis=1)
            means += nearness * (np.median(self.fitted) - means).clip(min=0)
            deviations *= 1 - nearness
        return means, deviations + 1e-3

    def believing(self, pending: Array) -> Self:
        believer = copy.copy(self)
        believer._pending = pending
        return believer
