"""What a Ray job does on the head for the user's machine: run a campaign, or send news of one."""

import io
import json
import logging
import os
import tarfile
import threading
import time
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from filelock import Timeout

from orchestrator.errors import RunError
from orchestrator.journal import folder as folders
from orchestrator.journal.records import StopRequested
from orchestrator.journal.storage import Journal
from orchestrator.journal.store import Store
from orchestrator.journal.summary import Stop
from orchestrator.remote import messages
from orchestrator.remote.messages import Cursor, News, Question, Request, Software
from orchestrator.wording import printable

ROWS_AT_ONCE, BYTES_AT_ONCE = 100_000, 30_000_000
SETTLING_NANOSECONDS = 2 * 10**9  # a file this young is sent again, as file clocks are coarse
WORKER_WAIT_SECONDS = 45
JOB_CONFIG = "RAY_JOB_CONFIG_JSON_ENV_VAR"


def answer(text: str) -> None:
    if (theirs := Software.model_validate_json(text)) != Software():
        raise RunError(f"it has {Software()}, and you have {theirs}. Install the same on both.")
    request = Request.model_validate_json(text)
    root = Path(os.environ.get("ORCHESTRATOR_HOME") or "~/orchestrator-campaigns").expanduser()
    folder = root.resolve() / request.campaign
    if request.question:
        messages.send(_news(folder, request.question))
    else:
        _run(folder)


def _run(folder: Path) -> None:
    from orchestrator.execution import driver
    from orchestrator.remote.payload import Payload

    payload = Payload.received()
    folders.create(folder)
    with closing(Store(folder)) as store:
        try:
            with folders.coordinator_lock(folder).acquire(timeout=1):
                job, mirror = payload.unpack(store, folder)
        except Timeout:
            raise RunError(f"the campaign is already running, in {folder}.") from None
        config = json.loads(os.environ[JOB_CONFIG])
        del config["runtime_env"]["working_dir"]  # Ray would copy the upload to every node
        os.environ[JOB_CONFIG] = json.dumps(config)
        logging.getLogger("orchestrator").addHandler(_SendWarnings(logging.WARNING))
        earlier = store.state.run.get("started")
        threading.Thread(target=_announce_start, args=(folder, earlier), daemon=True).start()
        driver.run(store, job, mirror, address="auto", same_objective=True)


class _SendWarnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        messages.send(messages.Warned(warning=printable(record.getMessage())))


def _announce_start(folder: Path, earlier: str | None) -> None:
    """`submit` waits for this, so that an objective that cannot load fails while it watches."""
    deadline, has_worker = time.monotonic() + WORKER_WAIT_SECONDS, False
    with closing(Journal(folder)) as journal:
        while not has_worker and time.monotonic() < deadline:
            time.sleep(0.1)
            run = summary["run"] if (summary := journal.read_summary()) else {}
            has_worker = run.get("started") != earlier and bool(run.get("workers"))
    messages.send(messages.Started(has_worker=has_worker))


def _news(folder: Path, question: Question) -> News:
    is_running = folders.is_running(folder)  # before the last records are read
    is_stopping = bool(is_running and question.stop and _stop(folder, question.stop))
    common, rows = None, []
    if folders.has_journal(folder):
        with closing(Journal(folder)) as journal:
            common = journal.record(question.after)
            rows = list(islice(journal.read(question.after), ROWS_AT_ONCE))
    with tarfile.open(fileobj=(files := io.BytesIO()), mode="w") as tar:
        cursors = {part: _add(tar, folder, part, at) for part, at in question.cursors.items()}
        has_more = len(rows) == ROWS_AT_ONCE or tar.offset > BYTES_AT_ONCE
    return News(
        folder=str(folder),
        is_running=is_running,
        is_stopping=is_stopping,
        common=common,
        rows=rows,
        files=files.getvalue(),
        cursors=cursors,
        has_more=has_more,
    )


def _stop(folder: Path, when: Stop) -> bool:
    """False if the run has yet to begin, since its beginning would cancel the request."""
    with closing(Store(folder)) as store, store.transaction() as state:
        if has_begun := bool(state.run and not state.run.get("ended")):
            store.append(StopRequested(now=when == "now"))
    return has_begun


def _add(tar: tarfile.TarFile, folder: Path, part: str, cursor: Cursor) -> Cursor:
    """Add the files that changed after the cursor, and return where to go on from."""
    settled, changed = (time.time_ns() - SETTLING_NANOSECONDS, ""), {}
    for path in (folder / part).rglob("*"):
        with suppress(OSError):  # a running trial may remove it
            if path.is_file() and not path.is_symlink():
                changed[path.stat().st_ctime_ns, ascii(str(path))] = path
    for each in sorted(each for each in changed if each > cursor):
        if tar.offset > BYTES_AT_ONCE:
            break
        with suppress(FileNotFoundError):
            content = changed[each].read_bytes()
            entry = tarfile.TarInfo(str(changed[each].relative_to(folder)))
            entry.size, entry.mtime = len(content), each[0] // 10**9
            tar.addfile(entry, io.BytesIO(content))
        cursor = each
    return cursor if tar.offset > BYTES_AT_ONCE else min(cursor, settled)
