"""What has been changed in a campaign, with the old values, read from its journal."""

from collections.abc import Iterator
from typing import Any

from orchestrator.journal import records
from orchestrator.journal.state import CampaignState
from orchestrator.journal.store import Store
from orchestrator.journal.trial import Trial
from orchestrator.study.edits import differences
from orchestrator.wording import value_text

type Event = dict[str, Any]
EVENT_OF_RECORD: dict[type[records.Record], str] = {
    records.Proposed: "proposed",
    records.Imported: "imported",
    records.Measured: "recorded",
    records.Ended: "recorded",
    records.Amended: "amended",
    records.Withdrawn: "withdrawn",
}


def history(store: Store, trial: int | None = None) -> list[Event]:
    """Edits, withdrawals and whatever replaced a value; or else all that happened to a trial.

    An event has a `time` and an `event`. One about a `trial` has `changes`, which gives the `old`
    and the `new` value of each name; an edit has the lines of its `differences`.
    """
    if trial is None:
        return [event for event in _events(store) if _is_correction(event)]
    store.refresh().trial(trial)
    return [event for event in _events(store) if event.get("trial") == trial]


def describe(event: Event) -> str:
    if "trial" not in event:
        return "; ".join(event.get("differences", ()))
    return ", ".join(
        f"{name} = {_exact(change['new'])}"
        if change["old"] is None
        else f"{name}: {_exact(change['old'])} -> {_exact(change['new']) or 'none'}"
        for name, change in event["changes"].items()
    )


def _exact(value: Any) -> str:
    """Six digits could hide the very correction that is being shown."""
    return f"{value:.12g}" if isinstance(value, float) else value_text(value)


def _events(store: Store) -> Iterator[Event]:
    state = CampaignState()
    for row in store.journal.read():
        record = row.record
        trial_id = getattr(record, "id", len(state.trials) + 1)  # a new trial's is not recorded
        settings, earlier = state.settings, _values(state.trials.get(trial_id))
        state.apply(record, row.number, row.time)
        if isinstance(record, records.Created):
            yield {"time": row.time, "event": "created"}
        elif isinstance(record, records.Configured) and settings:
            if lines := list(differences(settings, state.settings)):
                yield {"time": row.time, "event": "edited", "differences": lines}
        elif type(record) in EVENT_OF_RECORD:
            later = _values(state.trials[trial_id])
            changes = {
                name: {"old": earlier.get(name), "new": later.get(name)}
                for name in later | earlier
                if earlier.get(name) != later.get(name)
            }
            event = EVENT_OF_RECORD[type(record)]
            yield {"time": row.time, "event": event, "trial": trial_id, "changes": changes}


def _values(trial: Trial | None) -> dict[str, Any]:
    if trial is None:
        return {}
    values = (trial.notes or {}) | trial.results | trial.params
    about = {"state": trial.state, "reason": trial.error}
    return values | {f"{name}_of_trial" if name in values else name: about[name] for name in about}


def _is_correction(event: Event) -> bool:
    if event["event"] == "recorded":
        changes = event["changes"].values()
        return any(change["old"] not in (None, "pending", "running") for change in changes)
    return event["event"] not in ("proposed", "imported")
