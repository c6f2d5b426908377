"""Ray's Jobs API over plain HTTP. Ray's own client is slow to import, and has no timeout."""

import json
import re
import shlex
import sysconfig
import time
from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from pydantic import BaseModel

from orchestrator.errors import CampaignError, RunError, shown
from orchestrator.execution.ray.token import token

TIMEOUT_SECONDS = 10  # of silence
PATIENT_SECONDS = 120  # for an upload, or for a job to begin
POLL_SECONDS = 0.1
USUAL_PORT = 8265
RAYS_REMARKS = re.compile(r"^(.*job_manager\.py:\d+ --|Running entrypoint for job) .*\n", re.M)
NOT_FOUND_BY_THE_SHELL = 127


def web_address(address: str) -> str:
    """HOST, HOST:PORT or a URL, as a URL."""
    is_bare = "://" not in address
    try:
        url = urlsplit(f"http://{address}" if is_bare else address)
        is_valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        is_valid = False
    if "@" in address or "?" in address:
        raise CampaignError("The address must hold no credentials. Set RAY_AUTH_TOKEN instead.")
    if not is_valid:
        raise CampaignError(
            f"The address {shown(address)} must be that of Ray's dashboard, "
            f"such as http://HOST:{USUAL_PORT}."
        )
    return url.geturl().rstrip("/") + f":{USUAL_PORT}" * (is_bare and not url.port)


class State(BaseModel):
    status: str
    message: str | None = None
    driver_exit_code: int | None = None

    @property
    def is_over(self) -> bool:
        return self.status in ("SUCCEEDED", "FAILED", "STOPPED")

    @property
    def failure(self) -> CampaignError:
        said = (self.message or "it was lost").rpartition("\nError: ")[2].strip()[-2000:]
        if self.driver_exit_code == NOT_FOUND_BY_THE_SHELL:
            said = "there is no `orchestrator` on its PATH. Install blackbox-orchestrator there."
        return (CampaignError if self.driver_exit_code == 2 else RunError)(f"On the head: {said}")


class Jobs:
    def __init__(self, address: str) -> None:
        self.address = address

    def start(self, job: str, arguments: Sequence[str], upload: bytes | None = None) -> None:
        """Run `orchestrator` on the head, in a folder where the zip `upload` is unpacked."""
        # A head whose environment was never activated may still keep it where this machine does.
        path = f'PATH="$PATH":{shlex.quote(sysconfig.get_path("scripts"))}'
        entrypoint = f"{path} orchestrator {shlex.join(arguments)}"
        body: dict[str, Any] = {"submission_id": job, "entrypoint": entrypoint}
        if upload:
            package = f"_ray_pkg_{sha256(upload).hexdigest()[:32]}.zip"
            self._call("PUT", f"packages/gcs/{package}", upload)
            body["runtime_env"] = {"working_dir": f"gcs://{package}"}
        if self._call("POST", "jobs/", json.dumps(body).encode()) is None:
            raise self._not_ray()

    def state(self, job: str) -> State | None:
        """None if the cluster has never heard of it."""
        return (state := self._call("GET", f"jobs/{job}")) and State.model_validate(state)

    def output(self, job: str) -> str:
        return (self._call("GET", f"jobs/{job}/logs") or {}).get("logs", "")

    def stop(self, job: str) -> None:
        self._call("POST", f"jobs/{job}/stop")

    def forget(self, job: str) -> None:
        self._call("DELETE", f"jobs/{job}")

    def watch(self, job: str) -> Iterator[None]:
        """Yields until the job has succeeded. Its failure is raised."""
        deadline = time.monotonic() + PATIENT_SECONDS
        while not (state := self.state(job) or State(status="FAILED")).is_over:
            if time.monotonic() > deadline:
                raise RunError(f"The head at {self.address} has not got round to job {job}.")
            yield
            time.sleep(POLL_SECONDS)
        if state.status != "SUCCEEDED":
            raise state.failure

    def relay(self, job: str, write: Callable[[str], None]) -> None:
        """Pass on what the job prints, as it does, until it is over."""
        import asyncio

        from aiohttp import ClientError, ClientSession

        async def listen() -> None:
            url = f"{self.address}/api/jobs/{job}/logs/tail"
            async with (
                ClientSession(headers=_authorization(), trust_env=True) as session,
                session.ws_connect(url, max_msg_size=0, heartbeat=PATIENT_SECONDS) as socket,
            ):
                async for message in socket:
                    write(RAYS_REMARKS.sub("", str(message.data)))

        try:
            asyncio.run(listen())
        except ClientError as error:
            raise RunError(f"Lost touch with the cluster at {self.address}: {error}.") from None

    def _call(self, method: str, path: str, data: bytes | None = None) -> Any:
        request = Request(f"{self.address}/api/{path}", data, method=method)
        request.unredirected_hdrs.update(_authorization())
        try:
            with urlopen(request, timeout=PATIENT_SECONDS if data else TIMEOUT_SECONDS) as reply:
                return json.loads(reply.read() or "{}")
        except HTTPError as error:
            with error:
                if error.code == 404:
                    return None
                raise self._refusal(error) from None
        except HTTPException, ValueError:
            raise self._not_ray() from None
        except OSError as error:
            reason = getattr(error, "reason", error)
            raise RunError(f"Cannot reach the cluster at {self.address}: {reason}.") from None

    def _refusal(self, error: HTTPError) -> RunError:
        if error.code in (401, 403):
            problem = "refuses the token" if token() else "needs a token"
            return RunError(
                f"The cluster at {self.address} {problem}. Put the head's in RAY_AUTH_TOKEN or "
                "~/.ray/auth_token; if it has none, set RAY_AUTH_MODE=disabled."
            )
        said = error.read().decode(errors="replace").strip().rpartition("\n")[2][:300]
        return RunError(f"The cluster at {self.address} answered {error.code}: {said}")

    def _not_ray(self) -> RunError:
        return RunError(
            f"What answers at {self.address} is not Ray's dashboard, "
            f"whose port is usually {USUAL_PORT}."
        )


def _authorization() -> dict[str, str]:
    return {"Authorization": f"Bearer {secret}"} if (secret := token()) else {}
