"""Why MLflow cannot be written, in one line with no credentials."""

import re
from textwrap import shorten

from orchestrator.errors import RunError
from orchestrator.tracking.destination import Destination
from orchestrator.wording import printable

LONGEST_QUOTE = 400
# MLflow turns every failure of a request into one kind of exception, so only its text tells.
CAUSES = {
    r"error code 40[13]\b|PERMISSION_DENIED|UNAUTHENTICATED|40[13] Client Error": (
        "refuses the credentials (not authorised). Check those in the URI, or in "
        "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
    ),
    r"timed out|timeout exception": "does not answer (unreachable).",
    r"Failed to establish|Failed to resolve|Connection (aborted|refused)": "is unreachable.",
    r"too many (5\d\d|429) error|error code (5\d\d|429)\b": "answers with server errors.",
}


def explain(error: Exception, destination: Destination) -> str:
    if isinstance(error, RunError):
        return str(error)
    text = printable(destination.redact(str(error)))
    for pattern, cause in CAUSES.items():
        if re.search(pattern, text):
            return f"MLflow at {destination} {cause}"
    quoted = shorten(text, LONGEST_QUOTE).rstrip(".") or type(error).__name__
    return f"MLflow at {destination} cannot be written: {quoted}."


def refuse_folders(destination: Destination) -> None:
    if destination.scheme in ("", "file") and not destination.is_databricks:
        raise RunError(
            f"The tracking URI {destination} is a path, and MLflow no longer keeps runs in a "
            "folder. Use a database such as sqlite:///mlflow.db, or a server's http:// address."
        )
