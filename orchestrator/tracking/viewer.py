"""MLflow's own pages, opened at one campaign's runs."""

import socket
import subprocess
import sys
import time
import weakref
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from tempfile import TemporaryFile
from typing import Self

import psutil

from orchestrator.errors import CampaignError, RunError
from orchestrator.tracking.destination import Destination, private_environment
from orchestrator.tracking.mirror import Feed, Mirror, parent_page, runs_page

HOST = "127.0.0.1"  # the pages ask for no password
USUAL_PORT = 5000
START_SECONDS = 120
EXIT_SECONDS = 5


class Viewer:
    """The address of the runs, and the server that was started to show them, if one was."""

    def __init__(self, address: str, feed: Feed, server: subprocess.Popen[bytes] | None) -> None:
        self.url, self.parent_url = runs_page(address, feed), parent_page(address, feed)
        self.server = server

    def close(self) -> None:
        if self.server:
            end(self.server)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<MLflow at {self.url}>"


def view(mirror: Mirror, port: int | None = None) -> Viewer:
    """Catch MLflow up and, unless it is a server already, serve it to this machine."""
    feed = mirror.sync()
    if feed.destination.is_web:
        return Viewer(str(feed.destination), feed, None)
    port = free_port(port)
    server = serve(feed.destination, port)
    weakref.finalize(server, end, server)  # when Python ends
    return Viewer(f"http://{HOST}:{port}", feed, server)


def serve(destination: Destination, port: int) -> subprocess.Popen[bytes]:
    """Start an MLflow server, and return once it answers."""
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--workers", "1"]
    environment = private_environment() | {
        "MLFLOW_BACKEND_STORE_URI": destination.uri,  # not in argv, which anyone can read
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # nine idle processes
    }
    with TemporaryFile() as output:
        server = subprocess.Popen(
            [*command, "--host", HOST, "--port", str(port)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment,
        )
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _answers(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    output.seek(0)
                    said = destination.redact(output.read().decode(errors="replace"))
                    raise RunError(f"MLflow's server did not start:\n{said[-1000:]}")
                time.sleep(0.1)
        except BaseException:
            end(server)
            raise
    return server


def free_port(wanted: int | None) -> int:
    for port in (USUAL_PORT, 0) if wanted is None else (wanted,):
        with suppress(OSError), socket.create_server((HOST, port)) as listener:
            return listener.getsockname()[1]
    raise CampaignError(f"Port {wanted} is not free. Choose another, or leave --port out.")


def _answers(port: int) -> bool:
    with suppress(OSError, HTTPException), closing(HTTPConnection(HOST, port, 5)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def end(server: subprocess.Popen[bytes]) -> None:
    if server.poll() is not None:
        return
    launcher = psutil.Process(server.pid)
    processes = [*launcher.children(recursive=True), launcher]
    for signal in (psutil.Process.terminate, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                signal(process)
        _, processes = psutil.wait_procs(processes, EXIT_SECONDS)
    server.wait()
