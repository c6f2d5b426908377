"""Commands that show a campaign and change nothing."""

from contextlib import closing
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from orchestrator.analysis.status import activity, cost_text, jobs_text
from orchestrator.analysis.status import status as status_of
from orchestrator.cli.options import campaign_argument, json_option, load, read_assignments
from orchestrator.cli.output import print_json, print_table, say
from orchestrator.journal import folder as folders
from orchestrator.journal.storage import Journal
from orchestrator.journal.trial import SPENT_STATES, State, Trial
from orchestrator.wording import (
    counted,
    duration_text,
    heading,
    printable,
    value_text,
    values_text,
)

if TYPE_CHECKING:
    from orchestrator.campaign import Campaign
    from orchestrator.spec.model import Spec


@click.command()
@campaign_argument
@json_option
def status(file: Path, directory: Path | None, as_json: bool) -> None:
    """Show how far a campaign has come.

    \b
    Example:
      orchestrator status svm.yaml
    """
    folder, summary = folders.locate(file, directory), None
    if folders.away_at(folder):
        from orchestrator.opening import follow_cluster

        follow_cluster(folder)
    if folders.has_journal(folder) and not folders.has_waiting_edit(folder, file):
        folders.warn_of_forks(folder)
        with closing(Journal(folder)) as journal:
            summary = journal.read_summary()
    if summary and not summary.get("learn_from"):
        state = status_of(summary, folder)
    else:
        state = load(file, directory, look=True).status()
    if as_json:
        print_json(state)
    else:
        print_table(status_rows(state))


def status_rows(state: dict[str, Any]) -> list[tuple[str, str]]:
    budget, best = state["budget"].get("trials"), state["best"]
    counts = ", ".join(f"{count:,} {name}" for name, count in state["counts"].items())
    spent = f"{state['spent']:,}" + (f" of {budget:,}" if budget else " done")
    if imported := sum(state["counts"].get(each, 0) for each in SPENT_STATES) - state["spent"]:
        spent += f", and {imported:,} imported"
    rows = [
        ("campaign", f"{state['name']}: {activity(state)}"),
        ("goal", ", ".join(f"{direction} {name}" for name, direction in state["goals"].items())),
        ("strategy", state["strategy"]),
        ("trials", f"{spent} ({counts})" if counts else spent),
    ]
    if "cost" in state:
        rows.append(("cost", cost_text(state)))
    if jobs := jobs_text(state):
        rows.append(("jobs", jobs))
    if best:
        results = {
            name: best.get("means", best["results"]).get(name, "?") for name in state["goals"]
        }
        rows.append(("best", f"{values_text(results, state['units'])} (trial {best['id']})"))
        rows.append(("at", values_text(best["params"], state["units"])))
    elif "completed" in state["counts"]:
        rows.append(("best", "none: no trial keeps the constraints"))
    for source in state.get("learn_from", ()):
        rows.append(("learns from", f"{source['source']}: trust {source['trust']:.0%}"))
    if state["median_seconds"] is not None:
        usual = duration_text(state["median_seconds"])
        rows.append(("time", f"{duration_text(state['elapsed'])} so far, {usual} a trial"))
    for trial in state["overdue"]:
        rows.append(("stuck?", f"trial {trial['id']} has run {duration_text(trial['seconds'])}"))
    return rows


@click.command()
@campaign_argument
@json_option
def best(file: Path, directory: Path | None, as_json: bool) -> None:
    """Show the best trial, and the model's recommendation.

    With noisy results, trust the recommendation: the best trial may be a lucky reading.

    \b
    Example:
      orchestrator best svm.yaml --json
    """
    print_best(load(file, directory, look=True), as_json)


def print_best(campaign: Campaign, as_json: bool) -> None:
    observed, recommended, pareto = campaign.best, campaign.recommended, campaign.pareto
    spec, active_constraints = campaign.spec, campaign.active_constraints
    fit = campaign.fit
    if observed is None:
        has_results = campaign.store.state.counts["completed"]
        say("No trial keeps the constraints." if has_results else "No trial has completed yet.")
    if partial := [trial for trial in campaign.store.state.open.values() if trial.results]:
        lacking = dict.fromkeys(n for t in partial for n in spec.scoring.missing(t.results))
        say(
            f"Not ranked yet: {counted(len(partial), 'trial')} without {' or '.join(lacking)}. If "
            "that is measured in some trials only, make it `optional: true` under results."
        )
    if as_json:
        print_json(
            {
                "observed": observed and observed.to_json(),
                "recommended": recommended,
                "pareto": [trial.to_json() for trial in pareto],
                "active_constraints": active_constraints,
            }
            | ({"fit": fit} if fit else {})
        )
    elif observed:
        _print_answer(observed, recommended, spec, fit["standard_errors"] if fit else {})
        if fit:
            from orchestrator.analysis.fit import remarks

            click.echo("".join(f"\n{printable(line)}\n" for line in remarks(fit)), nl=False)
        if observed.dir:
            click.echo(f"\nThe files of trial {observed.id} are in {observed.dir}")
        if len(spec.goals) > 1:
            click.echo("\nPareto set: no other trial is better on every goal")
            print_trials(pareto, spec)
        for active in active_constraints:
            gain = active["multiplier"]
            worth = f": relaxing it by 1 gains about {gain:.3g} in {spec.goals[0].name}"
            click.echo(f"\nActive constraint {active['constraint']}{worth if gain else ''}")


def _print_answer(observed: Trial, recommended: Any, spec: Spec, errors: dict[str, Any]) -> None:
    """Both answers side by side: a row for each parameter and result."""
    recommended = recommended or {"params": {}, "predicted": {}}
    measured = observed.means or observed.results | observed.as_typed
    points = [spec.as_stored(each) for each in (observed.params, recommended["params"])]
    rows = [
        [
            heading(name, spec.unit(name)),
            *(value_text(p.get(name)) for p in points),
        ]
        for name in points[0] | points[1]
    ]
    for name in (n for n in spec.result_names if n in measured or n in spec.scoring.needed):
        estimate = recommended["predicted"].get(name)
        rows.append(
            [
                heading(name, spec.unit(name)),
                value_text(measured.get(name, "not measured")),
                _estimate_text(estimate, spec.labels_of(name)),
            ]
        )
    repeats = f", mean of {observed.repeats}" if observed.repeats else ""
    header = ["", f"best observed (trial {observed.id}{repeats})", "recommended"]
    if errors:
        header.append("standard error")
        texts = {name: "unknown" if e is None else f"{e:.2g}" for name, e in errors.items()}
        for row, name in zip_longest(rows, points[0] | points[1]):
            row.append(texts.get(name, ""))
    print_table(rows, header)


def _estimate_text(estimate: dict[str, float] | None, labels: dict[str, float]) -> str:
    if estimate and labels:
        return f"{max(labels, key=labels.__getitem__)} with a chance of {estimate['mean']:.0%}"
    return "{mean:.6g} (95%: {low:.4g} to {high:.4g})".format(**estimate) if estimate else ""


@click.command()
@campaign_argument
@click.option(
    "--state", type=click.Choice(get_args(State.__value__)), help="Only trials in this state."
)
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="Export to a new .csv or .xlsx file."
)
@json_option
def trials(
    file: Path, directory: Path | None, state: str | None, output: Path | None, as_json: bool
) -> None:
    """List the trials, with why each was proposed.

    \b
    Example:
      orchestrator trials svm.yaml --state failed
    """
    campaign = load(file, directory, look=True)
    chosen = [trial for trial in campaign.trials if state in (None, trial.state)]
    if output:
        from orchestrator.sheets.writing import export

        export(campaign.store.state, chosen).save(output)
    if as_json:
        print_json([trial.to_json() for trial in chosen])
    elif output:
        say(f"Wrote {counted(len(chosen), 'trial')} to {output}.")
    elif chosen:
        print_trials(chosen, campaign.spec)
    else:
        say(f"There are no {state} trials." if state else "There are no trials yet.")


def print_trials(chosen: list[Trial], spec: Spec) -> None:
    """A table without the columns that would be empty."""
    points = [spec.as_stored(trial.params) for trial in chosen]
    columns: list[tuple[str, list[str]]] = [
        ("trial", [str(trial.id) for trial in chosen]),
        ("state", [trial.state for trial in chosen]),
        ("batch", [value_text(trial.well and trial.plate) for trial in chosen]),
        ("well", [trial.well or "" for trial in chosen]),
        *(
            (
                heading(name, spec.unit(name)),
                [value_text(point.get(name)) for point in points],
            )
            for name in (*spec.carried_names, *spec.parameters)
        ),
        *(
            (
                heading(name, spec.unit(name)),
                [value_text((t.means or t.results | t.as_typed).get(name)) for t in chosen],
            )
            for name in spec.result_names
        ),
        ("expected", [value_text(trial.expected and trial.expected["mean"]) for trial in chosen]),
        ("why", [trial.reason or "" for trial in chosen]),
        ("error", [(trial.error or "").strip().rpartition("\n")[2] for trial in chosen]),
    ]
    header, cells = zip(*(column for column in columns if any(column[1])), strict=True)
    print_table(zip(*cells, strict=True), header)


@click.command()
@campaign_argument
@click.argument("values", nargs=-1, metavar="NAME=VALUE...")
@json_option
def predict(file: Path, directory: Path | None, values: tuple[str, ...], as_json: bool) -> None:
    """Predict the results at a point, with a 95% interval.

    \b
    Example:
      orchestrator predict svm.yaml C=2 gamma=0.03
    """
    campaign = load(file, directory, look=True)
    predicted = campaign.predict(read_assignments(values))
    if as_json:
        print_json(predicted)
    else:
        print_table(
            [heading(n, campaign.spec.unit(n)), _estimate_text(e, campaign.spec.labels_of(n))]
            for n, e in predicted.items()
        )


COMMANDS = [status, best, trials, predict]
