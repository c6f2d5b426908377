"""One Gauss-Newton descent on the residuals, worked out afresh from the results round a point."""

from functools import cached_property

import numpy as np

from strategies.bayes.batch import Batch
from strategies.bayes.calibration.gauss_newton import most_telling, path
from strategies.space.parameters import Array, Mask
from strategies.surrogate.readings import Rows
from strategies.surrogate.residuals.identifiability import are_slopes_vague
from strategies.surrogate.residuals.model import ResidualModel, are_alike, movable, neighbours

FIRST_RADIUS = 0.05  # of the probes that give the first slopes
LEAST_RADIUS = 1e-4  # of a probe: a simulator's own tolerance would swamp a smaller one
GROWTH = 4.0  # a step goes at most so many times as far as the nearest results lie
WARINESS = 0.1  # the weight of the model's variance against the misfit that it expects
STRAIGHT = 0.97  # the distance that some steps cover, as a share of their lengths
COVERED = 0.2  # a running trial that leaves so little of a step's variance stands for it


class Descent:
    """Moves the fine numbers of the best of some `rows`, and holds its other parameters."""

    def __init__(self, batch: Batch, rows: Rows) -> None:
        self._batch, history = batch, batch.history
        self._leaders = rows[batch.ranks[rows].argsort()[:4]]
        self.row = int(self._leaders[0])
        self._start = history.points[self.row]
        self._free = movable(batch.space, self._start)
        self._size = int(self._free.sum())
        misfits = np.where(history.has_residuals, history.losses()[:, 0], np.nan)
        self._rows = neighbours(history.points, misfits, self.row, self._free)
        self._points = history.points[self._rows][:, self._free]
        gaps = np.linalg.norm(self._points - self._points[0], axis=1)
        self._gaps = gaps[gaps > 0]

    @property
    def can_move(self) -> bool:
        return self._size > 0

    @cached_property
    def gain(self) -> float:
        """The share of the misfit that the model hopes to remove; all of it while it is blind."""
        if self._is_blind:
            return 1.0
        if self._model.is_exact:
            return 0.0
        here = self._model.misfit(self._model.centre[None])[0]
        return float(1 - self._model.misfit(self._path).min() / max(here, 1e-300))

    @property
    def is_noisy(self) -> bool:
        return not self._is_blind and self._model.is_noisy

    @cached_property
    def is_vague(self) -> bool:
        return self._is_blind or are_slopes_vague(self._model)

    def propose(self, should_probe: bool) -> tuple[Array, str]:
        """A point, and whether it is a "step" or a "probe"."""
        if self._is_blind:
            return self._first_probe(), "probe"
        if (leap := self._leap()) is not None:
            return leap, "step"
        model, pending = self._model, self._pending
        doubts = model.variance(self._path)
        misfits = model.misfit(self._path)
        is_safe = self._are_safe(self._path)
        around, radius = model.centre, self._gaps[0]
        for wariness in () if should_probe or not is_safe.any() else (WARINESS, WARINESS / 30):
            best = np.where(is_safe, misfits + wariness * doubts, np.inf).argmin()
            step = self._path[best]
            is_open = model.variance(step[None], pending)[0] >= COVERED * doubts[best]
            if is_open and (point := self._claim(step[None])) is not None:
                return point, "step"
            if wariness == WARINESS and not is_open:
                around, radius = step, float(np.linalg.norm(step - model.centre))
        radii = np.array([0.3 * radius])
        if self.is_noisy:
            radii = np.geomspace(min(radii[0], 0.01), 0.2, 5)
        radii = radii.clip(max(LEAST_RADIUS, 1 / self._batch.search.levels[self._free].min()), 0.2)
        probes = most_telling(model, around, radii, pending, self._batch.rng)
        return self._first_safe(probes), "probe"

    def _leap(self) -> Array | None:
        """Down an exponential wall, steps stay short however far there is to go: so lengthen them.

        Its sign is three steps in a line, each of which took a good share of the misfit.
        """
        history = self._batch.history
        points, losses = history.points[self._leaders], history.losses()[self._leaders, 0]
        if len(points) < 4 or not are_alike(points, self._start, self._free).all():
            return None
        points = points[:, self._free]
        lengths = np.linalg.norm(np.diff(points, axis=0), axis=1)
        is_straight = np.linalg.norm(points[0] - points[-1]) > STRAIGHT * lengths.sum()
        is_steady = lengths[0] > lengths[1:].mean() / 2 and (losses[:-1] < losses[1:] / 1.5).all()
        leap = (2 * points[:1] - points[-1]).clip(0, 1)
        is_wanted = is_straight and is_steady and self._are_safe(leap)[0]
        return self._claim(leap) if is_wanted else None

    @cached_property
    def _is_blind(self) -> bool:
        """Whether too few results lie near for slopes in all directions."""
        return len(self._gaps) < self._size

    @cached_property
    def _model(self) -> ResidualModel:
        return ResidualModel(self._points, self._batch.history.residuals(self._rows))

    @cached_property
    def _path(self) -> Array:
        model, space = self._model, self._batch.space
        margins = self._batch.history.margins[self._rows]
        weights = model.weights_for(margins)
        columns = np.concatenate([[True], self._free])

        def limits(point: Array) -> tuple[Array, Array]:
            below, level = space.tangents(self._whole(point[None])[0])
            below, level = below[:, columns], level[:, columns]
            if margins.size:
                measured = (model.shares(point) @ weights).T
                measured[:, 0] += 0.9 * margins[0]  # aim a little inside: only there does it count
                below = np.vstack([below, measured])
            return below, level

        reach = GROWTH * float(np.median(self._gaps[: self._size + 1]))
        return path(model, limits, min(max(reach, 1e-6), 0.3))

    @property
    def _pending(self) -> Array:
        points = np.reshape(self._batch.latest_pending, (-1, len(self._free)))
        return points[are_alike(points, self._start, self._free)][:, self._free]

    def _first_probe(self) -> Array:
        """Along the axis that the results and the running trials have covered least."""
        centre = self._points[0]
        offsets = np.vstack([self._points, self._pending]) - centre
        covered = np.linalg.pinv(offsets, rtol=1e-6) @ offsets
        order = np.argsort(covered.diagonal() + 1e-6 * self._batch.rng.random(self._size))
        steps = np.eye(self._size)[order]
        if len(offsets) > self._size:
            steps = self._batch.rng.normal(size=steps.shape) / np.sqrt(self._size)
        steps *= FIRST_RADIUS * np.where(centre > 0.5, -1, 1)
        return self._first_safe(centre + np.vstack([steps, -steps]))

    def _first_safe(self, points: Array) -> Array:
        points = points[np.argsort(~self._are_safe(points), kind="stable")]
        point = self._claim(points[:8])
        return self._batch.search.near(self._whole(points)[0]) if point is None else point

    def _claim(self, points: Array) -> Array | None:
        return self._batch.search.first_untried(self._whole(points))

    def _are_safe(self, points: Array) -> Mask:
        """Whether each lies nearer to a result than to any failure."""
        history = self._batch.history
        if not history.failed.any():
            return np.ones(len(points), dtype=bool)
        whole = self._whole(points)[:, None]
        failure = np.linalg.norm(whole - history.points[history.failed], axis=2).min(axis=1)
        return failure > np.linalg.norm(whole - history.points[self._rows], axis=2).min(axis=1)

    def _whole(self, points: Array) -> Array:
        whole = np.tile(self._start, (len(points), 1))
        whole[:, self._free] = points
        return whole
