"""The objective's own MLflow calls go to a local folder, from which the mirror copies them.

So a trial waits for no server and needs none of its credentials. May import: tracking, and below.
"""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from orchestrator.credentials import Redactor
from orchestrator.journal.folder import trial_folder
from orchestrator.tracking.destination import SPOOL

OF_THE_SERVER = ("MLFLOW_EXPERIMENT_ID", "MLFLOW_WORKSPACE")  # and unknown to the folder


class Spool:
    """A store of MLflow's file kind. MLflow makes it on first use, and it serves many trials."""

    def __init__(self, campaign_folder: Path, redactor: Redactor) -> None:
        self._root = campaign_folder.absolute() / "attempts" / f"mlflow-{uuid4().hex}"
        self._folder, self._redactor = campaign_folder, redactor

    def environment(self, given: Mapping[str, str]) -> dict[str, str]:
        paths = [str(Path(__file__).parent), given.get("PYTHONPATH")]
        return {name: value for name, value in given.items() if name not in OF_THE_SERVER} | {
            "MLFLOW_ALLOW_FILE_STORE": "true",
            "MLFLOW_TRACKING_URI": self._root.as_uri(),
            "ORCHESTRATOR_MLFLOW_URI": self._root.as_uri(),
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),  # for `sitecustomize`
        }

    def hand_over(self, trial: str) -> None:
        """Move what an attempt logged to its trial. Experiments stay, as a function keeps ids."""
        if not (self._root.exists() and any(self._root.glob("*/*/meta.yaml"))):
            return
        with suppress(OSError):  # the result matters more
            shutil.rmtree(kept := trial_folder(self._folder, trial) / SPOOL, ignore_errors=True)
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self._root, kept)
            for folder in kept.iterdir():
                (self._root / folder.name).mkdir(parents=True)
                for experiment in folder.glob("meta.yaml"):
                    experiment.copy_into(self._root / folder.name)
            for place in ("*/*/params", "*/*/tags", "*/models/*/params", "*/models/*/tags"):
                for file in filter(Path.is_file, kept.glob(f"{place}/**/*")):
                    text = os.fsdecode(file.read_bytes())
                    if (redacted := self._redactor.text(text)) != text:
                        file.write_bytes(os.fsencode(redacted))

    def close(self) -> None:
        shutil.rmtree(self._root, ignore_errors=True)
