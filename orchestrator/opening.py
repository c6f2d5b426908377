"""Opening a campaign's store under given settings: create it, or check and journal the edit."""

import logging
import os
import shlex
from pathlib import Path

from orchestrator.errors import CampaignError
from orchestrator.journal import folder as folders
from orchestrator.journal.storage import summary_at
from orchestrator.journal.store import Store
from orchestrator.learning import validated
from orchestrator.spec.model import Spec
from orchestrator.spec.source import Source
from orchestrator.study.edits import check_edit, differences
from orchestrator.study.study import configure

log = logging.getLogger("orchestrator")


def open_existing(folder: Path) -> Store:
    """A campaign as its journal has it."""
    store = Store(folder) if folders.has_journal(folder) else None
    if not (store and store.state.id):
        raise CampaignError(
            f"{folder} holds no campaign. Name a campaign file, or give parameters and a goal."
        )
    folders.warn_of_forks(folder)
    return store


def follow_cluster(folder: Path) -> None:
    """Bring a submitted campaign's journal up to date. What is here is worth showing anyway."""
    if folders.away_at(folder):
        from orchestrator.remote.submission import follow

        try:
            follow(folder)
        except (CampaignError, OSError) as error:
            log.warning("%s\nThis is the campaign as it was last seen.", error)


def open_in_memory(folder: Path, source: Source, spec: Spec) -> Store:
    """A campaign that has not begun, to look at without making any file."""
    store = Store(None)
    _configure(store, folder, source, spec)
    return store


def preview(store: Store, source: Source) -> None:
    """Show the campaign under other settings, which are not journalled."""
    spec = validated(source, store.state)
    with source.explained():
        check_edit(store.state, spec)
    if (settings := spec.for_record()) != store.state.settings:
        store.preview(settings)


def preview_edit(store: Store, file: Path) -> None:
    """Let what is looked at follow an edit of the file, which only a write will journal."""
    try:
        preview(store, Source.read(file))
    except CampaignError as error:
        log.warning("%s\nThis is the campaign under its earlier settings.", error)


def open_with(folder: Path, source: Source, *, fresh: bool = False) -> tuple[Store, Spec]:
    """The store, and the settings as given. Faulty ones leave no trace."""
    spec = validated(source) if fresh or not folders.has_journal(folder) else None
    if fresh:
        folders.archive(folder)
    if spec and not folders.has_journal(folder):
        if source.file and not fresh:
            _refuse_if_renamed(folder, set(spec.parameters))
        folders.refuse_if_journal_is_lost(folder)
        folders.create(folder)
        log.info("Starting a new campaign in %s", folder)
    folders.warn_of_forks(folder)
    store = Store(folder)
    try:
        spec = spec or validated(source, store.state)
        _configure(store, folder, source, spec)
    except BaseException:
        store.close()
        raise
    return store, spec


def _configure(store: Store, folder: Path, source: Source, spec: Spec) -> None:
    settings, earlier = spec.for_record(), store.state.settings
    file = _path_from(folder, source.file) if source.file else store.state.file
    if (settings, file) == (earlier, store.state.file):
        return
    if folders.is_running(folder):
        log.info("The campaign is running, so it keeps the settings that it was started with.")
        return
    name = source.file.stem if source.file else folders.name_of(folder)
    with source.explained():
        configure(store, spec, name=name, file=file)
    for line in differences(earlier, settings) if earlier else ():
        log.info("Changed %s", line)


def _path_from(folder: Path, file: Path) -> str:
    """With forward slashes, so that a campaign can move between systems."""
    try:
        return Path(os.path.relpath(file.resolve(), folder)).as_posix()
    except ValueError:  # on another drive
        return file.resolve().as_posix()


def _refuse_if_renamed(folder: Path, parameters: set[str]) -> None:
    """Before starting from nothing: is this the file of a neighbour that has lost its own?"""
    for neighbour in filter(folders.has_journal, folder.parent.glob(f"*{folders.SUFFIX}")):
        summary = summary_at(neighbour)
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
