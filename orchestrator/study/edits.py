"""Changing a campaign's settings while keeping its history."""

from collections.abc import Iterator
from typing import Any

from orchestrator.credentials import with_credentials_hidden
from orchestrator.errors import shown
from orchestrator.journal.state import CampaignState
from orchestrator.journal.trial import Trial
from orchestrator.spec.fields import Location, Mistake
from orchestrator.spec.knowledge.brief import in_brief
from orchestrator.spec.misfit import Misfit, Unmatched
from orchestrator.spec.model import Spec
from orchestrator.spec.parameter import is_number

START_AGAIN = "or start again: `run` or `ask` with --fresh archives the old campaign."


def differences(old: Any, new: Any, keys: tuple[str, ...] = ()) -> Iterator[str]:
    """A line for each setting that differs."""
    name = ".".join(keys)
    if not keys:
        old, new = in_brief(old), in_brief(new)
    if keys == ("command",) and old:  # 0.1.0 journalled it with its credentials
        old, new = with_credentials_hidden(old), new and with_credentials_hidden(new)
    if (
        isinstance(old, dict | None)
        and isinstance(new, dict | None)
        and (len(keys) < 2 or (old and new))
    ):
        old, new = old or {}, new or {}
        for key in old | new:
            yield from differences(old.get(key), new.get(key), (*keys, key))
    elif old != new:
        yield f"{name}: {_difference(old, new)}"


def _difference(old: Any, new: Any) -> str:
    if not (isinstance(old, list) and isinstance(new, list)):
        return " -> ".join("not set" if each is None else shown(each) for each in (old, new))
    # Long lists are quoted only in part, which could leave out the very change.
    changes = {"added": _only_in(new, old), "removed": _only_in(old, new)}
    parts = [f"{verb} {shown(items)[1:-1]}" for verb, items in changes.items() if items]
    return "; ".join(parts) or "reordered"


def _only_in(items: list[Any], others: list[Any]) -> list[Any]:
    known = set(map(repr, others))
    return [item for item in items if repr(item) not in known]


def check_edit(state: CampaignState, new: Spec) -> None:
    """Refuse settings under which the results so far would mean something else."""
    old = state.spec
    trials = [trial for trial in state.trials.values() if trial.state != "withdrawn"]
    if not trials:
        return
    _check_parameters(old, new, trials)
    _check_results(old, new, [trial for trial in trials if trial.state == "completed"])
    for name in (*new.parameters, *new.result_names):
        if old.unit(name) and new.unit(name) and old.unit(name) != new.unit(name):
            location: Location = (
                "parameters" if name in new.parameters else "results",
                name,
                "unit",
            )
            message = f"the recorded values are in {old.unit(name)}. Keep that unit, {START_AGAIN}"
            raise Mistake(location, message)


def _check_parameters(old: Spec, new: Spec, trials: list[Trial]) -> None:
    # At the bench, dropping a column is a decision. A program would go on with its own default.
    done = [trial for trial in trials if not trial.is_open]
    is_by_hand = bool(done) and all(trial.is_typed or trial.source for trial in done)
    kept = {*new.parameters, *new.results, *new.context}
    for name in () if is_by_hand else old.parameters.keys() - kept:
        raise Mistake(
            ("parameters",),
            f"{name} was removed, but the results so far depend on it. Hold it at one value "
            f"(values: [...]), list it under context if it is only measured, {START_AGAIN}",
        )
    for name, parameter in new.parameters.items():
        location, before = ("parameters", name), old.parameters.get(name)
        was_label = before and old.whole[name].is_label and parameter.is_range
        if was_label and not all(is_number(trial.params.get(name, 0)) for trial in trials):
            message = f"was a list of labels, and cannot become a range. Restore it, {START_AGAIN}"
            raise Mistake(location, message)
        if parameter.previously is None and (not before or before.when != parameter.when):
            lacking = (
                trial
                for trial in trials
                if name not in trial.params
                and new.is_active(name, trial.params)
                and (before or not new.recorded_values(trial.others, [name]))
            )
            if trial := next(lacking, None):
                raise Mistake(
                    location,
                    f"has no value in trial {trial.id}. "
                    f"Add `previously: VALUE` for what the earlier trials had, {START_AGAIN}",
                )


def _check_results(old: Spec, new: Spec, completed: list[Trial]) -> None:
    directions = {goal.name: goal.direction for goal in old.goals}
    for goal in new.goals:
        if completed and {directions.get(goal.name), goal.direction} == {"minimize", "maximize"}:
            message = f"the campaign so far has had to {directions[goal.name]} {goal.name}."
            raise Mistake((goal.direction,), f"{message} Restore that, {START_AGAIN}")
    is_rescored = new.scoring.required != old.scoring.required or new.match != old.match
    for trial in completed if is_rescored else ():
        results = new.scored(trial.params | trial.results, trial.notes)
        late = {goal.name for goal in new.goals[1:]} & new.optional
        if missing := [n for n in new.scoring.missing(results) if n not in late]:
            if new.fit and missing[0] in new.fit.curves:
                _check_curve(new.fit, trial)
            raise Mistake(
                (),
                f"{missing[0]} is now needed, but trial {trial.id} did not measure it. Make it "
                f"`optional: true`, or `amend` or `withdraw` such trials, {START_AGAIN}",
            )


def _check_curve(fit: Misfit, trial: Trial) -> None:
    for name in filter(trial.others.__contains__, fit.curves):
        try:
            fit.simulated(name, trial.others)
        except Unmatched as why:
            message = f"does not suit trial {trial.id}: {why} Restore the target, {START_AGAIN}"
            raise Mistake(("match", name), message) from None
