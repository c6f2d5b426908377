"""The rules of early stopping."""

import numpy as np
import pytest

from orchestrator.execution.scheduling.pruning import Pruner
from orchestrator.journal.trial import Trial
from orchestrator.spec.execution import EarlyStopping
from orchestrator.spec.goals import Goal
from orchestrator.spec.rungs import Rungs

STEPS = 27


def train(pruner, id, level, last=STEPS - 1):
    trial = Trial(id, "running", {}, "dispatched", 0, curve=[])
    for step in range(1, last + 1):
        trial.curve.append({"step": step, "y": level})
        if not pruner.goes_on(trial):
            trial.state = "pruned"
            break
    else:
        trial.state = "completed"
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


@pytest.mark.parametrize("settings", [{}, {"max_step": 9}, {"rule": "median", "min_step": 9}])
def test_a_trial_that_reaches_the_last_step_completes(settings):
    pruner = Pruner(EarlyStopping(**settings), Goal("y", "minimize"), [])
    levels = np.random.default_rng(0).random(100)
    trials = [train(pruner, id, level, last=9) for id, level in enumerate(levels)]
    assert {trial.state for trial in trials if len(trial.curve) == 9} == {"completed"}


def test_the_first_trials_are_not_pruned_where_none_has_gone_further():
    pruner = Pruner(EarlyStopping(min_step=3), Goal("y", "minimize"), [])
    trials = [Trial(id, "running", {}, "dispatched", 0, curve=[]) for id in range(6)]

    def verdicts(step):
        for trial in trials:
            trial.curve.append({"step": step, "y": trial.id})
        return [pruner.goes_on(trial) for trial in trials]

    assert verdicts(3) == [True] * 6
    trials[0].curve.append({"step": 5, "y": 0})
    assert pruner.goes_on(trials.pop(0))
    assert verdicts(4) == [False] * 5


def test_one_that_returns_early_only_delays_the_verdict_on_others():
    pruner = Pruner(EarlyStopping(), Goal("y", "minimize"), [])
    train(pruner, 1, 0.0)
    train(pruner, 2, 0.0, last=1)
    assert train(pruner, 3, 5.0, last=1).state == "completed"
    assert len(train(pruner, 4, 5.0).curve) == 2
