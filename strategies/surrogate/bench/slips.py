"""Signs of a slip of the hand that need no model, and so are quick to look for."""

import numpy as np

from strategies.space.parameters import Array, Mask

FEWEST = 8  # readings, to say what is usual
GAP = 6.0  # in the tail's own scale: an exponential tail leaves such a gap once in about 100
READINGS_PER_SLIP = 40
DISAGREEMENT = 5.0  # the ratio of two readings of one point
SHIFTS = np.array([1e-1, 1e1, 1e-2, 1e2, 1e-3, 1e3, -1])


def suspects(points: Array, values: Array) -> Mask:
    """Readings far beyond all others, or many times their replicates. NaN is no reading."""
    found, known = np.zeros(len(values), dtype=bool), np.flatnonzero(np.isfinite(values))
    if len(known) >= FEWEST:
        for side in (1, -1):
            order = known[np.argsort(-side * values[known], kind="stable")]
            found[order[: _beyond_a_gap(side * values[order])]] = True
    _, groups, counts = np.unique(points[known], axis=0, return_inverse=True, return_counts=True)
    for group in np.flatnonzero(counts > 2):
        rows = known[groups == group]
        found[rows] = odd_one_out(values[rows])
    return found


def _beyond_a_gap(falling: Array) -> int:
    """How many lie above a gap. The spacings of a tail, times their ranks, are alike (Rényi)."""
    spacings = falling[:-1] / 2 - falling[1:] / 2
    for count in range(1 + len(falling) // READINGS_PER_SLIP, 0, -1):
        tail = spacings[count : count + max(len(falling) // 4, 5)]
        if 0 < np.mean(tail * np.arange(1, len(tail) + 1)) < spacings[count - 1] / GAP:
            return count
    return 0


def odd_one_out(replicates: Array) -> Mask:
    """Among three or more that otherwise agree: one that is many times larger or smaller."""
    middle = np.median(replicates)
    misses = np.abs(replicates - middle)
    sizes = np.abs(replicates) * [[1 / DISAGREEMENT], [DISAGREEMENT]]
    is_odd = ((sizes[0] > abs(middle)) | (sizes[1] < abs(middle))) & (replicates != 0)
    return is_odd & (is_odd.sum() == 1 and misses[~is_odd].max() < abs(middle) / 3)


def likely_meant(value: float, expected: float, leeway: float) -> float | None:
    """The reading with its decimal point or sign put right, if that is about what is expected."""
    meant = min((value * SHIFTS).tolist(), key=lambda each: abs(each - expected))
    return float(f"{meant:.12g}") if value and abs(meant - expected) <= leeway else None
