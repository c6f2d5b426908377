"""Which outcomes are better, for one goal or several.

Several goals are ranked as in NSGA-II (Deb, Pratap, Agarwal and Meyarivan 2002): by
non-dominated front, and within a front by crowding distance.
"""

import operator
from collections.abc import Sequence

import numpy as np

from strategies.base import Outcome
from strategies.space.cube import Space
from strategies.space.parameters import Array, Mask


def usable(outcome: Outcome, space: Space) -> bool:
    """Whether a search may build on an outcome: its own, or a full result at an allowed point."""
    if outcome.memo is not None:
        return True
    return not outcome.minibatch and bool(space.allows(outcome.point[None])[0])


def beats(one: Outcome, other: Outcome | None) -> bool:
    """Whether `one` is better in some goal and worse in none. A failure beats nothing."""
    if one.losses is None:
        return False
    if other is None or other.losses is None:
        return True
    return one.losses != other.losses and all(
        map(operator.le, one.losses, other.losses, strict=True)
    )


def is_on_front(losses: Array) -> Mask:
    """Which rows no other row beats. Of equal rows, only the first."""
    kept = np.zeros(len(losses), dtype=bool)
    left = np.lexsort(losses.T[::-1])
    if losses.shape[1] == 2:  # one sweep will do, however many are on the front
        second = losses[left, 1]
        kept[left] = second < np.minimum.accumulate(np.append(np.inf, second[:-1]))
        return kept
    while len(left):
        kept[left[0]] = True
        left = left[(losses[left] < losses[left[0]]).any(axis=1)]
    return kept


def order(outcomes: Sequence[Outcome], goals: int) -> list[int]:
    """The indices of outcomes from best to worst, failures last."""
    if goals == 1:
        losses = [each.loss for each in outcomes]
        return sorted(range(len(losses)), key=losses.__getitem__)
    failed = [i for i, each in enumerate(outcomes) if each.losses is None]
    left = np.flatnonzero([each.losses is not None for each in outcomes])
    table = np.array([outcomes[i].losses for i in left.tolist()]).reshape(-1, goals)
    no_worse = np.asarray((table[:, None] <= table[None]).all(axis=2))
    dominates = no_worse & ~no_worse.T
    indices: list[int] = []
    unranked = np.ones(len(left), dtype=bool)
    while unranked.any():
        front = np.flatnonzero(unranked & ~dominates[unranked].any(axis=0))
        indices += left[front[np.argsort(-_crowding(table[front]), kind="stable")]].tolist()
        unranked[front] = False
    return indices + failed


def ranked(outcomes: Sequence[Outcome], goals: int) -> list[Outcome]:
    return [outcomes[i] for i in order(outcomes, goals)]


def _crowding(front: Array) -> Array:
    distances = np.zeros(len(front))
    for losses in front.T / 2:  # halved, so that no difference overflows
        by_loss = np.argsort(losses, kind="stable")
        rising = losses[by_loss]
        distances[by_loss[1:-1]] += (rising[2:] - rising[:-2]) / (rising[-1] - rising[0] or 1.0)
        distances[by_loss[[0, -1]]] = np.inf
    return distances
