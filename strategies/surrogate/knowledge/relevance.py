"""Which descriptors of a label matter, if any: an average over accounts, weighted by evidence.

The accounts are plain labels, all descriptors together, and small sets of them, which are grown
greedily. A set's prior is shared among all sets of its size, so that a lucky one gains little.
"""

import copy
from math import comb, log

import numpy as np
from scipy.linalg import lapack
from scipy.special import softmax

from strategies.space.descriptors import Likeness, Resemblance
from strategies.surrogate.inputs import Inputs
from strategies.surrogate.kernel import Hyperparameters, Pairs
from strategies.surrogate.model import Model, cholesky
from strategies.surrogate.prior import WIDE, Beliefs, Prior
from strategies.surrogate.readings import Readings, informative

PLAIN, TOGETHER, EACH_SIZE = 0.4, 0.2, 0.1  # prior chances
SHARPNESSES = (0.1, 0.3, 1.0)
LARGEST_SET, BEAM = 4, 2
MOST_AVERAGED = 12
MOST_READINGS = 80
MOST_DESCRIBED = 8  # parameters; any further ones keep the default


def with_learned_likeness(
    inputs: Inputs, readings: Readings, at: Hyperparameters | None, beliefs: Beliefs = WIDE
) -> Inputs:
    """One parameter after another, under hyperparameters from an earlier fit if any."""
    if not inputs.likeness:
        return inputs
    inputs = copy.copy(inputs)
    inputs.likeness = dict(inputs.likeness)
    readings = readings.take(informative(readings.sign * readings.values, MOST_READINGS))
    at = at or Hyperparameters.from_vector(Prior(inputs, beliefs).mode, inputs.dimension)
    model = Model(inputs, readings, at)
    for column in list(inputs.likeness)[:MOST_DESCRIBED]:
        inputs.likeness[column] = _Evidence(model, column).likeness()
    return inputs


class _Evidence:
    def __init__(self, model: Model, column: int) -> None:
        inputs, self._model = model.inputs, model
        rows = inputs.place(model.points)
        self._pairs, self._place = Pairs.of(inputs, rows, rows), inputs.labels.searchsorted(column)
        self._coordinates = inputs.likeness[column].coordinates
        self._labels = inputs.label_indices(rows, column)
        self._scores: dict[Resemblance, float] = {}  # log posteriors

    def likeness(self) -> Likeness:
        count = self._coordinates.shape[1]
        self._weigh(Resemblance(()), PLAIN)
        for sharpness in SHARPNESSES:
            self._weigh(
                Resemblance(tuple(range(count)), sharpness, 0.1), TOGETHER / len(SHARPNESSES)
            )
        leaders: list[tuple[int, ...]] = [()]
        # Among a few labels, some descriptor fits by chance.
        for size in range(1, min(LARGEST_SET, count, len(set(self._labels)) // 3) + 1):
            grown = {tuple(sorted({*each, more})) for each in leaders for more in range(count)}
            prior = EACH_SIZE / comb(count, size)
            sets = [each for each in sorted(grown) if len(each) == size]
            leaders = sorted(sets, key=lambda each: -self._weigh(Resemblance(each), prior))[:BEAM]
        best = sorted(self._scores, key=self._scores.__getitem__)[-MOST_AVERAGED:]
        shares = softmax([self._scores[each] for each in best])
        return Likeness(self._coordinates, list(zip(shares.tolist(), best, strict=True)))

    def _weigh(self, account: Resemblance, prior: float) -> float:
        """The marginal likelihood, with the amplitude at its best, times the prior."""
        model, labels = self._model, self._labels
        self._pairs.differences[self._place] = account.differences(
            self._coordinates, labels, labels
        )
        noise = model.hyperparameters.noise + model.known_noise
        factor = cholesky(model.kernel(self._pairs)[0], noise)
        whitened = lapack.dtrtrs(factor, model.warped - model.warped.mean(), lower=True)[0]
        misfit = len(labels) * log(whitened @ whitened + 1e-300) / 2
        self._scores[account] = log(prior) - misfit - np.log(factor.diagonal()).sum()
        return self._scores[account]
