"""What `submit` uploads: the job, the user's files, and the records that the head lacks."""

import io
import os
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from zipfile import ZIP_DEFLATED, ZipFile

from orchestrator.credentials import SHORTEST_SECRET, may_be_credential, without_credentials
from orchestrator.errors import CampaignError
from orchestrator.execution.objective import bundle
from orchestrator.execution.objective.fingerprint import digest
from orchestrator.execution.objective.job import portable_job, with_environment
from orchestrator.execution.objective.messages import Job
from orchestrator.execution.ray.token import token
from orchestrator.journal.storage import Row
from orchestrator.journal.store import Store
from orchestrator.remote.messages import seal, unseal
from orchestrator.spec.fields import Mistake
from orchestrator.spec.model import Spec
from orchestrator.spec.source import Source
from orchestrator.tracking.destination import Destination
from orchestrator.tracking.mirror import Mirror

FILE_NAME = "payload"
LOOPBACK = ("127.0.0.1", "localhost", "::1")
LARGEST_UPLOAD = 100_000_000  # bytes; just under the Jobs API's own limit


@dataclass(frozen=True)
class Payload:
    sealed: bytes  # the job, with the user's paths, and `env` without its secrets
    files: bundle.Bundle
    tracking_uri: str | None  # a server's; a file on the user's machine is fed from there
    common: Row | None = None  # the head's last record,
    rows: tuple[Row, ...] = ()  # and those that follow it

    def zipped(self) -> bytes:
        upload = io.BytesIO()
        with ZipFile(upload, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(FILE_NAME, pickle.dumps(self))
        if upload.tell() > LARGEST_UPLOAD:
            raise CampaignError(
                f"The project's files come to {upload.tell() // 10**6} MB zipped, past Ray's "
                f"limit of {LARGEST_UPLOAD // 10**6} MB. {bundle.NARROW_IT}"
            )
        return upload.getvalue()

    @classmethod
    def received(cls) -> Payload:
        return pickle.loads(Path(FILE_NAME).read_bytes())

    def unpack(self, store: Store, folder: Path) -> tuple[Job, Mirror]:
        """On the head, whose own environment supplies the secrets."""
        job, env = pickle.loads(unseal(self.sealed))
        store.extend(self.common, self.rows)
        project = folder / "projects" / digest(self.files.archive)  # a trial may write in one
        bundle.unpack(self.files.archive, project)
        spec = store.state.spec
        try:
            job = with_environment(job, spec.model_copy(update={"env": env}))
        except Mistake as mistake:
            raise CampaignError(
                f"env.{mistake.location[-1]} {str(mistake).partition('.')[0]}. Secrets are never "
                "sent, so export it on the head before Ray is started."
            ) from None
        job = bundle.relocated(job, project, folder)
        uri, own = self.tracking_uri, os.environ.get("MLFLOW_TRACKING_URI")
        is_in_the_file = spec.tracking and spec.tracking.uri
        if not uri or (own and not is_in_the_file and urlsplit(uri).hostname in LOOPBACK):
            uri = own  # the user's way to a server, through a published port, is not the head's
        tracking = spec.tracking.model_copy(update={"uri": uri}) if spec.tracking and uri else None
        return job, Mirror(store, folder, Source(store.state.settings, job.base), tracking)


def prepare(
    spec: Spec,
    base: Path,
    folder: Path,
    objective: Callable[..., Any] | None,
    destination: Destination | None,
) -> tuple[Job, Payload]:
    """`spec` is the one with credentials."""
    job = portable_job(spec, base, folder, objective)
    env = {name: _without_secret(name, value) for name, value in spec.env.items()}
    is_server = destination and destination.scheme not in ("", "file", "sqlite")
    uri = without_credentials(destination.uri) if destination and is_server else None
    files = bundle.pack(job, _passwords(spec, destination))
    return job, Payload(seal(pickle.dumps((job, env))), files, uri)


def _passwords(spec: Spec, destination: Destination | None) -> list[str]:
    """Those that this machine knows, and that are long enough to search files for."""
    in_env = bundle.passwords_in({n: os.path.expandvars(v) for n, v in spec.env.items()})
    known = [*in_env, *(destination.passwords if destination else ()), token()]
    return [each for each in known if len(each) >= SHORTEST_SECRET and "${" not in each]


def _without_secret(name: str, value: str) -> str:
    is_secret = may_be_credential(name, value) or without_credentials(value) != value
    return f"${{{name}}}" if is_secret and "${" not in value else value
