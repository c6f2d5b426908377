"""How the mirror's process tells every other process how far it has come."""

import json
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path

from orchestrator.tracking.destination import Destination


@dataclass(frozen=True)
class Progress:
    record: int = 0  # MLflow has the journal up to here
    done: int = 0  # trials that are up to date
    steps: int = 0  # rises with any work, such as reading back or uploading
    problem: str | None = None
    experiment_id: str | None = None
    campaign_id: str | None = None  # that its runs carry
    parent_id: str | None = None


class Noticeboard:
    """The files of one campaign's mirror to one destination. Deleting them loses nothing."""

    def __init__(self, folder: Path, created: str, destination: Destination) -> None:
        """When it was `created` tells a campaign from those that had its folder before."""
        name = sha256(ascii((created, str(destination), destination.experiment)).encode())
        self.path = folder / "mirror" / f"{name.hexdigest()[:12]}.json"
        from filelock import FileLock  # slow to import

        self.lock = FileLock(self.path.with_suffix(".lock"), thread_local=False)

    def is_attended(self) -> bool:
        """Whether a mirror is at work. The system frees the lock of one that dies."""
        try:
            with self.lock.acquire(blocking=False):
                return False
        except TimeoutError:
            return True

    def post(self, progress: Progress) -> None:
        # In place: a file that came and went would trip whoever is deleting the folder.
        self.path.write_text(json.dumps(asdict(progress)), "utf-8")

    def wipe(self) -> None:
        """Void the last notice. A mirror at work takes this as a request to check everything."""
        self.post(Progress())

    def is_wiped(self) -> bool:
        return self.read() == Progress()

    def read(self) -> Progress | None:
        """None if there is no notice, or it is being rewritten."""
        try:
            return Progress(**json.loads(self.path.read_text("utf-8")))
        except OSError, ValueError:
            return None
