"""A submitted campaign, as the user's machine sees it.

Only one journal may be written at a time. From `submit` until the job is over that is the head's,
and the one here is a copy that follows it record for record. Then the campaign is home again.
"""

import io
import json
import logging
import sys
import tarfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from filelock import FileLock

from orchestrator.errors import CampaignError, RunError
from orchestrator.journal import folder as folders
from orchestrator.journal.storage import Row
from orchestrator.journal.store import Store
from orchestrator.journal.summary import Stop
from orchestrator.remote.jobs_api import Jobs, web_address
from orchestrator.remote.messages import Cursor, News, Question, Request, Started, Warned, replies
from orchestrator.spec.model import Spec
from orchestrator.spec.source import Source
from orchestrator.tracking.mirror import Mirror
from orchestrator.wording import counted

if TYPE_CHECKING:
    from orchestrator.remote.payload import Payload

ABANDON = "To go on from the results that are here, use `orchestrator fetch FILE --abandon`."
MOST_WARNINGS = 10  # passed on at a time
log = logging.getLogger("orchestrator")


@dataclass
class Submission:
    """What is remembered of the latest one."""

    address: str
    job: str = ""  # Ray's name for it
    folder: str = ""  # the campaign's, on the head, which is named by the campaign's id
    seen: int = 0  # how many records the head is known to have had
    warnings: int = 0  # how many of the job's have been passed on
    cursors: dict[str, Cursor] = field(default_factory=dict)  # how far its files have come


def submit(
    store: Store,
    folder: Path,
    source: Source,
    given: Spec,
    mirror: Mirror,
    address: str | None,
    objective: Callable[..., Any] | None,
    *,
    same_objective: bool,
) -> Submission | None:
    """Returns once the campaign is under way, or None if its budget is already met."""
    if sys.platform == "win32":
        raise CampaignError(
            "`submit` needs Linux or macOS, as the project's paths go with it to the cluster. "
            "On Windows, run it inside WSL."
        )
    from orchestrator.execution.driver import is_wanted
    from orchestrator.remote.payload import prepare

    folders.refuse_if_away(folder)
    with source.explained():
        job, payload = prepare(given, source.base, folder, objective, mirror.destination())
    mirror.close()
    with _remote(folder, store, address) as remote:
        if (news := remote.catch_up()).is_running:
            raise RunError(f"The campaign is already running on the head, in {news.folder}.")
        if not is_wanted(store, job, same_objective=same_objective):
            return None
        log.info("Sending %s.", counted(payload.files.count, "file"))
        if payload.files.withheld:
            log.info("Keeping back what may be secret: %s.", ", ".join(payload.files.withheld))
        remote.hand_over(payload)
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


def relay_logs(
    folder: Path, store: Store, trial: int | None, write: Callable[[str], None]
) -> None:
    """`logs --follow`, as one job on the head."""
    with _remote(folder, store) as remote:
        jobs, job, there = remote.jobs, f"orchestrator-logs-{uuid4().hex}", remote.known.folder
    jobs.start(job, ["logs", "--follow", there, *([] if trial is None else [str(trial)])])
    try:
        jobs.relay(job, write)
        list(jobs.watch(job))
    finally:
        with suppress(CampaignError):
            jobs.stop(job)


@contextmanager
def _remote(folder: Path, store: Store, address: str | None = None) -> Iterator[_Remote]:
    memory = folder / folders.SUBMISSION
    if not (address or memory.exists()):
        raise CampaignError("The campaign has not been submitted. Name a cluster with --address.")
    # Another command must not take a job that is still being uploaded for one that is over.
    with FileLock(memory.with_suffix(".lock")):
        known = (
            Submission(**json.loads(memory.read_bytes())) if memory.exists() else Submission("")
        )
        if address and (address := web_address(address)) != known.address:
            # While it is away, this can only be a new way to the same head.
            known = known if folders.away_at(folder) else Submission(address)
            known.address = address
        yield _Remote(folder, store, known)


class _Remote:
    def __init__(self, folder: Path, store: Store, known: Submission) -> None:
        self._folder, self._store, self.known = folder, store, known
        self.jobs = Jobs(known.address)
        self._forget_the_original()

    def catch_up(self, parts: Sequence[str] = ("logs",), stop: Stop | None = None) -> News:
        """Bring the head's new records here, with the files of these `parts` of its folder."""
        is_away = bool(folders.away_at(self._folder))
        job = self.jobs.state(self.known.job) if is_away else None  # before the last records
        while (news := self._take_news(parts, stop)).has_more:
            pass
        if job:
            self._pass_on_warnings(self.jobs.output(self.known.job))
        if job and not job.is_over:
            if stop and not news.is_stopping:
                self.jobs.stop(self.known.job)
        elif is_away and not news.is_running:
            self.take_back()
            if job and job.status == "FAILED":
                log.warning("%s", job.failure)
        return news

    def hand_over(self, payload: Payload) -> None:
        with self._store.transaction() as state:
            self._forget_the_original()
            known, journal = self.known, self._store.journal
            lacking = tuple(journal.read(known.seen))
            upload = replace(payload, common=journal.record(known.seen), rows=lacking).zipped()
            known.job, known.warnings = f"orchestrator-{state.id[:8]}-{uuid4().hex[:8]}", 0
            self._remember()
            folders.write_durably(self._folder / folders.AWAY, known.address)
        try:
            self._start(known.job, None, upload)
            self._wait_for_a_worker()
        except CampaignError:
            if not (job := self.jobs.state(known.job)) or job.is_over:
                while self._take_news(("logs",), None).has_more:
                    pass
                self.take_back()
            raise
        known.seen += len(lacking)
        self._remember()

    def take_back(self) -> None:
        self._remember()
        (self._folder / folders.AWAY).unlink(missing_ok=True)

    def _forget_the_original(self) -> None:
        """A copy that has become a campaign of its own has a new folder on the head."""
        root, _, name = self.known.folder.rpartition("/")
        if name not in ("", id := self._store.state.id):
            self.known = Submission(self.known.address, folder=f"{root}/{id}")

    def _wait_for_a_worker(self) -> None:
        for _ in self.jobs.watch(self.known.job):
            self._pass_on_warnings(output := self.jobs.output(self.known.job))
            for started in replies(Started, output):
                if not started.has_worker:
                    log.info("No worker is ready yet. The job will go on waiting for one.")
                return

    def _pass_on_warnings(self, output: str) -> None:
        if new := replies(Warned, output)[self.known.warnings :]:
            for each in new[-MOST_WARNINGS:]:
                log.warning("On the head: %s", each.warning)
            self.known.warnings += len(new)
            self._remember()

    def _take_news(self, parts: Sequence[str], stop: Stop | None) -> News:
        known, job = self.known, f"orchestrator-news-{uuid4().hex}"
        cursors = {part: known.cursors.get(part, (0, "")) for part in parts}
        after = self._store.refresh().last_record
        self._start(job, Question(after=after, cursors=cursors, stop=stop))
        list(self.jobs.watch(job))
        [news] = replies(News, self.jobs.output(job))
        self.jobs.forget(job)
        known.folder = news.folder
        length = (news.common.number if news.common else 0) + len(news.rows)
        self._compare(news.common, length)
        if news.rows:
            self._store.extend(news.common, news.rows)
        with tarfile.open(fileobj=io.BytesIO(news.files)) as files:
            files.extractall(self._folder, filter(self._is_newer, files), filter="data")
        if folders.away_at(self._folder):
            folders.write_durably(self._folder / folders.AWAY, known.address)  # it may have moved
        known.seen, known.cursors = length, known.cursors | news.cursors
        self._remember()
        return news

    def _is_newer(self, file: tarfile.TarInfo) -> bool:
        """A trial that was cut short there may since have been run again here."""
        here = self._folder / file.name
        is_away = bool(folders.away_at(self._folder))
        return is_away or not here.exists() or here.stat().st_mtime <= file.mtime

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

    def _start(self, job: str, question: Question | None, upload: bytes | None = None) -> None:
        request = Request(campaign=self._store.state.id, question=question)
        self.jobs.start(job, ["on-head", request.model_dump_json()], upload)

    def _remember(self) -> None:
        folders.write_durably(self._folder / folders.SUBMISSION, json.dumps(asdict(self.known)))
