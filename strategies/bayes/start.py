"""Points to try before there is anything to learn from."""

from collections.abc import Sequence

import numpy as np

from strategies.acquisition.advice import Advice
from strategies.acquisition.search import Box, Search
from strategies.base import Proposal
from strategies.space.cube import Space
from strategies.space.parameters import Array
from strategies.surrogate.inputs import Inputs
from strategies.surrogate.kernel import Metric
from strategies.surrogate.knowledge.lessons import Panel

REMEMBERED = 256  # of the points already taken, to keep away from
ROUND, ORDINARY = 4, 2  # advised points come in rounds; this place in each is not advised
DRAWS = 12
WIDENING = 0.01  # of the reach with each point: a large first plate can afford to cover everything


def spread_out(search: Search, taken: Sequence[Array], count: int, reach: float) -> list[Array]:
    """The centre, then points within reach of it, each the loneliest of a few random ones."""
    space = search.space
    middle = np.full(space.dimension, 0.5)
    is_far = np.abs(space.centre - middle)[~space.is_label].max(initial=0) > reach
    points = list(taken)
    for _ in range(count):
        # Every third point ignores a guess, since only a contrast shows whether it is good.
        centre = middle if len(points) % 3 == 1 else space.centre
        box = Box.around(space, centre, reach + WIDENING * max(len(points) - 4, 0))
        draws = search.sample(DRAWS, box)
        if not points or (len(points) == 1 and is_far):
            points.append(search.near(np.where(space.is_label, draws[0], centre)))
            continue
        earlier = np.array(points[-REMEMBERED:])
        if not space.is_constrained:
            _balance_labels(draws, earlier, search)
        points.append(search.near(loneliest(space, space.snap(draws), earlier)))
    return points[len(taken) :]


def advised(
    panels: Sequence[Panel], search: Search, taken: Sequence[Array], count: int, reach: float
) -> list[Proposal]:
    """Now and then an ordinary point, since only a contrast shows whether the advice is good."""
    advice, points, proposals = Advice(panels, search), list(taken), []
    for _ in range(count):
        if len(points) % ROUND == ORDINARY:
            [point] = spread_out(search, points, 1, reach)
            proposals.append(Proposal(point, reason="start"))
        else:
            proposals.append(Proposal(advice.next_point(points), reason="start: good in the past"))
        points.append(proposals[-1].point)
    return proposals


def loneliest(space: Space, draws: Array, others: Array) -> Array:
    return draws[Metric(Inputs(space)).between(draws, others).min(axis=1).argmax()]


def _balance_labels(draws: Array, earlier: Array, search: Search) -> None:
    """Give the draws the labels that have been used least."""
    for column in np.flatnonzero(search.space.is_label):
        levels = int(search.levels[column])
        uses, _ = np.histogram(earlier[:, column], levels, range=(0, 1))
        rarest = np.flatnonzero(uses == uses.min())
        draws[:, column] = (search.rng.choice(rarest, len(draws)) + 0.5) / levels
