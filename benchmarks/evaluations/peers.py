"""Optimisers on their defaults. Each run gives the noise-free losses in order of completion."""

import contextlib
import logging
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize

from benchmarks.evaluations.problems import Case, Values
from benchmarks.measure import simulate
from benchmarks.problems.peers import suggest
from orchestrator import Campaign
from strategies.space.parameters import Array

type Function = Callable[[Array], float]
type AskAndTell = tuple[Callable[[], tuple[Any, Values]], Callable[[Any, float], Any]]


class Spent(Exception):
    """The budget is used up."""


@contextlib.contextmanager
def campaign_of(parameters: Values, seed: int, **settings: Any) -> Iterator[Campaign]:
    settings |= {"parameters": parameters, "minimize": "loss", "seed": seed, "tracking": False}
    with tempfile.TemporaryDirectory() as folder, Campaign(folder, **settings) as campaign:
        yield campaign


def calls_of_campaign(campaign: Campaign) -> AskAndTell:
    def ask() -> tuple[int, Values]:
        [trial] = campaign.ask(1)
        return trial.id, trial.params

    return ask, campaign.tell


def study_with(sampler: str, seed: int) -> Any:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna.create_study(sampler=getattr(optuna.samplers, f"{sampler}Sampler")(seed=seed))


def calls_of_study(study: Any, parameters: Values) -> AskAndTell:
    def ask() -> tuple[Any, Values]:
        trial = study.ask()
        return trial, {name: suggest(trial, name, entry) for name, entry in parameters.items()}

    return ask, study.tell


def run_ours(strategy: str, case: Case, seed: int) -> list[float]:
    settings = {"strategy": strategy, "budget": case.budget, "workers": case.workers}
    # One transaction, so one wait for the disk.
    with campaign_of(case.parameters, seed, **settings) as campaign, campaign.store.transaction():
        return _run_on_clock(case, seed, *calls_of_campaign(campaign))


def run_optuna(sampler: str, case: Case, seed: int) -> list[float]:
    return _run_on_clock(case, seed, *calls_of_study(study_with(sampler, seed), case.parameters))


def run_ax(case: Case, seed: int) -> list[float]:
    from ax.api.client import Client

    logging.disable(logging.WARNING)
    client = Client(random_seed=seed)
    client.configure_experiment([_ax_parameter(*each) for each in case.parameters.items()])
    client.configure_optimization(objective="-loss")

    def ask() -> tuple[int, Values]:
        [trial] = client.get_next_trials(1).items()
        return trial

    return _run_on_clock(case, seed, ask, lambda i, loss: client.complete_trial(i, {"loss": loss}))


def _ax_parameter(name: str, entry: Values) -> Any:
    from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig

    if "values" in entry:
        return ChoiceParameterConfig(name, entry["values"], "str", is_ordered=False)
    bounds, scaling = (entry["min"], entry["max"]), "log" if entry.get("log") else "linear"
    return RangeParameterConfig(name, bounds, entry.get("type", "float"), scaling=scaling)


def _run_on_clock(case: Case, seed: int, ask: Any, tell: Any) -> list[float]:
    rng = np.random.default_rng([seed, 1])

    def finish(trial: tuple[Any, Values]) -> float:
        loss = case.loss(trial[1])
        tell(trial[0], loss + case.noise * rng.normal())
        return loss

    return simulate(ask, finish, case.budget, case.workers, seed)[0].tolist()


def run_local(
    method: Callable[[Function, Array, int], None], case: Case, seed: int
) -> list[float]:
    """A method that owns its loop, in the unit cube: from the centre, then from random points."""
    rng, losses = np.random.default_rng([seed, 1]), list[float]()
    low, high = np.array([[each["min"], each["max"]] for each in case.parameters.values()]).T

    def function(point: Array) -> float:
        if len(losses) == case.budget:
            raise Spent
        values = low + (high - low) * np.ravel(point).clip(0, 1)
        losses.append(case.loss(dict(zip(case.parameters, values, strict=True))))
        return losses[-1] + case.noise * rng.normal()

    with contextlib.suppress(Spent):
        while True:
            start = rng.random(len(low)) if losses else np.full(len(low), 0.5)
            method(function, start, int(rng.integers(1, 2**31)))
    return losses


def bads(function: Function, start: Array, seed: int) -> None:
    from pybads import BADS

    low, high = np.zeros(len(start)), np.ones(len(start))
    options = {"display": "off", "random_seed": seed}
    BADS(function, start, low, high, low + 0.05, high - 0.05, options=options).optimize()


def lq_cma_es(function: Function, start: Array, seed: int) -> None:
    import cma

    cma.fmin_lq_surr2(function, start, 0.25, {"bounds": [0, 1], "seed": seed, "verbose": -9})


def cobyqa(function: Function, start: Array, seed: int) -> None:
    minimize(function, start, method="COBYQA", bounds=[(0, 1)] * len(start))


GENERAL_PEERS = {
    "random": partial(run_optuna, "Random"),
    "Optuna TPE": partial(run_optuna, "TPE"),
    "Optuna GP": partial(run_optuna, "GP"),
}
SERIAL_PEERS = {"Ax": run_ax}  # on its defaults it will not propose for many workers
LOCAL_PEERS = {
    "BADS": partial(run_local, bads),
    "lq-CMA-ES": partial(run_local, lq_cma_es),
    "COBYQA": partial(run_local, cobyqa),
}
