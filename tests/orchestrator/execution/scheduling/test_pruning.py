"""The rules of early stopping."""

import numpy as np
import pytest

from orchestrator.execution.objective.messages import Rungs
from orchestrator.execution.scheduling.pruning import Pruner
from orchestrator.journal.trial import Trial
from orchestrator.spec.execution import EarlyStopping
from orchestrator.spec.goals import Goal

STEPS = 27


def train(pruner, id, level):
    trial = Trial(id, "running", {}, "dispatched", 0, curve=[])
    for step in range(1, STEPS):
        trial.curve.append({"step": step, "y": level})
        if not pruner.goes_on(trial):
            break
    trial.state = "completed" if step == STEPS - 1 else "pruned"
    pruner.ended(trial)
    return trial


def test_rungs_are_exact_at_powers():
    assert [Rungs(1, 3).reached(step) for step in (0.5, 1, 2, 3, 242, 243)] == [0, 1, 1, 2, 5, 6]


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_halving_passes_about_one_in_three_and_always_the_best(direction):
    goal = Goal("y", direction)
    pruner = Pruner(EarlyStopping(), goal, [])
    trials = [train(pruner, *each) for each in enumerate(np.random.default_rng(0).random(300))]
    assert sum(len(trial.curve) > 1 for trial in trials) == pytest.approx(100, abs=20)
    assert {len(trial.curve) for trial in trials} == {1, 3, 9, STEPS - 1}
    assert min(trials, key=lambda trial: goal.loss(trial.curve[0]["y"])).state == "completed"


def test_the_median_rule_compares_with_completed_trials_also_after_a_restart():
    settings, goal = EarlyStopping(rule="median", min_step=5), Goal("y", "minimize")
    pruner = Pruner(settings, goal, [])
    earlier = [train(pruner, id, level) for id, level in enumerate([1, 2, 3])]
    assert {trial.state for trial in earlier} == {"completed"}
    for judge in (pruner, Pruner(settings, goal, earlier)):
        assert len(train(judge, 3, 2.5).curve) == 5
        assert train(judge, 4, 1.5).state == "completed"
