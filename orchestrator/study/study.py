"""Ask and tell over any store."""

import secrets
from collections.abc import Callable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from orchestrator.errors import CampaignError, shown
from orchestrator.journal import records
from orchestrator.journal.store import Store
from orchestrator.journal.trial import Origin, Trial
from orchestrator.spec.model import Spec
from orchestrator.spec.source import Source
from orchestrator.study import telling
from orchestrator.study.edits import check_edit
from orchestrator.study.plates import Limits, limited
from orchestrator.study.proposer import Proposer
from orchestrator.study.pruning import Pruner
from orchestrator.wording import counted

MOST_AT_ONCE = 100_000


class Study:
    """A search, without the folder, mirror and workers that a `Campaign` puts round it.

    `base` is where the path of a strategy's file starts. Threads may share a study, and the
    trials that it returns are copies.
    """

    def __init__(
        self, store: Store, base: Path, origin: Origin = "asked", workers: int | None = None
    ) -> None:
        self.store = store
        self.settings: Spec | None = None  # as given, if they hold objects that no journal can
        self.proposer = Proposer(store, base, origin, workers)
        self._pruner = Pruner(store)

    @classmethod
    def in_memory(cls, **settings: Any) -> Self:
        """A new study that touches no file. The keywords are the keys of a campaign file."""
        source = Source(settings, Path.cwd())
        study = cls(Store(None), source.base)
        study.settings = source.validate()
        configure(study.store, study.settings, name="study")
        return study

    def change(self, **settings: Any) -> None:
        """Replace whole keys of the settings, as an edit of a campaign file would."""
        source = Source(self.store.refresh().settings | settings, self.proposer.base)
        with source.explained():
            spec = source.validate(self.store.state)
            configure(self.store, spec, file=self.store.state.file)
        self.settings = spec if "parameters" in settings else self.settings

    def ask(
        self,
        n: int | None = None,
        *,
        fix: Limits | None = None,
        without: Limits | None = None,
        last: bool = False,
    ) -> list[Trial]:
        """Propose n trials: by default one, or a plate. Fewer only if the space is `exhausted`.

        `fix` and `without` give values that these trials must take, or may not. `last` says
        that no batch follows.
        """
        check_count(1 if n is None else n)
        with self.store.lock:
            state = self.store.refresh()
            wells, controls = state.spec.plate and state.spec.plate.size, len(state.spec.controls)
            count, trials = int(n or wells or 1 + controls), list[Trial]()
            sizes = [min(wells or count, count - at) for at in range(0, count, wells or count)]
            if sizes[-1] <= controls:
                raise CampaignError(
                    f"A batch of {sizes[-1]} has no room beside {counted(controls, 'control')}. "
                    "Ask for more."
                )
            limits = self.stored(fix or {}), self.stored(without or {})
            narrow = limited(state, *limits) if any(limits) else None
            with self.proposer.within(narrow, is_last=last):
                for size in sizes:
                    trials += self.proposer.ask(size)
            return [self._handed(trial) for trial in trials]

    @property
    def exhausted(self) -> str | None:
        """Why the last `ask` gave fewer trials than it was asked for, if it did."""
        return self.proposer.exhausted

    def tell(self, trial: int, results: Any, params: Mapping[str, Any] | None = None) -> Trial:
        """Record a number or a dict of results. `params` are those that were run differently."""
        return self._handed(
            telling.tell(self.store, trial, self.stored(results), self.stored(params))
        )

    def progress(self, trial: int, step: float, results: Any) -> bool:
        """Record results on the way. False means that the trial is now pruned: do not tell it."""
        with self.store.transaction():
            return self._pruner.progress(trial, step, results)

    def fail(self, trial: int, why: str = "failed") -> Trial:
        return self._handed(telling.fail(self.store, trial, why))

    def add(self, params: Mapping[str, Any], results: Any, *, failed: str | None = None) -> Trial:
        """Record a result from elsewhere. It teaches the strategy and costs no budget."""
        return self._handed(telling.add(self.store, self.stored(params), results, error=failed))

    def amend(self, trial: int, values: Mapping[str, Any], *, failed: str | None = None) -> Trial:
        """Correct results or parameters, or say why it `failed`. Old values stay on record."""
        return self._handed(telling.amend(self.store, trial, self.stored(values), error=failed))

    def withdraw(self, trial: int, why: str | None = None) -> Trial:
        """Leave a trial out of the budget, the best and the model."""
        return self._handed(telling.withdraw(self.store, trial, why))

    def look[Seen](self, at: Callable[[Store], Seen]) -> Seen:
        """Read the store once it has caught up, with other threads kept out."""
        with self.store.lock:
            self.store.refresh()
            return at(self.store)

    @property
    def trials(self) -> list[Trial]:
        return self.look(
            lambda store: [self._handed(trial) for trial in store.state.trials.values()]
        )

    @property
    def pending(self) -> list[Trial]:
        """The trials that wait for a result, and that no worker has."""
        waiting = self.look(
            lambda store: [self._handed(trial) for trial in store.state.open.values()]
        )
        return [trial for trial in waiting if trial.state == "pending"]

    @property
    def best(self) -> Trial | None:
        """The best completed, feasible trial. The repeats of a point are judged by their mean."""
        best = self.look(lambda store: store.incumbents.best)
        return best and self._handed(best)

    @property
    def pareto(self) -> list[Trial]:
        """The feasible trials that no other beats on every goal."""
        return list(map(self._handed, self.look(lambda store: store.incumbents.pareto)))

    def given(self, params: dict[str, Any]) -> dict[str, Any]:
        """A stored point, with each choice as it was given."""
        return (self.settings or self.store.state.spec).as_given(params)

    def stored(self, values: Any) -> Any:
        spec = self.settings or self.store.state.spec
        return spec.as_stored(values) if spec.choices and hasattr(values, "items") else values

    def _handed(self, trial: Trial) -> Trial:
        return trial.copy(self.given)


def check_count(n: object) -> None:
    if not (isinstance(n, Integral) and 1 <= int(n) <= MOST_AT_ONCE):
        raise CampaignError(f"Cannot ask for {shown(n)} trials. Ask for 1 to {MOST_AT_ONCE:,}.")


def configure(store: Store, spec: Spec, *, name: str = "", file: str | None = None) -> None:
    """Begin a study with this `name`, or edit the settings of the one that the store has."""
    if not all(lesson.scores for lesson in spec.learn_from):
        raise CampaignError("learn_from needs a Campaign, which reads the sources.")
    with store.transaction() as state:
        if state.id:
            check_edit(state, spec)
        else:
            store.append(records.Created(uuid4().hex, name, secrets.randbits(31)))
        store.append(records.Configured(spec.for_record(), file))
        _settle_open_trials(store)


def _settle_open_trials(store: Store) -> None:
    """After an edit, a trial may lack nothing any more, or be one that no run should start."""
    spec = store.state.spec
    for trial in list(store.state.open.values()):
        if trial.state == "pending" and not spec.scoring.missing(trial.results):
            store.append(records.Ended(trial.id, "completed"))
        elif trial.origin == "dispatched" and not spec.may_propose(trial.params):
            store.append(records.Withdrawn(trial.id, "ruled out by an edit before it ended"))
