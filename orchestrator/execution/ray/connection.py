"""Which Ray a run uses: the caller's, one at an address, or a private one of its own."""

import logging
import math
import os
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from tempfile import TemporaryDirectory, gettempdir
from threading import Thread
from typing import Any
from unittest.mock import patch

import psutil
import ray
from ray._common.utils import get_system_memory
from ray._private import ray_constants
from ray._private.node import Node
from ray._private.utils import get_num_cpus
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from orchestrator.errors import CampaignError, RunError, shown

CONNECT_SECONDS = 5
KNOCK_SECONDS = 2
LONGEST_TEMP_ROOT = 22  # bytes; Ray's socket paths must fit in 103
OBJECT_STORE_BYTES = 2**30


@contextmanager
def connected(address: str | None, cpus: float = math.inf) -> Iterator[bool]:
    """Yields whether the instance is private, in which case it has no more than `cpus`."""
    if ray.is_initialized():
        yield False
    elif address:
        with _joined(address):
            yield False
    else:
        with private(num_cpus=math.ceil(min(cpus, _allocated_cpus()))):
            yield True


@contextmanager
def private(**options: Any) -> Iterator[None]:
    """A Ray that listens on loopback alone, behind a token of its own, and calls nobody."""
    root = gettempdir() if len(gettempdir()) <= LONGEST_TEMP_ROOT else "/tmp"
    settings = {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name: bind to loopback
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_worker_niceness": "0",
    }
    with ExitStack() as stack:
        temp = stack.enter_context(
            TemporaryDirectory(dir=root, prefix="ray", ignore_cleanup_errors=True)
        )
        stack.callback(AuthenticationTokenLoader.instance().reset_cache)
        stack.enter_context(patch.dict(os.environ, settings))
        AuthenticationTokenLoader.instance().reset_cache()
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        stack.enter_context(_without_api_server())
        # One machine needs no autoscaler, and trials' output does not pass through Ray's logs.
        for unused in ("start_monitor", "start_log_monitor"):
            stack.enter_context(patch.object(Node, unused))
        stack.callback(_shut_down, set(psutil.Process().children()))
        store = min(OBJECT_STORE_BYTES, get_system_memory() // 8)
        options |= {"include_dashboard": False, "object_store_memory": store, "_temp_dir": temp}
        try:
            _init("local", **options)
        except Exception as error:  # Ray raises the bare class when it times out
            raise RunError(f"Ray did not start, and nothing was run: {error}") from error
        yield


@contextmanager
def _joined(address: str) -> Iterator[None]:
    if "://" in address:
        raise CampaignError(
            f"The address {shown(address)} is not one that a run can join. On a node of the "
            "cluster give HOST:PORT or auto; from anywhere else use `orchestrator submit`."
        )
    try:
        if address != "auto":  # Ray itself would keep trying for many minutes
            _knock(address)
        _init(address)
    except ValueError, OverflowError:
        raise CampaignError(f"The address {shown(address)} must be HOST:PORT or auto.") from None
    except (OSError, RuntimeError, ray.exceptions.RayError) as error:
        raise RunError(f"Cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


class HeadWatch:
    """Without its head, Ray is silent for a minute and then ends the whole process."""

    def __init__(self) -> None:
        self._knocked = time.monotonic()

    def get(self, call: Any) -> Any:
        """Like `ray.get`, but a lost head raises."""
        while True:
            if time.monotonic() - self._knocked > KNOCK_SECONDS:
                self._knocked = time.monotonic()
                if not is_head_alive():
                    raise ray.exceptions.RayError
            with suppress(ray.exceptions.GetTimeoutError):
                return ray.get(call, timeout=KNOCK_SECONDS)


def is_head_alive() -> bool:
    try:
        _knock(ray.get_runtime_context().gcs_address)
    except OSError as error:
        return not isinstance(error, ConnectionRefusedError)
    return True


def _knock(address: str) -> None:
    host, _, port = address.rpartition(":")
    socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()


def _init(address: str, **options: Any) -> None:
    with (
        # Under `uv run`, Ray would copy the working directory and build a new environment in it.
        patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        # It prints pages about each lost worker or node, for which we have a line of our own.
        patch("ray._private.worker.listen_error_messages", lambda *_: None),
    ):
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)


def _shut_down(earlier: set[psutil.Process]) -> None:
    """Ray does not wait for its workers and agents to go."""
    ours: list[psutil.Process] = []
    for child in set(psutil.Process().children()) - earlier:
        with suppress(psutil.Error):
            ours += child.children(recursive=True) if child.name() == "raylet" else []
    ray.shutdown()
    for process in ours:
        with suppress(psutil.Error):
            process.kill()


def _allocated_cpus() -> int:
    """Ray counts the whole machine's, even if a batch system has granted only some."""
    granted = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else math.inf
    return max(1, int(min(get_num_cpus(override_docker_cpu_warning=True), granted)))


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
