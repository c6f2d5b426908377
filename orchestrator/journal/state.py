"""What the journal's records add up to. Live running and recovery both go through `apply`."""

from collections import Counter, deque
from dataclasses import dataclass
from numbers import Integral
from typing import Any
from zlib import crc32

from orchestrator.errors import CampaignError, shown
from orchestrator.journal.storage import Record
from orchestrator.journal.trial import SPENT_STATES, State, Trial
from orchestrator.spec.model import Point, Spec

RECENT_DURATIONS = 101


@dataclass(slots=True)
class Duplicate:
    """A proposal of a point that already had a trial, which answers it at no cost."""

    of: Trial
    number: int
    memo: dict[str, Any] | None
    author: str


class CampaignState:
    """A record of kind K is applied by the method `_K`, whose keywords are the record's body."""

    spec: Spec  # the settings in force, without credentials

    def __init__(self) -> None:
        self.last_record = 0
        self.revision = 0  # rises when the past changes, and whatever was derived from it is stale
        self.id = ""
        self.name = ""
        self.created = ""
        self.seed = 0
        self.settings: dict[str, Any] = {}
        self.file: str | None = None  # the campaign file, relative to the campaign's folder
        self.options: dict[str, dict[str, Any]] = {}  # each author's resolved options

        self.trials: dict[int, Trial] = {}
        self._assumed: dict[tuple[int, str], Any] = {}  # from `previously`, by trial and name
        self.open: dict[int, Trial] = {}
        self.at_point: dict[Point, list[Trial]] = {}  # all but withdrawn and minibatch trials
        self.waiting: dict[int, list[Duplicate]] = {}  # by the open trial that will answer them
        self.finished: list[Trial | Duplicate] = []  # in commit order
        self.counts: Counter[State] = Counter()
        self.spent = 0
        self.durations: deque[float] = deque(maxlen=RECENT_DURATIONS)

        self.proposals = 0
        self.duplicates_in_a_row = 0
        self.last_proposed: Trial | None = None
        self.batch_start = 1  # under `synchronous`: the first id of the latest batch,
        self.batch_ends: list[int] = []  # and how much of `finished` came before each batch

        self.elapsed = 0.0  # seconds of running, over the campaign's life
        self.run: dict[str, Any] = {}  # the latest run
        self.stop: str | None = None  # asked of that run: "soon" or "now"

    def apply(self, record: Record) -> None:
        self.last_record = record.number
        getattr(self, f"_{record.kind}")(record.time, **record.body)

    def trial(self, trial_id: int) -> Trial:
        """The trial that a user names."""
        if not isinstance(trial_id, Integral):
            raise CampaignError(f"{shown(trial_id)} is not an id. Give trial.id, such as 3.")
        if trial_id not in self.trials:
            known = f"Ids run from 1 to {len(self.trials)}" if self.trials else "Ask for one first"
            raise CampaignError(f"Campaign {self.name} has no trial {shown(trial_id)}. {known}.")
        return self.trials[trial_id]

    def _created(self, time: str, id: str, name: str, seed: int) -> None:
        self.id, self.name, self.seed, self.created = id, name, seed, time

    def _configured(self, time: str, settings: dict[str, Any], file: str | None) -> None:
        self.settings, self.file, self.spec = settings, file, Spec.model_validate(settings)
        if self.spec.seed is not None:
            self.seed = self.spec.seed
        self.revision += 1
        self.at_point = {}
        added = {
            n: p.read(p.previously)
            for n, p in self.spec.parameters.items()
            if p.previously is not None
        }
        for trial in self.trials.values():
            for name, value in added.items():
                self._assume(trial, name, value)
            self._index(trial)

    def _assume(self, trial: Trial, name: str, value: Any) -> None:
        """Fill in a parameter added since a trial, or correct what was filled in before."""
        recorded = trial.params.get(name)
        is_unstated = recorded == self._assumed.get((trial.id, name)) or recorded is None
        if is_unstated and recorded != value and self.spec.is_active(name, trial.params):
            trial.params[name] = self._assumed[trial.id, name] = value
            trial.changed = self.last_record

    def _resolved(self, time: str, author: str, options: dict[str, Any]) -> None:
        self.options.setdefault(author, options)

    def _batch(self, time: str) -> None:
        """A synchronous batch begins: only now may a strategy see what ended since the last."""
        self.batch_ends.append(len(self.finished))
        self.batch_start = len(self.trials) + 1

    def _proposed(self, time: str, **fields: Any) -> None:
        self.duplicates_in_a_row = 0
        trial = self.last_proposed = self._new_trial(**fields)
        if trial.origin == "asked":
            trial.started = time

    def _duplicate(self, time: str, of: int, author: str, memo: Any = None) -> None:
        self.proposals += 1
        self.duplicates_in_a_row += 1
        duplicate = Duplicate(self.trials[of], self.proposals, memo, author)
        (self.waiting.setdefault(of, []) if of in self.open else self.finished).append(duplicate)

    def _imported(self, time: str, params: Any, source: str | None = None, **ending: Any) -> None:
        trial = self._new_trial(params=params, origin="imported", source=source)
        trial.started = time
        (self._ended if "state" in ending else self._measured)(time, trial.id, **ending)

    def _started(self, time: str, id: int, worker: str) -> None:
        trial = self._touch(id)
        self._move(trial, "running")
        trial.started, trial.worker, trial.curve = time, worker, None
        trial.attempt += 1

    def _reported(self, time: str, id: int, reports: list[dict[str, float]]) -> None:
        trial = self._touch(id)
        trial.curve = [*(trial.curve or ()), *reports]

    def _lost(self, time: str, id: int, reason: str, charged: bool) -> None:
        """An attempt was cut short from outside. The trial waits to be run again."""
        trial = self._touch(id)
        self._move(trial, "pending")
        trial.losses_charged += charged

    def _measured(
        self, time: str, id: int, results: Any = None, notes: Any = None, params: Any = None
    ) -> None:
        """Some of a trial's results arrived, before or after those that complete it."""
        trial = self._touch(id)
        trial.results |= results or {}
        if notes:
            trial.notes = (trial.notes or {}) | notes
        if params is not None and params != trial.params:
            self._unindex(trial)
            proposed = trial.proposed or trial.params
            is_own = trial.origin != "imported" and proposed != params
            trial.params, trial.proposed = params, proposed if is_own else None
            self._index(trial)
        if not trial.is_open:
            self.revision += 1

    def _ended(
        self,
        time: str,
        id: int,
        state: State,
        error: str | None = None,
        seconds: float | None = None,
        started: str | None = None,
        ended: str | None = None,
        lost: bool = False,
        **measured: Any,
    ) -> None:
        self._measured(time, id, **measured)
        trial = self.trials[id]
        trial.error, trial.seconds, trial.is_lost = error, seconds, lost
        trial.started, trial.ended = started or trial.started, ended or time
        self._move(trial, state)
        if seconds is not None:
            self.durations.append(seconds)

    def _amended(
        self, time: str, id: int, state: State, error: str | None = None, **measured: Any
    ) -> None:
        self._measured(time, id, **measured)
        self.trials[id].error = error
        self._move(self.trials[id], state)

    def _withdrawn(self, time: str, id: int, reason: str | None = None) -> None:
        trial = self._touch(id)
        self.revision += not trial.is_open
        trial.error, trial.ended = reason or trial.error, trial.ended or time
        self._move(trial, "withdrawn")

    def _run_started(self, time: str, **details: Any) -> None:
        self.run, self.stop = {"started": time, **details}, None

    def _run_updated(self, time: str, elapsed: float, **details: Any) -> None:
        self.elapsed = elapsed
        self.run |= details

    def _stop_requested(self, time: str, now: bool) -> None:
        self.stop = "now" if now or self.stop == "now" else "soon"

    def _new_trial(self, **fields: Any) -> Trial:
        self.proposals += 1
        id = len(self.trials) + 1
        seed = crc32(f"{self.seed}:{id}".encode()) >> 1  # 31 bits suit every library
        trial = Trial(id, "pending", seed=seed, number=self.proposals, **fields)
        trial.changed = self.last_record
        self.trials[id] = self.open[id] = trial
        self.counts["pending"] += 1
        self._index(trial)
        return trial

    def _touch(self, id: int) -> Trial:
        self.trials[id].changed = self.last_record
        return self.trials[id]

    def _move(self, trial: Trial, state: State) -> None:
        was = trial.state
        self.counts[was] -= 1
        self.counts[state] += 1
        if trial.origin != "imported":
            self.spent += (state in SPENT_STATES) - (was in SPENT_STATES)
        if state == "withdrawn":
            self._unindex(trial)
        trial.state = state
        if was == "withdrawn":
            self._index(trial)
        if not trial.is_open and trial.id in self.open:
            del self.open[trial.id]
            self.finished += [trial, *self.waiting.pop(trial.id, ())]

    def _index(self, trial: Trial) -> None:
        if _claims_its_point(trial):
            self.at_point.setdefault(self.spec.point(trial.params), []).append(trial)

    def _unindex(self, trial: Trial) -> None:
        if _claims_its_point(trial):
            point = self.spec.point(trial.params)
            if others := [each for each in self.at_point.pop(point) if each is not trial]:
                self.at_point[point] = others


def _claims_its_point(trial: Trial) -> bool:
    return trial.state != "withdrawn" and trial.batch is None
