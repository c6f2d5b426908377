"""`auto` as a scikit-learn search."""

from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

from joblib import effective_n_jobs
from sklearn.model_selection import RandomizedSearchCV, _search
from sklearn.utils import check_random_state

from orchestrator.integrations.translation import Axis, Translated, Unsearchable

BRANCH = None  # the name of the choice among a list of spaces


class SearchCV(RandomizedSearchCV):
    """`RandomizedSearchCV`, with each candidate chosen from the scores of those before it.

    Of several scorers it follows the one that `refit` names, or else the first.
    """

    def _run_search(self, evaluate_candidates: Any, *, callback_ctx: Any = None) -> None:
        ours = self._translated()
        fits: list[Any] = []
        evaluate = self._outlasting_failures(evaluate_candidates, fits)
        folds = _SameFolds(self._checked_cv_orig)
        at_once = -(-effective_n_jobs(self.n_jobs) // max(self.n_splits_, 1))
        search = callback_ctx.subcontext(task_name="search", max_subtasks=None)
        search.call_on_fit_task_begin(estimator=self)
        for first in range(0, self.n_iter, at_once):
            tickets = range(first, min(first + at_once, self.n_iter))
            if not (points := ours.ask(tickets)):
                break
            candidates = [{key[1]: v for key, v in p.items() if key is not BRANCH} for p in points]
            batch = search.subcontext(
                task_name="batch",
                max_subtasks=len(points) * self.n_splits_,
                sequential_subtasks=False,
            ).call_on_fit_task_begin(estimator=self)
            results = evaluate(candidates, cv=folds, callback_ctx=batch)
            batch.call_on_fit_task_end(estimator=self)
            means = [name for name in results if name.startswith("mean_test_")]
            scores = results.get(f"mean_test_{self.refit}", results[means[0]])[-len(points) :]
            for ticket, point, score in zip(tickets, points, scores, strict=False):
                ours.tell(ticket, point, [-score])
        search.call_on_fit_task_end(estimator=self)
        _search._warn_or_raise_about_fit_failures(fits, self.error_score)

    def _translated(self) -> Translated:
        given = self.param_distributions
        spaces = [given] if isinstance(given, Mapping) else given
        axes: dict[Any, Axis] = {
            BRANCH: Axis("", {"values": [f"{n}" for n in range(len(spaces))]})
        }
        conditions = {}
        for number, space in enumerate(spaces):
            for name, each in space.items():
                if isinstance(each, str | Mapping):
                    raise Unsearchable(f"Parameter {name!r} must be a list, or a distribution.")
                is_listed = hasattr(each, "__len__")
                axes[number, name] = Axis(name, {"values": list(each)} if is_listed else each)
                conditions[number, name] = BRANCH, "==", [str(number)]
        if len(spaces) == 1 and conditions:
            del axes[BRANCH]
            conditions = {}
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        return Translated(axes, conditions=conditions, seed=seed, budget=int(self.n_iter))

    def _outlasting_failures(self, evaluate: Any, fits: list[Any]) -> Callable[..., Any]:
        """scikit-learn gives up when all fits of one call fail. Here that is only one candidate.

        So this is its function with that check put off, and `fits` collects what it would check.
        """

        def collect(latest: list[Any], error_score: Any) -> None:
            fits.extend(latest)
            if callable(self.scoring):  # its names are known only once a fit has worked
                _search._insert_error_scores(fits, error_score)

        names = evaluate.__globals__ | {"_warn_or_raise_about_fit_failures": collect}
        return FunctionType(
            evaluate.__code__, names, argdefs=evaluate.__defaults__, closure=evaluate.__closure__
        )


class _SameFolds:
    """Candidates must meet the same folds, but a shuffling splitter would make new ones."""

    def __init__(self, splitter: Any) -> None:
        self._splitter, self._folds = splitter, list[Any]()

    def split(self, *data: Any, **options: Any) -> list[Any]:
        self._folds = self._folds or list(self._splitter.split(*data, **options))
        return self._folds
