"""What a campaign has taken from related ones. It is journalled, so the sources may go."""

from collections.abc import Sequence
from os import PathLike, fspath
from typing import Any

import numpy as np

from orchestrator.errors import shown
from orchestrator.spec.fields import Section
from strategies.base import Lesson
from strategies.space.cube import INACTIVE, Space
from strategies.space.parameters import Labels

MOST_SOURCES = 100


class LessonSpec(Section):
    """A related campaign. It has only a name until `orchestrator.learning` has read it."""

    name: str
    digest: str = ""  # of the source, and of the settings that it was read by
    results: int = 0  # how many it had
    remarks: list[str] = []  # on how it was read
    params: dict[str, list[Any]] = {}  # the values of each shared parameter, in the rows kept
    scores: dict[str, list[float]] = {}  # for each shared goal: the normal scores of their losses
    infeasible: list[int] = []  # the rows that broke a measured constraint
    fits: dict[str, dict[str, Any]] = {}  # for each goal: its model's hyperparameters

    def build(self, space: Space, goals: Sequence[str]) -> Lesson:
        rows = len(next(iter(self.scores.values())))
        points = np.full((rows, space.dimension), INACTIVE)
        is_shared = np.array([name in self.params for name in space.names])
        for column in np.flatnonzero(is_shared):
            parameter = space.whole.parameters[column]
            values = self.params[parameter.name]
            if isinstance(parameter, Labels):
                # Each label that this campaign lacks gets a place of its own, beyond the cube.
                places = {value: 2.0 + at for at, value in enumerate(dict.fromkeys(values))}
                elsewhere = [INACTIVE if value is None else places[value] for value in values]
                positions = parameter.encode(values)
                points[:, column] = np.where(np.isnan(positions), elsewhere, positions)
            else:
                numbers = [None if isinstance(value, str) else value for value in values]
                points[:, column] = np.nan_to_num(parameter.encode(numbers), nan=INACTIVE)
        is_feasible = ~np.isin(np.arange(rows), self.infeasible)
        scores = {at: np.array(self.scores[n]) for at, n in enumerate(goals) if n in self.scores}
        fits = {at: self.fits[name] for at, name in enumerate(goals) if name in self.fits}
        return Lesson(self.name, points.clip(-1e3, 1e3), is_shared, is_feasible, scores, fits)


def listed_sources(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def named_sources(given: Any) -> list[Any]:
    """What was read before stays as it is. A path, a table or a campaign gets a name."""
    return [_named(each, at) for at, each in enumerate(listed_sources(given), 1)]


def _named(source: Any, number: int) -> Any:
    if isinstance(source, dict) and "scores" in source:
        return source
    if isinstance(source, str | PathLike):
        return {"name": fspath(source)}
    if hasattr(source, "to_csv"):
        return {"name": f"table {number}"}
    if hasattr(source, "study"):
        return {"name": source.study.store.state.name}
    raise ValueError(
        f"{shown(source)} cannot be learned from. Name a campaign file, its folder or a sheet."
    )
