"""A Ray head, worker nodes and an MLflow server on this machine, on loopback alone.

python deploy/local_cluster.py FOLDER, then in another terminal: source FOLDER/env
"""

import os
import secrets
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import click
import psutil

from orchestrator.errors import CampaignError, RunError
from orchestrator.tracking.destination import Destination
from orchestrator.tracking.viewer import HOST, free_port, serve

START_SECONDS = 180
OBJECT_STORE_BYTES = 2**30
READY = "Ray runtime started"
COVER_AND_RUN = 'until [ "$1" = -- ]; do mount -t tmpfs none "$1"; shift; done; shift; exec "$@"'


class LocalCluster:
    """`folder` keeps the token, campaigns and MLflow's runs from one start to the next.

    No node can see the `hidden` folders, and then the workers cannot see the head's either.
    """

    def __init__(
        self, folder: Path, nodes: int = 2, cpus: int = 1, hidden: Sequence[Path] = ()
    ) -> None:
        self.folder, self._count, self._cpus, self._hidden = folder.resolve(), nodes, cpus, hidden
        self.campaigns, self._token = self.folder / "campaigns", self.folder / "token"
        self._ports = {name: free_port(0) for name in ("ray", "dashboard", "mlflow")}
        self.ray_address = f"{HOST}:{self._ports['ray']}"
        self.address = f"http://{HOST}:{self._ports['dashboard']}"
        self.environment = {
            "RAY_AUTH_TOKEN_PATH": str(self._token),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name: bind to loopback
            "MLFLOW_TRACKING_URI": f"http://{HOST}:{self._ports['mlflow']}",
        }
        self.nodes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.campaigns.mkdir(exist_ok=True)
        if not self._token.exists():
            self._token.touch(mode=0o600)
            self._token.write_text(secrets.token_hex(32))
        with ExitStack() as stack:
            # Not under `folder`, because the paths of Ray's sockets must be short.
            self.scratch = stack.enter_context(TemporaryDirectory(prefix="ray", dir="/tmp"))
            stack.callback(lambda: [self.kill(name) for name in reversed([*self.nodes])])
            self._start_head()
            stack.callback(_kill, self._start_mlflow())
            self._wait_for("head")
            self.add_nodes(*(f"node-{number + 1}" for number in range(self._count)))
            self._end = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._end.close()

    def add_nodes(self, *names: str) -> None:
        hidden = [*self._hidden, self.campaigns] if self._hidden else []
        for name in names:
            self._start(name, hidden, f"--address={self.ray_address}", f"--num-cpus={self._cpus}")
        for name in names:
            self._wait_for(name)

    def kill(self, name: str) -> None:
        """End a node and all that runs on it at once, as a power cut would."""
        _kill(self.nodes.pop(name))

    def _start_head(self) -> None:
        self._start(
            "head",
            self._hidden,
            "--head",
            "--num-cpus=0",
            f"--port={self._ports['ray']}",
            f"--dashboard-port={self._ports['dashboard']}",
            f"--ray-client-server-port={free_port(0)}",
        )

    def _start_mlflow(self) -> subprocess.Popen[bytes]:
        store = Destination(f"sqlite:///{self.folder / 'mlflow.db'}", "")
        with chdir(self.folder):  # where it keeps artifacts
            return serve(store, self._ports["mlflow"])

    def _start(self, name: str, hidden: Sequence[Path], *options: str) -> None:
        command = [sys.executable, "-P", "-m", "orchestrator.execution.node", *options]
        command += [
            f"--object-store-memory={OBJECT_STORE_BYTES}",
            f"--temp-dir={self.scratch}/{name}",
        ]
        command += [
            "--dashboard-agent-listen-port=0",
            "--min-worker-port=0",
            "--max-worker-port=0",
        ]
        if hidden:
            cover = [
                "sh",
                "-ec",
                COVER_AND_RUN,
                "cover",
                *(str(p.resolve()) for p in hidden),
                "--",
            ]
            command = ["unshare", "--map-root-user", "--mount", *cover, *command]
        settings = {
            "ORCHESTRATOR_HOME": str(self.campaigns),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONUNBUFFERED": "1",
            "RAY_AUTH_TOKEN": self._token.read_text(),
            "RAY_health_check_period_ms": "500",  # so that a lost node is soon noticed
            "TMPDIR": self.scratch,
        }
        with self._log(name).open("wb") as log:
            self.nodes[name] = subprocess.Popen(
                command,
                cwd=self.folder,
                env=os.environ | self.environment | settings,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _wait_for(self, name: str) -> None:
        deadline = time.monotonic() + START_SECONDS
        while READY not in (said := self._log(name).read_text(errors="replace")):
            if self.nodes[name].poll() is not None or time.monotonic() > deadline:
                raise RunError(f"{name} did not start:\n{said[-2000:]}")
            time.sleep(0.1)

    def _log(self, name: str) -> Path:
        return self.folder / f"{name}.log"


def _kill(launcher: subprocess.Popen[bytes]) -> None:
    if launcher.poll() is None:
        first = psutil.Process(launcher.pid)
        for process in [first, *first.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    launcher.wait()


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--nodes", type=click.IntRange(1, 64), default=2, help="Worker nodes.")
@click.option("--cpus", type=click.IntRange(1), default=1, help="On each worker node.")
@click.option(
    "--hide",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    multiple=True,
    help="A folder that no node may see, to rehearse having no shared disk. Linux only.",
)
def main(folder: Path, nodes: int, cpus: int, hide: tuple[Path, ...]) -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), LocalCluster(folder, nodes, cpus, hide) as cluster:
            settings = cluster.environment | {"CLUSTER": cluster.address}
            lines = [f"export {name}={shlex.quote(value)}\n" for name, value in settings.items()]
            (folder / "env").write_text("".join(lines))
            click.echo(
                f"Ray is at {cluster.address}, and MLflow at {settings['MLFLOW_TRACKING_URI']}. "
                f"Ctrl-C ends both. In another terminal:\n  source {folder / 'env'}\n"
                "  orchestrator submit FILE --address $CLUSTER"
            )
            cluster.nodes["head"].wait()
    except CampaignError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
