"""Which MLflow a campaign is mirrored to, and how processes that talk to it are set up."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from orchestrator.errors import CampaignError
from orchestrator.spec.model import Tracking, without_credentials
from orchestrator.spec.source import Source

if TYPE_CHECKING:
    from orchestrator.campaign import Campaign

SQLITE = "sqlite:///"
NO_OUTSIDE_CALLS = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_PASSWORD = re.compile(r"://[^:/]*:(.+)@")


@dataclass(frozen=True)
class Destination:
    uri: str = field(repr=False)  # with its credentials
    experiment: str

    def __str__(self) -> str:
        return str(self.database or without_credentials(self.uri))

    @property
    def database(self) -> Path | None:
        """The file, if it is SQLite."""
        is_sqlite = self.uri.startswith(SQLITE)
        return (
            Path(unquote(self.uri.removeprefix(SQLITE).partition("?")[0])) if is_sqlite else None
        )

    @property
    def is_web(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def passwords(self) -> list[str]:
        """The URI's own, as it is typed and as it is meant."""
        return [form for each in _PASSWORD.findall(self.uri) for form in (each, unquote(each))]

    def redact(self, message: str) -> str:
        """Libraries quote the URI in their errors, whole or in pieces."""
        message = without_credentials(message)
        for password in self.passwords:
            message = message.replace(password, "***")
        return message


def destination_of(
    campaign: Campaign, uri: str | None = None, experiment: str | None = None
) -> Destination | None:
    """The campaign's own, or else the one given here. None while tracking is off."""
    tracking = _tracking(campaign)
    if tracking is None and not uri:
        return None
    tracking = tracking or Tracking()
    experiment = experiment or tracking.experiment or campaign.store.state.name
    base = campaign.source.base if tracking.uri and not uri else Path()
    uri = uri or tracking.uri or os.environ.get("MLFLOW_TRACKING_URI")
    if not uri:
        return Destination(_sqlite_uri(campaign.folder.parent / "mlflow.db"), experiment)
    return Destination(absolute_uri(uri, base), experiment)


def absolute_uri(uri: str, base: Path) -> str:
    """The same place, from any working directory."""
    database = Destination(uri, "").database
    return _sqlite_uri((base / database.expanduser()).resolve()) if database else uri


def _tracking(campaign: Campaign) -> Tracking | None:
    """A campaign opened from its journal has no credentials, but its file may have them."""
    is_overridden = any(keys[0] == "tracking" for keys in campaign.source.overridden)
    if campaign.source.file and not campaign.source.document and not is_overridden:
        with suppress(CampaignError):  # it has gone, or is being edited
            source = Source.read(campaign.source.file)
            if "tracking" in source.settings:
                return source.validate().tracking
    return campaign.given.tracking


def _sqlite_uri(path: Path) -> str:
    return SQLITE + str(path).replace("%", "%25").replace("?", "%3F")


def private_environment() -> dict[str, str]:
    """For a process that imports MLflow, which otherwise reports its use to its makers."""
    return {**os.environ, **NO_OUTSIDE_CALLS}
