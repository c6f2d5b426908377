"""Which Ray a run uses: the caller's, one at an address, or a private one of its own."""

import math
import os
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

import psutil
import ray

from orchestrator.errors import CampaignError, RunError, shown
from orchestrator.execution.ray import internals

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
    with ExitStack() as stack:
        temp = stack.enter_context(
            TemporaryDirectory(dir=root, prefix="ray", ignore_cleanup_errors=True)
        )
        stack.enter_context(internals.secluded(secrets.token_hex(32)))
        stack.callback(_shut_down, set(psutil.Process().children()))
        store = min(OBJECT_STORE_BYTES, internals.machine_memory() // 8)
        options |= {"include_dashboard": False, "object_store_memory": store, "_temp_dir": temp}
        try:
            internals.init("local", **options)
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
        internals.init(address)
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
    return max(1, int(min(internals.machine_cpus(), granted)))
