"""What `auto` and `bo` do with several goals, measured constraints or targets to match."""

from typing import Any

import numpy as np

from strategies.base import Outcome, Problem, Proposal
from strategies.bayes.acquisition import Score
from strategies.bayes.history import Rows, informative
from strategies.bayes.modelled import ANCHORS, Batch, Modelled
from strategies.bayes.search import Box
from strategies.bayes.textbook import TextbookOptions
from strategies.space.parameters import Array
from strategies.tradeoffs.corner import best_corner
from strategies.tradeoffs.failures import caution
from strategies.tradeoffs.hypervolume import Undominated, is_on_front
from strategies.tradeoffs.outlook import Outlook
from strategies.tradeoffs.readings import Readings
from strategies.tradeoffs.surface import Surfaces

MOST_FITTED = 160  # results in each model
MOST_LIMITS = 8  # with a model of their own; the others share one
MOST_BELIEVED = 96
LONG_FRONT = 30
LARGEST = 1e300  # so that differences are finite
# Turns in rotation, and how each scales the models' uncertainty: they are at times too sure.
TURNS = (("explore", 1.0), ("refine", 0.4), ("refine", 0.4), ("explore", 10.0), ("refine", 0.4))


class Tradeoffs(Modelled):
    """Bayesian optimisation with a model of each goal and of each measured constraint.

    `auto` and `bo` turn into it by themselves.
    """

    def __init__(self, problem: Problem, options: Any) -> None:
        super().__init__(problem, options)
        self.readings = Readings(problem)
        self._is_matched = np.array(problem.matched or [False] * problem.goals)
        self._logarithmic: dict[str, bool] = {}

    @property
    def start_size(self) -> int:
        if isinstance(self.options, TextbookOptions):
            return self.options.initial
        return 4 if self.problem.goals == 1 else 5

    @property
    def start_reach(self) -> float:
        return 0.25 if self.problem.goals == 1 else 0.5  # a front's ends lie far apart

    @property
    def has_signal(self) -> bool:
        outputs = np.hstack([self.readings.losses, self.readings.margins])
        return bool((outputs != outputs[:1]).any())

    def observe(self, outcome: Outcome) -> None:
        super().observe(outcome)
        self.readings.add(outcome)
        self._logarithmic.update((outcome.memo or {}).get("logarithmic", {}))

    def propose_by_model(self, batch: Batch, count: int) -> list[Proposal]:
        ranks = self.readings.ranks()
        surfaces = Surfaces(batch, self._logarithmic)
        outlook = self._outlook(surfaces, informative(ranks, MOST_FITTED))
        risk = caution(batch)
        proposals, believed = [], max(0, len(batch.pending) - MOST_BELIEVED)
        for _ in range(count):
            outlook = outlook.believing(np.array(batch.pending[believed:]))
            believed = len(batch.pending)
            turn, boldness = TURNS[(len(self.history.tried) + believed) % len(TURNS)]
            point = self._search(batch, outlook, risk, self._anchors(ranks, batch.rng), boldness)
            proposal = batch.proposal(point, turn, None, **surfaces.memo())
            proposal.expected = outlook.goals[0].expect(point)
            proposals.append(proposal)
        return proposals

    def _search(
        self, batch: Batch, outlook: Outlook, risk: Score, anchors: Array, boldness: float
    ) -> Array:
        # Early models draw the search into corners, so its reach grows with the results.
        space = self.space
        reach = self.start_reach + self.history.count / (10 * (space.dimension + 1))
        box = Box.around(space, anchors[0], reach * max(boldness, 1))
        has_corner = self.problem.goals == 1 and outlook.limits and not self._is_matched[0]
        # Precision is wasted on a wild guess, or on one more point of a long front.
        polish = boldness <= 1 and len(anchors) < LONG_FRONT
        if has_corner and boldness < 1:
            corner = best_corner(space, outlook.loss_and_margins, anchors[0], box)
            anchors, polish = np.vstack([corner, anchors]), False
        return batch.search.maximise(
            lambda points: outlook.score(points, boldness) + risk(points),
            anchors,
            box,
            polish=polish,
        )

    def _anchors(self, ranks: Array, rng: np.random.Generator) -> Array:
        """The points to look round: the whole front, or else the best few."""
        readings = self.readings
        size = np.count_nonzero(is_on_front(readings.losses[readings.is_feasible()]))
        order = np.argsort(ranks)[: max(size, ANCHORS)]
        rng.shuffle(order[:size])
        return readings.points[order[:LONG_FRONT]]

    def _outlook(self, surfaces: Surfaces, rows: Rows) -> Outlook:
        readings, points = self.readings, self.readings.points[rows]
        # Volume is measured in the goals' own units, and a warp would stretch their best ends.
        is_single = self.problem.goals == 1
        goals = [
            surfaces.fit(
                f"goal {number}",
                points,
                readings.signed[rows, number],
                readings.errors[rows, number],
                warped=is_single,
                may_turn=is_single and is_matched,
            )
            for number, is_matched in enumerate(self._is_matched)
        ]
        limits = [
            surfaces.fit(name, points, margins, None, warped=True, may_turn=True)
            for name, margins in _limits_at_stake(readings.margins[rows]).items()
        ]
        # The fitted values stand for the readings, so that a lucky one sets no standard.
        losses, feasible = readings.losses.copy(), readings.is_feasible()
        fitted = np.column_stack([goal.fitted for goal in goals])
        losses[rows] = np.where(self._is_matched, np.abs(fitted), fitted)
        losses = np.minimum(losses, losses[rows].max(axis=0)).clip(-LARGEST, LARGEST)
        for limit in limits:
            feasible[rows] &= limit.seems_kept
        region = Undominated.of(losses, feasible) if feasible.any() else None
        return Outlook(goals, limits, self._is_matched, region)


def _limits_at_stake(margins: Array) -> dict[str, Array]:
    """The margins worth a model: those that have been broken, or come near to it."""
    highest, lowest = margins.max(axis=0) / 2, margins.min(axis=0) / 2
    is_at_stake = (highest > lowest) & (highest > (lowest - highest) * 0.2)
    order = np.argsort(-(margins > 0).sum(axis=0), kind="stable")
    order = order[is_at_stake[order]]
    limits = {f"limit {number}": margins[:, number] for number in order[:MOST_LIMITS]}
    if len(rest := order[MOST_LIMITS:]):
        limits["other limits"] = (margins[:, rest] / np.abs(margins[:, rest]).max(axis=0)).max(
            axis=1
        )
    return limits
