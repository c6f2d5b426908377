"""`ray start`, for a node that calls nobody: python -m orchestrator.execution.node OPTIONS."""

import os
import sys

from orchestrator.execution.ray.token import token


def start(options: list[str]) -> None:
    """Stays in the foreground, and ends the node on Ctrl-C or TERM."""
    if not token():
        sys.exit("The cluster needs a token. Set RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH.")
    os.environ["RAY_AUTH_MODE"] = "token"  # which Ray reads on import
    from orchestrator.execution.ray.internals import start_node

    start_node(options, token())


if __name__ == "__main__":
    start(sys.argv[1:])
