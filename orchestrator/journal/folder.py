"""The folder in which a campaign keeps its state. Nothing here loads numerics."""

import logging
import os
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.errors import CampaignError, RunError

if TYPE_CHECKING:
    from filelock import FileLock

LOCK = "coordinator.lock"
SUFFIX = ".campaign"
FILE_NAME = "journal.db"
UNSAVED = "unsaved-{}.json"
SEAL, SNAPSHOT = "journal.seal", "snapshot.db"  # both only save time, in a long campaign
SUBMISSION = "submission.json"  # what is known of the cluster that it was last submitted to
AWAY = "submitted"  # holds that cluster's address, while the journal there is the one in charge
JOBS = "jobs"  # holds a folder for each batch job that has not been collected,
JOB_WANTED, JOB_BEGAN, JOB_ENDING = "wanted", "began", "ending"  # and these are files in one
log = logging.getLogger("orchestrator")


def locate(path: Path, directory: Path | None = None) -> Path:
    """The folder of a campaign that is named by its file, or by the folder itself."""
    if directory:
        return directory.resolve()
    return (path if path.is_dir() else path.with_suffix(SUFFIX)).resolve()


def name_of(folder: Path) -> str:
    return folder.name.removesuffix(SUFFIX)


def trial_folder(folder: Path, name: object) -> Path:
    return folder / "trials" / str(name)


def has_journal(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


def refuse_if_journal_is_lost(folder: Path) -> None:
    """A new campaign's trials would take up the old ones' files."""
    for trace in ("trials/1", "logs/1.log", SNAPSHOT):
        if (folder / trace).exists() and not has_journal(folder):
            raise RunError(
                f"{folder} holds {trace} of a campaign, but its {FILE_NAME} is missing. Restore "
                "that from a copy, or move the folder away to start again."
            )


def create(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CampaignError(
            f"Cannot make the campaign's folder {folder}: {error.strerror}. "
            "Choose another with --dir."
        ) from None


def coordinator_lock(folder: Path) -> FileLock:
    """Held by the one coordinator that may run. The system releases it if that process dies."""
    from filelock import FileLock  # slow to import, and a campaign driven by hand has no lock

    return FileLock(folder / LOCK, thread_local=False)


def away_at(folder: Path) -> str | None:
    """The cluster that has the campaign, for all that is known here."""
    try:
        return (folder / AWAY).read_text(encoding="utf-8")
    except OSError:
        return None


def refuse_if_away(folder: Path) -> None:
    if cluster := away_at(folder):
        raise RunError(
            f"The campaign is with the cluster at {cluster}, and cannot be changed here until its "
            "job is over. Watch it with `orchestrator status`, or end it with `orchestrator "
            "stop`. If the cluster has gone for good, use `orchestrator fetch --abandon`."
        )


def write_durably(file: Path, content: str | bytes) -> None:
    unfinished = file.with_name(f"{file.name}.new")
    with unfinished.open("wb") as stream:
        stream.write(content.encode() if isinstance(content, str) else content)
        stream.flush()
        os.fsync(stream.fileno())
    unfinished.replace(file)


def is_running(folder: Path) -> bool:
    return bool(away_at(folder)) or has_coordinator(folder)


def has_coordinator(folder: Path) -> bool:
    if not (folder / LOCK).exists():
        return False
    from filelock import Timeout

    try:
        # It outwaits others who only look.
        with coordinator_lock(folder).acquire(timeout=0.05, poll_interval=0.01):
            return False
    except Timeout:
        return True
    except OSError:  # someone else's campaign, or a read-only disk, which can still be read
        return False


def has_waiting_edit(folder: Path, file: Path) -> bool:
    """Whether the campaign file was saved after the last write, so that the next will adopt it."""
    last_write = (folder / FILE_NAME).stat().st_mtime_ns
    return file.is_file() and file.stat().st_mtime_ns >= last_write and not is_running(folder)


def jobs_out(folder: Path) -> list[str]:
    """The names of the batch jobs that may still be queued or running."""
    wanted = (file.parent for file in folder.glob(f"{JOBS}/*/{JOB_WANTED}"))
    return [job.name for job in wanted if not (job / JOB_ENDING).exists()]


def archive(folder: Path) -> None:
    """Move a campaign's state aside, so that a new one can start in its place."""
    if not has_journal(folder):
        return
    if is_running(folder):
        raise CampaignError(f"{folder} is running. End it first with `orchestrator stop`.")
    if jobs_out(folder):
        raise CampaignError(f"{folder} has jobs out. Cancel them with `orchestrator stop --now`.")
    target = folder.with_name(f"{folder.name}.{datetime.now():%Y%m%d-%H%M%S-%f}")
    # The folder may be one of the user's own, so only what is ours moves, and the journal last.
    ours = ("trials", "logs", JOBS, "report.html", SUBMISSION, SEAL, SNAPSHOT)
    journal = (f"{FILE_NAME}.format-1", f"{FILE_NAME}-journal", FILE_NAME)
    try:
        with ExitStack() as undo:
            target.mkdir()
            undo.callback(target.rmdir)
            for name in (*ours, *(file.name for file in unsaved_files(folder)), *journal):
                if (folder / name).exists():
                    undo.callback((folder / name).rename(target / name).rename, folder / name)
            undo.pop_all()
    except OSError as error:
        raise CampaignError(
            f"Cannot move the old campaign out of {folder}: {error.strerror}. Close whatever has "
            "its files open and check that you may write there, or choose another with --dir."
        ) from None
    log.info("The old campaign is kept in %s", target)


def unsaved_files(folder: Path) -> list[Path]:
    """What processes knew when the journal was taken from under them; the fullest last."""
    return sorted(folder.glob(UNSAVED.format("*")))


def warn_of_forks(folder: Path) -> None:
    """File-sync services leave a second journal when two machines wrote at once."""
    for fork in folder.glob("journal*.db"):
        if fork.name != FILE_NAME:
            log.warning(
                "%s looks like a conflicted copy of the journal, and may hold results that this "
                "one lacks. Move it to a new folder as %s, export them with `orchestrator trials "
                "FOLDER -o rest.csv`, and `tell` the missing rows without their ids.",
                *(fork, FILE_NAME),
            )
