"""What the judge is told: numbers that describe a campaign, and each point it might try next.

None depends on the units of a result, or on which parameter is which. The network was fitted to
exactly these, in this order, so after any change here run `python -m training`.
"""

from functools import cached_property

import numpy as np

from strategies.bayes.acquisition import log_expected_improvement
from strategies.bayes.gp import Model
from strategies.bayes.kernel import Kernel
from strategies.space.cube import Space
from strategies.space.parameters import Array

TINY = 1e-12  # a squared distance
type Named = dict[str, Array]


def table_of(clues: Named) -> Array:
    return np.column_stack(list(clues.values()))


def _log_ranks(values: Array) -> Array:
    """0 for the best. Equal values share a rank."""
    return np.log1p(np.searchsorted(np.sort(values), values))


class Forecast:
    """What one model expects, in units of the spread of its leading results."""

    def __init__(self, model: Model, leaders: int, pending: Array) -> None:
        self._model, self._leaders, self._believer = model, leaders, model.believing(pending)
        spread = np.ptp(np.sort(model.fitted)[: leaders + 1])
        self._unit = spread + 0.3 * model.noise + 1e-6 * model.amplitude

    def record(self) -> list[float]:
        """How well it foretells each result from the others, and what it has fitted."""
        model = self._model
        means, deviations = model.leave_one_out()
        surprises = ((model.warped - means) / deviations) ** 2
        errors = np.log(deviations / self._unit) + np.log1p(surprises / 2)
        best = np.argsort(model.heights, kind="stable")[: self._leaders + 2]
        return [
            errors.mean(),
            errors[best].mean(),
            np.log(surprises[best].mean() + 0.01),
            np.log(model.noise / self._unit + 1e-3),
            np.log(model.amplitude / self._unit),
            model.hyperparameters.power,
            np.log(model.hyperparameters.shift),
        ]

    def of(self, points: Array) -> Named:
        best = int(self._model.fitted.argmin())
        means, deviations, of_gains = self._believer.predict_against(points, best)
        target = self._believer.fitted.min()
        improvement = log_expected_improvement(means, deviations, target) - np.log(self._unit)
        return {
            "promise": np.arcsinh((target - means) / deviations),
            "doubt": np.log(deviations / self._unit),
            "improvement": np.arcsinh(improvement / 2 + 1),
            "promise over the best": np.arcsinh((target - means) / of_gains),
        }


class Neighbours:
    """What the results near a point say, with no model but a measure of distance."""

    def __init__(self, model: Model, kernel: Kernel) -> None:
        self._kernel, self._points = kernel, model.points
        self._ranks, self._best = _log_ranks(model.heights), model.fitted.argmin()

    def of(self, points: Array) -> Named:
        squares = self._kernel.squared_distances(points, self._points) + TINY
        nearest = squares.min(axis=1)
        weights = nearest[:, None] / squares  # Shepard (1968)
        sharper = weights * weights * weights
        return {
            "from any": np.log(nearest),
            "from the best": np.log(squares[:, self._best]),
            "rank around": weights @ self._ranks / weights.sum(axis=1),
            "rank close by": sharper @ self._ranks / sharper.sum(axis=1),
            "company": np.log(weights.sum(axis=1)),
        }


class Clues:
    def __init__(self, space: Space, wide: Model, local: Model, pending: Array) -> None:
        self._space, self._wide = space, wide
        self._pending_count = len(pending)
        self._taken = np.vstack([wide.points, *pending])
        count = len(wide.points)
        self._leaders = min(count - 1, max(2, min(space.dimension + 1, count // 3)))
        self._leading = np.argsort(wide.fitted, kind="stable")[: self._leaders + 1]
        self._best = wide.points[self._leading[0]]
        stretch = wide.kernel.stretch
        self._relevance = stretch**2 / (stretch @ stretch or 1)
        self._offsets = (wide.points - self._best) * stretch
        self._inwards = self._offsets[self._leading].mean(axis=0)
        self._forecasts = {
            "wide": Forecast(wide, self._leaders, pending),
            "local": Forecast(local, self._leaders, pending),
        }
        self._sources: list[tuple[str, Forecast | Neighbours]] = [
            *self._forecasts.items(),
            ("wide", Neighbours(wide, wide.kernel)),
            ("local", Neighbours(local, local.kernel)),
            ("plain", Neighbours(wide, Kernel.plain(space.is_label))),
        ]

    @cached_property
    def of_campaign(self) -> Array:
        records = [value for each in self._forecasts.values() for value in each.record()]
        return np.array([*records, *self._progress(), *self._layout()])

    def of(self, points: Array) -> Named:
        clues = {
            f"{source} {name}": values
            for source, each in self._sources
            for name, values in each.of(points).items()
        }
        return clues | self._of_place(points) | self._of_labels(points)

    def _progress(self) -> list[float]:
        """How far the campaign is, and how its results are spread."""
        heights = self._wide.heights
        ordered, count = np.sort(heights), len(heights)
        worst = ordered[-1] or 1.0
        median = np.median(ordered) + 1e-9 * worst
        counts = [count, self._space.dimension, 1 + self._pending_count, count - heights.argmin()]
        gaps = np.array([median / worst, ordered[1] / median, ordered[self._leaders] / median])
        ties = np.count_nonzero(np.diff(ordered) == 0)
        return [*np.log(np.array(counts)), *np.log(gaps + 1e-5), np.log1p(ties)]

    def _layout(self) -> list[float]:
        """The kind of space, and where in it the good results lie."""
        space, wide = self._space, self._wide
        lengths, ranks = np.log(wide.hyperparameters.lengthscales), _log_ranks(wide.heights)
        squares = wide.kernel.squared_distances(wide.points, self._best[None])[:, 0]
        nearest = np.argsort(squares, kind="stable")[1 : self._leaders + 1]
        return [
            lengths.mean(),
            lengths.std(),
            space.is_label.mean(),
            1 - space.is_continuous.mean(),
            float(_outwards(self._best) ** 8 @ self._relevance),
            np.mean((ranks - ranks.mean()) * (_outwards(wide.points) @ self._relevance)),
            np.log(squares[self._leading[1:]].mean() + 1e-10),
            ranks[self._leading[0]],
            ranks[nearest].mean() - np.log(self._leaders),
        ]

    def _of_place(self, points: Array) -> Named:
        wide, is_number = self._wide, ~self._space.is_label
        squares = wide.kernel.squared_distances(points, self._taken)
        to_results, to_pending = np.split(squares + TINY, [len(wide.points)], axis=1)
        to_best = to_results[:, self._leading[0]]
        moves, inwards = (points - self._best) * wide.kernel.stretch, self._inwards
        pulls = 1 / (to_results * np.sqrt(to_results))
        net_pull = pulls.sum(axis=1)[:, None] * moves - pulls @ self._offsets
        outwards = _outwards(points)
        return {
            "one-sided": np.sqrt(np.vecdot(net_pull, net_pull)) / (1 / to_results).sum(axis=1),
            "from pending": -np.log1p(to_best / to_pending.min(axis=1, initial=np.inf)),
            "further out": (outwards - _outwards(self._best)) @ self._relevance,
            "on an edge": outwards**8 @ self._relevance,
            "off centre": outwards @ is_number / max(is_number.sum(), 1),
            "numbers moved": np.log1p(abs(moves).sum(axis=1) ** 2 / to_best),
            "towards leaders": moves @ inwards / np.sqrt((inwards @ inwards + TINY) * to_best),
        }

    def _of_labels(self, points: Array) -> Named:
        is_label = self._space.is_label
        labels = points[:, is_label]
        uses = (labels[:, None] == self._taken[:, is_label]).sum(axis=1)
        return {
            "labels changed": (labels != self._best[is_label]).sum(axis=1),
            "labels untried": (1 / (1 + uses)).sum(axis=1),
        }


def _outwards(points: Array) -> Array:
    """0 at the centre of each range, and 1 at or beyond its ends."""
    return np.minimum((2 * points - 1) ** 2, 1)
