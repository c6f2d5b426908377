"""What the strategies that fit a model have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from strategies.base import Feature, Memo, Outcome, Problem, Proposal, Strategy
from strategies.bayes.fitting import fit
from strategies.bayes.forest import Forest
from strategies.bayes.gp import Hyperparameters, Model
from strategies.bayes.history import History, Rows
from strategies.bayes.search import Search
from strategies.bayes.start import REMEMBERED, spread_out
from strategies.space.parameters import Array

MOST_FITTED = 256  # results in one model
MOST_BELIEVED = 128  # pending trials in one model
ANCHORS = 5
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

    def record(self, name: str, count: int, hyperparameters: Hyperparameters) -> None:
        vector = hyperparameters.as_vector().round(4).tolist()
        record = {"at": count, "dimension": len(hyperparameters.lengthscales), "vector": vector}
        self._latest[name] = self._unsent[name] = record

    def memo(self) -> Memo:
        """The fits that no proposal carries yet."""
        unsent, self._unsent = self._unsent, {}
        return {"fits": unsent} if unsent else {}


def _decoded(record: Memo) -> Hyperparameters:
    return Hyperparameters.from_vector(np.array(record["vector"]), record["dimension"])


class Batch:
    """The working state of one call of `propose`."""

    def __init__(self, history: History, fits: Fits, search: Search, pending: list[Array]) -> None:
        self.history, self.fits, self.search = history, fits, search
        self.space, self.rng = search.space, search.rng
        self.values = history.values()
        self.pending = pending  # grows with each proposal

    def model(self, name: str, rows: Rows, **settings: Any) -> Model:
        """A model of these rows of the history, refitted if that is due."""
        points, errors = self.history.points[rows], self.history.errors[rows]
        return self.fitted(name, points, self.values[rows], errors, **settings)

    def fitted(
        self, name: str, points: Array, values: Array, errors: Array | None, **settings: Any
    ) -> Model:
        """A model of any data, refitted if that is due. The settings are those of `fit`."""
        history, last = self.history, self.fits.last(name)
        data = self.space, points, values, errors
        if last and not self.fits.is_due(name, history.count, len(points)):
            return Model(*data, last, settings.get("trend"))
        # Now and then begin afresh, in case the last fit was stuck at a poor mode.
        model = fit(*data, None if self.rng.random() < 0.1 else last, **settings)
        self.fits.record(name, history.count, model.hyperparameters)
        return model

    @property
    def latest_pending(self) -> Array:
        return np.array(self.pending[-MOST_BELIEVED:])

    def proposal(self, point: Array, reason: str, model: Model | None, **memo: Any) -> Proposal:
        self.pending.append(point)
        expected = model.expect(point) if model else None
        return Proposal(point, self.fits.memo() | memo, reason, expected)


def best_points(model: Model | Forest) -> Array:
    return model.points[np.argsort(model.fitted, kind="stable")[:ANCHORS]]


def has_tradeoffs(problem: Problem) -> bool:
    return problem.goals > 1 or problem.constraints > 0 or any(problem.matched)


class Modelled(Strategy):
    """Spreads points out until there is something to learn from, and then asks its model."""

    handles = frozenset(Feature)

    @classmethod
    def suited_to(cls, problem: Problem) -> type[Strategy]:
        from strategies.tradeoffs.strategy import Tradeoffs  # which is built on this class

        return Tradeoffs if has_tradeoffs(problem) else cls

    def __init__(self, problem: Problem, options: Any) -> None:
        super().__init__(problem, options)
        self.history = History(self.space)
        self._fits = Fits()

    @property
    @abstractmethod
    def start_size(self) -> int:
        """How many points to spread out first."""

    @property
    def start_reach(self) -> float:
        """How far from the centre the first points go."""
        return 0.5

    @property
    def has_signal(self) -> bool:
        return self.history.has_signal

    @abstractmethod
    def propose_by_model(self, batch: Batch, count: int) -> list[Proposal]: ...

    def observe(self, outcome: Outcome) -> None:
        self.history.add(outcome)
        self._fits.read(outcome.memo)

    def propose(
        self, count: int, pending: Sequence[Proposal], rng: np.random.Generator
    ) -> list[Proposal]:
        history = self.history
        points = np.reshape([each.point for each in pending], (-1, self.space.dimension))
        running = list(points[np.isfinite(points).all(axis=1)])
        search = Search(self.space, history.tried, running, rng)
        reason, reach = "start", self.start_reach
        if history.count >= self.start_size:
            reason, reach = "explore: no signal yet", 0.5
        started = history.count + len(running) >= self.start_size
        if started and history.count >= min(3, self.start_size) and self.has_signal:
            batch = Batch(history, self._fits.including(pending), search, running.copy())
            try:
                return self.propose_by_model(batch, count)
            except np.linalg.LinAlgError:
                reason = "fallback: no model fits the results"
        spread = spread_out(search, [*history.points[-REMEMBERED:], *running], count, reach)
        return [Proposal(point, reason=reason) for point in spread]
