"""The covariance of two points: Matérn 5/2 with a lengthscale per parameter.

Rasmussen and Williams (2006), "Gaussian processes for machine learning", equation 4.17.
Two different labels are a fixed distance apart, as one-hot vectors would be. With `tilts`, one for
each pair of numbers, distances are measured after the map exp(S), where S is the symmetric matrix
that holds them: a valley then need not run along an axis.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.linalg import lapack

from strategies.space.parameters import Array, Mask

LABEL_GAP = 0.5  # the squared distance between two labels, where a number's range is 1
LEVEL = 1.2  # its likely size, in amplitudes

# Features of the numbers in a point. Each adds to the result with a standard normal weight, in
# units of the amplitude (section 2.7).
type Trend = Callable[[Array], Array]


def bowl(numbers: Array, depth: float = 1.2) -> Array:
    """A level, and the squared distance from the centre: one poor edge warns of the others."""
    centred, size = 2 * numbers - 1, numbers.shape[1]
    squares = np.minimum(np.vecdot(centred, centred), 2 * size)  # imports may lie far outside
    features = np.full((len(numbers), 2), LEVEL)
    features[:, 1] = depth * (squares - size / 3) / size**0.5
    return features


def slopes_and_curves(numbers: Array) -> Array:
    centred = 2 * numbers - 1
    return np.hstack([centred, (centred**2 - 1 / 3) / 2])


def trend_features(trend: Trend | None, is_label: Mask, points: Array) -> Array:
    return points[:, :0] if trend is None or is_label.all() else trend(points[:, ~is_label])


class Kernel:
    def __init__(self, is_label: Mask, lengthscales: Array, tilts: Array | None = None) -> None:
        self._labels = is_label.nonzero()[0]
        self._gaps = LABEL_GAP / lengthscales[self._labels] ** 2
        self.stretch = ~is_label / lengthscales
        self._tilt = Tilt(is_label, tilts) if tilts is not None and len(tilts) else None

    @classmethod
    def plain(cls, is_label: Mask) -> Kernel:
        """Every parameter counts alike."""
        return cls(is_label, np.ones(len(is_label)))

    def __call__(self, a: Array, b: Array) -> Array:
        return matern(self.squared_distances(a, b))[0]

    def squared_distances(self, a: Array, b: Array) -> Array:
        # Measuring from one of the points keeps the digits of a tight cluster.
        left = self._mapped(a - b[0])
        right = left if a is b else self._mapped(b - b[0])
        squares = left @ (-2 * right.T)
        squares += np.vecdot(left, left)[:, None]
        squares += np.vecdot(right, right)
        for column, gap in zip(self._labels, self._gaps, strict=True):
            squares += gap * (a[:, column, None] != b[:, column])
        return np.maximum(squares, 0, out=squares)

    def _mapped(self, offsets: Array) -> Array:
        offsets *= self.stretch
        return offsets @ self._tilt.matrix if self._tilt else offsets

    def gradient(self, points: Array, weights: Array) -> Array:
        """Of sum(weights * squared_distances), by each log lengthscale and then by each tilt."""
        scaled = (points - points[0]) * self.stretch
        pulls = 4 * (weights.sum(axis=0)[:, None] * scaled - weights @ scaled)
        if self._tilt:
            by_map = scaled.T @ pulls @ self._tilt.matrix
            by_length = -np.vecdot(by_map, self._tilt.matrix)
            gradient = np.concatenate([by_length, self._tilt.gradient(by_map)])
        else:
            gradient = -np.vecdot(scaled.T, pulls.T)
        for column, gap in zip(self._labels, self._gaps, strict=True):
            differ = points[:, column, None] != points[:, column]
            gradient[column] = -2 * gap * np.vdot(weights, differ)
        return gradient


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
