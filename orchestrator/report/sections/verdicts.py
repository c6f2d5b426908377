"""Two questions in plain words: how sure are we, and do more trials still pay?"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from orchestrator.journal.trial import Trial
from orchestrator.report.layout import Verdict
from orchestrator.report.outlook import GOOD_FIT, Outlook, is_in_range
from orchestrator.report.style import rounded, thinned, told_apart
from orchestrator.report.subject import Subject, loss
from orchestrator.study.stopping import reason_to_end
from orchestrator.wording import counted, value_text
from strategies.space.parameters import Parameter, Range

type Recommended = dict[str, Any] | None
SURE, CONTINUE = "How sure is this result?", "Do more trials still pay?"
FEWEST_TO_JUDGE = 10  # and at least three for each parameter
WORTHWHILE = 0.01  # of the way from a typical early result to the best
NOTABLE = 0.2  # of an even share of the influence
MOST_EDGES_NAMED = 4
MOST_NEWCOMERS = 100


def differs(subject: Subject, recommended: Recommended) -> bool:
    point = subject.spec.point
    return bool(
        recommended and subject.best and point(recommended["params"]) != point(subject.best.params)
    )


def at_the_edge(subject: Subject, best: Trial, models: Sequence[Outlook]) -> str:
    """A sentence about influential settings that their range may be holding back, if any."""
    space = subject.spec.space
    if not is_in_range(space.encode([best.params])).all():
        return " It lies outside what is now searched, so the figures start from the best inside."
    influence = np.max([model.importance for model in models] or [np.zeros(space.dimension)], 0)
    names = [
        each.name
        for each, share in zip(space.parameters, influence, strict=True)
        if share > NOTABLE / space.dimension and _is_at_an_end(each, best.params.get(each.name))
    ]
    if not names:
        return ""
    listed = ", ".join(names[:MOST_EDGES_NAMED]) + " and others" * (len(names) > MOST_EDGES_NAMED)
    return f" It lies at the end of the range of {listed}, so a wider range may do better."


def _is_at_an_end(parameter: Parameter, value: Any) -> bool:
    if not isinstance(parameter, Range) or (parameter.levels or np.inf) < 4:
        return False
    at, low, high = parameter.encode([value, parameter.low, parameter.high])
    return bool(min(at - low, high - at) < 0.005)


def confidence(subject: Subject, models: Sequence[Outlook], recommended: Recommended) -> Verdict:
    if not models:
        reasons = "There are too few different results for a model to check the best against."
        return Verdict(SURE, "It is too early to say", reasons)
    weakest = min(models, key=lambda model: model.fit)
    if weakest.is_poor:
        reasons = (
            f"The model of {weakest.goal.name} predicts poorly, so the results are noisy or too "
            "few to show a pattern. The best may be a lucky reading: repeat it before you rely "
            "on it."
        )
        return Verdict(SURE, "Not sure", reasons)
    is_good = weakest.fit >= GOOD_FIT
    how = "well" if is_good else "only roughly"
    reasons = f"Tested on trials that it had not seen, the model predicts {how}."
    if len(subject.pareto) == 1:
        reasons += _on_repeating(subject, models[0], recommended)
    is_sure = is_good and not _is_early(subject)
    return Verdict(SURE, "Fairly sure" if is_sure else "Only moderately sure", reasons)


def _on_repeating(subject: Subject, model: Outlook, recommended: Recommended) -> str:
    name, is_other = model.goal.name, differs(subject, recommended)
    if model.predictor.is_exact and not is_other:
        return " It sees little sign of noise, though repeating the best trial is the surer test."
    if not recommended or not (estimate := recommended["predicted"].get(name)):
        return ""
    low, high = told_apart([estimate["low"], estimate["high"]], fewest=3)
    return (
        f" At {'the recommended' if is_other else 'these'} settings, it is 95% sure that {name} "
        f"averages between {low} and {value_text(high, subject.spec.unit(name))}."
    )


def worth_continuing(subject: Subject, models: Sequence[Outlook]) -> Verdict:
    if (met := reason_to_end(subject.store, 0.0)) and met.cause == "reach":
        return Verdict(
            CONTINUE, "They are not needed", f"The campaign's aim is met: {met.detail}."
        )
    if _is_exhausted(subject):
        return Verdict(CONTINUE, "Only as repeats", "Every possible setting has been tried.")
    if (fit := subject.fit) and fit["settled"]:
        reasons = "The fit has settled. More trials can only look for a better one elsewhere."
        return Verdict(CONTINUE, "Only in another basin", reasons)
    if _is_early(subject):
        done = counted(int(subject.is_completed.sum()), "result")
        searched = counted(_free_parameters(subject), "parameter")
        return Verdict(
            CONTINUE, "Very likely", f"With {done} for {searched}, the search has only begun."
        )
    recent = len(subject.finished) // 4
    if len(subject.spec.goals) > 1:
        return _front_is_moving(subject, recent)
    if subject.fit:
        return Verdict(CONTINUE, "Probably", "The fit has not settled yet.")
    return _best_is_moving(subject, models[0] if models else None, recent)


def _free_parameters(subject: Subject) -> int:
    return sum(each.levels != 1 for each in subject.spec.space.parameters)


def _is_early(subject: Subject) -> bool:
    needed = max(FEWEST_TO_JUDGE, 3 * _free_parameters(subject))
    return subject.is_completed.sum() < needed and not _is_exhausted(subject)


def _is_exhausted(subject: Subject) -> bool:
    space = subject.spec.space
    if space.size is None or space.size > 100_000:
        return False
    tried = {point.tobytes() for point in subject.points}
    return all(point.tobytes() in tried for point in space.every_point())


def _front_is_moving(subject: Subject, recent: int) -> Verdict:
    """By how far the front's newcomers are ahead of every earlier trial: the epsilon indicator."""
    losses = np.column_stack([subject.losses(goal) for goal in subject.spec.goals])
    losses = (
        np.where(np.isnan(losses), np.nan_to_num(np.fmax.reduce(losses)), losses)
        if subject.spec.optional
        else losses
    )
    on_front = subject.is_among(subject.pareto)
    losses /= np.ptp(losses[on_front], axis=0) + np.nanstd(losses, axis=0) / 10 + 1e-300
    earlier = losses[:-recent][subject.is_feasible[:-recent]]
    newcomers = losses[-recent:][on_front[-recent:]]
    sample = newcomers[thinned(np.arange(len(newcomers)), MOST_NEWCOMERS)]
    lead = max(((earlier - each).max(axis=1).min(initial=1.0) for each in sample), default=0.0)
    reasons = (
        f"The last {recent:,} trials found {len(newcomers) or 'none'} of the "
        f"{counted(len(subject.pareto), 'best trade-off')}"
    )
    if len(newcomers):
        reasons += f", which moved the front by up to {lead:.1%} of its width"
    return _pays(int(lead > WORTHWHILE) + int(lead > 5 * WORTHWHILE), f"{reasons}.")


def _pays(signs: int, reasons: str) -> Verdict:
    return Verdict(CONTINUE, ("Probably not", "Perhaps", "Probably")[min(signs, 2)], reasons)


def _best_is_moving(subject: Subject, model: Outlook | None, recent: int) -> Verdict:
    goal = subject.spec.goals[0]
    unit, curve = subject.spec.unit(goal.name), np.fmin.accumulate(subject.losses(goal))
    if np.isnan(curve[-recent - 1]):
        return Verdict(CONTINUE, "Probably", "The first usable result came only lately.")
    early = loss(goal, subject.readings(goal.name))[subject.is_completed][:FEWEST_TO_JUDGE]
    # A gain counts if it is large beside the progress made, or beside the result that is left.
    way = abs(np.median(early) - curve[-1])
    enough = WORTHWHILE * max(min(way, 5 * abs(curve[-1])), way / 1_000)
    gained = curve[-recent - 1] - curve[-1]
    change = (
        f"improved {goal.name} by {rounded(gained, unit, 2)}" if gained else "found nothing better"
    )
    reasons = f"The last {recent:,} trials {change}."
    if model is None or model.is_poor:
        reasons += " There is no good model to say what is left to find."
        return Verdict(CONTINUE, "Probably" if gained > enough else "It is hard to say", reasons)
    size = (
        f"about {rounded(model.promise, unit, 1)}"
        if model.promise > enough / 100
        else "next to nothing"
    )
    reasons += f" The model expects the most promising next trial to gain {size}."
    signs = int(gained > enough) + int(model.promise > enough) + int(model.promise > 5 * enough)
    return _pays(signs, reasons)
