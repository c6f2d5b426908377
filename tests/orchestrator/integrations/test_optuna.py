import pickle

import optuna
import pytest
from optuna.testing import pytest_samplers

from orchestrator.integrations.optuna import Sampler

optuna.logging.set_verbosity(optuna.logging.ERROR)


class TestAsOptunaTestsItsOwn(
    pytest_samplers.BasicSamplerTestCase,
    pytest_samplers.RelativeSamplerTestCase,
    pytest_samplers.MultiObjectiveSamplerTestCase,
):
    @pytest.fixture
    def sampler(self):
        return lambda: Sampler(seed=0)


def branching(trial):
    x = trial.suggest_float("x", -1, 1)
    if trial.suggest_categorical("kind", [None, "deep"]) is None:
        return 1 - (x - 0.3) ** 2 - trial.suggest_float("flat/y", 0, 1) ** 2
    return 2 - (x - 0.3) ** 2 - (trial.suggest_float("deep/y", 0, 1) - 0.7) ** 2


def test_a_conditional_study_is_maximised_and_resumed_from_storage(tmp_path):
    place = {"storage": f"sqlite:///{tmp_path}/optuna.db", "study_name": "s"}
    study = optuna.create_study(direction="maximize", sampler=Sampler(seed=0), **place)
    study.enqueue_trial({"x": -0.5, "kind": None})
    study.optimize(branching, n_trials=1)  # on SQLite, two threads may both take a queued trial
    study.optimize(branching, n_trials=11, n_jobs=2)
    study = optuna.load_study(sampler=pickle.loads(pickle.dumps(study.sampler)), **place)
    study.optimize(branching, n_trials=16)
    assert study.trials[0].params["x"] == -0.5
    assert study.best_value > 2 - 2e-3  # random search needs about 600 trials


@pytest.mark.parametrize("by_function", [False, True])
def test_constraints_are_kept(by_function):
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        if not by_function:
            trial.set_constraint("floor", 0.6 - x)
        return x

    function = (lambda trial: [0.6 - trial.params["x"]]) if by_function else None
    study = optuna.create_study(sampler=Sampler(seed=0, constraints_func=function))
    study.optimize(objective, n_trials=14)
    assert 0.6 <= study.best_value < 0.605


def test_several_goals_keep_their_directions():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        return x + y, x - y

    study = optuna.create_study(directions=["minimize", "maximize"], sampler=Sampler(seed=0))
    study.optimize(objective, n_trials=12)
    assert sum(trial.params["y"] < 0.05 for trial in study.trials[6:]) >= 4


def test_pruned_trials_and_a_range_that_depends_on_another_parameter():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        loss = (x - 0.3) ** 2 + (trial.suggest_float("y", x, 1) - 0.6) ** 2
        trial.report(loss, 1)
        if loss > 0.1:
            raise optuna.TrialPruned
        return loss

    study = optuna.create_study(sampler=Sampler(seed=1))
    study.optimize(objective, n_trials=20)
    assert all(trial.params["x"] <= trial.params["y"] for trial in study.trials)
    assert study.best_value < 1e-3
