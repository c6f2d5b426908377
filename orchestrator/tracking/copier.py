"""Make MLflow's runs match the journal, from whatever state they were left in."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import batched, count
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.journal.folder import trial_folder
from orchestrator.journal.store import Store
from orchestrator.journal.trial import Trial
from orchestrator.tracking import content
from orchestrator.tracking.attachments import attach_report, attach_to_trial
from orchestrator.tracking.content import (
    NOTE_TAG,
    OURS,
    REVISION_TAG,
    TRIAL_TAG,
    Metric,
    Run,
    Standing,
)
from orchestrator.tracking.destination import SPOOL
from orchestrator.tracking.logged import runs_in

if TYPE_CHECKING:
    from orchestrator.tracking.server import Server

PARENT = "parent"  # beside the trials' ids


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
        self._standing = Standing("", "", set(), set())  # that MLflow shows

    def is_current(self) -> bool:
        return self.server.is_intact() and self._journals_id == self.store.state.id

    def read_back(self) -> Iterator[None]:
        """Learn what MLflow has, and find an id that no other copy of the campaign has taken."""
        for copy in count(2):
            runs: dict[str, Run] = {}
            for page in self.server.pages_of_runs(content.CAMPAIGN_TAG, self.campaign_id):
                runs |= {run.id: run for run in page}
                yield
            if all(map(self._is_of_this_journal, runs.values())):
                break
            self.campaign_id = f"{self._journals_id}-{copy}"
        for run in sorted(runs.values(), key=lambda run: -len(run.params)):
            if self.held.setdefault(run.tags.get(TRIAL_TAG, PARENT), run) is not run:
                self.server.delete(run)  # a request that timed out has left a second run

    def _is_of_this_journal(self, run: Run) -> bool:
        if not (mark := run.tags.get(content.RECORD_TAG)):
            return True
        return mark == content.record_mark(self.store, int(mark.split()[0]))

    def catch_up(self, is_running: bool) -> Iterator[None]:
        state, incumbents = self.store.state, self.store.incumbents
        best = {incumbents.best.id} if incumbents.best else set()
        pareto = {trial.id for trial in incumbents.pareto}
        standing = Standing(self.campaign_id, self._copy_campaign(is_running), best, pareto)
        changed = self._changed(standing)
        self.done = len(state.trials) - len(changed)
        for trials in batched(changed, self.server.runs_at_once, strict=False):
            self._copy({str(trial.id): self._run_of(trial, standing) for trial in trials})
            self.done += len(trials)
            yield
        # Files come last, so that trouble with the artifact store holds no result back.
        yield from attach_report(self.server, self.held[PARENT], self.folder)
        for trial in changed:
            if not trial.is_open:
                run, patterns = self.held[str(trial.id)], state.spec.artifacts
                yield from attach_to_trial(self.server, run, trial, self.folder, patterns)
        self.record, self._standing = state.last_record, standing

    def _changed(self, standing: Standing) -> list[Trial]:
        """Also those that a newer trial has overtaken, or whose point's mean it has moved."""
        state, before = self.store.state, self._standing
        ids = {trial.id for trial in state.trials.values() if trial.changed > self.record}
        if state.spec.constraints:
            points = {state.spec.point(state.trials[id].params) for id in ids}
            ids |= {trial.id for point in points for trial in state.at_point.get(point, ())}
        ids |= (standing.best ^ before.best) | (standing.pareto ^ before.pareto)
        return [state.trials[id] for id in sorted(ids)]

    def _run_of(self, trial: Trial, standing: Standing) -> Run:
        spool = trial_folder(self.folder, trial.id) / SPOOL
        logged = [] if trial.is_open else [each.run for each in runs_in(spool) if not each.parent]
        return content.trial_run(trial, self.store, standing, logged)

    def _copy_campaign(self, is_running: bool) -> str:
        run = content.campaign_run(self.store, self.campaign_id, is_running)
        held = self.held.get(PARENT)
        if held and held.tags.get(REVISION_TAG) != run.tags[REVISION_TAG]:
            self.record = 0  # the past, the tags or the artifacts' patterns may have changed
            curve = self.server.history(held.id, [each.key for each in held.metrics])
            self.held[PARENT] = replace(held, metrics=sorted(curve, key=Metric.rank))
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
        tags = {
            k: v for k, v in old.tags.items() if not k.startswith(OURS) and k != content.NAME_TAG
        }
        if tags.get(NOTE_TAG) == content.error_note(old.tags.get(OURS + "error", "")):
            del tags[NOTE_TAG]
        tags |= {
            key: value for key, value in run.tags.items() if key != NOTE_TAG or key not in tags
        }
        if _is_retry(run, old):
            return replace(run, tags=tags)
        params = {key: value for key, value in old.params.items() if not run.owns(key)}
        metrics = self.server.history(old.id, [m.key for m in old.metrics if not run.owns(m.key)])
        metrics.sort(key=Metric.rank)
        return replace(run, tags=tags, params=params | run.params, metrics=metrics + run.metrics)


def _grows_out_of(run: Run, held: Run) -> bool:
    """MLflow takes back no parameter or metric, so a run that it has wrong must be replaced."""
    our_tags = {key for key in held.tags if key.startswith(OURS)} - {content.FILES_TAG}
    revision = run.tags.get(REVISION_TAG)  # the parent's curve only grows while this stays
    is_same_curve = revision and revision == held.tags.get(REVISION_TAG)
    return (
        run.keeps_params_of(held)
        and our_tags <= run.tags.keys()
        and held.tags.get(OURS + "error") in (None, run.tags.get(OURS + "error"))
        and (is_same_curve or run.keeps_metrics(held.metrics))
        and not (held.metrics and _is_retry(run, held))
    )


def _is_retry(run: Run, held: Run) -> bool:
    return run.tags.get(content.ATTEMPT_TAG) != held.tags.get(content.ATTEMPT_TAG)
