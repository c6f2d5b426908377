"""Stand-ins for the state's long collections, which fetch a trial when it is first wanted."""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any
from zlib import crc32

import numpy as np

from orchestrator.journal.state import CampaignState, Duplicate
from orchestrator.journal.trial import Trial
from orchestrator.spec.model import Point, Spec

NEAR = 2e-3  # of a value: more than rounding it to four digits can move it
MOST_LOOKUPS = 100

type Entry = Trial | Duplicate


class LazyDict[Key, Value](dict[Key, Value]):
    """A dict in which `fetch` fills in a key before its use, and `fill` all before a listing."""

    def fetch(self, key: Any) -> None:
        raise NotImplementedError

    def fill(self) -> None:
        raise NotImplementedError


def _fetching(name: str) -> Callable[..., Any]:
    def method(self: LazyDict[Any, Any], key: Any, *default: Any) -> Any:
        self.fetch(key)
        return getattr(dict, name)(self, key, *default)

    return method


def _filling(name: str) -> Callable[..., Any]:
    def method(self: LazyDict[Any, Any]) -> Any:
        self.fill()
        return getattr(dict, name)(self)

    return method


for _name in ("__getitem__", "__contains__", "get", "pop", "setdefault"):
    setattr(LazyDict, _name, _fetching(_name))
for _name in ("__iter__", "__reversed__", "__len__", "keys", "values", "items", "copy"):
    setattr(LazyDict, _name, _filling(_name))


class Trials(LazyDict[int, Trial]):
    """`leads` holds the `lead` of each stored trial, by id - 1."""

    def __init__(self, leads: array[float], read: Callable[[list[int]], list[Trial]]) -> None:
        self._stored = self._length = len(leads)
        self._leads = np.array(leads)
        self._read, self._is_full = read, False

    def __len__(self) -> int:
        return self._length

    def __setitem__(self, id: int, trial: Trial) -> None:
        self._length = max(self._length, id)
        super().__setitem__(id, trial)

    def fetch(self, key: Any) -> None:
        if not dict.__contains__(self, key) and isinstance(key, int | np.integer):
            self.fetch_all([int(key)])

    def fetch_all(self, ids: Iterable[int]) -> None:
        if wanted := [i for i in ids if 0 < i <= self._stored and not dict.__contains__(self, i)]:
            self.update((trial.id, trial) for trial in self._read(wanted))

    def fetch_near(self, value: float) -> None:
        is_far = np.abs(self._leads - value) > NEAR * abs(value)
        is_far |= np.isnan(value) & ~np.isnan(self._leads)
        self.fetch_all((np.flatnonzero(~is_far) + 1).tolist())

    def fill(self) -> None:
        if not self._is_full:
            self.fetch_all(range(1, self._stored + 1))
            in_order = sorted(dict.items(self))
            self.clear()
            self.update(in_order)
            self._is_full = True


class AtPoint(LazyDict[Point, list[Trial]]):
    """`digests` holds that of each stored trial's point, by id - 1; 0 if it claims none."""

    def __init__(self, state: CampaignState, digests: array[int]) -> None:
        self._state, self._digests = state, np.array(digests)
        self._fetched: set[Point] = set()
        self._is_full = False

    def fetch(self, key: Point) -> None:
        if not (self._is_full or key in self._fetched):
            self._fetched.add(key)
            ids = (np.flatnonzero(self._digests == digest(key)) + 1).tolist()
            trials = map(self._state.trials.__getitem__, ids)
            if found := [each for each in trials if self._state.point_claimed(each) == key]:
                self[key] = found

    def fill(self) -> None:
        if not self._is_full:
            self._is_full = True
            self.clear()
            for trial in self._state.trials.values():
                if (point := self._state.point_claimed(trial)) is not None:
                    self.setdefault(point, []).append(trial)


class Finished(Sequence[Entry]):
    """Each stored entry is known by its key, and `read` gives the entries of some keys."""

    def __init__(self, keys: array[int], read: Callable[[Sequence[int]], list[Entry]]) -> None:
        self._keys, self._read = keys, read
        self._later: list[Entry] = []
        self.append, self.extend = self._later.append, self._later.extend

    def __len__(self) -> int:
        return len(self._keys) + len(self._later)

    def __iter__(self) -> Iterator[Entry]:
        return iter(self[:])

    def __getitem__(self, where: Any) -> Any:
        places = range(len(self))[where]
        return self.at([places])[0] if isinstance(places, int) else self.at(places)

    def at(self, places: Sequence[int]) -> list[Entry]:
        stored = len(self._keys)
        read = iter(self._read([self._keys[place] for place in places if place < stored]))
        return [next(read) if place < stored else self._later[place - stored] for place in places]


def digest(point: Point | None) -> int:
    """Equal points have equal digests, in any process: 1 is 1.0, and -0.0 is 0.0."""
    if point is None:
        return 0
    return crc32(repr([v + 0.0 if isinstance(v, int | float) else v for v in point]).encode()) or 1


def leading_name(spec: Spec) -> str:
    """The parameter that tells points apart best."""
    return max(spec.space.parameters, key=lambda each: each.levels or math.inf).name


def lead(name: str, params: Mapping[str, Any]) -> float:
    """One number by which to find points that are nearly equal; NaN if there is none."""
    try:
        return float(params[name])
    except KeyError, TypeError, ValueError:
        return math.nan


def at_hand(state: CampaignState) -> list[Trial]:
    """The trials that are loaded, by id: among them, all that have changed since the snapshot."""
    return [trial for _, trial in sorted(dict.items(state.trials))]


def load_near(state: CampaignState, points: Sequence[Mapping[str, Any]]) -> None:
    """Load every trial that is, or once was, at one of these points to four digits."""
    if isinstance(state.trials, Trials):
        if len(points) > MOST_LOOKUPS:
            state.trials.fill()
            return
        for params in points:
            state.trials.fetch_near(lead(leading_name(state.spec), params))
