"""`auto` with the conventions of `scipy.optimize`."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from os import PathLike
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, OptimizeResult

from orchestrator.campaign import Campaign
from orchestrator.integrations.translation import Axis, Unsearchable
from orchestrator.journal.trial import Trial
from orchestrator.study.stopping import reason_to_end
from orchestrator.study.study import Study
from strategies.space.parameters import Array

TRIALS_PER_PARAMETER, FEWEST_TRIALS = 10, 30  # the default budget


def minimize(
    fun: Callable[..., Any],
    bounds: Any,
    budget: int | None = None,
    *,
    args: Any = (),
    x0: Any = None,
    constraints: Any = (),
    integrality: Any = False,
    callback: Callable[..., Any] | None = None,
    workers: int = 1,
    seed: int | None = None,
    folder: str | PathLike[str] | None = None,
) -> OptimizeResult:
    """Minimise `fun(x, *args)` in `budget` evaluations, over the whole life of its `folder`.

    One worker is this process. More are Ray's, where an exception fails only its own trial.
    """
    if callback and workers != 1:
        raise Unsearchable("A callback needs workers=1. Remove either.")
    parameters = _parameters(bounds, integrality)
    names, args = list(parameters), args if isinstance(args, tuple) else (args,)
    middle = np.array([(each["min"] + each["max"]) / 2 for each in parameters.values()])
    relations, measures = _constraints(constraints, names, middle)

    def objective(params: dict[str, Any]) -> dict[str, float]:
        x = np.array([params[name] for name in names], dtype=float)
        results = {"fun": np.asarray(fun(x.copy(), *args), dtype=float).item()}
        for number, measure in measures.items():
            results |= {f"c{number}_{i}": v for i, v in enumerate(np.ravel(measure(x)).tolist())}
        return results

    settings = {
        "parameters": parameters,
        "minimize": "fun",
        "results": [name for name in relations if name.startswith("c")],
        "constraints": [relation for each in relations.values() for relation in each],
        "start": [] if x0 is None else [dict(zip(names, np.ravel(x0).tolist(), strict=True))],
        "budget": max(TRIALS_PER_PARAMETER * len(names), FEWEST_TRIALS)
        if budget is None
        else budget,
        "seed": seed,
        "tracking": False,
    }
    with ExitStack() as stack:
        if folder is None and workers == 1:
            study = Study.in_memory(**settings)
        else:
            place = folder or stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
            campaign = stack.enter_context(Campaign(place, **settings))
            if workers != 1:
                campaign.run(objective, workers=None if workers == -1 else workers, progress=False)
            study = campaign.study
        message = _run_here(study, objective, names, callback)
        return _result(study, names, message)


def _run_here(study: Study, objective: Any, names: list[str], callback: Any) -> str:
    """Returns why it ended."""
    while not (reason := reason_to_end(study.store, 0.0)):
        if not (trials := study.pending or study.ask()):
            return str(study.exhausted)
        study.tell(trials[0].id, objective(trials[0].params))
        if callback and study.best and _asks_to_stop(callback, _result(study, names, "")):
            return "the callback asked to stop"
    return reason.detail


def _asks_to_stop(callback: Callable[..., Any], so_far: OptimizeResult) -> bool:
    with suppress(StopIteration):
        if "intermediate_result" in inspect.signature(callback).parameters:
            return callback(intermediate_result=so_far) is True
        return callback(so_far.x) is True
    return True


def _result(study: Study, names: list[str], message: str) -> OptimizeResult:
    best: Trial | None = study.best
    spent = study.store.state.spent
    return OptimizeResult(
        x=np.array([best.params[name] if best else np.nan for name in names], dtype=float),
        fun=best.results["fun"] if best else np.nan,
        success=best is not None,
        status=0 if best else 1,
        message=message if best else "no evaluation gave a finite value within the constraints",
        nfev=spent,
        nit=spent,
    )


def _parameters(bounds: Any, integrality: Any) -> dict[str, Any]:
    pairs = np.broadcast(bounds.lb, bounds.ub) if isinstance(bounds, Bounds) else bounds
    try:
        ends = np.array(list(pairs), dtype=float).reshape(-1, 2)
    except TypeError, ValueError:
        raise Unsearchable("bounds must be a (min, max) for each parameter, or Bounds.") from None
    if np.ndim(bounds) == 1:
        raise Unsearchable("The second argument is bounds, a (min, max) for each parameter.")
    parameters = {}
    for i, is_whole in enumerate(np.broadcast_to(integrality, len(ends))):
        if not np.isfinite(ends[i]).all():
            raise Unsearchable(f"Parameter x[{i}] needs finite bounds. Give a generous range.")
        low, high = (np.ceil(ends[i, 0]), np.floor(ends[i, 1])) if is_whole else ends[i]
        keys = {"min": float(low), "max": float(high), "type": "int" if is_whole else "float"}
        parameters[f"x{i}"] = Axis(f"x[{i}]", keys).keys
    return parameters


def _constraints(
    given: Any, names: list[str], middle: Array
) -> tuple[dict[str, list[str]], dict[int, Callable[[Array], Any]]]:
    """The relations on each quantity, and the functions that measure the nonlinear ones."""
    relations: dict[str, list[str]] = {}
    measures = {}
    for number, each in enumerate(given if isinstance(given, Sequence) else [given]):
        if isinstance(each, dict):
            each = _from_dict(each)
        if isinstance(each, LinearConstraint):
            rows = np.atleast_2d(each.A).tolist()
            sides = [
                " + ".join(f"({a}) * {x}" for a, x in zip(r, names, strict=True)) for r in rows
            ]
        else:
            measures[number] = each.fun
            sides = [f"c{number}_{i}" for i in range(np.size(each.fun(middle)))]
        for side, low, high in np.broadcast(np.array(sides, object), each.lb, each.ub):
            if low == high and number in measures:
                raise Unsearchable(
                    f"Constraint {number} is an equality, which only a LinearConstraint may be. "
                    "Allow a band round it with NonlinearConstraint."
                )
            limits = [("==", low)] if low == high else [(">=", low), ("<=", high)]
            found = [f"{side} {sign} {float(end)}" for sign, end in limits if np.isfinite(end)]
            relations.setdefault(side, []).extend(found)
    return relations, measures


def _from_dict(constraint: dict[str, Any]) -> NonlinearConstraint:
    fun, args = constraint["fun"], constraint.get("args", ())
    return NonlinearConstraint(
        lambda x: fun(x, *args), 0, 0 if constraint["type"] == "eq" else np.inf
    )
