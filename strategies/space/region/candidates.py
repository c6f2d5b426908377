"""A fixed list of candidates: the only points there are."""

from collections.abc import Sequence

import numpy as np

from strategies.space.parameters import Array, Mask, Params

DISTANCES_AT_ONCE = 2_000_000
HELD_WEIGHT = 1e6


class Candidates:
    def __init__(self, rows: Sequence[Params], points: Array, is_label: Mask) -> None:
        """Rows with the same point count once."""
        first = np.sort(np.unique(_keys(points), return_index=True)[1])
        self.rows, self.points = [rows[index] for index in first.tolist()], points[first]
        self.is_label = is_label
        self._index_of = {key: index for index, key in enumerate(_keys(self.points).tolist())}

    def find(self, points: Array) -> np.ndarray:
        """The index of each point in the list, or -1."""
        return np.array([self._index_of.get(key, -1) for key in _keys(points).tolist()], dtype=int)

    def nearest(self, points: Array, held: Mask | None = None) -> Array:
        """The nearest candidates, agreeing on the `held` coordinates if any does."""
        indices = self.find(points)
        weights = np.ones(points.shape[1]) if held is None else np.where(held, HELD_WEIGHT, 1.0)
        unlisted, chunk = np.flatnonzero(indices < 0), 1 + DISTANCES_AT_ONCE // len(self.points)
        if len(unlisted):
            numbers = self.points * np.where(self.is_label, 0.0, weights)
            squares = (numbers * self.points).sum(axis=1)
        for start in range(0, len(unlisted), chunk):
            rows = unlisted[start : start + chunk]
            distances = squares - 2 * points[rows] @ numbers.T
            for column in np.flatnonzero(self.is_label):
                distances += weights[column] * (
                    points[rows, column, None] != self.points[:, column]
                )
            indices[rows] = distances.argmin(axis=1)
        return self.points[indices]


def _keys(points: Array) -> np.ndarray:
    """Each row as one comparable item, blind to rounding in the last digits."""
    whole = np.rint(np.nan_to_num(points, nan=-1).clip(-1, 2) * 2.0**44).astype(
        np.int64, order="C"
    )
    return whole.view(f"V{8 * points.shape[1]}").ravel()
