"""Telling bad points from a broken objective or node, by the streaks of failures on each node."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from orchestrator.journal.trial import Trial

FAILURES_FROM_THE_START = 10  # with nothing known to work
FIRST_STREAK = 6  # doubled whenever a probe shows that it was the points after all
SHORTEST_FINAL_STREAK = 3  # that is worth a probe before it spends the last of the budget


class Failure(NamedTuple):
    trial: int
    began: float
    ended: float


@dataclass
class NodeHealth:
    streak: int = 0
    limit: int = FIRST_STREAK
    sound_at: float = -math.inf  # when the latest trial to succeed here began
    failures: list[Failure] = field(default_factory=list)  # since then
    error: str = ""  # the latest, with the output that led to it
    is_suspect: bool = False  # it gets no trials until a probe clears it
    is_probed: bool = False
    is_retired: bool = False


class Health:
    def __init__(self, witness: Trial | None) -> None:
        self.witness = witness  # a trial whose point is known to work
        self.nodes: dict[str, NodeHealth] = defaultdict(NodeHealth)

    def failed(self, node: str, failure: Failure, error: str) -> None:
        health = self.nodes[node]
        health.streak += 1
        health.failures.append(failure)
        health.error = error
        if health.streak >= (health.limit if self.witness else FAILURES_FROM_THE_START):
            health.is_suspect = True

    def worked(self, node: str, trial: Trial, began: float) -> None:
        """A trial that began before an outage may end during it, so it clears only the past."""
        self.witness, health = trial, self.nodes[node]
        health.streak, health.sound_at = 0, max(health.sound_at, began)
        health.failures = [each for each in health.failures if each.ended > health.sound_at]

    def cleared(self, node: str) -> None:
        self.nodes[node] = NodeHealth(limit=2 * self.nodes[node].limit)

    def suspect_final_streaks(self) -> None:
        """Call this before the run ends on its budget."""
        for health in self.nodes.values() if self.witness else ():
            streak = sum(each.began >= health.sound_at for each in health.failures)
            health.is_suspect |= streak >= SHORTEST_FINAL_STREAK

    def retire(self, node: str) -> list[int]:
        """Give up on a node. Returns the trials whose failures were not their own fault."""
        health = self.nodes[node]
        health.is_retired = health.is_suspect = True
        void, health.failures = [each.trial for each in health.failures], []
        return void
