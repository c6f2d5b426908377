"""A small network that says what trying a point is likely to gain.

With few results, a Gaussian process often misjudges that. The network has seen both models'
forecasts come true or fail on made-up problems whose answers are known (`training/`). Compare
Volpp et al. (2020), "Meta-learning acquisition functions for transfer learning in Bayesian
optimization", who learn by reinforcement; here the true gain of each point is the target.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from strategies.bayes.acquisition import Score
from strategies.bayes.clues import Clues, table_of
from strategies.space.parameters import Array

WEIGHTS = Path(__file__).with_name("judge.npz")
MOST_PARAMETERS, MOST_PENDING = 28, 15  # in the campaigns that it learnt from
# A gain is the log of the factor by which the gap to the optimum shrinks. Each output is the log
# odds of passing one of these, having passed the one before.
GAINS = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.6, 1, 1.6, 2.5])
TYPICAL_GAINS = np.append((GAINS[:-1] + GAINS[1:]) / 2, 3.5)  # from each to the next

# The network knows what a trial gains, but not what it teaches. These stand in for that. Each is
# a value at age 0 and its change with age, tuned as docs/benchmarks/auto.md says.
AMBITION = 0.9, -0.39  # the power of a gain
CURIOSITY = {
    "wide doubt": (0.47, -0.31),
    "wide from any": (0.22, -0.05),
    "wide from the best": (-0.03, 0),
    "wide improvement": (0.74, 0),
    "local improvement": (0.5, 0),
}
PLACE = 0.6, -0.17  # the weight of plausibility


def most_results(dimension: int) -> int:
    """How long the campaigns were that it learnt from."""
    return min(20 + 8 * dimension, 90)


def log_odds(weights: Mapping[str, Any], campaign: Any, points: Any, silu: Any) -> Any:
    """The network, for arrays or for the tensors that train it."""

    def layer(name: str, inputs: Any) -> Any:
        return inputs @ weights[name] + weights[f"{name}_bias"]

    def standard(name: str, clues: Any) -> Any:
        seen = clues.clip(weights[f"{name}_low"], weights[f"{name}_high"])
        return (seen - weights[f"{name}_mean"]) / weights[f"{name}_spread"]

    context = layer("context", silu(layer("campaign", standard("campaign", campaign))))
    joined = silu(layer("point", standard("point", points)) + context[..., None, :])
    return layer("output", silu(layer("hidden", joined)))


@cache
def _weights() -> dict[str, Array]:
    with np.load(WEIGHTS) as file:
        return {name: file[name].astype(float) for name in file}


def chances(campaign: Array, points: Array) -> Array:
    """Of passing each of `GAINS`, given the clues."""
    return expit(log_odds(_weights(), campaign, points, lambda x: x * expit(x))).cumprod(axis=-1)


def worth_of_passing(power: float = 1.0) -> Array:
    return np.diff(TYPICAL_GAINS**power, prepend=0)


def judgement(clues: Clues, plausible: Score, age: float) -> Score:
    """The log of the expected gain, with something for curiosity and for a likely place."""

    def aged(value: float, change: float) -> float:
        return value + change * age

    worth = worth_of_passing(aged(*AMBITION))

    def score(points: Array) -> Array:
        named = clues.of(points)
        expected = chances(clues.of_campaign, table_of(named)) @ worth
        curiosity = sum(aged(*weight) * named[name] for name, weight in CURIOSITY.items())
        return np.log(expected + 1e-300) + curiosity + aged(*PLACE) * plausible(points)

    return score
