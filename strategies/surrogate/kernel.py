"""The covariance of two rows of inputs: main effects that add, and a Matérn 5/2 for the rest.

Rasmussen and Williams (2006), "Gaussian processes for machine learning", equation 4.17 and section
2.7. A lengthscale for each input says how much it matters, in both parts. With `tilts`, one for
each pair of numbers, distances are measured after the map exp(S), where S is the symmetric matrix
that holds them: a valley then need not run along an axis.
"""

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from strategies.space.parameters import Array, Mask
from strategies.surrogate.inputs import Inputs

LABEL_GAP = 0.5  # the squared distance between two labels, where a number's range is 1
LEVEL = 1.5  # the variance of a constant
LABEL_EFFECT = 10.0  # the variance of a label's main effect, where a number's slope has 1


@dataclass(frozen=True)
class Hyperparameters:
    """Variances are shares of the Matérn's."""

    lengthscales: Array
    tilts: Array = field(default_factory=lambda: np.zeros(0))
    effects: float = 1e-12  # the variance of the main effects
    curves: float = 1.0  # of a number's curve, where its slope has 1
    trend: float = 1e-12  # of each trend's weight
    noise: float = 1e-12
    shift: float = 1.0  # this and the power are the warp's
    power: float = 1.0

    def as_vector(self) -> Array:
        """The form that is searched, and (as a list) kept in memos."""
        logs = np.log([self.effects, self.curves, self.trend, self.noise, self.shift])
        return np.concatenate([np.log(self.lengthscales), self.tilts, logs, [self.power]])

    @classmethod
    def from_vector(cls, vector: Array, dimension: int) -> Self:
        effects, curves, trend, noise, shift = np.exp(vector[EFFECTS:POWER])
        lengthscales, tilts = np.exp(vector[:dimension]), vector[dimension:EFFECTS]
        return cls(lengthscales, tilts, effects, curves, trend, noise, shift, vector[POWER])


EFFECTS, NOISE, SHIFT, POWER = -6, -3, -2, -1  # places in that vector


class Pairs(NamedTuple):
    """Two sets of rows, and all that the kernel needs of them whatever its hyperparameters."""

    a: Array
    b: Array
    features_of_a: Array
    features_of_b: Array
    differences: list[Array]

    @classmethod
    def of(cls, inputs: Inputs, a: Array, b: Array, features_of_b: Array | None = None) -> Self:
        features = np.hstack([inputs.effects(a), inputs.trends(a), inputs.hints.features(a)])
        of_b = features if features_of_b is None else features_of_b
        return cls(a, b, features, of_b, inputs.differences(a, b))


class Metric:
    """Distances between rows, in lengthscales. Without those, every input counts alike."""

    def __init__(
        self, inputs: Inputs, lengthscales: Array | float = 1.0, tilts: Array | None = None
    ) -> None:
        self._inputs, self._stretch = inputs, ~inputs.is_label / lengthscales
        self._gaps = (LABEL_GAP * inputs.is_label / lengthscales**2)[inputs.labels]
        self._tilt = Tilt(inputs.is_label, tilts) if tilts is not None and len(tilts) else None

    def between(self, a: Array, b: Array) -> Array:
        """The squared distances between points of the space."""
        return self.squares(self._inputs.place(a), self._inputs.place(b))

    def squares(self, a: Array, b: Array, differences: list[Array] | None = None) -> Array:
        # Measuring from one of the rows keeps the digits of a tight cluster.
        left = self._mapped(a - b[0])
        right = left if a is b else self._mapped(b - b[0])
        squares = left @ (-2 * right.T)
        squares += np.vecdot(left, left)[:, None]
        squares += np.vecdot(right, right)
        for gap, table in zip(
            self._gaps, differences or self._inputs.differences(a, b), strict=True
        ):
            squares += gap * table
        return np.maximum(squares, 0, out=squares)

    def _mapped(self, offsets: Array) -> Array:
        offsets *= self._stretch
        return offsets @ self._tilt.matrix if self._tilt else offsets

    def gradient(self, rows: Array, differences: list[Array], weights: Array) -> Array:
        """Of sum(weights * squares), by each log lengthscale and then by each tilt."""
        scaled = (rows - rows[0]) * self._stretch
        pulls = 4 * (weights.sum(axis=0)[:, None] * scaled - weights @ scaled)
        if self._tilt:
            by_map = scaled.T @ pulls @ self._tilt.matrix
            by_length = -np.vecdot(by_map, self._tilt.matrix)
            gradient = np.concatenate([by_length, self._tilt.gradient(by_map)])
        else:
            gradient = -np.vecdot(scaled.T, pulls.T)
        for column, gap, table in zip(self._inputs.labels, self._gaps, differences, strict=True):
            gradient[column] = -2 * gap * np.vdot(weights, table)
        return gradient


class Kernel:
    def __init__(self, inputs: Inputs, at: Hyperparameters) -> None:
        self._inputs = inputs
        self.metric = Metric(inputs, at.lengthscales, at.tilts)
        effects = at.effects / (at.lengthscales * inputs.dimension**0.5)
        self._of_labels = LABEL_EFFECT * effects[inputs.labels]
        of_numbers = effects[inputs.numbers]
        self._of_features = np.concatenate(
            [of_numbers, at.curves * of_numbers, [at.trend], inputs.hints.variances]
        )
        self._constant = LEVEL + (self._of_labels * inputs.ceilings).sum()

    def __call__(self, pairs: Pairs) -> tuple[Array, Array]:
        """The covariances, and the slopes of `matern`."""
        covariance, slopes = matern(self.metric.squares(pairs.a, pairs.b, pairs.differences))
        covariance += pairs.features_of_a @ (pairs.features_of_b * self._of_features).T
        covariance += self._constant
        for variance, table in zip(self._of_labels, pairs.differences, strict=True):
            covariance -= variance * table
        return covariance, slopes

    def variances(self, features: Array) -> Array:
        return 1 + self._constant + features**2 @ self._of_features

    def gradient(self, pairs: Pairs, weights: Array, slopes: Array) -> Array:
        """Of sum(weights * covariances), by the vector of hyperparameters up to the noise."""
        inputs, features, size = self._inputs, pairs.features_of_a, len(self._inputs.numbers)
        by_features = self._of_features * np.vecdot(features.T, features.T @ weights)
        by_effects = np.empty(inputs.dimension)
        by_curves, by_trend = by_features[size : 2 * size], by_features[2 * size]
        by_effects[inputs.numbers] = by_features[:size] + by_curves
        unlike = np.array([np.vdot(weights, table) for table in pairs.differences])
        by_effects[inputs.labels] = self._of_labels * (inputs.ceilings * weights.sum() - unlike)
        gradient = -5 / 6 * self.metric.gradient(pairs.a, pairs.differences, weights * slopes)
        gradient[: inputs.dimension] -= by_effects
        return np.concatenate([gradient, [by_effects.sum(), by_curves.sum(), by_trend]])


class Tilt:
    """The matrix exponential exp(S), through the eigenvectors of S."""

    def __init__(self, is_label: Mask, tilts: Array) -> None:
        self._pairs = _pairs_of_numbers(is_label.tobytes())
        upper = np.zeros((len(is_label),) * 2)
        upper[self._pairs] = tilts
        self._logs, self._axes, _ = lapack.dsyev(upper)
        self.matrix = (self._axes * np.exp(self._logs)) @ self._axes.T

    def gradient(self, by_matrix: Array) -> Array:
        """The chain rule, by the formula of Daleckii and Krein."""
        axes, roots = self._axes, np.exp(self._logs / 2)
        halves = (self._logs[:, None] - self._logs) / 2 + 1e-12
        quotients = roots[:, None] * roots * np.sinh(halves) / halves
        by_entry = axes @ (quotients * (axes.T @ by_matrix @ axes)) @ axes.T
        return (by_entry + by_entry.T)[self._pairs]


@cache
def _pairs_of_numbers(is_label: bytes) -> tuple[np.ndarray, ...]:
    is_number = ~np.frombuffer(is_label, dtype=bool)
    return np.triu(is_number[:, None] & is_number, 1).nonzero()


def matern(squares: Array) -> tuple[Array, Array]:
    """The covariance at these squared distances, and -6/5 of its derivative by them."""
    distances = np.sqrt(5 * squares)
    decay = np.exp(-distances)
    distances += 1
    distances *= decay
    decay *= squares
    decay *= 5 / 3
    decay += distances
    return decay, distances
