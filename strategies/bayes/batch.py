"""The working state of one call of `propose`, and the fits that outlast it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from strategies.acquisition.search import Search
from strategies.base import Memo, Problem, Proposal
from strategies.bayes.history import History
from strategies.space.parameters import Array
from strategies.surrogate.fitting import fit
from strategies.surrogate.inputs import Inputs
from strategies.surrogate.kernel import Hyperparameters
from strategies.surrogate.knowledge.lessons import Panel
from strategies.surrogate.knowledge.relevance import with_learned_likeness
from strategies.surrogate.model import MOST_BELIEVED, Model
from strategies.surrogate.prior import Beliefs
from strategies.surrogate.readings import Readings

CHEAP_FIT = 40  # results: larger models wait for new ones, in proportion to the cost of a fit


class Fits:
    """The latest hyperparameters of each named model. They travel in memos, under "fits"."""

    def __init__(self, latest: dict[str, Memo] | None = None) -> None:
        self._latest = dict(latest or {})
        self._unsent: dict[str, Memo] = {}

    def read(self, memo: Memo | None) -> None:
        for name, record in (memo or {}).get("fits", {}).items():
            if name not in self._latest or record["at"] >= self._latest[name]["at"]:
                self._latest[name] = record

    def including(self, pending: Sequence[Proposal]) -> Fits:
        """A copy for one batch, which knows the fits of the running trials too."""
        fits = Fits(self._latest)
        for proposal in pending:
            fits.read(proposal.memo)
        return fits

    def last(self, name: str) -> Hyperparameters | None:
        record = self._latest.get(name)
        return None if record is None else _decoded(record)

    def is_due(self, name: str, count: int, size: int | None = None) -> bool:
        """Refit at every result at first, then when a few per cent of those fitted are new."""
        at = self._latest[name]["at"] if name in self._latest else -np.inf
        return not at <= count < at + min(max((size or count) ** 2 // CHEAP_FIT**2, 1), 25)

    def latest_of(self, names: list[str]) -> str | None:
        """Of rival models, the one that was last preferred."""
        known = [name for name in names if name in self._latest]
        return max(known, key=lambda name: self._latest[name].get("won", -1), default=None)

    def prefer(self, name: str, count: int) -> None:
        self._latest[name] = self._unsent[name] = self._latest[name] | {"won": count}

    def record(self, name: str, count: int, hyperparameters: Hyperparameters) -> None:
        vector = hyperparameters.as_vector().round(4).tolist()
        record = {"at": count, "dimension": len(hyperparameters.lengthscales), "vector": vector}
        self._latest[name] = self._unsent[name] = self._latest.get(name, {}) | record

    def memo(self) -> Memo:
        """The fits that no proposal carries yet."""
        unsent, self._unsent = self._unsent, {}
        return {"fits": unsent} if unsent else {}


def _decoded(record: Memo) -> Hyperparameters:
    return Hyperparameters.from_vector(np.array(record["vector"]), record["dimension"])


class Batch:
    def __init__(
        self,
        problem: Problem,
        history: History,
        fits: Fits,
        search: Search,
        pending: list[Array],
        panels: Sequence[Panel] = (),
    ) -> None:
        self.problem, self.history, self.fits, self.search = problem, history, fits, search
        self.space, self.rng, self.inputs = search.space, search.rng, Inputs(search.space)
        self.panels = panels  # of related campaigns, for each goal
        self.ranks = history.ranks()
        self.pending = pending  # grows with each proposal

    def model(
        self,
        name: str,
        readings: Readings,
        beliefs: Beliefs,
        extent: Array | float = 1.0,
        inputs: Inputs | None = None,
    ) -> Model:
        """A model of any readings, refitted if that is due."""
        inputs, count, found = inputs or self.inputs, self.history.count, self.fits.last(name)
        inputs = with_learned_likeness(inputs, readings, found, beliefs)
        if not found or self.fits.is_due(name, count, len(readings.values)):
            # Now and then begin afresh, in case the last fit was stuck at a poor mode.
            start = None if self.rng.random() < 0.1 else found
            found = fit(inputs, readings, beliefs, extent, start)
            self.fits.record(name, count, found)
        return Model(inputs, readings, found)

    @property
    def latest_pending(self) -> Array:
        return np.array(self.pending[-MOST_BELIEVED:])

    def proposal(self, point: Array, reason: str, model: Model | None, **memo: Any) -> Proposal:
        self.pending.append(point)
        expected = model.expect(point) if model else None
        return Proposal(point, self.fits.memo() | memo, reason, expected)
