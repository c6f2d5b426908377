"""Which MLflow a campaign is mirrored to, and how processes that talk to it are set up."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from urllib.parse import unquote

from orchestrator.credentials import without_credentials

SQLITE = "sqlite:///"
SPOOL = ".mlflow"  # in a trial's folder: what the objective itself logged
NO_OUTSIDE_CALLS = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_SCHEME = re.compile(r"([\w-]{2,})(\+\w+)?:")  # one letter is a drive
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
    def scheme(self) -> str:
        """Without a driver: `postgresql` for `postgresql+psycopg://`. Empty for a plain path."""
        found = _SCHEME.match(self.uri)
        return found[1].lower() if found else ""

    @property
    def is_sql(self) -> bool:
        return self.scheme in ("sqlite", "postgresql", "mysql", "mssql")

    @property
    def is_databricks(self) -> bool:
        return self.scheme == "databricks" or self.uri == "databricks"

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


def absolute_uri(uri: str, base: Path) -> str:
    """The same place, from any working directory."""
    database = Destination(uri, "").database
    return sqlite_uri((base / database.expanduser()).resolve()) if database else uri


def sqlite_uri(path: PurePath) -> str:
    return SQLITE + path.as_posix().replace("%", "%25").replace("?", "%3F")


def private_environment() -> dict[str, str]:
    """For a process that imports MLflow, which otherwise reports its use to its makers."""
    return {**os.environ, **NO_OUTSIDE_CALLS}
