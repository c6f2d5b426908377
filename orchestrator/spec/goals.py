"""From a user's results to what is compared: losses, margins to keep below 0, and costs."""

import math
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from orchestrator.spec.misfit import MISFIT, Misfit
from strategies.space.expressions import Relation

type Results = Mapping[str, float]
LARGEST = sys.float_info.max


@dataclass(frozen=True)
class Goal:
    name: str
    direction: Literal["minimize", "maximize", "match"]
    target: float = 0.0

    def loss(self, value: float) -> float:
        if self.direction == "match":
            return min(abs(value - self.target), LARGEST)
        return -value if self.direction == "maximize" else value

    def __str__(self) -> str:
        target = f" = {self.target:g}" if self.direction == "match" else ""
        return f"{self.direction} {self.name}{target}"


class Scoring:
    def __init__(
        self,
        goals: Sequence[Goal],
        constraints: Sequence[Relation],
        results: Sequence[str],
        optional: Collection[str] = (),
        fit: Misfit | None = None,
    ) -> None:
        self.goals, self.fit = goals, fit
        self.constraints = constraints
        measured = set(results)
        self.known = [each for each in constraints if measured.isdisjoint(each.names)]
        # A band is two limits, since each has a smooth margin where the band's has a kink.
        self.measured = [
            limit for each in constraints if each.names & measured for limit in each.parts
        ]
        needed = {goal.name for goal in goals}.union(*(each.names for each in constraints))
        self.needed = [name for name in results if name in needed]  # to judge a trial in full
        optional = set(optional) - {goal.name for goal in goals[:1]}
        self.required = [name for name in self.needed if name not in optional]  # to complete it

    def missing(self, results: Results) -> list[str]:
        missing = [name for name in self.required if name not in results]
        if self.fit and MISFIT in missing:  # nobody gives that: name what it is made of
            parts = [name for name in self.fit.targets if name not in results]
            return list(dict.fromkeys([*parts, *(n for n in missing if n != MISFIT)])) or missing
        return missing

    def losses(self, results: Results) -> tuple[float, ...]:
        """A goal that was not measured counts as the worst there can be."""
        return tuple(
            [g.loss(results[g.name]) if g.name in results else LARGEST for g in self.goals]
        )

    def undershot(self, results: Results) -> tuple[bool, ...]:
        """For each goal, whether it is a match whose result lies below the target."""
        return tuple(
            [
                g.direction == "match" and results.get(g.name, g.target) < g.target
                for g in self.goals
            ]
        )

    def standard_errors(self, results: Results) -> tuple[float | None, ...]:
        """One per goal, or none at all if none was given."""
        errors = tuple([results.get(f"{goal.name}_se") for goal in self.goals])
        return () if errors.count(None) == len(errors) else errors

    def margins(self, params: Mapping[str, Any], results: Results) -> tuple[float, ...]:
        """One per measured constraint; NaN where a result that it needs is missing."""
        values, missing = {**results, **params}, [n for n in self.needed if n not in results]
        return tuple(
            [
                _finite_margin(each, values) if each.names.isdisjoint(missing) else math.nan
                for each in self.measured
            ]
        )

    def margin_errors(
        self, params: Mapping[str, Any], results: Results
    ) -> tuple[float | None, ...]:
        """The results' standard errors carried over to the margins, or none if none was given."""
        halves = [
            [
                up / 2 - down / 2
                for up, down in zip(
                    self.margins(params, {**results, name: results[name] + error}),
                    self.margins(params, {**results, name: results[name] - error}),
                    strict=True,
                )
            ]
            for name in self.needed
            if name in results and (error := results.get(f"{name}_se"))
        ]
        errors = [math.hypot(*each) for each in zip(*halves, strict=True)]
        known = tuple([error if 0 < error < math.inf else None for error in errors])
        return known if any(known) else ()

    def is_feasible(self, params: Mapping[str, Any], results: Results) -> bool:
        """A limit on an optional result that was not measured is not broken."""
        return all(each.is_kept_by(params) for each in self.known) and all(
            not margin > 0 for margin in self.margins(params, results)
        )


class Pricing:
    """What trials cost. Without a `formula`, the `text` is seconds, steps or nothing."""

    def __init__(
        self,
        text: str | None,
        formula: Relation | None,
        results: Sequence[str],
        max_step: float | None,
    ) -> None:
        self.text, self.formula, self._max_step = text, formula, max_step
        self.results = [name for name in results if formula and name in formula.names]
        self.is_known = bool(formula and not self.results)  # from the parameters alone
        self.counts_steps = text == "steps" and not formula

    def ahead(self, params: Mapping[str, Any]) -> float | None:
        """The most that a trial will cost, if that is known before it runs."""
        if self.counts_steps:
            return self._max_step
        return self.of(params, {}) if self.is_known else None

    def of(
        self,
        params: Mapping[str, Any],
        results: Results,
        seconds: float | None = None,
        step: float | None = None,
    ) -> float | None:
        """None if that cannot be told."""
        if self.formula:
            if any(name not in results for name in self.results):
                return None
            cost = float(self.formula.residual({**results, **params}))
        elif self.counts_steps:
            cost = results.get("steps", math.nan if step is None else step)
        else:
            cost = results.get("seconds", math.nan if seconds is None else seconds)
        return cost if self.text and 0 <= cost < math.inf else None

    def why_unknown(self, params: Mapping[str, Any], results: Results, step: Any) -> str | None:
        """Why a trial cannot be completed with these, in words that follow 'The trial'."""
        if not self.text or self.of(params, results, 0.0, step or self._max_step) is not None:
            return None
        if missing := [name for name in self.results if name not in results]:
            return f"has no {missing[0]}, which its cost needs. Give it with the results"
        if self.counts_steps and "steps" not in results:
            return "reported no step, which its cost needs. Report its progress, or give steps"
        return f"has a cost ({self.text}) that is negative or not a number. Correct it"


def _finite_margin(constraint: Relation, values: Mapping[str, Any]) -> float:
    margin = float(constraint.margin(values))
    if math.isnan(margin):  # an inactive parameter, or the logarithm of a negative result
        return -1.0 if constraint.is_kept_by(values) else 1.0
    return min(max(margin, -LARGEST), LARGEST)


def mean_results(readings: Sequence[Results]) -> dict[str, float]:
    """The mean of each result that all the readings have."""
    shared = [name for name in readings[0] if all(name in each for each in readings)]
    return {name: sum(each[name] / len(readings) for each in readings) for name in shared}
