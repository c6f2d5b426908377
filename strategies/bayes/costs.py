"""Preferring cheap trials while there is budget left to gain from what they teach.

The gain is divided by a power of the cost that falls from 1 to 0 as the budget is spent: Lee,
Perrone, Archambeau and Seeger (2020), "Cost-aware Bayesian optimization".
"""

import numpy as np

from strategies.acquisition.improvement import Score
from strategies.bayes.batch import Batch
from strategies.space.parameters import Array
from strategies.surrogate.prior import WIDE
from strategies.surrogate.readings import Readings

MOST_FITTED = 64  # the latest costs
FEWEST = 3
CHEAPEST = 0.01  # of the usual cost, so that a free trial is not worth infinitely much


def thrift(batch: Batch, share_left: float) -> Score:
    """What to add to a logarithmic score."""
    log_cost = expected_log_cost(batch) if share_left > 0 else None
    if log_cost is None:
        return lambda points: np.zeros(len(points))
    return lambda points: -share_left * log_cost(points)


def expected_log_cost(batch: Batch) -> Score | None:
    """None while nothing tells the costs apart."""
    history, price = batch.history, batch.problem.price
    rows = np.flatnonzero(np.isfinite(history.costs))[-MOST_FITTED:]
    costs = history.costs[rows]
    if not costs.any():
        return None
    least = CHEAPEST * np.median(costs[costs > 0])
    if price:
        return lambda points: np.log(np.fmax(price(points), least))
    logs = np.log(np.maximum(costs, least))
    if len(rows) < FEWEST or not np.ptp(logs):
        return None
    model = batch.model("cost", Readings(history.points[rows], logs), WIDE.unwarped())

    def log_cost(points: Array) -> Array:
        return model.unwarp(model.predict(points)[0])

    return log_cost
