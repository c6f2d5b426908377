"""Related campaigns, as features of the prior mean whose weights are learned.

A source's results are replaced by the normal scores of their ranks, so that its scale and offset
do not matter: Salinas, Shen and Perrone (2020), "A quantile-based approach for hyperparameter
transfer learning". A model of those scores then gives one feature. As in Feurer et al. (2018),
"Scalable meta-learning for Bayesian optimization", a source is trusted as far as it ranks this
campaign's own results rightly.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from strategies.base import Lesson
from strategies.space.cube import INACTIVE, Space
from strategies.space.parameters import Array
from strategies.surrogate.fitting import fit
from strategies.surrogate.inputs import Hints, Inputs
from strategies.surrogate.kernel import Hyperparameters
from strategies.surrogate.model import Model
from strategies.surrogate.prior import WIDE, Normal
from strategies.surrogate.readings import Readings, Rows

MOST_ROWS, MOST_FITTED = 160, 80  # of a source: in its model, and for its hyperparameters
MOST_HEARD = 6  # sources at a time
FIRST_TRUST, ITS_WEIGHT = 0.5, 4  # before any result, and how many results that is worth
LEANING = 1.2  # the prior mean of the sources' total weight, in amplitudes
SHARED, OWN = 1.0, 1.0  # its variance: what the sources share, and what each has alone
BELIEFS = WIDE.unwarped()._replace(noise=Normal(0.1, 1.0))


def normal_scores(values: Array) -> Array:
    """Equal values share the score of their middle rank."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((counts.cumsum() - counts / 2)[places] / len(values))


def telling_rows(scores: Array, count: int) -> Rows:
    """At most `count` rows: a third of them the best, and the rest evenly through the ranks."""
    order, best = np.argsort(scores, kind="stable"), count // 3
    if len(order) <= count:
        return np.arange(len(order))
    others = np.linspace(best, len(order) - 1, count - best).astype(int)
    return np.sort(order[np.r_[:best, others]])


def fitted(lesson: Lesson, space: Space) -> dict[int, dict[str, Any]]:
    """For each goal, hyperparameters as JSON: this is the slow step, and it is taken once."""
    fits = {}
    for goal, scores in lesson.scores.items():
        readings = Readings(lesson.points, scores).take(telling_rows(scores, MOST_FITTED))
        found = fit(Inputs(space.whole), readings, BELIEFS)
        lengths = dict(zip(space.names, found.lengthscales.tolist(), strict=True))
        variances = {name: float(getattr(found, name)) for name in ("effects", "trend", "noise")}
        fits[goal] = {"lengthscales": lengths, **variances}
    return fits


class Teacher:
    """What one source expects of one goal, at rows of the whole space. Lower is better."""

    def __init__(self, lesson: Lesson, goal: int, space: Space) -> None:
        self.lesson, self.scores = lesson, lesson.scores[goal]
        self._whole, self._fit = space.whole, dict(lesson.fits[goal])

    @cached_property
    def _model(self) -> Model:
        lengths = [self._fit["lengthscales"].get(name, 1.0) for name in self._whole.names]
        fields: dict[str, Any] = self._fit | {"lengthscales": np.array(lengths)}
        at = Hyperparameters(**fields)
        return Model(Inputs(self._whole), Readings(self.lesson.points, self.scores), at)

    def __call__(self, rows: Array) -> Array:
        rows = np.where(self.lesson.is_shared, rows, INACTIVE)
        return self._model.unwarp(self._model.means(rows))

    def trust(self, rows: Array, losses: Array) -> float:
        """From -1 to 1: the correlation of ranks, drawn towards FIRST_TRUST while they are few."""
        if len(losses) < 2:
            return FIRST_TRUST
        expected, found = self(rows), normal_scores(losses)
        if not (np.ptp(expected) > 1e-9 and np.ptp(found)):
            return FIRST_TRUST
        agreement = float(np.corrcoef(expected, found)[0, 1].clip(-0.9, 0.9))
        weights = [ITS_WEIGHT, len(losses) - 1.5]
        return float(np.tanh(np.average(np.arctanh([FIRST_TRUST, agreement]), weights=weights)))


class Panel:
    """All the sources that know of one goal."""

    def __init__(self, lessons: Sequence[Lesson], goal: int, space: Space) -> None:
        self._space = space
        self.teachers = [Teacher(each, goal, space) for each in lessons if goal in each.fits]

    def trusts(self, readings: Readings) -> Array:
        readings = readings.take(telling_rows(readings.values, MOST_ROWS))
        rows = self._space.widen(readings.points)
        return np.array([teacher.trust(rows, readings.values) for teacher in self.teachers])

    def hints(self, readings: Readings) -> Hints:
        """The most trusted sources' expectations, and then their mean."""
        trusts = self.trusts(readings)
        heard = np.argsort(-trusts, kind="stable")[:MOST_HEARD]

        def features(rows: Array) -> Array:
            each = np.column_stack([self.teachers[index](rows) for index in heard])
            return np.column_stack([each, each.mean(axis=1)])

        means = LEANING * trusts[heard] / FIRST_TRUST / len(heard)
        variances = np.full(len(heard), OWN / len(heard))
        return Hints(features, np.append(means, 0.0), np.append(variances, SHARED))
