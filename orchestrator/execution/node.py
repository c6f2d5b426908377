"""`ray start`, for a node that calls nobody: python -m orchestrator.execution.node OPTIONS."""

import os
import sys
from pathlib import Path
from site import getuserbase
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from orchestrator.remote.jobs_api import token

NO_OUTSIDE_CALLS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "none",  # or Ray would still report that it reports nothing
}


def start(options: list[str]) -> None:
    """Stays in the foreground, and ends the node on Ctrl-C or TERM."""
    if not token():
        sys.exit("The cluster needs a token. Set RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH.")
    os.environ.update(NO_OUTSIDE_CALLS, RAY_AUTH_MODE="token")
    from ray._private import ray_constants, services
    from ray.scripts import scripts

    if not ray_constants.ENABLE_RAY_CLUSTER:
        # Ray's one setting for loopback also means "one node". Here it only means loopback.
        ray_constants.ENABLE_RAY_CLUSTER = True
        services.node_ip_address_from_perspective = lambda address=None: "127.0.0.1"
    start_process = services.start_ray_process
    with TemporaryDirectory() as home:
        # Unless its home has this file, the dashboard asks cloud metadata services where it is.
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
        at_home = {"HOME": home, "PYTHONUSERBASE": getuserbase(), "RAY_AUTH_TOKEN": token()}

        def start_quietly(command: list[str], kind: str, *rest: Any, **settings: Any) -> Any:
            if kind == ray_constants.PROCESS_TYPE_DASHBOARD:
                settings["env_updates"] = settings.get("env_updates", {}) | at_home
            return start_process(command, kind, *rest, **settings)

        with patch.object(services, "start_ray_process", start_quietly):
            scripts.start(["--block", *options])


if __name__ == "__main__":
    start(sys.argv[1:])
