"""Finding the allowed, untried point that scores highest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.optimize import fmin_l_bfgs_b

from strategies.acquisition.improvement import Score
from strategies.space.cube import Space
from strategies.space.parameters import Array, Mask
from strategies.surrogate.inputs import Inputs, is_coarse, is_fine, levels_of
from strategies.surrogate.kernel import Metric

UNIFORM, NEARBY = 100, 300  # candidates of each kind
POLISHED = 2
CLIMB = 12  # calls of the score
LISTED = 2048  # a space of so few points is scored whole


def keys(points: Sequence[Array] | Array) -> list[int]:
    """What makes two points the same trial."""
    return [hash(point.tobytes()) for point in np.round(points, 12) + 0.0]


@lru_cache(maxsize=8)
def _listed(space: Space) -> Array | None:
    """Every point, if they can be listed."""
    if space.candidates is None and (space.size or np.inf) <= LISTED:
        return space.every_point()
    return space.candidates


@dataclass(frozen=True)
class Box:
    low: Array
    high: Array

    @classmethod
    def whole(cls, space: Space) -> Box:
        return cls(np.zeros(space.dimension), np.ones(space.dimension))

    def holds(self, points: Array) -> Mask:
        return np.all((points >= self.low) & (points <= self.high), axis=1)

    @classmethod
    def around(cls, space: Space, centre: Array, reach: Array | float) -> Box:
        """The part of the cube within reach of a point. The next level always is."""
        reach = np.maximum(reach, 1.01 / levels_of(space))
        reach[space.is_label | is_coarse(space)] = 1
        centre = centre.clip(0, 1)
        return cls((centre - reach).clip(0, 1), (centre + reach).clip(0, 1))


class Search:
    """One batch's searches. No point is found twice, and all share their `per_batch` values."""

    def __init__(
        self, space: Space, tried: set[int], pending: Sequence[Array], rng: np.random.Generator
    ) -> None:
        self.space, self.rng = space, rng
        self._tried, self._claimed = tried, set(keys(pending))
        self._first: Array | None = None
        self.levels, self._listed = levels_of(space), _listed(space)

    def maximise(
        self,
        score: Score,
        anchors: Array,
        box: Box | None = None,
        *,
        polish: bool = True,
    ) -> Array:
        """The best point found. `anchors` are promising points to look round, the best first.

        It leaves the box, and then repeats a point, only if it finds no other.
        """
        region = box or Box.whole(self.space)
        candidates = self.candidates(anchors, region)
        scores = score(candidates)
        if polish and self._listed is None:
            starts = candidates[np.argsort(-scores)[:POLISHED]]
            polished = self._polish(score, starts, region)
            candidates = np.vstack([candidates, polished])
            scores = np.concatenate([scores, score(polished)])
        point = self._first_new(candidates[np.argsort(-scores, kind="stable")])
        if point is None and box is not None:
            return self.maximise(score, anchors, polish=polish)
        return self._claim(candidates[0] if point is None else point)

    def near(self, point: Array) -> Array:
        """This point if it is allowed and new, or else one that is."""
        spares = self.space.sample(8, self.rng)
        found = self._first_new(self._repair(np.vstack([point, spares])))
        if found is None:
            return self.maximise(lambda points: self.rng.random(len(points)), spares, polish=False)
        return self._claim(found)

    def first_of(self, points: Array) -> Array:
        """The first of these allowed points that is new, or else another that is."""
        found = self._first_new(points if self._first is None else self._repair(points))
        return self.near(points[0]) if found is None else self._claim(found)

    def first_untried(self, points: Array) -> Array | None:
        """The first of these that is new once it has been made allowed."""
        found = self._first_new(self._repair(points))
        return None if found is None else self._claim(found)

    def sample(self, count: int, box: Box) -> Array:
        """Points spread through the box, or through the allowed region if that is constrained."""
        if self.space.is_constrained:  # repairing points of the box would pile them on its edge
            return self.space.sample(count, self.rng)
        return box.low + (box.high - box.low) * self.rng.random((count, len(box.low)))

    def share(self, point: Array) -> None:
        """From now on, every point has the `per_batch` values of this one."""
        self._first = point

    def untried(self, points: Array) -> Array:
        return points[
            [key not in self._tried and key not in self._claimed for key in keys(points)]
        ]

    def _first_new(self, points: Array) -> Array | None:
        for point in points:
            [key] = keys([point])
            if key not in self._tried and key not in self._claimed:
                return point
        return None

    def _claim(self, point: Array) -> Array:
        self._claimed.update(keys([point]))
        if self._first is None and self.space.is_per_batch.any():
            self._first = point
        return point.copy()

    def candidates(self, anchors: Array, box: Box) -> Array:
        if self._listed is not None:
            return self._from_list(self._listed, anchors, box)
        return self._repair(
            np.vstack([self.sample(UNIFORM, box), anchors, self._nearby(anchors, box)])
        )

    def _from_list(self, points: Array, anchors: Array, box: Box) -> Array:
        """The listed points in the box. Of very many: those nearest an anchor, and some others."""
        if self._first is not None:
            held = self.space.is_per_batch
            points = points[(points[:, held] == self._first[held]).all(axis=1)]
        if len(points) > LISTED:
            anchor = self.rng.choice(anchors, 1)
            distances = Metric(Inputs(self.space)).between(points, anchor)[:, 0]
            nearest = distances.argpartition(LISTED // 2)[: LISTED // 2]
            points = points[np.union1d(nearest, self.rng.choice(len(points), LISTED // 2))]
        inside = box.holds(points)
        return self.rng.permutation(points[inside] if inside.any() else points)

    def _nearby(self, anchors: Array, box: Box) -> Array:
        """Anchors moved on scales from tiny to large, often along a few coordinates only."""
        rng, shape = self.rng, (NEARBY, self.space.dimension)
        origins = anchors[(len(anchors) * rng.random(NEARBY) ** 2).astype(int)]
        sizes = (box.high - box.low) * 10 ** rng.uniform(-3, -0.5, (NEARBY, 1))
        steps = np.maximum(sizes, 0.6 / self.levels) * rng.standard_normal(shape)
        moved = origins + steps
        labels = self.space.is_label
        moved[:, labels] = rng.random((NEARBY, labels.sum()))
        draws = rng.random(shape)
        shares = np.maximum(rng.random((NEARBY, 1)) * 1.5, draws.min(axis=1, keepdims=True))
        moves = draws <= np.where(
            labels, np.minimum(shares, 1 / max(2, int(labels.sum()))), shares
        )
        return np.where(moves, moved, origins).clip(box.low, box.high)

    def _repair(self, points: Array) -> Array:
        if self._first is None:
            return self.space.repair(points, self.rng)
        held = self.space.is_per_batch
        return self.space.repair(np.where(held, self._first, points), self.rng, held)

    def _polish(self, score: Score, starts: Array, box: Box) -> Array:
        """Climb from all starts at once. One call of `score` gives every finite difference."""
        free = is_fine(self.space) & (box.high > box.low)
        if self._first is not None:
            free &= ~self.space.is_per_batch
        if not free.any():
            return starts
        units = (box.high - box.low)[None] / 20
        unit, step = np.broadcast_to(units, starts.shape)[:, free], 1e-5
        offsets = np.vstack([np.zeros(len(free)), np.eye(len(free))[free]]) * step * units[:, None]
        points = starts.copy()

        def cost(flat: Array) -> tuple[float, Array]:
            points[:, free] = flat.reshape(len(starts), -1) * unit
            scores = score((points[:, None] + offsets).reshape(-1, len(free)))
            scores = scores.reshape(len(starts), -1)
            return -scores[:, 0].sum(), (scores[:, :1] - scores[:, 1:]).ravel() / step

        bounds = list(zip((box.low[free] / unit).flat, (box.high[free] / unit).flat, strict=True))
        first = (starts[:, free] / unit).ravel()
        best = fmin_l_bfgs_b(cost, first, bounds=bounds, maxfun=CLIMB, maxls=6, factr=1e12)[0]
        points[:, free] = best.reshape(len(starts), -1) * unit
        return self._repair(np.where(np.isfinite(points), points, starts))
