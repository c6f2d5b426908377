"""When a run has done enough."""

from orchestrator.journal.store import Store


def reason_to_end(store: Store, elapsed: float) -> str | None:
    """Which part of the budget is met after `elapsed` seconds of running, in words for users."""
    spec, incumbents = store.state.spec, store.incumbents
    budget, goal = spec.budget, spec.goals[0]
    if budget.reach is not None and (best := incumbents.best_losses):
        is_match = goal.direction == "match"
        if best[0] <= (budget.reach if is_match else goal.loss(budget.reach)):
            verb = "is within" if is_match else "has reached"
            return f"reach: {goal.name} {verb} {budget.reach:g}"
    if budget.trials is not None and store.state.spent >= budget.trials:
        return f"trials: the budget of {budget.trials} is spent"
    if budget.time is not None and elapsed >= budget.time:
        return f"time: the budget of {budget.time:g} s is spent"
    if budget.patience is not None and incumbents.trials_since_improvement >= budget.patience:
        return f"patience: no improvement in {budget.patience} trials"
    return None
