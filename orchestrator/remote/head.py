"""What a Ray job does on the head for the user's machine: run a campaign, or send news of one."""

import io
import json
import os
import tarfile
import time
from base64 import b64encode
from contextlib import closing, suppress
from dataclasses import replace
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from filelock import Timeout

from orchestrator.errors import RunError
from orchestrator.journal import folder as folders
from orchestrator.journal import records
from orchestrator.journal.storage import Journal

ACCEPTED, REPLY = "Accepted. The campaign's folder is ", "Reply: "  # begin lines of a job's output
NEWS_FILE = "news.json"
RECORDS_AT_ONCE, BYTES_AT_ONCE = 100_000, 30_000_000
SETTLING_NANOSECONDS = 2 * 10**9  # a file this young is sent again, as file clocks are coarse
JOB_CONFIG = "RAY_JOB_CONFIG_JSON_ENV_VAR"

type Cursor = tuple[int, str]  # files are sent in order of their time and name


def release() -> str:
    return version("blackbox-orchestrator")


def answer(request: dict[str, Any]) -> None:
    if (theirs := request.pop("release")) != release():
        raise RunError(f"it has release {release()}, and you have {theirs}. Install the same.")
    root = Path(os.environ.get("ORCHESTRATOR_HOME") or "~/orchestrator-campaigns").expanduser()
    folder = root.resolve() / request.pop("campaign")
    if request.pop("run", False):
        _run(folder)
    else:
        print(REPLY + b64encode(_news(folder, **request)).decode())


def _run(folder: Path) -> None:
    from orchestrator.campaign import Campaign
    from orchestrator.execution import driver
    from orchestrator.execution.objective import bundle
    from orchestrator.execution.objective.fingerprint import digest
    from orchestrator.journal.store import Store
    from orchestrator.remote.payload import Order

    order = Order.received()
    project = folder / "projects" / digest(order.files.archive)  # an objective may write in one
    folders.create(folder)
    try:
        with folders.coordinator_lock(folder).acquire(timeout=1), closing(Store(folder)) as store:
            store.extend(order.after, order.records)
            bundle.unpack(order.files.archive, project)
    except Timeout:
        raise RunError(f"the campaign is already running, in {folder}.") from None
    with Campaign(folder) as campaign:
        job, spec = order.job_here(campaign.spec, project, folder), campaign.spec
        uri = order.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")
        tracking = spec.tracking.model_copy(update={"uri": uri}) if spec.tracking and uri else None
        campaign.given = spec.model_copy(update={"tracking": tracking})
        campaign.source = replace(campaign.source, base=job.base, file=None)
        _keep_the_upload_here()
        print(f"{ACCEPTED}{folder}", flush=True)
        driver.run(campaign.store, job, campaign.mirror, address="auto", same_objective=True)


def _keep_the_upload_here() -> None:
    """Ray would copy all of it to every node, journal and all."""
    config = json.loads(os.environ[JOB_CONFIG])
    config["runtime_env"].pop("working_dir")
    os.environ[JOB_CONFIG] = json.dumps(config)


def _news(folder: Path, after: int, cursors: dict[str, Cursor], stop: str | None) -> bytes:
    """An archive of what the user's machine lacks, or the first part of it."""
    news: dict[str, Any] = {"folder": str(folder), "running": folders.is_running(folder)}
    news |= {"stopping": bool(stop and news["running"] and _stop(folder, stop))}
    news |= _records(folder, after)
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=1, dereference=True) as tar:
        news["cursors"] = {}
        for name, cursor in cursors.items():
            news["cursors"][name], has_more = _add_files(tar, folder, name, tuple(cursor))
            news["has_more"] |= has_more
        content, entry = json.dumps(news).encode(), tarfile.TarInfo(NEWS_FILE)
        entry.size = len(content)
        tar.addfile(entry, io.BytesIO(content))
    return archive.getvalue()


def _stop(folder: Path, when: str) -> bool:
    """False if the run has yet to begin, since its beginning would cancel the request."""
    from orchestrator.journal.store import Store

    with closing(Store(folder)) as store, store.transaction() as state:
        if has_begun := bool(state.run and not state.run.get("ended")):
            store.append(records.StopRequested(now=when == "now"))
    return has_begun


def _records(folder: Path, after: int) -> dict[str, Any]:
    """`common` is the last record that both journals should hold."""
    if not folders.has_journal(folder):
        return {"common": None, "records": [], "has_more": False}
    with closing(Journal(folder)) as journal:
        common = journal.record(after)
        records = list(islice(journal.read(after), RECORDS_AT_ONCE))
    return {"common": common, "records": records, "has_more": len(records) == RECORDS_AT_ONCE}


def _add_files(tar: tarfile.TarFile, folder: Path, name: str, cursor: Any) -> tuple[Cursor, bool]:
    """Returns where to go on from, and whether there is more already."""
    settled, changed = (time.time_ns() - SETTLING_NANOSECONDS, ""), []
    for path in (folder / name).rglob("*"):
        with suppress(OSError):  # a running trial may remove it
            if path.is_file() and not path.is_symlink():
                changed.append((path.stat().st_ctime_ns, str(path.relative_to(folder))))
    for each in sorted(each for each in changed if each > cursor):
        if tar.offset > BYTES_AT_ONCE:
            return cursor, True
        with suppress(FileNotFoundError):
            entry, content = tarfile.TarInfo(each[1]), (folder / each[1]).read_bytes()
            entry.size, entry.mtime = len(content), each[0] // 10**9
            tar.addfile(entry, io.BytesIO(content))
        cursor = each
    return min(cursor, settled), False
