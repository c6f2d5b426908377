"""How far each related campaign agrees with this one's results."""

from typing import TypedDict

import numpy as np

from orchestrator.journal.store import Store
from orchestrator.spec.goals import LARGEST
from orchestrator.spec.strategy import problem_of
from strategies.surrogate.knowledge.lessons import Teacher


class Trust(TypedDict):
    source: str
    results: int
    trust: float  # from 0 to 1


def trusts(store: Store) -> list[Trust]:
    """For each source, the mean over the goals that it knows."""
    spec = store.state.spec
    trials = [t for t in store.shortlist.trials if t.state == "completed" and t.batch is None]
    rows = spec.space.widen(spec.space.encode([trial.params for trial in trials]))
    losses = np.reshape([spec.scoring.losses(t.results) for t in trials], (-1, len(spec.goals)))
    is_known = losses.T < LARGEST
    found: list[Trust] = []
    for given, lesson in zip(spec.learn_from, problem_of(spec, 0).lessons, strict=True):
        each = [
            Teacher(lesson, n, spec.space).trust(rows[is_known[n]], losses[is_known[n], n])
            for n in lesson.fits
        ]
        trust = round(max(float(np.mean(each or [0.0])), 0.0), 2)
        found.append({"source": lesson.name, "results": given.results, "trust": trust})
    return found
