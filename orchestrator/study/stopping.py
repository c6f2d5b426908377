"""When a run has done enough, and why it ends."""

import math
from dataclasses import dataclass

from orchestrator.journal.records import Cause
from orchestrator.journal.state import CampaignState
from orchestrator.journal.store import Store
from strategies.base import Left

ROUNDING = 1e-9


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
    if budget.cost is not None and store.state.cost >= budget.cost * (1 - ROUNDING):
        return Reason("cost", f"the budget of {budget.cost:g} is spent")
    if budget.time is not None and elapsed >= budget.time:
        return Reason("time", f"the budget of {budget.time:g} s is spent")
    if budget.patience is not None and incumbents.trials_since_improvement >= budget.patience:
        return Reason("patience", f"no improvement in {budget.patience} trials")
    return None


def left_of(state: CampaignState) -> Left:
    budget = state.spec.budget
    cost, trials = (
        (budget.cost or math.inf) - state.cost,
        (budget.trials or math.inf) - state.spent,
    )
    shares = [left / all for left, all in ((cost, budget.cost), (trials, budget.trials)) if all]
    return Left(cost, trials, max(min(shares), 0)) if shares else Left()


def room(state: CampaignState) -> float:
    """How many more trials may start. However they turn out, at most one overshoots the cost."""
    left, spec = left_of(state), state.spec
    trials = left.trials - state.counts["running"]
    if not spec.budget.cost:
        return trials
    running = [trial for trial in state.open.values() if trial.state == "running"]
    known = [cost for trial in running if (cost := spec.pricing.ahead(trial.params)) is not None]
    if not (state.costs or known):  # nobody knows yet what a trial costs
        return min(trials, int(not running))
    dearest = max([*state.costs, *known]) or spec.budget.cost * ROUNDING
    free = left.cost - sum(known) - dearest * (len(running) - len(known))
    return min(trials, math.ceil(free / dearest - ROUNDING))
