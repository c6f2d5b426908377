"""Runs `auto` on a made-up problem, noting what each of many points would really have gained."""

from typing import NamedTuple

import numpy as np

from benchmarks.driver import Driver
from benchmarks.measure import simulate
from strategies import Problem, Proposal
from strategies.bayes.auto import Auto
from strategies.bayes.clues import table_of
from strategies.bayes.judge import most_results
from strategies.bayes.modelled import Batch, best_points
from strategies.bayes.search import Box
from strategies.bayes.turns import Turns
from strategies.space.parameters import Array
from training.problems import MadeUp

VARIANTS, RIVALS = 7, 16  # of the chosen point


class Decisions(NamedTuple):
    campaigns: Array  # decision, clue
    points: Array  # decision, point, clue
    gains: Array  # decision, point

    @classmethod
    def joined(cls, parts: list[Decisions]) -> Decisions:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Recorder(Auto):
    def __init__(self, made_up: MadeUp, problem: Problem) -> None:
        super().__init__(problem, self.options_type())
        self._made_up = made_up
        self.decisions: list[Decisions] = []

    def take_turn(self, turns: Turns, batch: Batch) -> Proposal:
        made_up, (clues, judgement) = self._made_up, turns.hearing()
        gap = max(made_up.gaps(np.vstack([batch.history.points, *batch.pending])).min(), 0)
        proposal = super().take_turn(turns, batch)
        if gap > made_up.negligible:
            anchors = best_points(turns.wide)
            pool = batch.search.candidates(anchors, Box.whole(self.space))
            ranks = (len(pool) ** batch.rng.random(RIVALS)).astype(int)
            rivals = pool[np.argsort(-judgement(pool))[ranks]]
            points = np.vstack([self._variants(proposal.point, anchors[0], batch), rivals])
            gaps = made_up.gaps(points).clip(min=0)
            gains = np.log((gap + made_up.negligible) / (gaps + made_up.negligible))
            decision = clues.of_campaign, table_of(clues.of(points)), gains
            self.decisions.append(Decisions(*(each[None].astype("f4") for each in decision)))
        return proposal

    def _variants(self, point: Array, best: Array, batch: Batch) -> Array:
        """The point, and the same move made shorter, longer or a little askew."""
        move, rng = point - best, batch.rng
        askew = rng.normal(0, 0.3 * np.sqrt(np.mean(move**2)), (VARIANTS, len(move)))
        variants = best + rng.uniform(0.4, 1.6, (VARIANTS, 1)) * move + askew
        return self.space.snap(np.vstack([point, np.where(self.space.is_label, point, variants)]))


def record(seed: int) -> list[Decisions]:
    made_up, rng = MadeUp(seed), np.random.default_rng([seed, 1])
    space = made_up.space
    driver = Driver("auto", Problem(space, seed=seed))
    recorder = Recorder(made_up, driver.problem)
    vars(driver.strategy).update(observe=recorder.observe, propose=recorder.propose)

    def finish(proposal: Proposal) -> float:
        [gap] = made_up.gaps(proposal.point[None])
        driver.tell(proposal, rng.normal(gap, made_up.noise))
        return gap

    budget = int(min(most_results(space.dimension), (space.size or np.inf) / 2))
    simulate(driver.ask, finish, budget, min(made_up.workers, budget), seed)
    return recorder.decisions
