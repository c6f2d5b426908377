"""The keys of a campaign file."""

import math
import re
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from string import ascii_uppercase
from typing import Annotated, Any, Literal, Protocol, Self

from pydantic import ConfigDict, Field

from orchestrator.credentials import with_credentials_hidden, without_credentials
from orchestrator.spec.earlier import extent, from_extent, widest, with_previously
from orchestrator.spec.execution import ExecutionSpec
from orchestrator.spec.fields import Duration, Name, Names, Section, Texts, shorthand
from orchestrator.spec.goals import Goal, Pricing, Scoring
from orchestrator.spec.knowledge.guess import guessed_point
from orchestrator.spec.knowledge.lessons import MOST_SOURCES, LessonSpec, named_sources
from orchestrator.spec.misfit import MISFIT, MOST_APART, Misfit, TargetSetting
from orchestrator.spec.parameter import TOLERATED_EXCESS, ParameterSpec
from orchestrator.spec.values.choices import Choices, as_given, as_stored
from orchestrator.spec.values.vectors import ELEMENT
from strategies.space.cube import Space
from strategies.space.expressions import Relation, parse
from strategies.space.expressions.tree import Lookup
from strategies.space.expressions.tree import Name as Label
from strategies.space.parameters import Params, Value

MOST_PARAMETERS = 1_000
MOST_CANDIDATES = 100_000
MOST_CONSTRAINTS = 1_000
PLATE_ROWS = {6: 2, 12: 3, 24: 4, 48: 6, 96: 8, 384: 16, 1536: 32}


def _words(values: Any) -> Any:
    return (
        [str(v).lower() if isinstance(v, bool) else v for v in values]
        if isinstance(values, list)
        else values
    )


class ResultSpec(Section):
    """Something that a trial measures."""

    unit: str | None = None
    min: float | None = None
    """A lower value is refused as a mistake."""
    max: float | None = None
    """A higher value is refused as a mistake."""
    lod: float | None = None
    """The limit of detection, which is what <LOD stands for."""
    optional: bool = False
    """It is measured in some trials only, and the others complete without it."""
    values: (
        Annotated[
            list[str], Field(min_length=2, max_length=2), shorthand(_words, list[str | bool])
        ]
        | None
    ) = None
    """For a result that is yes or no: its two answers."""
    file: str | None = None
    """For a command: the file in the trial's folder that holds it."""
    pattern: str | None = None
    """For a command: a regular expression whose first group is the number."""
    column: str | int | None = None
    """For a command: the column of that file which holds a curve, by name or number."""


class Budget(Section):
    """A run ends at the first of these to be met."""

    trials: int | None = Field(None, ge=1)
    """Trials over the campaign's whole life."""
    time: Duration | None = None
    """Running time over the campaign's whole life."""
    cost: float | None = Field(None, gt=0)
    """What the trials may cost in all, in the terms of `cost`."""
    reach: float | None = None
    """A result that is good enough; for a match, a distance that is near enough."""
    patience: int | None = Field(None, ge=1)
    """Trials in a row with no improvement."""


class PlateSpec(Section):
    """The wells of one batch."""

    rows: int = Field(ge=1, le=32)
    columns: int = Field(ge=1, le=48)

    @property
    def size(self) -> int:
        return self.rows * self.columns

    def well(self, row: int, column: int) -> str:
        return f"{'A' * (row // 26)}{ascii_uppercase[row % 26]}{column + 1}"


class StrategySpec(Section):
    """A strategy's name, or FILE:CLASS, beside its own options."""

    model_config = ConfigDict(extra="allow")
    name: str = "auto"


class Tracking(Section):
    """Where MLflow mirrors the campaign."""

    uri: str | None = None
    """By default MLFLOW_TRACKING_URI, else mlflow.db beside the campaign's folder."""
    experiment: str | None = Field(None, min_length=1, max_length=500)
    tags: dict[Name, str] = {}


def _results(value: Any) -> Any:
    names = [value] if isinstance(value, str) else value
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        return {name: {} for name in names}
    return {name: v or {} for name, v in value.items()} if isinstance(value, dict) else value


def _budget(value: Any) -> Any:
    return value if isinstance(value, dict) else {"trials": value}


def _plate(value: Any) -> Any:
    if isinstance(value, dict | None):
        return value
    if not (type(value) is int and value in PLATE_ROWS):
        sizes = ", ".join(map(str, PLATE_ROWS))
        raise ValueError(f"is {value!r}. Use one of {sizes}, or {{rows: 4, columns: 5}}.")
    return {"rows": PLATE_ROWS[value], "columns": value // PLATE_ROWS[value]}


def _strategy(value: Any) -> Any:
    return value if isinstance(value, dict) else {"name": value}


def _tracking(value: Any) -> Any:
    if isinstance(value, str):
        return {"uri": value}
    return {} if value is True else None if value is False else value


def _points(value: Any) -> Any:
    if hasattr(value, "columns"):  # a pandas table
        return value.to_dict("records")
    return [value] if isinstance(value, dict) else value


def _with_answers_as_numbers(text: str, name: str, labels: dict[str, float]) -> str:
    """`clear == "yes"` becomes `clear >= 0.5`, a limit that can be learned like any other."""
    for label, number in labels.items():
        for sign, is_high in (("==?", number), ("!=", not number)):
            answer = rf"""(["']?)(?i:{re.escape(label)})\2(?!\w)"""
            claim = rf"(?<!\w)(`?{re.escape(name)}`?)\s*{sign}\s*{answer}"
            text = re.sub(claim, rf"\1 {'>=' if is_high else '<='} 0.5", text)
    return text


Rows = list[dict[str, Any]]
type Point = tuple[Any, ...]


class Past(Protocol):
    """The campaign that new settings are meant for."""

    spec: Spec
    settings: dict[str, Any]  # empty, and with no spec, until it has begun

    @property
    def has_trials(self) -> bool: ...

    def points_run(self) -> list[Params]: ...


class Spec(ExecutionSpec):
    """A campaign of blackbox-orchestrator."""

    model_config = ConfigDict(title="Campaign")

    parameters: dict[Name, ParameterSpec] = Field({}, max_length=MOST_PARAMETERS)
    """What may be varied."""
    minimize: Names = []
    maximize: Names = []
    match: dict[Name, TargetSetting] = {}
    """Results that should come close to a target: a number, or a curve in a list or a file."""
    misfit: bool | None = None
    """Join the targets into one goal. By default so with a curve, or more than four numbers."""
    results: Annotated[
        dict[Name, ResultSpec], shorthand(_results, list[str] | dict[str, ResultSpec | None])
    ] = {}
    """Further measured names, or details of any result."""
    context: Names = []
    """What is measured beside the results, such as the humidity: learned from, and never set."""
    constraints: Texts = Field([], max_length=MOST_CONSTRAINTS)
    """Relations between parameters, which always hold, or with results, which are learned."""
    candidates: Annotated[
        Rows, Field(max_length=MOST_CANDIDATES), shorthand(_points, str | Rows)
    ] = []
    """The only points that may be tried: a CSV or xlsx file, or a list."""
    start: Annotated[Rows, shorthand(_points, Rows | dict[str, Any])] = []
    """Points to try first."""
    learn_from: Annotated[
        list[LessonSpec], Field(max_length=MOST_SOURCES), shorthand(named_sources, str | list[str])
    ] = []
    """Related campaigns: their files or folders, or sheets of their results."""
    plate: Annotated[PlateSpec | None, shorthand(_plate, int | PlateSpec | None)] = None
    """How many wells a batch has, or their rows and columns. It is what `ask` fills."""
    controls: Annotated[Rows, shorthand(_points, Rows | dict[str, Any])] = []
    """Points that run once in every batch that is asked for."""
    strategy: Annotated[StrategySpec, shorthand(_strategy, str | StrategySpec)] = StrategySpec()
    budget: Annotated[Budget, shorthand(_budget, int | Budget)] = Budget()
    cost: str | None = Field(None, min_length=1)
    """What a trial costs: seconds, steps, a result's name, or an expression."""
    replicates: int = Field(1, ge=1, le=1_000)
    """How many trials each proposed point gets."""
    synchronous: bool = False
    """Run in whole generations, which repeat exactly however the trials are timed."""
    seed: int | None = Field(None, ge=0)
    """By default drawn once, and journalled."""
    tracking: Annotated[
        Tracking | None, shorthand(_tracking, Tracking | str | Literal[True, False])
    ] = Tracking()

    @cached_property
    def earlier(self) -> dict[str, Any]:
        """What edits have ruled out, as JSON: wider `parameters`, and tried `candidates`."""
        return {"parameters": {}, "candidates": []}

    def remembering(self, earlier: dict[str, Any]) -> Self:
        """Call it on new settings, before anything is derived from them."""
        self.earlier.update(earlier)
        return self

    def after(self, past: Past | None) -> Self:
        """These new settings as an edit of a campaign's."""
        if past is None or not past.has_trials:
            return self
        before, run = past.spec, cache(past.points_run)
        for name, new in self.parameters.items():
            whole, old = before.whole.get(name, new), before.parameters.get(name)
            if old and (extent(old), old.previously) != (extent(new), new.previously):
                whole = widest(whole, new, dict.fromkeys(p[name] for p in run() if name in p))
            if extent(whole := with_previously(whole, new.previously)) != extent(new):
                self.earlier["parameters"][name] = extent(whole)
        added = {*self.minimize, *self.maximize, *self.match} - {
            goal.name for goal in before.goals
        }
        if late := sorted(added.union(before.earlier.get("goals", ()))):
            self.earlier["goals"] = late  # which the trials so far may lack
        if self.candidates == before.candidates:
            self.earlier["candidates"] = before.earlier["candidates"]
        elif self.candidates:
            dropped = before._candidate_at.keys() | before._dropped
            rows = map(before.point, self.candidates)  # may hold lists, until they are read
            dropped -= {row for row in rows if all(isinstance(v, Hashable) for v in row)}
            tried = {point: dict(p) for p in run() if (point := before.point(p)) in dropped}
            self.earlier["candidates"] = list(tried.values())
        return self

    @cached_property
    def whole(self) -> dict[str, ParameterSpec]:
        """The parameters, each with the values that it had before any edit too."""
        wider = self.earlier["parameters"]
        return self.parameters | {
            name: from_extent(keys | {"descriptors": self.parameters[name].descriptors})
            for name, keys in wider.items()
        }

    def parameter_for(self, name: str, given: Any) -> ParameterSpec:
        """What to read a recorded value by: the parameter as it is, or else as it has been."""
        parameter = self.parameters[name]
        with suppress(ValueError):
            if parameter is self.whole[name] or not parameter.excess(parameter.read(given)):
                return parameter
        return self.whole[name]

    def read(self, name: str, given: Any) -> Value:
        return self.parameter_for(name, given).read(given)

    def recorded_values(self, recorded: Mapping[str, Any], names: Iterable[str]) -> Params:
        """What these parameters were, where a trial has results or notes of the same names."""
        values = {}
        for name in filter(recorded.__contains__, names):
            with suppress(ValueError):
                values[name] = self.read(name, recorded[name])
        return values

    @cached_property
    def goals(self) -> tuple[Goal, ...]:
        """Those that some trials may lack come last."""
        goals = (
            *(Goal(name, "minimize") for name in self.minimize),
            *(Goal(name, "maximize") for name in self.maximize),
            *([Goal(MISFIT, "minimize")] if self.fit else self._matches),
        )
        return tuple(sorted(goals, key=lambda goal: goal.name in self.optional))

    @cached_property
    def optional(self) -> set[str]:
        """Results that a completed trial may lack: so declared, or goals added midway."""
        declared = {name for name, each in self.results.items() if each.optional}
        return declared.union(self.earlier.get("goals", ()))

    def labels_of(self, name: str) -> dict[str, float]:
        """For a result that is yes or no: 1 for the first answer, unless that is a no."""
        values = self.results[name].values if name in self.results else None
        is_reversed = values and values[0].casefold() in ("no", "false", "n", "fail")
        return dict(zip(values or (), (0.0, 1.0) if is_reversed else (1.0, 0.0), strict=False))

    def limits_of(self, name: str) -> tuple[float, float]:
        """The least and the greatest that a result can be."""
        declared = self.results.get(name, ResultSpec())
        if declared.values:
            return 0.0, 1.0
        low, high = declared.min, declared.max
        return -math.inf if low is None else low, math.inf if high is None else high

    @property
    def _matches(self) -> list[Goal]:
        return [Goal(name, "match", target.value or 0) for name, target in self.match.items()]

    @cached_property
    def fit(self) -> Misfit | None:
        """The targets as one goal, if they are joined."""
        names = {*self.parameters, *self.minimize, *self.maximize, *self.match, *self.results}
        is_many = len(self.match) > MOST_APART and MISFIT not in names
        needs_one = any(target.values or target.se for target in self.match.values())
        is_joined = needs_one or (is_many if self.misfit is None else self.misfit)
        return Misfit(self.match, self.units) if self.match and is_joined else None

    def without_curves(self, notes: dict[str, Any] | None) -> dict[str, Any]:
        """For places that have no room for long lists."""
        lists = self.fit.lists if self.fit else ()
        return {n: v for n, v in (notes or {}).items() if not (n in lists and type(v) is list)}

    def scored(self, results: dict[str, float], notes: dict[str, Any] | None) -> dict[str, float]:
        """These results with the misfit that they and the curves among the notes have, if any."""
        if not self.fit:
            return results
        rest = {name: value for name, value in results.items() if name != MISFIT}
        misfit = self.fit.of((notes or {}) | rest)
        return rest if misfit is None else {MISFIT: misfit} | rest

    @cached_property
    def result_names(self) -> tuple[str, ...]:
        """The goals, then the other declared results and the context."""
        names = [*(goal.name for goal in self.goals), *self.match, *self.results, *self.context]
        if self.cost and self.cost.isidentifier() and self.cost not in ("seconds", "steps"):
            names += [self.cost] * (self.cost not in self.parameters)
        curves = self.fit.curves if self.fit else ()
        return tuple(name for name in dict.fromkeys(names) if name not in curves)

    @cached_property
    def awaited_names(self) -> tuple[str, ...]:
        """What an objective or a person must give to complete a trial."""
        return tuple(self.scoring.missing({}))

    @cached_property
    def measured_names(self) -> tuple[str, ...]:
        """The results, their standard errors, and the seconds or steps that are the cost."""
        errors = (f"{name}_se" for name in self.result_names)
        cost = [self.cost] if self.cost and self.cost.isidentifier() else []
        names = dict.fromkeys([*self.result_names, *errors, *cost])
        return tuple(name for name in names if name not in self.parameters)

    @cached_property
    def told_names(self) -> tuple[str, ...]:
        """Those without the misfit, which is worked out."""
        return tuple(name for name in self.measured_names if not (self.fit and name == MISFIT))

    @cached_property
    def is_synchronous(self) -> bool:
        return self.synchronous or any(each.per_batch for each in self.parameters.values())

    @cached_property
    def scoring(self) -> Scoring:
        optional = {name for name, each in self.results.items() if each.optional}
        constraints = list(map(self.relation, self.constraints))
        return Scoring(self.goals, constraints, self.result_names, optional, self.fit)

    @cached_property
    def pricing(self) -> Pricing:
        is_built_in = self.cost in {"seconds", "steps"} - {*self.parameters, *self.result_names}
        formula = self.relation(f"({self.cost}) <= 0") if self.cost and not is_built_in else None
        max_step = self.early_stopping.max_step if self.early_stopping else None
        return Pricing(self.cost, formula, self.result_names, max_step)

    @cached_property
    def conditions(self) -> dict[str, Relation]:
        whens = {name: each.when for name, each in self.parameters.items()}
        return {
            name: parse(when, self.parameters, self.lookups)
            for name, when in whens.items()
            if when
        }

    @cached_property
    def full(self) -> Params:
        """The fidelity parameter, if there is one, at the value that is the real thing."""
        return {name: each.ladder[-1] for name, each in self.parameters.items() if each.fidelity}

    def is_full(self, params: Params) -> bool:
        return not self.full or self.full.items() <= params.items()

    @cached_property
    def space(self) -> Space:
        named = self.parameters | {n: from_extent({"values": [v]}) for n, v in self.full.items()}
        return Space(
            [p.build(name, as_labels=self.whole[name].is_label) for name, p in named.items()],
            per_batch=[name for name, each in self.parameters.items() if each.per_batch],
            constraints=self.scoring.known,
            conditions=self.conditions,
            candidates=self.candidates or None,
            whole=[each.build(name) for name, each in self.whole.items()],
            guesses=self.guesses,
        )

    @cached_property
    def carried_names(self) -> tuple[str, ...]:
        """Columns of the candidates that are not searched, but go along in each trial's params."""
        return tuple(
            name for row in self.candidates[:1] for name in row if name not in self.parameters
        )

    @cached_property
    def _candidate_at(self) -> dict[Point, Params]:
        return {self.point(row): row for row in self.candidates}

    @cached_property
    def _dropped(self) -> set[Point]:
        return set(map(self.point, self.earlier["candidates"]))

    @cached_property
    def choices(self) -> Choices:
        """Objects are among them only in the settings as they were given."""
        whole = {name: each for name, each in self.whole.items() if each.named}
        named = {n: each.choices | self.parameters[n].choices for n, each in whole.items()}
        return named | self.vectors

    @cached_property
    def vectors(self) -> dict[str, tuple[str, ...]]:
        """The names of the elements of each parameter that has a size."""
        sized = ((ELEMENT.fullmatch(n), each.size) for n, each in self.parameters.items())
        sizes = {found[1]: size for found, size in sized if found and size}
        return {name: tuple(f"{name}[{n}]" for n in range(size)) for name, size in sizes.items()}

    def as_given(self, params: Params) -> dict[str, Any]:
        """A stored point as users and objectives get it."""
        return as_given(params, self.choices)

    def as_stored(self, params: Mapping[str, Any]) -> dict[str, Any]:
        return as_stored(params, self.choices)

    def with_carried(self, params: Params) -> Params:
        row = (
            self._candidate_at.get(self.point(params | self.full)) if self.carried_names else None
        )
        return row | {name: params[name] for name in self.full} if row else params

    def point(self, params: Params) -> Point:
        """What makes two trials the same experiment."""
        return tuple(map(params.get, self.parameters))

    def allows(self, point: Point, tolerance: float = TOLERATED_EXCESS) -> bool:
        """Whether a point that was once run is still among the values and candidates."""
        pairs = zip(self.parameters, point, strict=True)
        return point not in self._dropped and all(
            value is None or self._allows(name, value, tolerance) for name, value in pairs
        )

    def _allows(self, name: str, value: Value, tolerance: float) -> bool:
        parameter, whole = self.parameters[name], self.whole[name]
        if parameter is whole:
            return parameter.allows(value, tolerance)
        # Here a near miss is no scatter of dispensing: it is what the edit was made to rule out.
        return value in parameter.values if parameter.values else parameter.allows(value, 0)

    @cached_property
    def starts_allowed(self) -> Rows:
        """The guess and the start points, without those that an edit has since ruled out."""
        guessed = [guessed_point(self.space, self.guesses)] if self.guesses else []
        return [params for params in (*guessed, *self.start) if self.may_propose(params)]

    @cached_property
    def guesses(self) -> Params:
        given = {
            n: self.read(n, p.guess) for n, p in self.parameters.items() if p.guess is not None
        }
        return {name: value for name, value in given.items() if self._allows(name, value, 0)}

    def may_propose(self, params: Params) -> bool:
        """False for a proposal that an edit has since ruled out."""
        is_kept = (each.is_kept_by(params) for each in self.scoring.known)
        return self.allows(self.point(params), tolerance=0) and all(is_kept)

    def relation(self, text: str) -> Relation:
        numeric = text
        for name in filter(self.labels_of, self.results):
            numeric = _with_answers_as_numbers(numeric, name, self.labels_of(name))
        return replace(
            parse(numeric, [*self.parameters, *self.result_names], self.lookups), text=text
        )

    @cached_property
    def lookups(self) -> dict[str, Lookup]:
        """The descriptors that expressions name, such as ligand.price."""
        return {
            f"{name}.{column}": Lookup(Label(name), dict(zip(table.labels, numbers, strict=True)))
            for name, each in self.parameters.items()
            if (table := each.descriptors)
            for column, numbers in table.columns.items()
        }

    @cached_property
    def units(self) -> dict[str, str]:
        """Those of the parameters and results that have one."""
        described: dict[str, Any] = {**self.parameters, **self.results}
        return {name: each.unit for name, each in described.items() if each.unit}

    def unit(self, name: str) -> str | None:
        return self.units.get(name)

    def is_active(self, name: str, params: Params) -> bool:
        return name not in self.conditions or bool(self.conditions[name].holds(params))

    def for_record(self) -> dict[str, Any]:
        """These settings as JSON, without anything that may be a credential."""
        settings = self.model_dump(mode="json", exclude_defaults=True)
        if self.env:
            settings["env"] = {name: f"${{{name}}}" for name in self.env}
        if self.command:
            settings["command"] = with_credentials_hidden(self.command)
        for name, tag in self.tracking.tags.items() if self.tracking else ():
            settings["tracking"]["tags"][name] = with_credentials_hidden([tag], only_sure=True)[0]
        if self.tracking and self.tracking.uri:
            settings["tracking"]["uri"] = without_credentials(self.tracking.uri)
        return settings
