"""What the journal's records add up to. Live running and recovery both go through `apply`."""

from bisect import insort
from collections import Counter, deque
from dataclasses import dataclass
from datetime import datetime
from numbers import Integral
from operator import attrgetter
from typing import Any, cast
from zlib import crc32

from orchestrator.errors import CampaignError, shown
from orchestrator.journal import records
from orchestrator.journal.summary import Run, Stop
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
    spec: Spec  # the settings in force, without credentials

    def __init__(self) -> None:
        self.last_record = 0
        self.revision = 0  # rises when the past changes, and whatever was derived from it is stale
        self.id = ""
        self.former_ids: dict[str, int] = {}  # its originals, and the trials that they share
        self.name = ""
        self.created = ""
        self.seed = 0
        self.settings: dict[str, Any] = {}
        self.file: str | None = None  # the campaign file, relative to the campaign's folder
        self.options: dict[str, dict[str, Any]] = {}  # each author's resolved options

        self.trials: dict[int, Trial] = {}
        self.open: dict[int, Trial] = {}
        self.at_point: dict[Point, list[Trial]] = {}  # all but withdrawn and minibatch trials
        self.waiting: dict[int, list[Duplicate]] = {}  # by the open trial that will answer them
        self.finished: list[Trial | Duplicate] = []  # in commit order
        self.counts: Counter[State] = Counter()
        self.spent = 0
        self.cost = 0.0  # of the trials in `spent`
        self.costs: list[float] = []  # of the latest of them
        self.durations: deque[float] = deque(maxlen=RECENT_DURATIONS)

        self.proposals = 0
        self.duplicates_in_a_row = 0
        self.last_proposed: Trial | None = None
        self.plates = 0  # how many batches have been asked for by hand
        self.has_typed = False  # some result was typed, or is a bound, or came before the rest
        self.batch_start = 1  # under `synchronous`: the first id of the latest batch,
        self.batch_ends: list[int] = []  # and how much of `finished` came before each batch

        self.elapsed = 0.0  # seconds of running, over the campaign's life
        self.run: Run = {}
        self.stop: Stop | None = None  # asked of that run

    def apply(self, record: records.Record, number: int, time: str) -> None:
        self.last_record = number
        match record:
            case records.Proposed():
                self.duplicates_in_a_row = 0
                trial = self.last_proposed = self._new_trial(**vars(record))
                if trial.origin == "asked":
                    trial.started = time
                self.plates = record.plate or self.plates
            case records.Started():
                trial = self._touch(record.id)
                self._move(trial, "running")
                trial.started, trial.worker, trial.curve = time, record.worker, None
                trial.verdict = trial.foretold = None
                trial.attempt, trial.job = trial.attempt + 1, None
            case records.JobSeen():
                trial = self._touch(record.id)
                trial.job, trial.started = record.shown, record.began or trial.started
            case records.Ended():
                self._end(record, time)
            case records.Reported():
                trial = self._touch(record.id)
                trial.curve = [*(trial.curve or ()), *record.reports]
            case records.Judged():
                trial = self._touch(record.id)
                decision = "goes on" if record.goes_on else "stopped"
                trial.verdict = f"{decision} at step {record.step:g}: {record.reason}"
                trial.foretold = record.foretold
            case records.Duplicate():
                self._repeat(record)
            case records.Imported():
                self._import(record, time)
            case records.Measured():
                self._charge(trial := self._measure(record))
                self.has_typed |= trial.is_open and bool(record.results)
            case records.Amended():
                trial = self._measure(record)
                trial.error = record.error
                self.has_typed |= bool(trial.as_typed)
                self._move(trial, record.state)
            case records.Withdrawn():
                trial = self._touch(record.id)
                self.revision += not trial.is_open
                trial.error, trial.ended = record.reason or trial.error, trial.ended or time
                self._move(trial, "withdrawn")
            case records.Lost():
                trial = self._touch(record.id)
                self._move(trial, "pending")
                trial.losses_charged += record.charged
            case records.Batch():
                self.batch_ends.append(len(self.finished))
                self.batch_start = len(self.trials) + 1
            case records.Resolved():
                self.options.setdefault(record.author, record.options)
            case records.Created():
                self.id, self.name, self.seed = record.id, record.name, record.seed
                self.created = time
            case records.Forked():
                self.former_ids[self.id] = len(self.trials)
                self.id, self.name = record.id, record.name
            case records.Configured():
                self._configure(record)
            case records.RunStarted():
                self.run, self.stop = cast(Run, {"started": time, **vars(record)}), None
            case records.RunUpdated():
                self.elapsed, self.run["workers"] = record.elapsed, record.workers
                if record.ended:
                    self.run["ended"], self.run["cause"] = record.ended, record.cause
                    self.run["ending"], self.run["error"] = record.ending, record.error
            case records.StopRequested():
                self.stop = "now" if record.now or self.stop == "now" else "soon"
            case _:
                raise NotImplementedError(record.kind)

    def is_named(self, campaign: str, trial: str) -> bool:
        """Whether a row that was written for this campaign and trial is about one of ours."""
        shared = self.former_ids.get(campaign, 0)
        return campaign == self.id or (trial.isdecimal() and 0 < int(trial) <= shared)

    def trial(self, trial_id: int) -> Trial:
        """The trial that a user names."""
        if not isinstance(trial_id, Integral):
            raise CampaignError(f"{shown(trial_id)} is not an id. Give trial.id, such as 3.")
        if trial_id not in self.trials:
            known = f"Ids run from 1 to {len(self.trials)}" if self.trials else "Ask for one first"
            raise CampaignError(f"Campaign {self.name} has no trial {shown(trial_id)}. {known}.")
        return self.trials[trial_id]

    @property
    def has_trials(self) -> bool:
        return self.proposals > 0

    def points_run(self) -> list[dict[str, Any]]:
        return [trial.params for trial in self.trials.values() if trial.state != "withdrawn"]

    def _configure(self, record: records.Configured) -> None:
        before = set(self.spec.parameters if self.has_trials else ())
        self.settings, self.file = record.settings, record.file
        self.spec = spec = Spec.model_validate(record.settings).after(self)
        if self.spec.seed is not None:
            self.seed = self.spec.seed
        self.revision += 1
        self.at_point = {}
        added = [name for name in spec.parameters if name not in before]
        removed = sorted(before - {*spec.parameters, *spec.carried_names})
        assumed = {
            n: spec.read(n, p.previously)
            for n, p in spec.parameters.items()
            if p.previously is not None
        }
        for trial in self.trials.values():
            if trial.regroup(spec.recorded_values(trial.others, added) if added else {}, removed):
                trial.changed = self.last_record
            for name, value in assumed.items():
                self._assume(trial, name, value)
            if spec.fit and (results := spec.scored(trial.results, trial.notes)) != trial.results:
                trial.results, trial.changed = results, self.last_record
            self._charge(trial)
            self._index(trial)

    def _assume(self, trial: Trial, name: str, value: Any) -> None:
        """Fill in a parameter added since a trial, or correct what was filled in before."""
        recorded, assumed = trial.params.get(name), trial.assumed or {}
        is_unstated = recorded == assumed.get(name) or recorded is None
        if is_unstated and recorded != value and self.spec.is_active(name, trial.params):
            trial.params[name], trial.assumed = value, assumed | {name: value}
            trial.changed = self.last_record

    def _repeat(self, record: records.Duplicate) -> None:
        self.proposals += 1
        self.duplicates_in_a_row += 1
        of = record.of
        duplicate = Duplicate(self.trials[of], self.proposals, record.memo, record.author)
        (self.waiting.setdefault(of, []) if of in self.open else self.finished).append(duplicate)

    def _import(self, record: records.Imported, time: str) -> None:
        trial = self._new_trial(params=record.params, origin="imported", source=record.source)
        trial.started, trial.is_typed = time, record.typed
        self.has_typed |= record.typed
        self._measure(records.Measured(trial.id, record.results, record.notes))
        if record.state:
            trial.error, trial.ended = record.error, time
            self._move(trial, record.state)

    def _measure(self, record: records.Measured | records.Ended | records.Amended) -> Trial:
        trial, params = self._touch(record.id), record.params
        trial.results |= record.results or {}
        if record.notes:
            trial.notes = (trial.notes or {}) | record.notes
        trial.results = self.spec.scored(trial.results, trial.notes)
        if params is not None and params != trial.params:
            self._unindex(trial)
            proposed = trial.proposed or trial.params
            is_own = trial.origin != "imported" and proposed != params
            trial.params, trial.proposed = params, proposed if is_own else None
            trial.is_moved = True
            self._index(trial)
        if not trial.is_open:
            self.revision += 1
        return trial

    def _end(self, record: records.Ended, time: str) -> None:
        trial = self._measure(record)
        trial.error, trial.seconds, trial.is_lost = record.error, record.seconds, record.lost
        trial.started, trial.ended = record.started or trial.started, record.ended or time
        trial.is_typed = record.typed
        self.has_typed |= record.typed
        self._move(trial, record.state)
        if record.seconds is not None:
            self.durations.append(record.seconds)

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
        if trial.job and state != "running":
            trial.job = {"id": trial.job["id"]}
        self._charge(trial)
        if was == "withdrawn":
            self._index(trial)
        if not trial.is_open and trial.id in self.open:
            del self.open[trial.id]
            trial.place = len(self.finished)
            self.finished.extend([trial, *self.waiting.pop(trial.id, ())])

    def _charge(self, trial: Trial) -> None:
        """Bring a trial's cost, and the campaign's, up to date."""
        before, trial.cost = trial.cost, self._cost_of(trial)
        if trial.cost != before and trial.origin != "imported":
            self.cost += (trial.cost or 0.0) - (before or 0.0)
            if trial.cost is not None:
                self.costs = [*self.costs[1 - RECENT_DURATIONS :], trial.cost]

    def _cost_of(self, trial: Trial) -> float | None:
        if not self.spec.cost or trial.state not in SPENT_STATES:
            return None
        seconds, step = trial.seconds, trial.curve[-1]["step"] if trial.curve else None
        if seconds is None and trial.origin == "asked" and trial.started and trial.ended:
            began, ended = map(datetime.fromisoformat, (trial.started, trial.ended))
            seconds = (ended - began).total_seconds()
        if step is None and trial.state == "completed" and self.spec.early_stopping:
            step = self.spec.early_stopping.max_step
        return self.spec.pricing.of(trial.params, trial.results, seconds, step)

    def is_final(self, trial: Trial) -> bool:
        """Whether its results are the real thing: completed, on all examples, at full fidelity."""
        is_whole = trial.state == "completed" and trial.batch is None
        return is_whole and self.spec.is_full(trial.params)

    def point_claimed(self, trial: Trial) -> Point | None:
        claims_one = trial.state != "withdrawn" and trial.batch is None
        return self.spec.point(trial.params) if claims_one else None

    def _index(self, trial: Trial) -> None:
        if (point := self.point_claimed(trial)) is not None:
            insort(self.at_point.setdefault(point, []), trial, key=attrgetter("id"))

    def _unindex(self, trial: Trial) -> None:
        if (point := self.point_claimed(trial)) is not None and (
            others := [each for each in self.at_point.pop(point) if each is not trial]
        ):
            self.at_point[point] = others
