"""Where a report goes. It replaces an earlier report, and nothing else unless it is told to."""

import logging
from contextlib import suppress
from os import PathLike
from pathlib import Path
from uuid import uuid4

from orchestrator.errors import CampaignError
from orchestrator.journal.folder import has_journal

FILE_NAME = "report.html"
SIGNATURE = '<meta name="generator" content="blackbox-orchestrator">'
log = logging.getLogger("orchestrator")


def destination(output: str | PathLike[str] | None) -> Path:
    path = Path(output or "").expanduser()
    is_named = not path.is_dir()
    path = (path if is_named else path / FILE_NAME).resolve()
    if not path.parent.is_dir():
        raise CampaignError(
            f"There is no folder {path.parent}. Make it, or choose another with -o."
        )
    if _is_foreign(path) and not (is_named and path.suffix.lower() in (".html", ".htm")):
        raise CampaignError(
            f"{path} exists and is not a report, so it was left alone. "
            "Name an .html file to write with -o."
        )
    return path


def save(path: Path, html: str) -> None:
    """All or nothing, so that a reader never meets half a file."""
    draft = path.with_name(f".{uuid4().hex}.html")
    try:
        draft.write_text(html, encoding="utf-8", errors="replace")
        draft.replace(path)
    except OSError as error:
        raise CampaignError(
            f"Cannot write {path}: {error.strerror}. Choose another place with -o."
        ) from None
    finally:
        with suppress(OSError):  # on a read-only disk, even a file that is not there
            draft.unlink()


def leave_copy(folder: Path, html: str) -> None:
    """In the campaign's folder, from where it is mirrored to MLflow."""
    if has_journal(folder) and not _is_foreign(folder / FILE_NAME):
        try:
            save(folder / FILE_NAME, html)
        except CampaignError:
            log.info("%s cannot be written to, so it keeps no copy of the report.", folder)


def _is_foreign(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return SIGNATURE.encode() not in file.read(1_000)
    except OSError:
        return path.exists()
