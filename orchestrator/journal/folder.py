"""The folder in which a campaign keeps its state. Nothing here loads numerics."""

import logging
import os
import shlex
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from orchestrator.errors import CampaignError, RunError
from orchestrator.journal.storage import FILE_NAME, Journal

SUFFIX = ".campaign"
SUBMISSION = "submission.json"  # what is known of the cluster that it was last submitted to
AWAY = "submitted"  # holds that cluster's address, while the journal there is the one in charge
log = logging.getLogger("orchestrator")


def locate(path: Path, directory: Path | None = None) -> Path:
    """The folder of a campaign that is named by its file, or by the folder itself."""
    if directory:
        return directory.resolve()
    return (path if path.is_dir() else path.with_suffix(SUFFIX)).resolve()


def name_of(folder: Path) -> str:
    return folder.name.removesuffix(SUFFIX)


def has_journal(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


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
    return FileLock(folder / "coordinator.lock", thread_local=False)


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


def write_durably(file: Path, text: str) -> None:
    unfinished = file.with_suffix(".new")
    with unfinished.open("w", encoding="utf-8") as stream:
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())
    unfinished.replace(file)


def is_running(folder: Path) -> bool:
    if away_at(folder):
        return True
    lock = coordinator_lock(folder)
    if not Path(lock.lock_file).exists():
        return False
    try:
        with lock.acquire(timeout=0.05, poll_interval=0.01):  # outwaits others who only look
            return False
    except Timeout:
        return True
    except PermissionError:  # someone else's campaign, which can still be read
        return False


def has_waiting_edit(folder: Path, file: Path) -> bool:
    """Whether the campaign file was saved after the last write, so that the next will adopt it."""
    last_write = (folder / FILE_NAME).stat().st_mtime_ns
    return file.is_file() and file.stat().st_mtime_ns >= last_write and not is_running(folder)


def archive(folder: Path) -> None:
    """Move a campaign's state aside, so that a new one can start in its place."""
    if not has_journal(folder):
        return
    if is_running(folder):
        raise CampaignError(f"{folder} is running. End it first with `orchestrator stop`.")
    target = folder.with_name(f"{folder.name}.{datetime.now():%Y%m%d-%H%M%S-%f}")
    # The folder may be one of the user's own, so only what is ours moves, and the journal last.
    ours = ("trials", "logs", "report.html", SUBMISSION, f"{FILE_NAME}-journal", FILE_NAME)
    try:
        with ExitStack() as undo:
            target.mkdir()
            undo.callback(target.rmdir)
            for name in ours:
                if (folder / name).exists():
                    undo.callback((folder / name).rename(target / name).rename, folder / name)
            undo.pop_all()
    except OSError as error:
        raise CampaignError(
            f"Cannot move the old campaign out of {folder}: {error.strerror}. Close whatever has "
            "its files open and check that you may write there, or choose another with --dir."
        ) from None
    log.info("The old campaign is kept in %s", target)


def refuse_if_renamed(folder: Path, parameters: set[str]) -> None:
    """Before starting from nothing: is this the file of a neighbour that has lost its own?"""
    for neighbour in filter(has_journal, folder.parent.glob(f"*{SUFFIX}")):
        with closing(Journal(neighbour)) as journal:
            summary = journal.read_summary()
        if not (summary and summary["file"] and summary["counts"]):
            continue
        if set(summary["parameters"]) == parameters and not (neighbour / summary["file"]).exists():
            raise CampaignError(
                f"{neighbour.name} has the same parameters, and its campaign file is gone. "
                "If you renamed that file, rename its folder too:\n"
                f"  {_command_to_move(neighbour, folder)}\n"
                "To start a new campaign instead, `run` or `ask` with --fresh."
            )


def _command_to_move(old: Path, new: Path) -> str:
    if os.name == "nt":
        return f'move "{old}" "{new}"'
    return shlex.join(["mv", str(old), str(new)])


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
