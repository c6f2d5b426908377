"""One batch that is asked for by hand: its number, its wells, and limits for it alone."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from orchestrator.errors import CampaignError, shown, suggestion
from orchestrator.journal.state import CampaignState
from orchestrator.journal.store import Store
from orchestrator.spec.earlier import extent
from orchestrator.spec.model import Spec
from orchestrator.study.mending import mending_of
from strategies.space.expressions import ExpressionError
from strategies.space.parameters import Params

log = logging.getLogger("orchestrator")
MOST_SWEEPS = 500  # a small plate may have no room to part them
MOST_PARTED = 3

type Limits = Mapping[str, Any]  # for each name a value, or a list of them
type Well = tuple[int, int]


@dataclass
class Plate:
    number: int
    wells: Iterator[str]  # in the order in which trials take them; none without `plate`

    @classmethod
    def next_of(cls, state: CampaignState) -> Plate:
        number, layout = state.plates + 1, state.spec.plate
        if layout is None:
            return cls(number, iter(()))
        rng = np.random.default_rng((state.seed, number, 2))
        wells = list(product(range(layout.rows), range(layout.columns)))
        order = [wells[at] for at in rng.permutation(len(wells))]
        _part_neighbours(order, min(state.spec.replicates - 1, MOST_PARTED), rng)
        return cls(number, (layout.well(*well) for well in order))


def _part_neighbours(order: list[Well], reach: int, rng: np.random.Generator) -> None:
    """Replicates take their wells in turn, so swap until none is near the `reach` round it."""

    def clashes(at: int) -> int:
        others = order[max(at - reach, 0) : at] + order[at + 1 : at + 1 + reach]
        return sum(_are_near(order[at], other) for other in others)

    for _ in range(MOST_SWEEPS):
        if not (crowded := list(filter(clashes, range(len(order))))):
            return
        for a, b in zip(
            crowded, rng.integers(len(order), size=len(crowded)).tolist(), strict=True
        ):
            before = clashes(a) + clashes(b)
            order[a], order[b] = order[b], order[a]
            if clashes(a) + clashes(b) > before:
                order[a], order[b] = order[b], order[a]


def _are_near(one: Well, other: Well) -> bool:
    """Neighbours, or in one row or column, which a pipette or an edge would spoil together."""
    rows, columns = abs(one[0] - other[0]), abs(one[1] - other[1])
    return min(rows, columns) == 0 or max(rows, columns) == 1


def controls_within(spec: Spec) -> list[Params]:
    """A control follows a number that is fixed, and is dropped with a label that has run out."""
    parameters, fixed, controls = spec.parameters, _fixed_numbers(spec), []
    for number, given in enumerate(spec.controls, 1):
        control = given | {name: value for name, value in fixed.items() if name in given}
        own = {n: v for n, v in control.items() if n in parameters and not parameters[n].per_batch}
        if spec.allows(spec.point(own), tolerance=0):
            controls.append(control)
        else:
            log.warning("Control %d is left out, since one of its values is ruled out.", number)
    return controls


def is_safe_control(spec: Spec, control: Params, held: Params) -> bool:
    """Its own values may lie outside a constraint, as a blank's do. Those of the batch may not."""
    params = control | {name: value for name, value in held.items() if name in control}
    shared = {*held, *_fixed_numbers(spec)}
    rules = (each for each in spec.scoring.known if not shared.isdisjoint(each.names))
    broken = [each.text for each in rules if not each.is_kept_by(params)] + [
        f"the `when` of {name}"
        for name in spec.conditions
        if spec.is_active(name, params) != (name in params)
    ]
    if broken:
        log.warning("A control is left out, since in this batch it would break %s.", broken[0])
    return not broken


def _fixed_numbers(spec: Spec) -> Params:
    numbers = {name: each.values for name, each in spec.parameters.items() if not each.is_label}
    return {name: values[0] for name, values in numbers.items() if values and not values[1:]}


def worth_repeating(
    store: Store, spec: Spec, count: int, *, is_last: bool
) -> list[tuple[Params, str]]:
    """Suspected slips that have had no repeat; and in a last batch, the leaders twice each."""
    state = store.state
    mending = mending_of(state)
    doubted = {trial.id: trial for trial, _, _ in mending.slips}
    repeats = [
        (trial.params, f"repeat of trial {id}, which may hold a slip")
        for id, trial in doubted.items()
        if len(state.at_point[spec.point(trial.params)]) == 1
    ]
    if is_last and count > 1:
        leaders = [trial for trial in store.incumbents.leaders if trial.id not in doubted]
        if len(spec.goals) == 1 and mending.changes:
            leaders.sort(
                key=lambda t: spec.scoring.losses(t.results | mending.changes.get(t.id, {}))
            )
        del leaders[max(count // 4, 2) :]  # some will not fit the values that the batch shares
        repeats += [(t.params, f"confirms trial {t.id}") for t in leaders for _ in range(2)]
    return [(params, why) for params, why in repeats if spec.may_propose(params)]


def limited(state: CampaignState, fix: Limits, without: Limits) -> Spec:
    """The settings as if they had been edited so. The model still learns from every trial."""
    spec = state.spec
    parameters, candidates = dict(state.settings["parameters"]), spec.candidates
    for name in {**fix, **without}:
        if name in spec.parameters:
            kept = {
                k: v for k, v in parameters[name].items() if k not in extent(spec.parameters[name])
            }
            parameters[name] = kept | {"values": _values_left(spec, name, fix, without)}
        elif name in spec.carried_names:
            known = {str(row.get(name)) for row in spec.candidates}
            wanted, unwanted = (set(map(str, _listed(each, name))) for each in (fix, without))
            for value in (wanted | unwanted) - known:
                advice = suggestion(value, known)
                raise CampaignError(f"No candidate has the {name} {shown(value)}. {advice}")
            left = (wanted or known) - unwanted
            candidates = [row for row in candidates if str(row.get(name)) in left]
        else:
            advice = suggestion(name, [*spec.parameters, *spec.carried_names])
            raise CampaignError(f"{shown(name)} is not a parameter. {advice}")
    settings = state.settings | {"parameters": parameters, "candidates": candidates}
    try:
        if spec.candidates and not candidates:
            raise ExpressionError("no candidate is left")
        narrow = Spec.model_validate(settings).after(state)
        if not state.has_trials:  # constraints may still name the labels that are left out
            narrow.earlier["parameters"].update({n: extent(p) for n, p in spec.parameters.items()})
        narrow.space.check()
    except ExpressionError as error:
        raise CampaignError(f"Nothing can be proposed within these limits: {error}.") from None
    return narrow


def _values_left(spec: Spec, name: str, fix: Limits, without: Limits) -> list[Any]:
    parameter = spec.parameters[name]
    try:
        wanted, unwanted = (list(map(parameter.read, _listed(e, name))) for e in (fix, without))
    except ValueError as why:
        raise CampaignError(f"{name}: {why}") from None
    for value in (*wanted, *unwanted):
        if parameter.excess(value) or (parameter.values and value not in parameter.values):
            raise CampaignError(
                f"{name}: {shown(value)} is not among its values. Add it to the campaign file."
            )
    if not (wanted or parameter.values):
        raise CampaignError(
            f"{name} is a range, so one value cannot be left out. Fix it, or narrow its range."
        )
    left = [v for v in dict.fromkeys(wanted or parameter.values or ()) if v not in unwanted]
    if not left:
        raise CampaignError(f"{name} has no value left. Leave out fewer.")
    return left


def _listed(limits: Limits, name: str) -> list[Any]:
    given = limits.get(name, [])
    return list(given) if isinstance(given, list | tuple | set) else [given]
