"""Results as a model should take them. The record itself is never touched.

That is: from a typical batch and context, beyond their bounds, without slips, and predicted where
they are still missing. With none of these troubles, nothing is fitted and nothing changes.
"""

from collections import Counter
from functools import cached_property
from statistics import median, stdev
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from orchestrator.journal.state import CampaignState
from orchestrator.journal.trial import Trial
from orchestrator.spec.readings import side_of
from strategies.space.parameters import Array
from strategies.surrogate.bench.slips import FEWEST, suspects

if TYPE_CHECKING:
    from strategies.surrogate.bench.troubles import Mended, Slip

MOST_MENDED = 1_600  # the latest trials: four plates of 384
MOST_SCREENED = 200  # for a quick look, and in a longer campaign that declares no trouble
MOST_WORDS = 30  # of one column of the context
SMALLEST_BATCH = 4  # with fewer readings, an offset cannot be told from noise

type Batch = int | str  # the number of a plate, or what a sheet of your own calls it


class Mending:
    """Of one moment. Each result is fitted when it is first needed."""

    def __init__(self, state: CampaignState, most: int = MOST_MENDED) -> None:
        self.spec = spec = state.spec
        last = len(state.trials)
        is_declared = spec.plate or spec.controls or spec.context or spec.optional
        is_apt = state.has_typed or is_declared
        most = MOST_SCREENED if last > most and not is_declared else most
        latest = (state.trials[id] for id in range(max(last - most, 0) + 1, last + 1) if is_apt)
        trials = [t for t in latest if t.state in ("completed", "pending") and t.batch is None]
        trials = [t for t in trials if not t.results.keys().isdisjoint(spec.scoring.needed)]
        points = (
            spec.space.encode([trial.params for trial in trials]) if trials else np.empty((0, 0))
        )
        placed = np.flatnonzero(np.isfinite(points).all(axis=1))
        self.trials, self._points = [trials[row] for row in placed], points[placed]
        self._fitted: dict[str, Mended | None] = {}

    @property
    def unfinished(self) -> list[Trial]:
        """Pending trials that have some of their results, and can teach already."""
        return [trial for trial in self.trials if trial.is_open]

    @cached_property
    def changes(self) -> dict[int, dict[str, float]]:
        """By trial: what a strategy is told in place of the record, with `_se` for a guess."""
        changes: dict[int, dict[str, float]] = {}
        for name in self.spec.scoring.needed:
            values, fitted = self._values(name), self._fit(name)
            usual = np.nanmean(values) if np.isfinite(values).any() else np.nan
            usual = (
                np.nan_to_num(usual) if name in (goal.name for goal in self.spec.goals) else usual
            )
            taken = fitted.values if fitted else np.where(np.isnan(values), usual, values)
            for row in np.flatnonzero((taken != values) & np.isfinite(taken)):
                doubt = {f"{name}_se": fitted.doubts[row]} if fitted and fitted.doubts[row] else {}
                changes.setdefault(self.trials[row].id, {}).update(
                    {name: float(taken[row])} | doubt
                )
        return changes

    def readings(self, name: str) -> dict[int, float]:
        """By trial: what a prediction learns in place of the record. NaN for a suspected slip."""
        if not (fitted := self._fit(name)):
            return {}
        taken = np.where(np.isnan(self._values(name)), np.nan, fitted.values)
        taken[list(fitted.slips)] = np.nan
        return {trial.id: float(value) for trial, value in zip(self.trials, taken, strict=True)}

    @property
    def slips(self) -> list[tuple[Trial, str, Slip]]:
        fits = {name: self._fit(name) for name in self.spec.scoring.needed}
        return [
            (self.trials[row], name, slip)
            for name, fitted in fits.items()
            for row, slip in (fitted.slips.items() if fitted else ())
        ]

    def offsets(self, name: str) -> dict[Batch, float]:
        """Of the batches that read low or high."""
        fitted = None if self.spec.labels_of(name) else self._fit(name)
        pairs = zip(self.batches, fitted.offsets.tolist(), strict=True) if fitted else ()
        return {batch: offset for batch, offset in pairs if offset}

    def noise(self, name: str) -> float:
        """The deviation of a reading, in its own units."""
        fitted = self._fit(name)
        return fitted.noise if fitted else 0.0

    def has_suspects(self) -> bool:
        """A quick look, with no model."""
        names = self.spec.scoring.needed if self.trials else ()
        return any(suspects(self._points, self._values(name)).any() for name in names)

    def effect(self, name: str, context: dict[str, Any]) -> float:
        """What this context adds to a result, over a typical one."""
        fitted = self._fit(name)
        return float(self._terms([context])[0] @ fitted.slopes) if fitted else 0.0

    def batch_of(self, trial: Trial) -> Batch | None:
        if not (self.spec.plate or self.spec.controls):
            return None
        return trial.plate or str((trial.notes or {}).get("batch", "")) or None

    @cached_property
    def batches(self) -> dict[Batch, int]:
        sizes = Counter(map(self.batch_of, self.trials))
        large = [batch for batch, size in sizes.items() if batch and size >= SMALLEST_BATCH]
        return {batch: number for number, batch in enumerate(large)}

    def _values(self, name: str) -> Array:
        return np.array([trial.results.get(name, np.nan) for trial in self.trials], dtype=float)

    def _fit(self, name: str) -> Mended | None:
        if name not in self._fitted:
            self._fitted[name] = self._mended(name)
        return self._fitted[name]

    def _mended(self, name: str) -> Mended | None:
        from strategies.surrogate.bench.troubles import Troubles, mend

        spec, values, trials = self.spec, self._values(name), self.trials
        known = values[np.isfinite(values)]
        if len(known) < SMALLEST_BATCH or not 0 < np.ptp(known / 2) < 1e100:
            return None
        is_number = not spec.labels_of(name)
        batches = [
            self.batches.get(self.batch_of(t) or "", -1) if is_number else -1 for t in trials
        ]
        is_bench = bool(spec.plate or spec.controls)
        floor, ceiling = spec.limits_of(name)
        troubles = Troubles(
            np.array(batches),
            self._terms(
                [trial.others for trial in trials] if spec.context else [{}] * len(trials)
            ),
            np.array([side_of(trial.as_typed.get(name, "")) for trial in trials], dtype=float),
            np.array([is_number and (trial.is_typed or is_bench) for trial in trials]),
            max(floor, 0) if known.min() >= 0 else floor,
            ceiling,
            (name in spec.maximize) - (name in spec.minimize),
        )
        may_slip = troubles.may_slip.any() and len(known) >= FEWEST
        has_gaps = len(known) < len(values) or troubles.sides.any()
        if not (may_slip or has_gaps or len(self.batches) > 1 or spec.context):
            return None
        return mend(spec.space, self._points, values, troubles)

    def _terms(self, contexts: list[dict[str, Any]]) -> Array:
        """A slope and a curve for each number, and a step for each word but the commonest.

        All are 0 for the typical value, which is taken where none was told.
        """
        columns: list[Any] = []
        for name in self.spec.context:
            known = [value for t in self.trials if (value := t.others.get(name)) is not None]
            given = [each.get(name) for each in contexts]
            if not all(isinstance(value, float) for value in known):
                words = Counter(str(value).casefold() for value in known).most_common(MOST_WORDS)
                columns += [[str(v).casefold() == word for v in given] for word, _ in words[1:]]
            elif len(set(known)) > 1:
                typical, spread = median(known), stdev(known)
                scores = [(v - typical) / spread if isinstance(v, float) else 0.0 for v in given]
                columns += [scores, np.square(scores) / 2][: 1 + (len(set(known)) >= FEWEST)]
        return np.array(columns, dtype=float).reshape(len(columns), len(contexts)).T


_LATEST: WeakKeyDictionary[CampaignState, tuple[object, Mending]] = WeakKeyDictionary()


def mending_of(state: CampaignState) -> Mending:
    """The same object until a result arrives or the past changes."""
    partial = [(trial.id, trial.changed) for trial in state.open.values() if trial.results]
    moment = (state.revision, len(state.finished), partial)
    if state not in _LATEST or _LATEST[state][0] != moment:
        _LATEST[state] = moment, Mending(state)
    return _LATEST[state][1]
