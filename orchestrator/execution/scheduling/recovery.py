"""Putting the journal in order before a run, however the last one ended."""

from collections.abc import Container, Iterable

from orchestrator.errors import CampaignError
from orchestrator.execution.scheduling.messages import Launch
from orchestrator.journal import records
from orchestrator.journal.state import CampaignState
from orchestrator.journal.store import Store
from orchestrator.journal.trial import Trial
from orchestrator.spec.model import Spec
from orchestrator.spec.points import read_point
from orchestrator.wording import counted


def recover(store: Store, launch: Launch, kept: Container[int]) -> None:
    """`kept` holds the running trials that the executor has taken up again."""
    state = store.state
    reason = "its node ran short of memory" if launch.ran_out_of_memory else "the run was killed"
    for trial in [t for t in state.open.values() if t.origin == "dispatched" and t.id not in kept]:
        if not _is_allowed(trial, state.spec):
            store.append(records.Withdrawn(id=trial.id, reason="the edited campaign rules it out"))
        elif trial.state == "running":
            record_loss(store, trial, reason, is_charged=launch.ran_out_of_memory)
    is_mended = state.run.get("error") or state.run.get("fingerprint") != launch.fingerprint
    if is_mended and not last_to_work(state):
        run_here = [trial.id for trial in state.trials.values() if trial.attempt]
        void_failures(store, run_here, "the objective had never worked")


def record_loss(store: Store, trial: Trial, reason: str, *, is_charged: bool) -> None:
    """An attempt was cut short. The trial waits to be run again, or fails if it has no retry."""
    store.append(records.Lost(id=trial.id, reason=reason, charged=is_charged))
    if is_charged and trial.losses_charged > store.state.spec.retries:
        error = f"lost {counted(trial.losses_charged, 'time')}: {reason}"
        store.append(records.Ended(id=trial.id, state="failed", error=error, lost=True))


def last_to_work(state: CampaignState) -> Trial | None:
    """The latest trial for which the objective gave results, if it ever has."""
    trials = reversed(state.trials.values())
    return next((t for t in trials if t.attempt and t.state in ("completed", "pruned")), None)


def void_failures(store: Store, trials: Iterable[int], why: str) -> None:
    """Take failures that were not their points' fault out of the budget and the model."""
    for trial in map(store.state.trials.__getitem__, trials):
        if trial.state == "failed":
            store.append(records.Withdrawn(id=trial.id, reason=f"{why}: {trial.error}"))


def _is_allowed(trial: Trial, spec: Spec) -> bool:
    try:
        read_point(spec, trial.params, tolerance=1e-9)
    except CampaignError:
        return False
    return all(each.is_kept_by(trial.params) for each in spec.scoring.known)
