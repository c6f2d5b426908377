import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from orchestrator.integrations.sklearn import SearchCV

DATA = load_iris(return_X_y=True)


def test_pipelines_lists_of_spaces_and_several_scorers():
    pipeline = Pipeline([("scale", StandardScaler()), ("model", SVC())])
    spaces = [
        {"scale": [None, StandardScaler()], "model__C": stats.expon(scale=10)},
        {"model": [DecisionTreeClassifier(random_state=0)], "model__max_depth": [None, 1, 2]},
    ]
    scoring = ["f1_macro", "accuracy"]
    search = SearchCV(pipeline, spaces, n_iter=8, scoring=scoring, refit="accuracy", cv=3)
    search = clone(search.set_params(random_state=0)).fit(*DATA)
    assert {tuple(each) for each in search.cv_results_["params"]} == set(map(tuple, spaces))
    assert len(search.cv_results_["mean_test_f1_macro"]) == 8
    assert search.best_score_ == search.cv_results_["mean_test_accuracy"].max() > 0.95
    assert search.best_estimator_.score(*DATA) > 0.95


@pytest.mark.parametrize("scoring", [None, lambda model, *data: {"a": model.score(*data)}])
def test_a_candidate_whose_fits_all_fail_gets_the_error_score(scoring):
    search = SearchCV(SVC(), {"C": [-2, -1, 1]}, cv=2, scoring=scoring, refit=False)
    with pytest.warns(FitFailedWarning), pytest.warns(UserWarning, match="non-finite"):
        scores = search.fit(*DATA).cv_results_["mean_test_a" if scoring else "mean_test_score"]
    assert (len(scores), np.isnan(scores).sum()) == (3, 2)
    with pytest.raises(ValueError, match="All the"), pytest.warns(UserWarning, match="non-finite"):
        search.set_params(param_distributions={"C": [-2, -1]}).fit(*DATA)


def test_all_candidates_meet_the_same_shuffled_folds():
    search = SearchCV(Ridge(), {"max_iter": [10, 20, 30]}, cv=KFold(shuffle=True)).fit(*DATA)
    assert len(set(search.cv_results_["split0_test_score"])) == 1


def test_a_distribution_that_can_only_be_sampled_is_named():
    with pytest.raises(ValueError, match="'alpha'"):
        SearchCV(Ridge(), {"alpha": type("Own", (), {"rvs": None})()}).fit(*DATA)


@pytest.mark.filterwarnings("ignore")
def test_it_passes_the_checks_that_a_randomised_search_passes():
    def passed(kind):
        search = kind(Ridge(), {"alpha": [0.1, 1.0]}, n_iter=2, cv=2, random_state=0)
        checks = check_estimator(search.set_params(error_score="raise"), on_fail=None)
        return {each["check_name"] for each in checks if each["status"] == "passed"}

    assert passed(SearchCV) >= passed(SearchCV.__base__) > {"check_fit_idempotent"}
