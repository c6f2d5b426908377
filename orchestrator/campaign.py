"""The Python API. Every command is a thin call of it."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

from orchestrator import opening
from orchestrator.analysis.history import history
from orchestrator.analysis.status import status
from orchestrator.errors import CampaignError
from orchestrator.journal import folder as folders
from orchestrator.journal import records
from orchestrator.journal.store import Store
from orchestrator.journal.trial import Trial
from orchestrator.spec.model import Spec
from orchestrator.spec.source import Source, copied
from orchestrator.study.study import Study

if TYPE_CHECKING:
    import pandas
    from plotly.graph_objects import Figure

    from orchestrator.remote.submission import Submission
    from orchestrator.report.subject import Subject
    from orchestrator.sheets.receipt import Receipt
    from orchestrator.tracking.mirror import Mirror
    from orchestrator.tracking.viewer import Viewer

type AnyPath = str | PathLike[str]


class Campaign:
    """A search and everything that it has found, kept in a folder.

    The keywords are the keys of a campaign file. A folder that already holds a campaign is
    reopened: keywords that include `parameters` replace its settings, and others change them.
    """

    folder: Path
    store: Store
    study: Study
    source: Source  # where its settings came from
    given: Spec  # those settings, with any credentials: never to be journalled or shown

    def __init__(self, folder: AnyPath, **settings: Any) -> None:
        self.folder = Path(folder).resolve()
        if self.folder.is_file():
            raise CampaignError(f"{folder} is a file. Open a campaign file with Campaign.load.")
        opening.follow_cluster(self.folder)
        is_whole = not {"parameters", "candidates"}.isdisjoint(settings)
        if is_whole or (settings and not folders.has_journal(self.folder)):
            self._open(Source(copied(settings), Path.cwd()))
        else:
            self._open_as_journalled()
            self._change(settings)

    @classmethod
    def load(
        cls,
        path: AnyPath,
        *,
        dir: AnyPath | None = None,
        set: Sequence[str] = (),
        fresh: bool = False,
        look: bool = False,
        offline: bool = False,
        **settings: Any,
    ) -> Self:
        """Open the campaign of a campaign file, or of a campaign's folder.

        `set` holds KEY=VALUE changes, and further keywords replace whole keys. `fresh` archives
        what is there first. With `look`, nothing is created and every write is refused.
        A submitted campaign's latest results are brought from its cluster, unless `offline`.
        """
        self, path = cls.__new__(cls), Path(path)
        self.folder = folders.locate(path, Path(dir) if dir else None)
        if not offline:
            opening.follow_cluster(self.folder)
        if look and fresh:
            raise CampaignError("fresh=True moves the campaign aside, and look=True forbids that.")
        if look:
            self._open_for_looking(path, set, settings)
        elif path.is_dir():
            self._open_as_journalled()
            self._change(settings, set, fresh=fresh)
        else:
            self._open(Source.read(path).changed(set, settings), fresh=fresh)
        return self

    def _open(self, source: Source, *, fresh: bool = False) -> None:
        store, given = opening.open_with(self.folder, source, fresh=fresh)
        self._hold(store, source, given)

    def _open_as_journalled(self) -> None:
        store = opening.open_existing(self.folder)
        file = (self.folder / store.state.file).resolve() if store.state.file else None
        source = Source(store.state.settings, file.parent if file else Path.cwd(), file)
        self._hold(store, source, store.state.spec)

    def _open_for_looking(self, path: Path, set: Sequence[str], keys: dict[str, Any]) -> None:
        if path.is_dir() or folders.has_journal(self.folder):
            self._open_as_journalled()
            if set or keys:
                opening.preview(self.store, self.source.changed(set, keys))
            elif folders.has_waiting_edit(self.folder, path):
                opening.preview_edit(self.store, path)
        else:
            source = Source.read(path).changed(set, keys)
            given = opening.validated(source)
            self._hold(opening.open_in_memory(self.folder, source, given), source, given)
        self.store.is_for_looking = True

    def _hold(self, store: Store, source: Source, given: Spec) -> None:
        self.store, self.source, self.given = store, source, given
        self.study = Study(store, source.base)
        self.study.settings = given if given.choices else None

    def _change(self, keys: dict[str, Any], set: Sequence[str] = (), fresh: bool = False) -> None:
        self.store.refuse_if_for_looking()
        source = self.source.changed(set, keys)
        if not fresh and source == self.source:
            return
        self.close()  # Windows cannot move a journal that is open
        try:
            self._open(source, fresh=fresh)
        except CampaignError:
            self._hold(opening.open_existing(self.folder), self.source, self.given)
            raise

    def close(self) -> None:
        try:
            if mirror := self.__dict__.pop("mirror", None):
                mirror.close()
        finally:
            self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Campaign {self.store.state.name}: {len(self.store.state.trials)} trials>"

    @cached_property
    def mirror(self) -> Mirror:
        from orchestrator.tracking.mirror import Mirror

        return Mirror(self.store, self.folder, self.source, self.given.tracking)

    # Running

    def run(
        self,
        objective: Callable[..., Any] | None = None,
        *,
        budget: int | dict[str, Any] | None = None,
        workers: int | None = None,
        strategy: str | dict[str, Any] | None = None,
        fresh: bool = False,
        **options: Any,
    ) -> Trial | None:
        """Evaluate, on Ray or as `jobs`, until the budget is met, and return the best trial."""
        from orchestrator.execution.driver import run
        from orchestrator.execution.objective.job import make_job

        self._change({"budget": budget, "workers": workers, "strategy": strategy}, fresh=fresh)
        with self.source.explained():
            job = make_job(self.given, self.source.base, self.folder, objective)
        run(self.store, job, self.mirror, **options)
        return self.best

    def submit(
        self,
        address: str | None = None,
        objective: Callable[..., Any] | None = None,
        *,
        budget: int | dict[str, Any] | None = None,
        workers: int | None = None,
        strategy: str | dict[str, Any] | None = None,
        fresh: bool = False,
        same_objective: bool = False,
    ) -> Submission | None:
        """Run as a Ray job that outlives this process. None if the budget is already met.

        `address` is that of Ray's dashboard, by default the one used last.
        """
        from orchestrator.remote.submission import follow, submit

        follow(self.folder, address)
        self._change({"budget": budget, "workers": workers, "strategy": strategy}, fresh=fresh)
        campaign = self.store, self.folder, self.source, self.given, self.mirror
        return submit(*campaign, address, objective, same_objective=same_objective)

    def fetch(self, address: str | None = None, *, abandon: bool = False) -> None:
        """Bring a submitted campaign's results, logs and trials' files here.

        `abandon` takes the campaign back as it is, even from a cluster that has gone.
        """
        from orchestrator.remote.submission import fetch

        fetch(self.folder, self.store, address, abandon=abandon)
        self.mirror.nudge()

    def stop(self, *, now: bool = False) -> bool:
        """Ask a run to end, once its trials have or `now`. False if none is running."""
        if folders.is_running(self.folder):
            self.store.refuse_if_for_looking()
        if folders.away_at(self.folder):
            from orchestrator.remote.submission import stop

            return stop(self.folder, self.store, now=now)
        is_running = folders.is_running(self.folder)
        if is_running:
            self.store.append(records.StopRequested(now=now))
        return is_running or (now and self._cancel_jobs(everything=True))

    def _cancel_jobs(self, *, everything: bool) -> bool:
        """Those that are no longer wanted, or all, if there is no run to do it."""
        if not folders.jobs_out(self.folder):
            return False
        from orchestrator.execution.batch.launch import cancel_unattended

        self.store.refuse_if_for_looking()
        return cancel_unattended(self.folder, everything=everything) > 0

    def logs(self, trial: int | None = None) -> dict[int, str]:
        """What each trial has printed, or just one, by id."""
        from orchestrator.execution.objective.logs import read_logs

        if trial is not None:
            self.store.refresh().trial(trial)
        return read_logs(self.folder, trial)

    # Asking and telling

    def ask(
        self,
        n: int | None = None,
        *,
        output: AnyPath | None = None,
        pending: bool = False,
        **limits: Any,
    ) -> list[Trial]:
        """Propose n trials: by default one, or a plate. Fewer only if the space is `exhausted`.

        `output` names a new CSV or xlsx file for them. `pending` gives those that wait instead.
        `fix` and `without` are dicts of values that this batch must take, or may not, and
        `last=True` says that no batch follows.
        """
        if output:
            from orchestrator.sheets.writing import check_output, plate

            check_output(Path(output))
            if trials := self.ask(n, pending=pending, **limits):
                plate(self.store.state, trials).save(Path(output))
            return trials
        return self.study.pending if pending else self._written(self.study.ask(n, **limits))

    @property
    def exhausted(self) -> str | None:
        """Why the last `ask` gave fewer trials than it was asked for, if it did."""
        return self.study.exhausted

    @overload
    def tell(self, trial: int, results: Any, params: Mapping[str, Any] | None = None) -> Trial: ...

    @overload
    def tell(self, trial: AnyPath, **options: Any) -> Receipt: ...

    def tell(self, trial: Any, *told: Any, **options: Any) -> Trial | Receipt:
        """Record a number or a dict of results. `params` are those that were run differently.

        Given a path instead, record that sheet, with the options of the `tell` command.
        """
        if told or "results" in options or not isinstance(trial, str | PathLike):
            return self._written(self.study.tell(trial, *told, **options))
        from orchestrator.sheets.importing import tell_sheet

        receipt = tell_sheet(self.store, Path(trial), **options)
        return receipt if receipt.dry_run else self._written(receipt)

    def progress(self, trial: int, step: float, results: Any) -> bool:
        """Record results on the way. False means that the trial is now pruned: do not tell it."""
        goes_on = self.study.progress(trial, step, results)
        self.mirror.nudge()
        return goes_on

    def fail(self, trial: int, why: str = "failed") -> Trial:
        return self._written(self.study.fail(trial, why))

    def add(self, params: Mapping[str, Any], results: Any) -> Trial:
        """Record a result from elsewhere. It teaches the strategy and costs no budget."""
        return self._written(self.study.add(params, results))

    def amend(self, trial: int, values: Mapping[str, Any], *, failed: str | None = None) -> Trial:
        """Correct results or parameters, or say why it `failed`. Old values stay on record."""
        return self._written(self.study.amend(trial, values, failed=failed))

    def withdraw(self, trial: int, why: str | None = None) -> Trial:
        """Leave a trial out of the budget, the best and the model."""
        withdrawn = self.study.withdraw(trial, why)
        self._cancel_jobs(everything=False)
        return self._written(withdrawn)

    def _written[Answer](self, answer: Answer) -> Answer:
        if self.store.state.spec.tracking:
            self.mirror.nudge()
        return answer

    # Looking

    @property
    def spec(self) -> Spec:
        """A copy of the settings in force."""
        state = self.store.state
        return Spec.model_validate(copied(state.settings)).remembering(copied(state.spec.earlier))

    @property
    def trials(self) -> list[Trial]:
        return self._with_folders(self.study.trials)

    @property
    def best(self) -> Trial | None:
        """The best completed, feasible trial. The repeats of a point are judged by their mean."""
        best = self.study.best
        return best and self._with_folders([best])[0]

    @property
    def pareto(self) -> list[Trial]:
        """The feasible trials that no other beats on every goal."""
        return self._with_folders(self.study.pareto)

    def _with_folders(self, trials: list[Trial]) -> list[Trial]:
        for trial in trials if (self.folder / "trials").is_dir() else ():
            folder = folders.trial_folder(self.folder, trial.id)
            trial.dir = folder if folder.is_dir() else None
        return trials

    @property
    def recommended(self) -> dict[str, Any] | None:
        """The `params` with the best posterior mean, and the results `predicted` for them."""
        from orchestrator.analysis.predictions import recommend

        found = self.study.look(recommend)
        return found and found | {"params": self.study.given(found["params"])}

    @property
    def fit(self) -> dict[str, Any] | None:
        """For a misfit: the best parameters' `standard_errors`, and the `unidentifiable` ones."""
        from orchestrator.analysis.fit import fit_summary

        return self.study.look(fit_summary)

    @property
    def active_constraints(self) -> list[dict[str, Any]]:
        """The constraints that hold the best back, with what relaxing each by 1 would gain."""
        from orchestrator.analysis.predictions import active_constraints

        return self.study.look(active_constraints)

    def predict(self, params: Mapping[str, Any]) -> dict[str, dict[str, float]]:
        """For each result, the `mean` of a new reading and its 95% interval, `low` to `high`."""
        from orchestrator.analysis.predictions import predict

        return self.study.look(lambda store: predict(store, self.study.stored(params)))

    def report(
        self,
        output: AnyPath | None = None,
        *,
        compare: Sequence[Campaign] = (),
        pair: tuple[str, str] | None = None,
    ) -> Path:
        """Write one HTML file that opens offline. `pair` names the parameters to map."""
        from orchestrator.report import write

        written = write(self._subjects(compare), output, pair=pair)
        self.mirror.nudge()
        return written

    def figures(
        self, *, compare: Sequence[Campaign] = (), pair: tuple[str, str] | None = None
    ) -> dict[str, Figure]:
        """The report's figures by name, for a notebook."""
        from orchestrator.report import figures

        return figures(self._subjects(compare), pair=pair)

    def _subjects(self, others: Sequence[Campaign]) -> list[Subject]:
        from orchestrator.report.subject import Subject

        distinct = {each.folder: each for each in (self, *others)}.values()
        return [Subject(each.store, each.folder, each.status()) for each in distinct]

    def sync(self, uri: str | None = None, experiment: str | None = None) -> str:
        """Catch MLflow up, or replay the campaign into another. Returns where the runs are."""
        self._renew_report(uri)
        return self.mirror.sync(uri, experiment).place

    def ui(self, port: int | None = None) -> Viewer:
        """Serve MLflow's pages, until the viewer is closed. Its `url` shows this campaign."""
        from orchestrator.tracking.viewer import view

        self._renew_report()
        return view(self.mirror, port)

    def _renew_report(self, uri: str | None = None) -> None:
        """The copy in the folder, which the parent run carries."""
        if folders.has_journal(self.folder) and self.mirror.destination(uri):
            from orchestrator.report import renew_copy

            renew_copy(self.folder, lambda: self._subjects(()))

    def history(self, trial: int | None = None) -> list[dict[str, Any]]:
        """Corrections with their old values, withdrawals and edits; or one trial's whole story."""
        return self.study.look(lambda store: history(store, trial))

    def status(self) -> dict[str, Any]:
        """For a submitted campaign, this first brings the head's latest results here."""
        opening.follow_cluster(self.folder)
        summary = copied(self.study.look(Store.summary))
        if summary["learn_from"]:
            from orchestrator.analysis.trust import trusts

            summary["learn_from"] = self.study.look(trusts)
        return status(summary, self.folder)

    def to_frame(self) -> pandas.DataFrame:
        """A row for each trial, indexed by its id, with a column for each parameter and result."""
        from orchestrator.analysis.frame import to_frame

        return to_frame(self.trials, self.spec)
