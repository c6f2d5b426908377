# ruff: noqa: UP037, PTH120
"""Run by any Python 3 that a trial starts: a script's own MLflow set-up leads to the spool.

It imports nothing of ours, and not MLflow either: it waits until the script does.
"""

import os
import sys
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from typing import Any


class AfterMlflowLoads:
    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        spec: Any = PathFinder.find_spec(name, path) if name == "mlflow" else None
        if spec and spec.loader and spec.submodule_search_locations:
            load = spec.loader.exec_module

            def load_and_redirect(module: "Any") -> None:
                load(module)
                redirect(module)

            spec.loader.exec_module = load_and_redirect
        return spec


def redirect(mlflow: "Any") -> None:
    mlflow.set_tracking_uri(SPOOL)
    mlflow.set_tracking_uri = mlflow.tracking.set_tracking_uri = lambda uri: None
    set_experiment, start_run = mlflow.set_experiment, mlflow.start_run

    def known(experiment_id: "Any") -> "Any":
        """An id that a server gave out stands for the default experiment here."""
        with suppress(mlflow.exceptions.MlflowException):
            return experiment_id and mlflow.get_experiment(str(experiment_id)).experiment_id
        return "0"

    mlflow.set_experiment = lambda experiment_name=None, experiment_id=None, **options: (
        set_experiment(experiment_name, known(experiment_id), **options)
    )
    mlflow.start_run = lambda run_id=None, experiment_id=None, *more, **options: start_run(
        run_id, known(experiment_id), *more, **options
    )


if __name__ == "sitecustomize" and "ORCHESTRATOR_MLFLOW_URI" in os.environ:
    SPOOL = os.environ["ORCHESTRATOR_MLFLOW_URI"]
    sys.meta_path.insert(0, AfterMlflowLoads())
    # The installation may have a module of this name too, which this one has hidden.
    sys.path[:] = [place for place in sys.path if place != os.path.dirname(__file__)]
    ours = sys.modules.pop(__name__)
    try:
        import_module(__name__)
    except ImportError:
        sys.modules[__name__] = ours
