"""`auto` where a trial can also be run coarsely, for less.

It first scouts at a cheap level as if that were the real thing. It repeats a few of those points
in full, to see whether the level foretells anything. If so, one model of all levels finds each
next point, which is run where a reading teaches most for its price (Huang, Allen, Notz and Miller
2006, "Sequential kriging optimization using multiple-fidelity evaluations"). If not, only full
trials are made and learned from. docs/benchmarks/costs.md has the evidence.
"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from strategies.acquisition.outlook import Attitude
from strategies.acquisition.search import Search, keys
from strategies.base import Outcome, Problem, Proposal
from strategies.bayes.auto import Auto
from strategies.bayes.batch import Batch
from strategies.bayes.start import REMEMBERED, spread_out
from strategies.bayes.turns import Turns
from strategies.bayes.view import View, has_front
from strategies.space.parameters import Array
from strategies.surrogate.model import Model
from strategies.surrogate.prior import WIDE

CHEAP_ENOUGH = 0.05  # of the full price: the finest level under this does the scouting
SCOUTED = 10  # trials per parameter, unless they would cost more than
SCOUTING_PRICE, SCOUTING_SHARE = 2.0, 0.3  # so many full trials, or this share of the budget
GROWTH = 0.08  # of those two limits, with each full trial after the first three
SURVEY_EVERY = 3  # scouting trials
CLEAR, TRUSTED = 0.95, 0.7  # correlations of the two levels: on three points, and on more
MOST_TWINS = 12  # points run at both levels only to compare them; half as many if that is dear
BETWEEN = 0.2  # of a full trial's price: the most that is spent on coarse ones between two
SURE = Attitude(boldness=0.1)


class MultiFidelity(Auto):
    """The memos of its two simpler searches are kept under "scout" and "full"."""

    def __init__(self, problem: Problem, options: Any) -> None:
        super().__init__(problem, options)
        assert problem.fidelity
        self._ladder, self._top = problem.fidelity, len(problem.fidelity.values) - 1
        self._low = max(np.flatnonzero(self._ladder.shares <= CHEAP_ENOUGH).tolist(), default=0)
        self._searches = {name: Auto(problem, options) for name in ("scout", "full")}
        self._points: dict[int, Array] = {}  # as they would be in full, by key
        # For each level, by key: the losses, or None if it failed; and the costs.
        self._losses: list[dict[int, Any]] = [{} for _ in self._ladder.values]
        self._costs: list[list[float]] = [[] for _ in self._ladder.values]
        self._since_full: list[int] = []  # the levels of the coarse trials
        self._is_last = False

    def observe(self, outcome: Outcome) -> None:
        super().observe(outcome)
        level, point = self._split(outcome.point)
        [key] = keys([point])
        self._points[key], self._losses[level][key] = point, outcome.losses
        if outcome.cost and outcome.losses and not outcome.repeated:
            self._costs[level].append(outcome.cost)
        self._since_full = [*self._since_full, level] if level < self._top else []
        for name, own in (("scout", self._low), ("full", self._top)):
            if level == own:
                memo = (outcome.memo or {}).get(name)
                self._searches[name].observe(replace(outcome, point=point, memo=memo))

    def propose(
        self, count: int, pending: Sequence[Proposal], rng: np.random.Generator
    ) -> list[Proposal]:
        running = [each for each in pending if np.isfinite(each.point).all()]
        proposals = []
        for _ in range(count):
            proposal = self._next(running, rng)
            level = self._split(proposal.point)[0]
            running.append(proposal)
            if level < self._top:
                value, point = self._ladder.values[level], self._at(self._top, proposal.point)
                proposal = replace(proposal, point=point, level=value, expected=None)
            proposals.append(proposal)
        return proposals

    def propose_by_model(self, batch: Batch, count: int) -> list[Proposal]:
        rows, bonus = np.arange(len(self.history)), self._bonus(batch)
        view = View(batch, "wide", self.history.learnable(rows), WIDE)
        if self._is_last:
            return [view.propose(SURE, [bonus], "confirm: the budget is ending", {})]
        turns = Turns(batch, rows, bonus)
        is_front = has_front(self.problem)
        proposal = (
            turns.extend_front(self.start_reach) if is_front else self._take_turn(turns, batch)
        )
        level = self._most_telling(view.goal, proposal.point, batch.pending[:-1])
        return [replace(proposal, point=self._at(level, proposal.point))]

    def _next(self, pending: list[Proposal], rng: np.random.Generator) -> Proposal:
        """Its point holds its level."""
        taken = [set(losses) for losses in self._losses]
        levels = [self._split(each.point) for each in pending]
        for level, point in levels:
            taken[level].update(keys([point]))
        prices = self._prices()
        cost_left = self.left.cost - sum(prices[level] for level, _ in levels)
        is_priced = bool(self._costs[self._top] or self.problem.price)
        # With no favourite yet, a few cheap trials are worth a slight overshoot.
        reserve = prices[self._top] / (1 if len(taken[self._low]) > self.space.dimension else 2)
        is_short = is_priced and cost_left < reserve + prices[self._low]
        self._is_last = is_short or self.problem.is_last or self.left.trials - len(pending) <= 1
        agreement, compared = self._agreement()
        is_misleading = compared > 2 and agreement < TRUSTED
        if self._is_last and not is_misleading:
            return (
                self._jointly(pending, rng)
                if compared > 2
                else self._repeat(taken, 0, pending, rng)
            )
        if not taken[self._top]:  # which shows its price, and gives the campaign a best trial
            return self._ask("full", self._top, pending, rng)
        if not self._is_last and (twin := self._twin(taken, prices)):
            return twin
        if is_misleading and compared > 3:
            return self._ask("full", self._top, pending, rng)
        is_unready = not any(self._losses[self._low].values())
        if not self._is_last and (is_unready or self._is_scouting(len(taken[self._low]), prices)):
            return self._scout(len(taken[self._low]), pending, rng)
        twins = len(taken[self._top] & taken[self._low])
        if twins < 3 or (twins == 3 and compared == 3 and agreement < CLEAR):
            return self._repeat(taken, (0, 0, 0.6, 0.3)[twins], pending, rng)
        if is_misleading:
            return self._ask("full", self._top, pending, rng)
        return self._jointly(pending, rng)

    def _jointly(self, pending: list[Proposal], rng: np.random.Generator) -> Proposal:
        return super().propose(1, pending, rng)[0]

    def _ask(
        self, name: str, level: int, pending: list[Proposal], rng: np.random.Generator
    ) -> Proposal:
        running = [
            Proposal(self._at(self._top, each.point), (each.memo or {}).get(name))
            for each in pending
            if self._split(each.point)[0] == level
        ]
        search = self._searches[name]
        search.left = self.left
        [found] = search.propose(1, running, rng)
        memo = {name: found.memo} if found.memo else None
        return replace(found, point=self._at(level, found.point), memo=memo)

    def _scout(self, count: int, pending: list[Proposal], rng: np.random.Generator) -> Proposal:
        """Cheap trials can afford to look where the model expects nothing."""
        if count % SURVEY_EVERY != SURVEY_EVERY - 1:
            return self._ask("scout", self._low, pending, rng)
        others = [*self._points.values(), *(self._at(self._top, each.point) for each in pending)]
        search = Search(self.space, set(self._points), others[len(self._points) :], rng)
        [point] = spread_out(search, others[-REMEMBERED:], 1, reach=0.5)
        return Proposal(self._at(self._low, point), None, "explore")

    def _is_scouting(self, count: int, prices: Array) -> bool:
        """`count` cheap trials have been made."""
        spent, size = count * prices[self._low], self.space.dimension
        share = SCOUTING_SHARE / (1 - SCOUTING_SHARE)
        is_within_budget = spent < share * self.left.cost and count < share * self.left.trials
        growth = 1 + GROWTH * max(len(self._losses[self._top]) - 3, 0)
        is_wanted = (
            max(count / (SCOUTED * size), spent / (SCOUTING_PRICE * prices[self._top])) < growth
        )
        return is_within_budget and (is_wanted or count <= size)

    def _twin(self, taken: list[set[int]], prices: Array) -> Proposal | None:
        """A cheap repeat of a full trial, for comparing the levels."""
        is_cheap = prices[self._low] < 2 * CHEAP_ENOUGH * prices[self._top]
        if len(taken[self._top] & taken[self._low]) >= MOST_TWINS // (1 if is_cheap else 2):
            return None
        for key, losses in self._losses[self._top].items():
            if losses and key not in taken[self._low] and self._is_allowed(key):
                return Proposal(self._at(self._low, self._points[key]), None, "compare the levels")
        return None

    def _repeat(
        self,
        taken: list[set[int]],
        quantile: float,
        pending: list[Proposal],
        rng: np.random.Generator,
    ) -> Proposal:
        """A scouted point in full: the favourite, or a poorer one for contrast."""
        history = self._searches["scout"].history
        ranked = history.points[history.ranks().argsort()[: np.count_nonzero(~history.failed)]]
        fresh = [key for key in keys(ranked) if key not in taken[self._top]]
        if not (fresh := list(filter(self._is_allowed, fresh))):
            return self._ask("full", self._top, pending, rng)
        reason = "compare the levels" if quantile else "confirm: the best of the coarse trials"
        return Proposal(self._points[fresh[int(quantile * len(fresh))]], None, reason)

    def _agreement(self) -> tuple[float, int]:
        """The least correlation of any goal between the two levels, and on how many points."""
        low, top = self._losses[self._low], self._losses[self._top]
        pairs = np.array([(low[key], top[key]) for key in top if top[key] and low.get(key)])
        if len(pairs) < 3:
            return 0.0, len(pairs)
        pairs /= np.abs(pairs).max(axis=0) + 1e-300
        pairs -= pairs.mean(axis=0)
        pairs /= np.linalg.norm(pairs, axis=0) + 1e-300
        return float(pairs.prod(axis=1).sum(axis=0).min()), len(pairs)

    def _most_telling(self, model: Model, point: Array, pending: list[Array]) -> int:
        """The level at which a reading removes most doubt about the real thing, for its price."""
        prices, [key] = self._prices(), keys([point])
        running = [self._split(each) for each in pending]
        coarse = self._since_full.copy()
        for level, _ in running:
            coarse = [*coarse, level] if level < self._top else []
        if prices[coarse].sum() >= BETWEEN * prices[self._top]:
            return self._top
        doubt, worths = model.predict(point[None])[1][0] ** 2, {}
        done = [level for level, losses in enumerate(self._losses) if key in losses]
        done += [level for level, each in running if keys([each]) == [key]]
        for level in range(max([self._low - 1, *done]) + 1, self._top + 1):
            left = model.believing(self._at(level, point)[None]).predict(point[None])[1][0] ** 2
            worths[level] = (doubt - left) / prices[level]
        return max(worths, key=worths.__getitem__, default=self._top)

    def _prices(self) -> Array:
        """Of each level. One that has not been tried is placed among those that have."""
        shares = self._ladder.shares
        if price := self.problem.price:
            centre = np.full(self.space.dimension, 0.5)
            known = price(np.array([self._at(level, centre) for level in range(len(shares))]))
            if known[self._top] > 0:
                return np.fmax(known, 1e-6 * known[self._top])
        tried = [level for level, costs in enumerate(self._costs) if costs]
        ratios = [np.log(fmean(self._costs[level][-20:]) / shares[level]) for level in tried]
        return shares * np.exp(np.interp(range(len(shares)), tried, ratios)) if tried else shares

    def _is_allowed(self, key: int) -> bool:
        return bool(self.space.allows(self._points[key][None])[0])

    def _split(self, point: Array) -> tuple[int, Array]:
        """The nearest level, and the same point in full."""
        level = int(np.abs(self._ladder.positions - point[self._ladder.column]).argmin())
        return level, self._at(self._top, point)

    def _at(self, level: int, point: Array) -> Array:
        point = point.copy()
        point[self._ladder.column] = self._ladder.positions[level]
        return point
