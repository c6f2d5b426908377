"""Finding each source, and reading it only if it has changed since it was journalled."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from orchestrator.errors import CampaignError
from orchestrator.journal import folder as folders
from orchestrator.journal.rows import Damaged
from orchestrator.journal.state import CampaignState
from orchestrator.journal.store import Store
from orchestrator.spec.fields import Mistake
from orchestrator.spec.knowledge.lessons import LessonSpec, listed_sources
from orchestrator.spec.model import Spec
from orchestrator.spec.source import Source
from orchestrator.tables.files import content_of, located

ATTEMPTS = 5  # to copy a journal between two writes of its own campaign
LEARNERS = ("auto", "bo")
READ_BY = {"parameters", "minimize", "maximize", "match", "constraints"}
log = logging.getLogger("orchestrator")

type Read = Callable[[], Any]


def validated(source: Source, state: CampaignState | None = None) -> Spec:
    """The settings, with what they learn from. `state` is the campaign that they are meant for."""
    spec = source.validate(state)
    if all(lesson.scores for lesson in spec.learn_from):
        return spec
    if spec.strategy.name not in LEARNERS:
        log.warning("learn_from has no effect under the strategy %s.", spec.strategy.name)
    before = state.spec.learn_from if state and state.id else []
    reader = _Reader(spec, source.base, before, state.id if state else "")
    lessons = []
    with source.explained():
        given = listed_sources(source.settings["learn_from"])
        for index, (lesson, each) in enumerate(zip(spec.learn_from, given, strict=True)):
            try:
                lessons.append(lesson if lesson.scores else reader.read(lesson.name, each))
            except CampaignError as error:
                raise Mistake(("learn_from", index), str(error)) from None
    return spec.model_copy(update={"learn_from": lessons})


class _Reader:
    def __init__(self, spec: Spec, base: Path, before: list[LessonSpec], own_id: str) -> None:
        self.spec, self.base, self.before, self.own_id = spec, base, before, own_id
        self.settings = spec.model_dump_json(include=READ_BY).encode()

    def read(self, name: str, given: Any) -> LessonSpec:
        earlier = [lesson for lesson in self.before if lesson.name == name]
        is_path = isinstance(given, str | Path)
        if is_path and earlier and not _place_of(located(self.base / given)[0]).exists():
            log.info("%s has gone. What was learned from it is kept.", name)
            return earlier[0]
        content, read = self._opened(name, given)
        digest = sha256(self.settings + content).hexdigest()[:16]
        if same := [lesson for lesson in earlier if lesson.digest == digest]:
            return same[0]
        from orchestrator.learning.condensing import condensed  # which loads the model

        return condensed(read(), self.spec, name, digest)

    def _opened(self, name: str, given: Any) -> tuple[bytes, Read]:
        """What identifies a source's content, and how to get its results."""
        from orchestrator.learning.matching import of_sheet

        if hasattr(given, "study"):
            state = given.study.look(lambda store: store.state)
            read = partial(given.study.look, partial(self._of_store, name))
            return f"{state.id} {state.last_record}".encode(), read
        if hasattr(given, "to_csv") or not _is_campaign(self.base / given):
            content = content_of(given, self.base)
            return content, partial(of_sheet, content, name, self.spec)
        journal = _place_of(self.base / given)
        try:
            return journal.read_bytes(), partial(self._of_journal, name, journal)
        except OSError as error:
            raise CampaignError(
                f"Cannot read the results of {name} in {journal}: {error.strerror}. Name a "
                "campaign that has been run, or its folder if that was moved with --dir."
            ) from None

    def _of_journal(self, name: str, journal: Path, attempts: int = ATTEMPTS) -> Any:
        """From a copy, since opening a journal may lock, seal or migrate it."""
        with TemporaryDirectory() as scratch:
            Path(scratch, folders.FILE_NAME).write_bytes(journal.read_bytes())
            try:
                with closing(Store(Path(scratch))) as store:
                    return self._of_store(name, store)
            except Damaged:
                if attempts == 1:
                    raise CampaignError(
                        f"{journal} is damaged or busy. See what `orchestrator status` says of it."
                    ) from None
        time.sleep(0.05)
        return self._of_journal(name, journal, attempts - 1)

    def _of_store(self, name: str, store: Store) -> Any:
        from orchestrator.learning.matching import of_campaign

        if store.state.id == self.own_id:
            raise CampaignError(f"{name} is this campaign, which learns from itself anyway.")
        return of_campaign(store.state, name, self.spec)


def _is_campaign(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".yaml", ".yml", ".json", folders.SUFFIX)


def _place_of(path: Path) -> Path:
    """The file that holds a source's results."""
    return folders.locate(path) / folders.FILE_NAME if _is_campaign(path) else path
