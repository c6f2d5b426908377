"""Recording results by hand, and correcting them. Each call checks first and journals after."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from orchestrator.errors import CampaignError, shown, suggestion
from orchestrator.journal import records
from orchestrator.journal.store import Store
from orchestrator.journal.trial import Trial
from orchestrator.spec.model import Spec
from orchestrator.spec.points import read_point
from orchestrator.spec.readings import LONGEST_NOTE, Reading, read_answer

type Given = Mapping[str, Any]


def tell(store: Store, trial_id: int, results: Any, params: Given | None = None) -> Trial:
    """Record some or all of a trial's results. What is already on record changes nothing."""
    with store.transaction() as state:
        trial, spec = state.trial(trial_id), state.spec
        echoed, reading = _split(results, spec)
        if trial.is_open and not reading.unusable and not trial.results:
            _require_a_result(reading, spec.result_names, spec)
        return record(store, trial, reading, {**echoed, **(params or {})})


def fail(store: Store, trial_id: int, why: str) -> Trial:
    with store.transaction() as state:
        return record(store, state.trial(trial_id), Reading(unusable=str(why) or "failed"), {})


def record(store: Store, trial: Trial, reading: Reading, changes: Given) -> Trial:
    """Inside a transaction: journal whatever is new in a reading and in the parameters as run."""
    spec = store.state.spec
    as_run = _as_run(trial, changes, spec)
    for _, conflict in conflicts(trial, reading, as_run):
        raise CampaignError(f"Trial {trial.id} {conflict}. To correct the record, use `amend`.")
    news = _news(trial, reading, as_run)
    _refuse_if_running(trial, news, reading)
    ending = _ending(reading, trial, spec)
    _refuse_a_bad_cost(trial, ending, as_run, reading, spec)
    if trial.is_open and ending:
        store.append(records.Ended(id=trial.id, typed=reading.is_typed, **ending, **news))
    elif news and trial.state != "withdrawn":
        store.append(records.Measured(id=trial.id, **news))
    return trial


def conflicts(trial: Trial, reading: Reading, params: Given) -> Iterator[tuple[str | None, str]]:
    """What the record says instead, each with the name that it is about, if it is about one."""
    proposed = trial.proposed or trial.params
    as_run = {n: v for n, v in trial.params.items() if not trial.is_open or v != proposed.get(n)}
    recorded = trial.results | as_run
    for name, value in {**reading.results, **params}.items():
        if recorded.get(name, value) != value:
            yield name, f"already has {name} = {shown(recorded[name])}, not {shown(value)}"
    if reading.unusable and trial.state in ("completed", "pruned"):
        yield None, f"is already recorded as {trial.state}, not failed"
    elif trial.state in ("failed", "withdrawn"):
        for name in reading.results.keys() - trial.results.keys():
            yield name, f"is already recorded as {trial.state}"


def add(
    store: Store,
    params: Given,
    answer: Any,
    *,
    error: str | None = None,
    pruned: bool = False,
    source: str | None = None,
    as_typed: Given | None = None,
) -> Trial:
    """Import an experiment that was not proposed: failed if there is an `error`."""
    with store.transaction() as state:
        point, (_, reading) = read_point(state.spec, params), _split(answer, state.spec)
        reading.unusable = error or reading.unusable
        if not (reading.unusable or pruned):
            _require_a_result(reading, state.spec.result_names, state.spec)
        body: dict[str, Any] = {
            "results": reading.results,
            "notes": reading.notes | dict(as_typed or {}),
            "typed": reading.is_typed or source is not None,
            "source": source,
        }
        ending = {"state": "pruned"} if pruned else _ending(reading, None, state.spec)
        point = state.spec.with_carried(point)
        store.append(
            records.Imported(params=point, **{k: v for k, v in body.items() if v}, **ending)
        )
        return state.trials[len(state.trials)]


def amend(store: Store, trial_id: int, values: Given, *, error: str | None = None) -> Trial:
    """Correct a trial's results or parameters, or with an `error` mark it as failed."""
    with store.transaction() as state:
        trial, spec = state.trial(trial_id), state.spec
        params, reading = _split(values, spec)
        if reading.results:  # a misspelt name would land beside the value that it was to replace
            _require_a_result(
                reading, [*spec.measured_names, *trial.results, *(trial.notes or ())], spec
            )
        as_run = _as_run(trial, params, spec)
        reading.notes = {n: "" for n in trial.as_typed if n in reading.results} | reading.notes
        news = _news(trial, reading, as_run)
        reading.unusable = error or reading.unusable
        _refuse_if_running(trial, news, reading)
        ending: dict[str, Any] = {"state": trial.state, "error": trial.error}
        if reading.unusable or (reading.results and trial.state != "pruned"):
            ending = {"error": None} | (_ending(reading, trial, spec) or ending)
        _refuse_a_bad_cost(trial, ending, as_run, reading, spec)
        if trial.is_open and ending["state"] != trial.state:
            store.append(records.Ended(id=trial.id, **ending, **news))
        elif news or ending != {"state": trial.state, "error": trial.error}:
            store.append(records.Amended(id=trial.id, **ending, **news))
        return trial


def withdraw(store: Store, trial_id: int, why: str | None = None) -> Trial:
    """Take a trial out of the budget, the best and the model. It stays on record."""
    with store.transaction() as state:
        trial = state.trial(trial_id)
        if trial.state != "withdrawn":
            store.append(records.Withdrawn(id=trial.id, reason=why and str(why)[:LONGEST_NOTE]))
        return trial


def _refuse_if_running(trial: Trial, news: Given, reading: Reading) -> None:
    """Its worker would be killed unannounced, or its result be paired with another point."""
    if trial.state == "running" and (news.keys() - {"notes"} or reading.unusable):
        raise CampaignError(
            f"Trial {trial.id} is running, and its worker will record it. Let it end, or stop it "
            f"with `withdraw --trial {trial.id}` and tell your result without a trial id."
        )


def _refuse_a_bad_cost(
    trial: Trial, ending: Given, params: Given, reading: Reading, spec: Spec
) -> None:
    """An import is free, and a trial may be older than `cost`, so neither needs one."""
    is_due = trial.origin != "imported" and (trial.is_open or trial.cost is not None)
    if spec.cost and is_due and ending.get("state") == "completed":
        step = trial.curve[-1]["step"] if trial.curve else None
        if why := spec.pricing.why_unknown(params, trial.results | reading.results, step):
            raise CampaignError(f"Trial {trial.id} {why}.")


def _split(answer: Any, spec: Spec) -> tuple[Given, Reading]:
    """As in a row of a sheet, a parameter among the results is the value that was run."""
    params = {}
    if hasattr(answer, "items"):  # a mapping, or a row of a pandas table
        answer = dict(answer.items())
        params = {name: answer.pop(name) for name in spec.parameters if name in answer}
    reading = read_answer(answer, spec)
    if reading.mistake:
        raise CampaignError(reading.mistake)
    return params, reading


def _as_run(trial: Trial, changes: Given, spec: Spec) -> dict[str, Any]:
    """Only the changed values are checked, since the range may have narrowed since the rest."""
    changes = {name: value for name, value in changes.items() if trial.params.get(name) != value}
    if not changes:
        return trial.params
    return spec.with_carried(read_point(spec, changes, over=trial.params))


def _require_a_result(reading: Reading, names: Sequence[str], spec: Spec) -> None:
    curves = spec.fit.curves if spec.fit else []
    if reading.results.keys().isdisjoint(names) and reading.notes.keys().isdisjoint(curves):
        given = next(iter(reading.results | reading.notes), "")
        raise CampaignError(
            f"None of {shown([*reading.results, *reading.notes])} is a result of this campaign. "
            + suggestion(given, [*curves, *names])
        )


def _ending(reading: Reading, trial: Trial | None, spec: Spec) -> dict[str, Any]:
    """How a trial with this reading ends; nothing while some that it needs are missing."""
    if reading.unusable:
        return {"state": "failed", "error": reading.unusable[:LONGEST_NOTE]}
    results, notes = (trial.results, trial.notes or {}) if trial else ({}, {})
    results = spec.scored(results | reading.results, notes | reading.notes)
    return {} if spec.scoring.missing(results) else {"state": "completed"}


def _news(trial: Trial, reading: Reading, as_run: dict[str, Any]) -> dict[str, Any]:
    news = {
        "results": {n: v for n, v in reading.results.items() if trial.results.get(n) != v},
        "notes": {n: v for n, v in reading.notes.items() if (trial.notes or {}).get(n) != v},
        "params": as_run if as_run != trial.params else None,
    }
    return {part: values for part, values in news.items() if values}
