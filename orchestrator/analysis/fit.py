"""What a misfit's best trial says of the parameters: how sure each is, and which are tangled."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import chdtrc

from orchestrator.journal.store import Store
from orchestrator.journal.trial import Trial
from orchestrator.spec.misfit import MISFIT
from orchestrator.wording import counted
from strategies.space.parameters import Array
from strategies.surrogate.residuals.identifiability import are_slopes_vague, standard_errors
from strategies.surrogate.residuals.model import ResidualModel, movable, neighbours

IMPLAUSIBLE = 1e-3  # the chance of so large a misfit, were the model and the errors right
UNSETTLED = 1.0  # squared standard errors between the best trial and the model's least misfit
CLOSEST = 1e-7  # nearer trials differ by little more than rounding
EXACT = 1e-6  # of the target's size: nearer than this, nobody minds what is left


class Fit:
    """A model of the residuals round the best trial."""

    def __init__(self, store: Store, best: Trial) -> None:
        self.spec = spec = store.state.spec
        assert spec.fit
        self._misfit, self.best = spec.fit, best
        trials = [t for t in store.shortlist.trials if t.state == "completed" and t.batch is None]
        trials = [best, *(trial for trial in trials if trial.id != best.id)]
        points = spec.space.encode([trial.params for trial in trials])
        is_searched = [not each.fidelity for each in spec.parameters.values()]
        self._free = movable(spec.space, points[0]) & np.array(is_searched)
        misfits = np.array([trial.results[MISFIT] for trial in trials])
        misfits[~np.isfinite(points).all(axis=1)] = np.nan
        rows = neighbours(points, misfits, 0, self._free, CLOSEST)
        self._trials, self._points = [trials[row] for row in rows], points[rows]

    @cached_property
    def _model(self) -> ResidualModel | None:
        points = self._points[:, self._free]
        if not points.size or np.linalg.matrix_rank(points - points[0]) < points.shape[1]:
            return None
        residuals = [self._misfit.residuals(trial.others) for trial in self._trials]
        return ResidualModel(points, np.array(residuals))

    def most_promising(self, allowed: list[Trial]) -> Trial:
        """Under noise, the trial whose misfit is least once the model has smoothed its curve."""
        if not (self._model and self._model.is_noisy):
            return self.best
        ids = {self.best.id, *(trial.id for trial in allowed)}
        misfits = self._model.misfit(self._points[:, self._free])
        return next(self._trials[row] for row in misfits.argsort() if self._trials[row].id in ids)

    def summary(self) -> dict[str, Any]:
        count, size = sum(map(len, self._misfit.wanted.values())), int(self._free.sum())
        misfit, spare = (self.best.means or self.best.results)[MISFIT], count - size
        is_weighted = self._misfit.has_errors
        is_poor = is_weighted and spare > 0 and chdtrc(spare, misfit) < IMPLAUSIBLE
        found = {"points": count, "poor": bool(is_poor), "settled": False}
        if not (model := self._model):
            return found | {"standard_errors": {}, "unidentifiable": []}
        is_known = is_weighted or spare > 0
        variance = 1.0 if is_weighted and not is_poor else misfit / max(spare, 1)
        residuals, jacobian = (model.unit * each for each in model.tangent(model.centre))
        errors, groups = standard_errors(jacobian, variance)
        names = np.array(self.spec.space.names)[self._free].tolist()
        in_units = np.where(is_known, errors * self._stretches(), np.nan).tolist()
        can_move = np.isfinite(errors) & (abs(model.centre - 0.5) < 0.5 - 1e-9)
        is_least = self.spec.constraints or self._is_least(
            residuals, jacobian[:, can_move], variance
        )
        return found | {
            "settled": bool(is_least) and not are_slopes_vague(model),
            "standard_errors": {
                name: error if np.isfinite(error) else None
                for name, error in zip(names, in_units, strict=True)
            },
            "unidentifiable": [[names[column] for column in group] for group in groups],
        }

    def _is_least(self, residuals: Array, jacobian: Array, variance: float) -> bool:
        fit = self._misfit
        size = sum(np.sum((fit.wanted[name] / fit.scales[name]) ** 2) for name in fit.wanted)
        gain = np.sum((jacobian @ np.linalg.lstsq(jacobian, residuals)[0]) ** 2)
        return bool(gain <= max(UNSETTLED * variance, EXACT * size))

    def _stretches(self) -> Array:
        """Each parameter's own units per unit of the cube, at the best trial."""
        stretches = []
        for name in np.array(self.spec.space.names)[self._free]:
            parameter, value = self.spec.parameters[name], self.best.params[name]
            low, high = parameter.bounds
            stretches.append(value * np.log(high / low) if parameter.log else high - low)
        return np.array(stretches)


def fit_summary(store: Store) -> dict[str, Any] | None:
    """None unless the only goal is a misfit, and a trial has completed."""
    spec, best = store.state.spec, store.incumbents.best
    return Fit(store, best).summary() if best and spec.fit and len(spec.goals) == 1 else None


def remarks(summary: dict[str, Any]) -> list[str]:
    """What a reader of the standard errors must know."""
    if not summary["standard_errors"]:
        return ["Too few trials lie round the best one for standard errors."]
    lines = [
        f"The data cannot tell apart {', '.join(group[:-1])} and {group[-1]}: "
        "a change in one can be made up for. Hold one at a known value, or measure more."
        if group[1:]
        else f"The data do not fix {group[0]} within its range."
        for group in summary["unidentifiable"]
    ]
    if not summary["settled"]:
        lines.append("The fit has not settled, so its standard errors are rough. Run on.")
    elif summary["poor"]:
        lines.append(
            f"The misfit is too large for {counted(summary['points'], 'point')} with these "
            "standard errors: they are too small, or the model lacks something. "
            "The parameters' errors are widened to match."
        )
    return lines
