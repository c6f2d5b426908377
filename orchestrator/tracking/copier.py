"""Make MLflow's runs match the journal, from whatever state they were left in."""

from collections.abc import Iterator
from dataclasses import replace
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.journal.store import Store
from orchestrator.journal.trial import Trial
from orchestrator.tracking import content
from orchestrator.tracking.content import (
    ATTEMPT_TAG,
    OURS,
    RECORD_TAG,
    REVISION_TAG,
    TRIAL_TAG,
    Run,
)

if TYPE_CHECKING:
    from orchestrator.tracking.server import Server

PARENT = "parent"  # beside the trials' ids
FILES_TAG = OURS + "files"  # a digest of those uploaded, set after the last of them
NAME_TAG = "mlflow.runName"
REPORT = "report.html"


class Copier:
    """It trusts its memory of MLflow, so make a new one after any failure.

    Its methods yield after each piece of work.
    """

    def __init__(self, server: Server, store: Store, folder: Path) -> None:
        self.server, self.store, self.folder = server, store, folder
        self.held: dict[str, Run] = {}
        self.record = 0  # trials that last changed up to here are in MLflow
        self.done = 0
        self.campaign_id = self._journals_id = store.state.id

    def is_current(self) -> bool:
        return self.server.is_intact() and self._journals_id == self.store.state.id

    def read_back(self) -> Iterator[None]:
        """Learn what MLflow has, and find an id that no other copy of the campaign has taken."""
        for copy in count(2):
            runs: dict[str, Run] = {}
            for page in self.server.pages_of_runs(self.campaign_id):
                runs |= {run.id: run for run in page}
                yield
            if all(map(self._is_of_this_journal, runs.values())):
                break
            self.campaign_id = f"{self._journals_id}-{copy}"
        for run in sorted(runs.values(), key=lambda run: -len(run.params)):
            if self.held.setdefault(run.tags.get(TRIAL_TAG, PARENT), run) is not run:
                self.server.delete(run)  # a request that timed out has left a second run

    def _is_of_this_journal(self, run: Run) -> bool:
        if not (mark := run.tags.get(RECORD_TAG)):
            return True
        return mark == content.record_mark(self.store, int(mark.split()[0]))

    def catch_up(self, is_running: bool) -> Iterator[None]:
        state, parent_id = self.store.state, self._copy_campaign(is_running)
        changed = [trial for trial in state.trials.values() if trial.changed > self.record]
        self.done = len(state.trials) - len(changed)
        for first in range(0, len(changed), self.server.runs_at_once):
            trials = changed[first : first + self.server.runs_at_once]
            self._copy(
                {
                    str(t.id): content.trial_run(t, state, self.campaign_id, parent_id)
                    for t in trials
                }
            )
            self.done += len(trials)
            yield
        # Files come last, so that trouble with the artifact store holds no result back.
        for trial in changed if state.spec.artifacts else ():
            yield from self._upload_artifacts(trial)
        yield from self._upload(PARENT, self.folder, list(self.folder.glob(REPORT)))
        self.record = state.last_record

    def _copy_campaign(self, is_running: bool) -> str:
        run = content.campaign_run(self.store, self.campaign_id, is_running)
        held = self.held.get(PARENT)
        if held and held.tags.get(REVISION_TAG) != run.tags[REVISION_TAG]:
            self.record = 0  # the past, the tags or the artifacts' patterns may have changed
            curve = self.server.history(held.id, [each.key for each in held.metrics])
            self.held[PARENT] = replace(held, metrics=sorted(curve, key=lambda each: each.step))
        self._copy({PARENT: run})
        view = content.table_view(self.store.state, self.campaign_id)
        self.server.save_view(self.campaign_id, view)
        return self.held[PARENT].id

    def _copy(self, runs: dict[str, Run]) -> None:
        news, outdated = {}, []
        for key, run in runs.items():
            if key in self.held and not _grows_out_of(run, self.held[key]):
                outdated.append(self.held.pop(key))
                news[key] = self._with_additions(run, outdated[-1])
            elif new := run.beyond(self.held[key]) if key in self.held else run:
                news[key] = new
        for key, id in zip(news, self.server.write([*news.values()]) if news else (), strict=True):
            earlier_tags = self.held[key].tags if key in self.held else {}
            self.held[key] = replace(runs[key], tags=earlier_tags | runs[key].tags).held_as(id)
        for run in outdated:  # last, so that a kill loses nothing that people had added
            self.server.delete(run)

    def _with_additions(self, run: Run, outdated: Run) -> Run:
        """With the notes, tags, parameters and metrics that people gave the run it replaces."""
        old = self.server.read(outdated.id)
        tags = {k: v for k, v in old.tags.items() if not k.startswith(OURS) and k != NAME_TAG}
        if _is_retry(run, old):
            return replace(run, tags=tags | run.tags)
        params = {key: value for key, value in old.params.items() if not run.owns(key)}
        metrics = self.server.history(old.id, [m.key for m in old.metrics if not run.owns(m.key)])
        metrics.sort(key=lambda each: each.step)
        return replace(
            run, tags=tags | run.tags, params=params | run.params, metrics=metrics + run.metrics
        )

    def _upload_artifacts(self, trial: Trial) -> Iterator[None]:
        if trial.is_open:
            return
        root = (self.folder / "trials" / str(trial.id)).resolve()
        found = (
            path for pattern in self.store.state.spec.artifacts for path in root.glob(pattern)
        )
        files = {file for path in found for file in (path.rglob("*") if path.is_dir() else [path])}
        # Neither `..` nor a link may publish a file from outside the trial's folder.
        inside = (f for f in files if ".." not in f.parts and f.resolve().is_relative_to(root))
        yield from self._upload(str(trial.id), root, sorted(filter(Path.is_file, inside)))

    def _upload(self, key: str, root: Path, files: list[Path]) -> Iterator[None]:
        run = self.held[key]
        digest = sha256(ascii([(str(f.relative_to(root)), stamp(f)) for f in files]).encode())
        tags = {FILES_TAG: digest.hexdigest()[:16]}
        if not files or tags.items() <= run.tags.items():
            return
        for file in files:
            self.server.upload(run, file, root)
            yield
        self.server.write([replace(run, params={}, metrics=[], tags=tags)])
        run.tags.update(tags)


def stamp(file: Path) -> tuple[int, int] | None:
    """Changes whenever the file does."""
    return (file.stat().st_size, file.stat().st_mtime_ns) if file.exists() else None


def _grows_out_of(run: Run, held: Run) -> bool:
    """MLflow takes back no parameter or metric, so a run that it has wrong must be replaced."""
    our_tags = {key for key in held.tags if key.startswith(OURS)} - {FILES_TAG}
    is_same_curve = REVISION_TAG in run.tags and run.tags[REVISION_TAG] == held.tags.get(
        REVISION_TAG
    )
    return (
        run.keeps_params_of(held)
        and our_tags <= run.tags.keys()
        and (is_same_curve or run.keeps_metrics(held.metrics))
        and not (held.metrics and _is_retry(run, held))
    )


def _is_retry(run: Run, held: Run) -> bool:
    return run.tags.get(ATTEMPT_TAG) != held.tags.get(ATTEMPT_TAG)
