"""All use of Ray's private API, with the patches that keep Ray from calling out.

Check a new release of Ray against this file: tests/orchestrator/execution/ray covers it.
"""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from site import getuserbase
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any
from unittest.mock import patch

import ray
from ray._common.utils import get_system_memory
from ray._private import ray_constants, services
from ray._private.node import Node
from ray._private.utils import get_num_cpus
from ray._private.worker import global_worker
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

NO_OUTSIDE_CALLS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "none",  # or Ray would still report that it reports nothing
}


def init(address: str, **options: Any) -> None:
    with (
        # Under `uv run`, Ray would copy the working directory and build a new environment in it.
        patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        # It prints pages about each lost worker or node, for which we have a line of our own.
        patch("ray._private.worker.listen_error_messages", lambda *_: None),
    ):
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)


@contextmanager
def secluded(token: str) -> Iterator[None]:
    """A Ray started meanwhile listens on loopback alone, behind the token, and calls nobody."""
    settings = NO_OUTSIDE_CALLS | {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": token,
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name: bind to loopback
        "RAY_worker_niceness": "0",
        # When memory runs out, Ray would kill its own workers and our coordinator, since it does
        # not see what their children use. It is the objective that should go.
        "RAY_memory_monitor_refresh_ms": "0",
        "RAY_worker_oom_score_adjustment": "0",
    }
    with ExitStack() as stack:
        stack.callback(AuthenticationTokenLoader.instance().reset_cache)
        stack.enter_context(patch.dict(os.environ, settings))
        AuthenticationTokenLoader.instance().reset_cache()
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        stack.enter_context(_without_api_server())
        # One machine needs no autoscaler, and trials' output does not pass through Ray's logs.
        for unused in ("start_monitor", "start_log_monitor"):
            stack.enter_context(patch.object(Node, unused))
        yield


def start_node(options: list[str], token: str) -> None:
    """`ray start --block`, with no call to the outside."""
    from ray.scripts import scripts

    os.environ.update(NO_OUTSIDE_CALLS)
    if not ray_constants.ENABLE_RAY_CLUSTER:
        # Ray's one setting for loopback also means "one node". Here it only means loopback.
        ray_constants.ENABLE_RAY_CLUSTER = True
        services.node_ip_address_from_perspective = lambda address=None: "127.0.0.1"
    start_process = services.start_ray_process
    with TemporaryDirectory() as home:
        # Unless its home has this file, the dashboard asks cloud metadata services where it is.
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
        at_home = {"HOME": home, "PYTHONUSERBASE": getuserbase(), "RAY_AUTH_TOKEN": token}

        def start_quietly(command: list[str], kind: str, *rest: Any, **settings: Any) -> Any:
            if kind == ray_constants.PROCESS_TYPE_DASHBOARD:
                settings["env_updates"] = settings.get("env_updates", {}) | at_home
            return start_process(command, kind, *rest, **settings)

        with patch.object(services, "start_ray_process", start_quietly):
            scripts.start(["--block", *options])


def machine_cpus() -> float:
    """Within a container's limit, as is `machine_memory`."""
    return get_num_cpus(override_docker_cpu_warning=True)


def machine_memory() -> int:
    return get_system_memory()


def session_folder() -> Path:
    """Where Ray keeps its files on this node."""
    return Path(global_worker.node.get_session_dir_path())


def is_started_here() -> bool:
    """Whether this process started the Ray that it is connected to."""
    return bool(global_worker.node.head)


def is_known_not_to_scale() -> bool:
    """Ray watches over a cluster that was made by hand too, and names each node after its id."""
    key = ray_constants.DEBUG_AUTOSCALING_STATUS.encode()
    status = json.loads(global_worker.node.get_gcs_client().internal_kv_get(key, None) or "{}")
    kinds = status.get("autoscaler_report", {}).get("active_nodes", {})
    return any(f"node_{node['NodeID']}" in kinds for node in ray.nodes())


class _Discard(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def _without_api_server() -> Iterator[None]:
    """Ray's API server asks cloud metadata services where it is, and no option prevents that.

    Its agents still post events to it, so they get the address of a server that drops them.
    """
    with HTTPServer(("127.0.0.1", 0), _Discard) as sink:

        def announce(node: Node, **_: Any) -> None:
            key, address = ray_constants.DASHBOARD_ADDRESS, f"127.0.0.1:{sink.server_port}"
            space = ray_constants.KV_NAMESPACE_DASHBOARD
            node.get_gcs_client().internal_kv_put(key.encode(), address.encode(), True, space)

        Thread(target=sink.serve_forever, args=[0.05], daemon=True).start()
        try:
            with patch.object(Node, "start_api_server", announce):
                yield
        finally:
            sink.shutdown()
