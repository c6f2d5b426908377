"""Early stopping, as hand-driven trials meet it. A run goes through the same code."""

import math

import numpy as np
import pytest

from orchestrator import CampaignError
from orchestrator.spec.execution import Rungs
from orchestrator.study.study import Study

STEPS = np.arange(1, 27)


def study_of(stopping, **keys):
    goal = {} if "maximize" in keys else {"minimize": "y"}
    space = {"x": {"min": 0, "max": 1}}
    keys = {"strategy": "random", "seed": 0} | goal | keys
    return Study.in_memory(parameters=space, early_stopping=stopping, **keys)


def train(study, curve, id=None):
    id = id or study.ask()[0].id
    if all(study.progress(id, step, y) for step, y in enumerate(curve, 1)):
        study.tell(id, curve[-1])
    return study.store.state.trials[id]


def test_rungs_are_exact_at_powers():
    assert [Rungs(1, 3).reached(step) for step in (0.5, 1, 2, 3, 242, 243)] == [0, 1, 1, 2, 5, 6]


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_halving_passes_about_one_in_three_and_always_the_best(direction):
    study, levels = study_of("halving", **{direction: "y"}), np.random.default_rng(0).random(300)
    trials = [train(study, [level] * 26) for level in levels]
    assert sum(len(trial.curve) > 1 for trial in trials) == pytest.approx(100, abs=20)
    assert {len(trial.curve) for trial in trials} == {1, 3, 9, 26}
    assert study.best.results["y"] == (min if direction == "minimize" else max)(levels)


def test_the_median_rule_compares_with_completed_trials_also_after_a_restart():
    study = study_of({"rule": "median", "min_step": 5})
    assert {train(study, [level] * 26).state for level in (1, 2, 3)} == {"completed"}
    for each in (study, Study(study.store, study.proposer.base)):
        assert len(train(each, [2.5] * 26).curve) == 5
        assert train(each, [1.5] * 26).state == "completed"


@pytest.mark.parametrize(
    "stopping", [{}, {"max_step": 9}, {"rule": "median", "min_step": 9}, "auto"]
)
def test_a_trial_that_reaches_the_last_step_completes(stopping):
    study = study_of(stopping)
    trials = [train(study, [level] * 9) for level in np.random.default_rng(0).random(100)]
    assert {trial.state for trial in trials if len(trial.curve) == 9} == {"completed"}


def test_the_first_trials_are_not_pruned_where_none_has_gone_further():
    study = study_of({"min_step": 3})
    first, *others = ids = [trial.id for trial in study.ask(6)]
    assert all(study.progress(id, 3, id) for id in ids)
    assert study.progress(first, 5, 0)
    assert not any(study.progress(id, 4, id) for id in others)


def test_one_that_returns_early_only_delays_the_verdict_on_others():
    study = study_of("halving")
    train(study, [0] * 26)
    assert [train(study, [level]).state for level in (0, 5)] == ["completed"] * 2
    assert len(train(study, [5] * 26).curve) == 2


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_auto_foretells_the_end_and_journals_why_it_stops(direction, sign):
    study = study_of({"rule": "auto", "max_step": 26}, cost="steps", **{direction: "y"})
    floors = np.random.default_rng(0).random(60)
    trials = [train(study, sign * (floor + 2 / STEPS)) for floor in floors]
    assert study.best.id == floors.argmin() + 1
    assert study.store.state.cost == sum(len(trial.curve) for trial in trials) < 60 * 26 / 4
    for trial, floor in zip(trials, floors, strict=True):
        if trial.state == "pruned":
            assert trial.foretold["mean"] == pytest.approx(sign * (floor + 2 / 26), abs=0.03)
            assert trial.verdict.startswith(f"stopped at step {len(trial.curve)}: ")


def test_auto_learns_that_slow_starters_win_where_halving_cannot():
    def best_under(rule):
        study = study_of({"rule": rule, "max_step": 26})
        for pace in np.random.default_rng(0).random(60):
            train(study, pace + (3 - 2.5 * pace) * np.exp(-STEPS / 4))
        return study.best.results["y"]

    assert best_under("auto") < 0.05 < best_under("halving")


def test_auto_ends_a_trial_that_diverges():
    study = study_of("auto")
    trial = train(study, [3, 2, math.nan, 1])
    assert (trial.state, trial.verdict) == ("failed", "stopped at step 3: y is nan")


def test_a_pruned_trial_teaches_its_forecast():
    study = study_of({"rule": "auto", "max_step": 26}, strategy="auto")
    for _ in range(25):
        [trial] = study.ask()
        train(study, (trial.params["x"] - 0.8) ** 2 + 2 / STEPS, trial.id)
    assert study.store.state.counts["pruned"] > 5
    assert study.best.params["x"] == pytest.approx(0.8, abs=0.05)
    assert study.proposer.draft(1).observe().history.losses().max() < 1


def test_without_a_rule_reports_are_only_kept(new_campaign):
    campaign = new_campaign()
    [trial] = campaign.ask()
    assert campaign.progress(trial.id, 1, {"y": 5, "other": 2})
    assert campaign.trials[0].curve == [{"step": 1, "y": 5, "other": 2}]


@pytest.mark.parametrize(
    ("id", "step", "results", "message"),
    [
        (1, 9, 1, "is completed"),
        (2, 1, 1, "already reported step 2"),
        (2, "3", 1, "must be a number"),
        (2, 3, "low", "must be a number"),
        (2, 3, {}, "holds no number"),
    ],
)
def test_a_wrong_report_is_refused(id, step, results, message):
    study = study_of("auto")
    train(study, [1])
    study.progress(study.ask()[0].id, 2, 1)
    with pytest.raises(CampaignError, match=message):
        study.progress(id, step, results)
