"""A cluster's token. Nothing here imports Ray."""

import os
from pathlib import Path


def token() -> str:
    """The cluster's token, from where Ray itself looks for it."""
    if os.environ.get("RAY_AUTH_MODE") == "disabled":
        return ""
    file = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or "~/.ray/auth_token").expanduser()
    given = os.environ.get("RAY_AUTH_TOKEN")
    return (given or (file.read_text() if os.access(file, os.R_OK) else "")).strip()
