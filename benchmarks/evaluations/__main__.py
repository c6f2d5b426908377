"""How many times fewer evaluations `auto` needs than other optimisers, which are run live."""

import json
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.evaluations.parts import Factors, altered, scale_option, without_option
from benchmarks.evaluations.peers import GENERAL_PEERS, LOCAL_PEERS, SERIAL_PEERS, run_ours
from benchmarks.evaluations.problems import CASES, LONG, Case
from benchmarks.measure import curve, geometric_mean, saving
from benchmarks.problems.peers import CACHE
from strategies.space.parameters import Array

TIE = 1e-3  # of the gap between the worst and the best final values
type Curves = dict[str, Array]
type Runner = Callable[[Case, int], list[float]]


def remembered(name: str, run: Runner, case: Case, seed: int) -> list[float]:
    """A peer's run, which is made only once: most of them are slow."""
    path = CACHE / f"evaluations-{name}-{case.name}-{case.budget}-{seed}.json"
    if not path.exists():
        CACHE.mkdir(exist_ok=True)
        path.write_text(json.dumps(run(case, seed)))
    return json.loads(path.read_text())


def curves_on(case: Case, seeds: int) -> Curves:
    peers = GENERAL_PEERS | (SERIAL_PEERS if case.workers == 1 else {})
    peers |= LOCAL_PEERS if case.suits_local_methods else {}
    runners = {name: partial(remembered, name, run) for name, run in peers.items()}
    if case in LONG:
        runners = {name: partial(run_ours, name) for name in ("random", "cma-es")}
    runners["auto"] = partial(run_ours, "auto")
    return {
        name: curve([run(case, seed) for seed in range(seeds)]) for name, run in runners.items()
    }


def savings_of(curves: Curves) -> dict[str, float]:
    tie = TIE * float(np.ptp([each[-1] for each in curves.values()]))
    savings = {
        name: saving(curves["auto"], curves[name], tie) for name in curves if name != "auto"
    }
    return savings | {"best of them": min(savings.values())}


def print_table(savings: dict[str, dict[str, float]], cases: list[Case]) -> None:
    """A row for each problem, then the geometric means by group and of all."""
    peers = list(max(savings.values(), key=len))
    rows = defaultdict(list, {case.name: [case.name] for case in cases})
    for case in cases:
        rows[f"**{case.group}**"].append(case.name)
    rows["**all**"] = list(savings)
    click.echo(f"| saving over | {' | '.join(peers)} |\n{'|---' * (len(peers) + 1)}|")
    for title, names in rows.items():
        columns = [
            [savings[name][peer] for name in names if peer in savings[name]] for peer in peers
        ]
        cells = [f"{geometric_mean(column):.2f}" if column else "" for column in columns]
        click.echo(f"| {title} | {' | '.join(cells)} |")


def draw(curves: dict[str, Curves], path: Path) -> None:
    from matplotlib.figure import Figure

    rows = -(-len(curves) // 4)
    figure = Figure(figsize=(13, 2.8 * rows + 0.6), layout="constrained")
    names = list(max(curves.values(), key=len))
    lines = {}
    for place, (title, each) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(rows, 4, place, title=title, yscale="log")
        ends = [values[-1] for values in each.values()]
        floor = min(ends) - (np.ptp(ends) or 1) / 30  # a logarithmic axis needs a margin
        for name, values in each.items():
            colour, width = ("black", 2.5) if name == "auto" else (f"C{names.index(name)}", 1.2)
            counts = np.arange(1, len(values) + 1)
            [lines[name]] = axes.step(counts, values - floor, where="post", color=colour, lw=width)
    figure.supxlabel("evaluations")
    figure.supylabel("median loss, above a level just under the best")
    figure.legend(lines.values(), lines.keys(), loc="outside upper center", ncols=len(lines))
    figure.savefig(path, dpi=80)


@click.command(help=__doc__)
@click.option("--seeds", default=3, show_default=True)
@click.option("--all", "every", is_flag=True, help="Every problem, not one of each group.")
@click.option(
    "--long", is_flag=True, help="1,000 evaluations on rugged functions, against cma-es."
)
@click.option("--plot", type=Path, help="Draw the convergence curves in this image file.")
@without_option
@scale_option
def main(
    seeds: int, every: bool, long: bool, plot: Path | None, without: str | None, scale: Factors
) -> None:
    firsts = {case.group: case for case in reversed(CASES)}.values()
    cases = LONG if long else [case for case in CASES if every or case in firsts]
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"), altered(without, scale):
        curves = {case.name: curves_on(case, seeds) for case in cases}
    print_table({name: savings_of(each) for name, each in curves.items()}, cases)
    if plot:
        draw(curves, plot)


if __name__ == "__main__":
    main()
