"""What `submit` uploads: the job, the user's files, and the records that the head lacks."""

import io
import json
import os
import pickle
from base64 import urlsafe_b64encode
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import ZIP_DEFLATED, ZipFile

from cryptography.fernet import Fernet, InvalidToken

from orchestrator.credentials import SHORTEST_SECRET, may_be_credential, without_credentials
from orchestrator.errors import CampaignError, RunError
from orchestrator.execution.objective import bundle
from orchestrator.execution.objective.job import portable_job, with_environment
from orchestrator.execution.objective.messages import Job
from orchestrator.journal.storage import Row
from orchestrator.remote import jobs_api
from orchestrator.spec.fields import Mistake
from orchestrator.spec.model import Spec
from orchestrator.tracking.destination import Destination

if TYPE_CHECKING:
    from orchestrator.campaign import Campaign

FILE_NAME = "order"


@dataclass(frozen=True)
class Order:
    job: Job  # with the user's paths, and none of `env`
    files: bundle.Bundle
    sealed_env: bytes
    tracking_uri: str | None  # a server's; a file on the user's machine is fed from there
    after: Row | None = None  # the head's last record,
    records: tuple[Row, ...] = ()  # and those that follow it

    @classmethod
    def prepare(cls, campaign: Campaign, objective: Any) -> Order:
        spec, destination = campaign.given, campaign.mirror.destination()
        with campaign.source.explained():
            job = portable_job(spec, campaign.source.base, campaign.folder, objective)
        files = bundle.pack(job, _passwords(spec, destination))
        env = {name: _without_secret(name, value) for name, value in spec.env.items()}
        is_server = destination and not destination.database and "://" in destination.uri
        uri = without_credentials(destination.uri) if destination and is_server else None
        return cls(job, files, _seal().encrypt(json.dumps(env).encode()), uri)

    def zipped(self) -> bytes:
        upload = io.BytesIO()
        with ZipFile(upload, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(FILE_NAME, pickle.dumps(self))
        if upload.tell() > jobs_api.LARGEST_UPLOAD:
            raise CampaignError(
                f"The files in {self.job.base} come to {upload.tell() // 10**6} MB zipped, past "
                f"Ray's limit of {jobs_api.LARGEST_UPLOAD // 10**6} MB. {bundle.NARROW_IT}"
            )
        return upload.getvalue()

    @classmethod
    def received(cls) -> Order:
        return pickle.loads(Path(FILE_NAME).read_bytes())

    def job_here(self, spec: Spec, root: Path, folder: Path) -> Job:
        """On the head, whose own environment supplies the secrets."""
        try:
            env = json.loads(_seal().decrypt(self.sealed_env))
            job = with_environment(self.job, spec.model_copy(update={"env": env}))
        except InvalidToken:
            raise RunError("its token is not the one that `env` was sealed with.") from None
        except Mistake as mistake:
            raise CampaignError(
                f"env.{mistake.location[-1]} {str(mistake).partition('.')[0]}. Secrets are never "
                "sent, so export it on the head before Ray is started."
            ) from None
        return bundle.relocated(job, root, folder)


def _passwords(spec: Spec, destination: Destination | None) -> list[str]:
    """Those that this machine knows, and that are long enough to search files for."""
    in_env = bundle.passwords_in({n: os.path.expandvars(v) for n, v in spec.env.items()})
    known = [*in_env, *(destination.passwords if destination else ()), jobs_api.token()]
    return [each for each in known if len(each) >= SHORTEST_SECRET and "${" not in each]


def _without_secret(name: str, value: str) -> str:
    is_secret = may_be_credential(name, value) or without_credentials(value) != value
    return f"${{{name}}}" if is_secret and "${" not in value else value


def _seal() -> Fernet:
    """Ray keeps an upload on disk, where even the plain settings of `env` should not be read."""
    return Fernet(urlsafe_b64encode(sha256(jobs_api.token().encode()).digest()))
