"""Ray's Jobs API over plain HTTP. Ray's own client is slow to import, and has no timeout."""

import json
import shlex
import sysconfig
import time
from collections.abc import Iterator
from hashlib import sha256
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from orchestrator.errors import CampaignError, RunError, shown
from orchestrator.execution.ray.token import token

TIMEOUT_SECONDS = 10  # of silence
PATIENT_SECONDS = 120  # for an upload, or for a job to begin
POLL_SECONDS = 0.1
LARGEST_UPLOAD = 100_000_000  # bytes; just under the server's own limit
USUAL_PORT = 8265
OVER = ("SUCCEEDED", "FAILED", "STOPPED")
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


class Jobs:
    def __init__(self, address: str) -> None:
        self.address = address

    def start(self, job: str, request: dict[str, Any], upload: bytes | None = None) -> None:
        """Have the head answer a request, in a folder where the zip `upload` is unpacked."""
        # A head whose environment was never activated may still keep it where this machine does.
        path = f'PATH="$PATH":{shlex.quote(sysconfig.get_path("scripts"))}'
        entrypoint = f"{path} orchestrator on-head {shlex.quote(json.dumps(request))}"
        body: dict[str, Any] = {"submission_id": job, "entrypoint": entrypoint}
        if upload:
            package = f"_ray_pkg_{sha256(upload).hexdigest()[:32]}.zip"
            self._call("PUT", f"packages/gcs/{package}", upload)
            body["runtime_env"] = {"working_dir": f"gcs://{package}"}
        if self._call("POST", "jobs/", json.dumps(body).encode()) is None:
            raise self._not_ray()

    def state(self, job: str) -> dict[str, Any] | None:
        """None if the cluster has never heard of it."""
        return self._call("GET", f"jobs/{job}")

    def output(self, job: str) -> str:
        return (self._call("GET", f"jobs/{job}/logs") or {}).get("logs", "")

    def stop(self, job: str) -> None:
        self._call("POST", f"jobs/{job}/stop")

    def forget(self, job: str) -> None:
        self._call("DELETE", f"jobs/{job}")

    def watch(self, job: str) -> Iterator[None]:
        """Yields until the job has succeeded. Its failure is raised."""
        deadline = time.monotonic() + PATIENT_SECONDS
        while (state := self.state(job)) and state["status"] not in OVER:
            if time.monotonic() > deadline:
                raise RunError(f"The head at {self.address} has not got round to job {job}.")
            yield
            time.sleep(POLL_SECONDS)
        if not state or state["status"] != "SUCCEEDED":
            raise self.failure(state or {})

    def failure(self, state: dict[str, Any]) -> CampaignError:
        status, message = state.get("driver_exit_code"), state.get("message") or "it was lost"
        if status == NOT_FOUND_BY_THE_SHELL:
            message = (
                "there is no `orchestrator` on its PATH. Install blackbox-orchestrator there."
            )
        said = message.rpartition("\nError: ")[2].strip()[-2000:]
        return (CampaignError if status == 2 else RunError)(f"On the head: {said}")

    def _call(self, method: str, path: str, data: bytes | None = None) -> Any:
        request = Request(f"{self.address}/api/{path}", data, method=method)
        if secret := token():
            request.add_unredirected_header("Authorization", f"Bearer {secret}")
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
