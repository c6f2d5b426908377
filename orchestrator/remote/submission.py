"""A submitted campaign, as the user's machine sees it.

Only one journal may be written at a time. From `submit` until the job is over that is the head's,
and the one here is a copy that follows it record for record. Then the campaign is home again.
"""

import io
import json
import logging
import re
import tarfile
import time
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from filelock import FileLock

from orchestrator.errors import CampaignError, RunError
from orchestrator.journal import folder as folders
from orchestrator.journal.storage import Row
from orchestrator.journal.store import Store
from orchestrator.remote import head
from orchestrator.remote.jobs_api import OVER, Jobs, web_address
from orchestrator.wording import counted

if TYPE_CHECKING:
    from orchestrator.campaign import Campaign
    from orchestrator.remote.payload import Order

ABANDON = "To go on from the results that are here, use `orchestrator fetch FILE --abandon`."
WORKER_WAIT_SECONDS = 45
MOST_WARNINGS = 10  # passed on at a time
WORKING = re.compile(r"workers? busy")  # in the progress lines of the job's output
WARNING = re.compile(r"^Warning: (.*)\n", re.MULTILINE)
log = logging.getLogger("orchestrator")


@dataclass
class Submission:
    """What is remembered of the latest one."""

    address: str
    job: str = ""  # Ray's name for it
    folder: str = ""  # the campaign's, on the head
    seen: int = 0  # how many records the head is known to have had
    warnings: int = 0  # how many of the job's have been passed on
    cursors: dict[str, head.Cursor] = field(default_factory=dict)  # how far its files have come


def submit(
    campaign: Campaign, address: str | None, objective: Any, *, same_objective: bool
) -> Submission | None:
    """Returns once the campaign is under way, or None if its budget is already met."""
    from orchestrator.execution.driver import is_wanted
    from orchestrator.remote.payload import Order

    folders.refuse_if_away(campaign.folder)
    order = Order.prepare(campaign, objective)
    campaign.mirror.close()
    with _remote(campaign.folder, campaign.store, address) as remote:
        news = remote.catch_up()
        if news["running"]:
            raise RunError(f"The campaign is already running on the head, in {news['folder']}.")
        if not is_wanted(campaign.store, order.job, same_objective=same_objective):
            return None
        log.info("Sending %s.", counted(order.files.count, "file"))
        if order.files.withheld:
            log.info("Keeping back what may be secret: %s.", ", ".join(order.files.withheld))
        remote.hand_over(order)
        return remote.known


def follow(folder: Path, address: str | None = None) -> None:
    """Catch up with the head, if it has the campaign."""
    if folders.away_at(folder):
        with closing(Store(folder)) as store, _remote(folder, store, address) as remote:
            remote.catch_up()


def fetch(folder: Path, store: Store, address: str | None, *, abandon: bool) -> None:
    with _remote(folder, store, address) as remote:
        try:
            remote.catch_up(("logs", "trials"), stop="now" if abandon else None)
        except CampaignError as error:
            if not abandon:
                raise
            log.warning("%s", str(error).replace(ABANDON, "").strip())
            remote.known.seen = 0
        if abandon:
            remote.take_back()


def stop(folder: Path, store: Store, *, now: bool) -> bool:
    with _remote(folder, store) as remote:
        remote.catch_up(stop="now" if now else "soon")
    return bool(folders.away_at(folder))


@contextmanager
def _remote(folder: Path, store: Store, address: str | None = None) -> Iterator[_Remote]:
    memory = folder / folders.SUBMISSION
    if not (address or memory.exists()):
        raise CampaignError("The campaign has not been submitted. Name a cluster with --address.")
    # Another command must not take a job that is still being uploaded for one that is over.
    with FileLock(memory.with_suffix(".lock")):
        known = Submission(**json.loads(memory.read_text())) if memory.exists() else Submission("")
        if address and (address := web_address(address)) != known.address:
            # While it is away, this can only be a new way to the same head.
            known = known if folders.away_at(folder) else Submission(address)
            known.address = address
        yield _Remote(folder, store, known)


class _Remote:
    def __init__(self, folder: Path, store: Store, known: Submission) -> None:
        self._folder, self._store, self.known = folder, store, known
        self._jobs = Jobs(known.address)

    def catch_up(self, parts: Sequence[str] = ("logs",), stop: str | None = None) -> Any:
        """Bring the head's new records here, with the files of these `parts` of its folder."""
        is_away = bool(folders.away_at(self._folder))
        job = self._jobs.state(self.known.job) if is_away else None  # before the last records
        news = self._take_all_news(parts, stop)
        if job:
            self._pass_on_warnings(self._jobs.output(self.known.job))
        if job and job["status"] not in OVER:
            if stop and not news["stopping"]:
                self._jobs.stop(self.known.job)
        elif is_away and not news["running"]:
            self.take_back()
            if job and job["status"] == "FAILED":
                log.warning("%s", self._jobs.failure(job))
        return news

    def hand_over(self, order: Order) -> None:
        known, journal = self.known, self._store.journal
        with self._store.transaction() as state:
            lacking = tuple(journal.read(known.seen))
            upload = replace(order, after=journal.record(known.seen), records=lacking).zipped()
            known.job, known.warnings = f"orchestrator-{state.id[:8]}-{uuid4().hex[:8]}", 0
            self._remember()
            folders.write_durably(self._folder / folders.AWAY, known.address)
        try:
            self._jobs.start(known.job, self._request(run=True), upload)
            self._wait_for_a_worker()
        except CampaignError:
            job = self._jobs.state(known.job)
            if not job or job["status"] in OVER:
                self._take_all_news(("logs",), None)
                self.take_back()
            raise
        known.seen += len(lacking)
        self._remember()

    def _wait_for_a_worker(self) -> None:
        """An objective that cannot even start should say so while someone is watching."""
        deadline = time.monotonic() + WORKER_WAIT_SECONDS
        for _ in self._jobs.watch(self.known.job):
            output = self._jobs.output(self.known.job)
            self._pass_on_warnings(output)
            if WORKING.search(output):
                return
            if head.ACCEPTED in output and time.monotonic() > deadline:
                log.info("No worker is ready yet. The job will go on waiting for one.")
                return

    def _pass_on_warnings(self, output: str) -> None:
        warnings = WARNING.findall(output)
        for warning in warnings[self.known.warnings :][-MOST_WARNINGS:]:
            log.warning("On the head: %s", warning)
        if len(warnings) > self.known.warnings:
            self.known.warnings = len(warnings)
            self._remember()

    def take_back(self) -> None:
        self._remember()
        (self._folder / folders.AWAY).unlink(missing_ok=True)

    def _take_all_news(self, parts: Sequence[str], stop: str | None) -> Any:
        while (news := self._take_news(parts, stop))["has_more"]:
            pass
        return news

    def _take_news(self, parts: Sequence[str], stop: str | None) -> Any:
        known, after = self.known, self._store.refresh().last_record
        cursors = {part: known.cursors.get(part, (0, "")) for part in parts}
        with self._errand(after=after, cursors=cursors, stop=stop) as reply:
            *files, last = reply.getmembers()
            news = json.load(reply.extractfile(last))  # type: ignore[arg-type]
            common = news["common"] and Row(*news["common"])
            length = (common.number if common else 0) + len(news["records"])
            known.folder = news["folder"]
            self._compare(common, length)
            if news["records"]:
                self._store.extend(common, [Row(*each) for each in news["records"]])
            reply.extractall(self._folder, filter(self._is_newer, files), filter="data")
        if folders.away_at(self._folder):
            folders.write_durably(self._folder / folders.AWAY, known.address)  # it may have moved
        known.seen, known.cursors = length, known.cursors | news["cursors"]
        self._remember()
        return news

    def _is_newer(self, file: tarfile.TarInfo) -> bool:
        """A trial that was cut short there may since have been run again here."""
        here = self._folder / file.name
        return (
            not here.exists()
            or here.stat().st_mtime <= file.mtime
            or bool(folders.away_at(self._folder))
        )

    def _compare(self, common: Row | None, length: int) -> None:
        place, seen = f"{self.known.folder} on the head", self.known.seen
        if common and common != self._store.journal.record(common.number):
            raise RunError(
                f"The journal here and the one in {place} have each been written since they last "
                "agreed, so neither was changed. To keep both, export the head's results there "
                "with `orchestrator trials FOLDER -o rest.csv`, `tell` the missing rows here "
                "without their ids, and move that folder aside."
            )
        if length >= seen:
            return
        state = f"has only {length} of the {seen} records last seen" if length else "is missing"
        if folders.away_at(self._folder):
            raise RunError(
                f"The journal in {place} {state}. If its disk can be put back, do that. {ABANDON}"
            )
        log.warning("The journal in %s %s. The one here is complete.", place, state)

    def _errand(self, **request: Any) -> tarfile.TarFile:
        """A short job, since its output is the only way back that the Jobs API offers."""
        job = f"orchestrator-news-{uuid4().hex}"
        self._jobs.start(job, self._request(**request))
        for _ in self._jobs.watch(job):
            pass
        reply = self._jobs.output(job).rpartition(head.REPLY)[2].partition("\n")[0]
        self._jobs.forget(job)
        return tarfile.open(fileobj=io.BytesIO(b64decode(reply)))

    def _request(self, **details: Any) -> dict[str, Any]:
        return {"release": head.release(), "campaign": self._store.state.id, **details}

    def _remember(self) -> None:
        folders.write_durably(self._folder / folders.SUBMISSION, json.dumps(asdict(self.known)))
