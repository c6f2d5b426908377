"""A study in memory that speaks another library's names and values."""

import json
import math
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from orchestrator.errors import CampaignError, shown
from orchestrator.journal import records
from orchestrator.journal.store import Store
from orchestrator.journal.trial import State
from orchestrator.spec.parameter import ParameterSpec, is_number
from orchestrator.spec.values.distributions import keys_of
from orchestrator.study.study import Study

type Values = dict[Any, Any]


class Unsearchable(CampaignError, ValueError):
    """A parameter that cannot be expressed. The other libraries' users expect a ValueError."""


class Axis:
    """One parameter. A study knows its choices by their places, unless they are all numbers."""

    def __init__(self, name: object, distribution: Any) -> None:
        """`distribution` is a library's, or else the keys of a parameter in a campaign file."""
        try:
            keys = distribution if isinstance(distribution, dict) else keys_of(distribution)
            if keys is None:
                raise ValueError(f"is {shown(distribution)}. Give a list, or a distribution.")
            self.choices: list[Any] | None = keys.get("values")
            if self.choices is not None:
                is_numeric = all(is_number(v) and math.isfinite(v) for v in self.choices)
                places = map(str, range(len(self.choices)))
                self._ours = list(map(float, self.choices) if is_numeric else places)
                keys = {"values": list(dict.fromkeys(self._ours))}
            self.keys, self.spec = keys, ParameterSpec.model_validate(keys)
        except ValidationError as error:
            fault = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise Unsearchable(f"Parameter {shown(name)}: {fault}") from None
        except ValueError as error:
            raise Unsearchable(f"Parameter {shown(name)} {error}") from None

    def ours(self, value: Any) -> Any:
        """None for a choice that is not among these."""
        if self.choices is None:
            return int(value) if self.spec.type == "int" else float(value)
        for ours, choice in zip(self._ours, self.choices, strict=True):
            if choice is value or (type(choice) is type(value) and repr(choice) == repr(value)):
                return ours
        return float(value) if is_number(value) and not self.spec.is_label else None

    def theirs(self, value: Any) -> Any:
        return value if self.choices is None else self.choices[self._ours.index(value)]


class Translated:
    """The other library has judged its values, so they are recorded without our checks."""

    def __init__(
        self,
        axes: Mapping[Any, Axis],
        *,
        goals: int = 1,
        limits: int = 0,
        conditions: Mapping[Any, tuple[Any, str, Sequence[Any]]] = {},
        **settings: Any,
    ) -> None:
        """Goals are minimised, and limits hold up to 0.

        `conditions` gives, for a conditional parameter, its parent, and a comparison that the
        parent must pass with each of some values of ours for the parameter to exist.
        """
        self.axes = dict(axes)
        self._names = {name: f"p{number}" for number, name in enumerate(axes)}
        self._results = [f"r{number}" for number in range(goals + limits)]
        parameters = {self._names[name]: dict(axis.keys) for name, axis in axes.items()}
        for name, (parent, comparison, values) in conditions.items():
            terms = (f"{self._names[parent]} {comparison} {json.dumps(v)}" for v in values)
            parameters[self._names[name]]["when"] = " and ".join(terms)
        self.study = Study.in_memory(
            parameters=parameters,
            minimize=self._results[:goals],
            results=self._results[goals:],
            constraints=[f"{name} <= 0" for name in self._results[goals:]],
            **settings,
        )
        self.waiting: dict[Hashable, int] = {}  # our ids of the other library's running trials

    def ask(self, tickets: Sequence[Hashable]) -> list[Values]:
        """A point for each of their trials; fewer if the space is exhausted."""
        trials = self.study.ask(len(tickets))
        self.waiting |= {ticket: t.id for ticket, t in zip(tickets, trials, strict=False)}
        return [self.theirs(trial.params) for trial in trials]

    def expect(self, ticket: Hashable, values: Values) -> None:
        """Note a running trial that was not proposed here, so that proposals keep clear of it."""
        if (params := self._ours(values)) is not None:
            self.study.store.append(records.Imported(params))
            self.waiting[ticket] = len(self.study.store.state.trials)

    def tell(
        self, ticket: Hashable, values: Values, results: Sequence[Any], *, is_pruned: bool = False
    ) -> None:
        """`values` are as they were run. Without finite `results`, the trial has failed."""
        store, id = self.study.store, self.waiting.pop(ticket, None)
        is_usable = len(results) and all(is_number(r) and math.isfinite(r) for r in results)
        state: State = ("pruned" if is_pruned else "completed") if is_usable else "failed"
        named = dict(zip(self._results, map(float, results), strict=False)) if is_usable else None
        params = self._ours(values, store.state.trials[id].params if id else {})
        if id and params is None:
            self.study.withdraw(id)
        elif id:
            store.append(records.Ended(id, state, results=named, params=params))
        elif params is not None:
            store.append(records.Imported(params, state, results=named))

    def theirs(self, params: Mapping[str, Any]) -> Values:
        names = ((name, ours) for name, ours in self._names.items() if ours in params)
        return {name: self.axes[name].theirs(params[ours]) for name, ours in names}

    def _ours(self, values: Values, proposed: Mapping[str, Any] = {}) -> dict[str, Any] | None:
        """None if the point has no place in the space."""
        spec, params = self.study.store.state.spec, dict(proposed)
        for name in filter(values.__contains__, self.axes):
            params[self._names[name]] = self.axes[name].ours(values[name])
        while inactive := [name for name in params if not spec.is_active(name, params)]:
            del params[inactive[0]]
        needed = [name for name in spec.parameters if spec.is_active(name, params)]
        return None if any(params.get(name) is None for name in needed) else params

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"study": list(self.study.store.journal.read())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, study=Study(Store(None), Path.cwd()))
        self.study.store.extend(None, state["study"])
