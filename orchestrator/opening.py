"""Opening a campaign's store under given settings: create it, or check and journal the edit."""

import logging
import os
import secrets
from pathlib import Path
from uuid import uuid4

from orchestrator.errors import CampaignError
from orchestrator.journal import folder as folders
from orchestrator.journal import records
from orchestrator.journal.store import Store
from orchestrator.spec.model import Spec
from orchestrator.spec.source import Source
from orchestrator.study.edits import check_edit, differences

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


def preview_edit(store: Store, file: Path) -> None:
    """Let what is looked at follow an edit of the file, which only a write will journal."""
    try:
        source = Source.read(file)
        spec = source.validate(store.state)
        with source.explained():
            check_edit(store.state, spec)
    except CampaignError as error:
        log.warning("%s\nThis is the campaign under its earlier settings.", error)
        return
    if (settings := spec.for_record()) != store.state.settings:
        store.preview(settings)


def open_with(folder: Path, source: Source, *, fresh: bool = False) -> tuple[Store, Spec]:
    """The store, and the settings as given. Faulty ones leave no trace."""
    spec = source.validate() if fresh or not folders.has_journal(folder) else None
    if fresh:
        folders.archive(folder)
    if spec and not folders.has_journal(folder):
        if source.file and not fresh:
            folders.refuse_if_renamed(folder, set(spec.parameters))
        folders.create(folder)
        log.info("Starting a new campaign in %s", folder)
    folders.warn_of_forks(folder)
    store = Store(folder)
    try:
        spec = spec or source.validate(store.state)
        _configure(store, folder, source, spec)
    except BaseException:
        store.close()
        raise
    return store, spec


def _configure(store: Store, folder: Path, source: Source, spec: Spec) -> None:
    settings = spec.for_record()
    file = os.path.relpath(source.file.resolve(), folder) if source.file else store.state.file
    if (settings, file) == (store.state.settings, store.state.file):
        return
    if folders.is_running(folder):
        log.info("The campaign is running, so it keeps the settings that it was started with.")
        return
    with store.transaction() as state, source.explained():
        if state.id:
            check_edit(state, spec)
            for line in differences(state.settings, settings):
                log.info("Changed %s", line)
        else:
            name = source.file.stem if source.file else folder.name.removesuffix(folders.SUFFIX)
            store.append(records.Created(id=uuid4().hex, name=name, seed=secrets.randbits(31)))
        store.append(records.Configured(settings=settings, file=file))
        _settle_open_trials(store)


def _settle_open_trials(store: Store) -> None:
    """After an edit, a trial may lack nothing any more, or be one that no run should start."""
    spec = store.state.spec
    for trial in list(store.state.open.values()):
        if trial.state == "pending" and not spec.scoring.missing(trial.results):
            store.append(records.Ended(id=trial.id, state="completed"))
        elif trial.origin == "dispatched" and not spec.may_propose(trial.params):
            store.append(
                records.Withdrawn(id=trial.id, reason="ruled out by an edit before it ended")
            )
