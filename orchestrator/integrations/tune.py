"""`auto` as a Ray Tune searcher."""

from collections.abc import Sequence
from copy import deepcopy
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from ray import cloudpickle
from ray.tune import search
from ray.tune.search.variant_generator import assign_value, parse_spec_vars

from orchestrator.integrations.translation import Axis, Translated, Unsearchable, Values

type Config = dict[str, Any]
ITERATION = "training_iteration"


class Searcher(search.Searcher):
    """Give it `space`, `metric` and `mode`, or let Tune pass on its own.

    Lists of metrics and modes make several goals. `points_to_evaluate` are tried first.
    """

    def __init__(
        self,
        space: Config | None = None,
        metric: str | list[str] | None = None,
        mode: str | list[str] | None = None,
        points_to_evaluate: Sequence[Config] = (),
        seed: int | None = None,
    ) -> None:
        super().__init__(metric, mode)  # type: ignore[arg-type]
        self._space, self._seed, self._first = space, seed, list(points_to_evaluate or ())
        self._ours: Translated | None = None
        self._running: dict[str, Values] = {}
        self._reached: dict[str, int] = {}  # the last iteration that each was let go on from
        self._longest = 0
        if space:
            _axes(space)  # a fault is raised where it was written

    def set_search_properties(self, metric: Any, mode: Any, config: Config, **spec: Any) -> bool:
        self._metric, self._mode = self._metric or metric, self._mode or mode
        if self._space:
            return not parse_spec_vars(config or {})[1]
        self._space = config
        _axes(config)
        return True

    def suggest(self, trial_id: str) -> Any:
        ours = self._started()
        if self._first:
            given = self._values(self._first.pop(0))
            values = given if len(given) == len(ours.axes) else ours.ask([trial_id])[0] | given
            if trial_id not in ours.waiting:
                ours.expect(trial_id, values)
        elif points := ours.ask([trial_id]):
            [values] = points
        else:
            return None if self._running else self.FINISHED
        self._running[trial_id], config = values, deepcopy(self._space or {})
        for path, value in values.items():
            assign_value(config, path, value)
        return config

    def on_trial_result(self, trial_id: str, result: Config) -> None:
        self._reached[trial_id] = result.get(ITERATION, 0)
        self._longest = max(self._longest, self._reached[trial_id])

    def on_trial_complete(
        self, trial_id: str, result: Config | None = None, error: bool = False
    ) -> None:
        if (values := self._running.pop(trial_id, None)) is None:
            return
        # Tune passes on every result but the one at which a scheduler stops a trial.
        iteration = (result or {}).get(ITERATION, 0)
        is_pruned = self._reached.pop(trial_id, 0) < iteration < self._longest
        self._longest = max(self._longest, iteration)
        found = [] if error or not result else [result.get(name) for name in _listed(self._metric)]
        self._started().tell(trial_id, values, self._losses(found), is_pruned=is_pruned)

    def add_evaluated_point(
        self,
        parameters: Config,
        value: Any,
        error: bool = False,
        pruned: bool = False,
        intermediate_values: list[float] | None = None,
    ) -> None:
        losses = [] if error else self._losses(_listed(value))
        self._started().tell(None, self._values(parameters), losses, is_pruned=pruned)

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).write_bytes(cloudpickle.dumps(vars(self)))

    def restore(self, checkpoint_path: str) -> None:
        vars(self).update(cloudpickle.loads(Path(checkpoint_path).read_bytes()))

    def _started(self) -> Translated:
        if not (self._space and self._mode):
            raise Unsearchable("Give a space, a metric and a mode, here or to Tune.")
        if self._ours is None:
            self._metric = self._metric or "_metric"  # Tune's name for a bare number
            goals = sum(mode != "obs" for mode in _listed(self._mode))
            self._ours = Translated(_axes(self._space), goals=goals, seed=self._seed)
        return self._ours

    def _values(self, config: Config) -> Values:
        values = {}
        for path in self._started().axes:
            try:
                values[path] = reduce(getitem, path, config)
            except LookupError:
                continue
        return values

    def _losses(self, found: list[Any]) -> list[Any]:
        pairs = zip(found, _listed(self._mode), strict=False)
        return [
            v if mode == "min" or v is None else -float(v) for v, mode in pairs if mode != "obs"
        ]


def _axes(space: Config) -> dict[tuple[Any, ...], Axis]:
    _, domains, grids = parse_spec_vars(space)
    for path, _ in grids:
        raise Unsearchable(f"Parameter {_name(path)!r} is a grid_search. Make it a tune.choice.")
    for path, domain in domains:
        if parse_spec_vars({"": list(getattr(domain, "categories", ()))})[1]:
            raise Unsearchable(
                f"Parameter {_name(path)!r} has distributions inside its choices. Move them out."
            )
    if not domains:
        raise Unsearchable("The space has no parameter to search, such as tune.uniform(0, 1).")
    return {path: Axis(_name(path), domain) for path, domain in domains}


def _name(path: tuple[Any, ...]) -> str:
    return "/".join(map(str, path))


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
