"""Rows with no trial id: which are new, and which has the campaign seen before?"""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, product
from typing import Any

from orchestrator.journal.snapshot.lazy import at_hand, load_near
from orchestrator.journal.state import CampaignState
from orchestrator.journal.trial import Trial
from orchestrator.sheets.entries import Entry, as_value
from orchestrator.sheets.writing import cell_text, printed_params
from orchestrator.spec.parameter import is_number
from orchestrator.tables.cells import key
from orchestrator.tables.numbers import is_copy, is_rounding


class Matcher:
    """Pairs each row with at most one trial and each trial with at most one row.

    An imported trial's `source` holds the fingerprint of its row, and then the marks by which
    its sheet is known again when it has grown: the file's name and the lowest id in it.
    """

    def __init__(
        self, state: CampaignState, entries: Sequence[Entry], file: str, repeats: bool
    ) -> None:
        self.state, self.spec = state, state.spec
        self.trial_of: dict[int, Trial] = {}  # by row number
        self.as_imported: set[int] = set()  # rows that are just as they were when imported
        load_near(state, [entry.params for entry in entries if entry.params])
        self._free = {trial.id: trial for trial in at_hand(state)}
        first_id = min((entry.trial_id for entry in entries if entry.trial_id), default=None)
        self._marks: list[str | int] = [file, *filter(None, [first_id])]
        self._match_fingerprints(entries)
        self._match_ids(entries)
        if own := [entry for entry in self._unmatched(entries) if not entry.names_a_trial]:
            self._match_values(own)
        # Rows that equal their trials but for these notes, such as a date: perhaps repeats.
        self.lookalikes = {
            entry.number: names
            for entry in entries
            if (names := self._other_notes(entry, self.trial_of.get(entry.number)))
        }
        for number in self.lookalikes if repeats else ():
            del self.trial_of[number]
            self.as_imported.discard(number)

    def _other_notes(self, entry: Entry, trial: Trial | None) -> list[str]:
        """Notes that contradict the record, and do not merely add to it."""
        is_own = not entry.names_a_trial or entry.number in self.as_imported
        if not (trial and is_own and _is_the_same(entry, trial)):
            return []
        notes = {name: key(cell_text(note)) for name, note in (trial.notes or {}).items()}
        return [n for n, text in entry.notes.items() if not _extends(key(text), notes.get(n, ""))]

    def source(self, entry: Entry) -> str:
        return json.dumps([entry.fingerprint, *self._marks])

    def corrections(self, entries: Sequence[Entry]) -> Iterator[tuple[Entry, Trial, list[str]]]:
        """New rows that stand where a row of the same sheet has gone, and what differs in them."""
        known = [trial for trial in self.trial_of.values() if trial.source]
        marks = {*self._marks, *(mark for trial in known for mark in _source(trial)[1:])}
        new = [e for e in self._unmatched(entries) if not e.names_a_trial and e.has_outcome]
        if new and self.trial_of:  # then a trial that is far from any row may be the one
            paired = {trial.id for trial in self.trial_of.values()}
            self._free = {id: t for id, t in self.state.trials.items() if id not in paired}
        gone = [trial for trial in self._free.values() if marks.intersection(_source(trial)[1:])]
        # Only in a sheet that is known by its other rows is a changed parameter not a new trial.
        for left_out in [None, *(self.spec.parameters if self.trial_of and gone else ())]:
            at = _grouped(gone, lambda trial, name=left_out: [self._place(trial.params, name)])
            for entry in self._unmatched(new):
                for trial in self._still_free(at[self._place(entry.params, left_out)]):
                    if self._is_corrected(entry, trial, left_out):
                        self._pair(entry, trial)
                        yield entry, trial, self._differing(entry, trial)
                        break

    def _match_fingerprints(self, entries: Sequence[Entry]) -> None:
        """This finds a row again even if its trial has since been amended."""
        noted = sorted({name for entry in entries for name in entry.notes})

        def keys(fingerprint: str, notes: dict[str, Any] | None) -> list[Hashable]:
            return [(fingerprint, *(cell_text((notes or {}).get(n)) for n in noted)), fingerprint]

        sourced = (trial for trial in self._free.values() if trial.source)
        imported = _grouped(sourced, lambda trial: keys(_source(trial)[0], trial.notes))
        for closeness in (0, 1) if imported else ():  # of equal rows, first by their notes
            for entry in self._unmatched(entries):
                trials = imported[keys(entry.fingerprint, entry.notes)[closeness]]
                if trial := next(self._still_free(trials), None):
                    self._pair(entry, trial)
                    self.as_imported.add(entry.number)

    def _match_ids(self, entries: Sequence[Entry]) -> None:
        """In a table that came with numbers of its own, an id needs its row to bear it out."""
        has_own_numbers = any(e.trial and e.number in self.as_imported for e in entries)
        for entry in self._unmatched(entries):
            trial = self._free.get(entry.trial_id or 0)
            if (
                has_own_numbers
                and entry.trial
                and not self.state.is_named(entry.campaign, entry.trial)
            ):
                entry.is_own_number = not (trial and _shows(entry, trial))
            if entry.names_a_trial and entry.trial_id in self.state.trials:
                self._pair(entry, self.state.trials[entry.trial_id])

    def _match_values(self, entries: list[Entry]) -> None:
        """Trials are looked up by result too, since one point may have thousands of repeats."""

        def keys(trial: Trial) -> Iterator[Hashable]:
            places = {
                self._place(trial.params),
                self._place(printed_params(self.spec, trial.params)),
            }
            unfinished = [None] * (trial.state != "completed")
            return product(places, [*_coarse(trial.results), *unfinished])

        at = _grouped(self._free.values(), keys)
        for fits in (_is_the_same, _adds_to):
            for entry in self._unmatched(entries):
                wanted = product([self._place(entry.params)], [*_coarse(entry.results), None])
                for trial in chain.from_iterable(self._still_free(at[each]) for each in wanted):
                    if fits(entry, trial) and not self._differing(entry, trial):
                        self._pair(entry, trial)
                        break

    def _place(self, params: dict[str, Any], left_out: str | None = None) -> Hashable:
        return _coarse({n: params.get(n) for n in self.spec.parameters if n != left_out})

    def _is_corrected(self, entry: Entry, trial: Trial, parameter: str | None) -> bool:
        """Whether they differ in one parameter alone, or else only in their outcome."""
        differing = self._differing(entry, trial)
        if parameter:
            return differing == [parameter] and bool(entry.results)
        return self.spec.parameters.keys().isdisjoint(differing)

    def _differing(self, entry: Entry, trial: Trial) -> list[str]:
        recorded, given = trial.params | trial.results, entry.params | entry.results
        return [n for n in given if n in recorded and not agrees(given[n], recorded[n])]

    def _pair(self, entry: Entry, trial: Trial) -> None:
        self.trial_of[entry.number] = trial
        self._free.pop(trial.id, None)

    def _unmatched(self, entries: Sequence[Entry]) -> list[Entry]:
        return [entry for entry in entries if entry.number not in self.trial_of]

    def _still_free(self, trials: deque[Trial]) -> Iterator[Trial]:
        while trials and trials[0].id not in self._free:
            trials.popleft()
        return (trial for trial in trials if trial.id in self._free)


def agrees(read: Any, recorded: Any, is_near: Callable[[Decimal, float], bool] = is_copy) -> bool:
    if isinstance(read, Decimal) and is_number(recorded):
        return is_near(read, recorded)
    return bool(read == recorded)


def _coarse(values: dict[str, Any]) -> tuple[tuple[str, Any], ...]:
    """Rounded so far that a copy with fewer digits gives the same."""
    plain = ((name, as_value(value)) for name, value in values.items())
    return tuple((name, f"{value:.4g}" if is_number(value) else value) for name, value in plain)


def _shows(entry: Entry, trial: Trial) -> bool:
    """Whether a row has a trial's parameters, to as many digits as it displays."""
    return all(agrees(read, trial.params.get(n), is_rounding) for n, read in entry.params.items())


def _is_the_same(entry: Entry, trial: Trial) -> bool:
    if entry.error:
        return trial.state in ("failed", "withdrawn") and trial.error is not None
    return bool(entry.results) and entry.results.keys() <= trial.results.keys()


def _extends(text: str, earlier: str) -> bool:
    """`cloudy, then clear` extends `cloudy`, but day `12` does not extend day `1`."""
    return text.startswith(earlier) and not (earlier and text[len(earlier) :][:1].isalnum())


def _adds_to(entry: Entry, trial: Trial) -> bool:
    """Whether a row brings results that a trial was waiting for, or more of those that it has."""
    if trial.is_open:
        return trial.origin != "dispatched"
    has_in_common = not entry.results.keys().isdisjoint(trial.results)
    return trial.state == "completed" and has_in_common and not entry.error


def _source(trial: Trial) -> list[Any]:
    return json.loads(trial.source) if trial.source else []


def _grouped(
    trials: Iterable[Trial], keys: Callable[..., Iterable[Hashable]]
) -> defaultdict[Hashable, deque[Trial]]:
    groups: defaultdict[Hashable, deque[Trial]] = defaultdict(deque)
    for trial in trials:
        for each in keys(trial):
            groups[each].append(trial)
    return groups
