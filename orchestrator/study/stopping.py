"""When a run has done enough, and why it ends."""

from dataclasses import dataclass

from orchestrator.journal.records import Cause
from orchestrator.journal.store import Store


@dataclass(frozen=True)
class Reason:
    """Why a run ends. Code decides by the `cause`; the `detail` is for people."""

    cause: Cause
    detail: str = ""

    def __str__(self) -> str:
        if self.cause == "exhausted":
            return self.detail
        return f"{self.cause}: {self.detail}" if self.detail else self.cause


def reason_to_end(store: Store, elapsed: float) -> Reason | None:
    """Which part of the budget is met after `elapsed` seconds of running."""
    spec, incumbents = store.state.spec, store.incumbents
    budget, goal = spec.budget, spec.goals[0]
    if budget.reach is not None and (best := incumbents.best_losses):
        is_match = goal.direction == "match"
        if best[0] <= (budget.reach if is_match else goal.loss(budget.reach)):
            verb = "is within" if is_match else "has reached"
            return Reason("reach", f"{goal.name} {verb} {budget.reach:g}")
    if budget.trials is not None and store.state.spent >= budget.trials:
        return Reason("trials", f"the budget of {budget.trials} is spent")
    if budget.time is not None and elapsed >= budget.time:
        return Reason("time", f"the budget of {budget.time:g} s is spent")
    if budget.patience is not None and incumbents.trials_since_improvement >= budget.patience:
        return Reason("patience", f"no improvement in {budget.patience} trials")
    return None
