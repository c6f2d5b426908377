"""Optuna's samplers with their defaults, given the same goals, constraints and conditions."""

import json
import tempfile
import warnings
from pathlib import Path
from typing import Any

from benchmarks.problems.tasks import Answer, Task
from strategies.space.expressions import parse

CACHE = Path(tempfile.gettempdir()) / "blackbox-orchestrator-peers"


def run_optuna(task: Task, sampler: str, seed: int) -> list[Answer]:
    """The answers in order, from the cache if this run has been made before."""
    import optuna

    path = CACHE / f"optuna-{optuna.__version__}-{sampler}-{task.name}-{task.budget}-{seed}.json"
    if not path.exists():
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(
            directions=["minimize"] * task.goals,
            sampler=getattr(optuna.samplers, f"{sampler}Sampler")(seed=seed),
        )
        with warnings.catch_warnings(action="ignore"):
            answers = [_run_trial(study, task) for _ in range(task.budget)]
        CACHE.mkdir(exist_ok=True)
        path.write_text(json.dumps(answers))
    return json.loads(path.read_text())


def _run_trial(study: Any, task: Task) -> Answer:
    from optuna.trial import TrialState

    trial, params = study.ask(), dict[str, Any]()
    for name, entry in task.parameters.items():
        if "when" not in entry or parse(entry["when"], task.parameters).holds(params):
            params[name] = suggest(trial, name, entry)
    answer = task.evaluate(params)
    if answer is None:
        study.tell(trial, state=TrialState.FAIL)
        return None
    losses, margins = answer
    for number, margin in enumerate(margins):
        trial.set_constraint(str(number), margin)
    study.tell(trial, losses)
    return answer


def suggest(trial: Any, name: str, entry: dict[str, Any]) -> Any:
    if "values" in entry:
        return trial.suggest_categorical(name, entry["values"])
    method = trial.suggest_int if entry.get("type") == "int" else trial.suggest_float
    return method(name, entry["min"], entry["max"], log=entry.get("log", False))
