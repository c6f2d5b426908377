"""What a run shows: a live display on a terminal, and plain lines anywhere else."""

import logging
import time
from collections import deque
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from orchestrator.analysis.status import cost_text, jobs_text, overdue
from orchestrator.journal.summary import Stop, Summary
from orchestrator.wording import counted, duration_text, printable, values_text

SHORTEST_PAUSE, LONGEST_PAUSE = 1.0, 60.0  # seconds between plain lines
RATE_WINDOW = 200  # moments at which trials ended
STOPPING = {
    "soon": "Letting the running trials finish. Press Ctrl-C again to kill them.",
    "now": "Stopping now. The running trials will be run again next time.",
}
log = logging.getLogger("orchestrator")


class Display:
    def __init__(self, *, is_shown: bool) -> None:
        self._console = Console(stderr=True, quiet=not is_shown, highlight=False, soft_wrap=True)
        is_live = is_shown and self._console.is_terminal and not self._console.is_dumb_terminal
        self._live = (
            Live(
                Text("Starting…", "dim"),
                console=Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
            )
            if is_live
            else None
        )
        self._history: deque[tuple[float, int]] = deque(maxlen=RATE_WINDOW)
        self._began = self._printed = time.monotonic()
        self._printed_spent: int | None = None
        self._stop: Stop | None = None
        self._named: set[int] = set()
        self._summary: Summary | None = None

    def __enter__(self) -> Self:
        if self._live:
            self._live.start(refresh=True)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live:
            self._live.stop()
        if self._summary and (self._live or self._summary["spent"] != self._printed_spent):
            self._print(self._summary)

    def announce(self, stop: Stop | None) -> None:
        if not stop or stop == self._stop:
            return
        self._stop, message = stop, STOPPING[stop]
        if self._live:
            self._live.console.print(Text(message), soft_wrap=True)
        else:
            self._console.print(Text(message))

    def show(self, summary: Summary) -> None:
        self._summary, now = summary, time.monotonic()
        has_begun = self._history or summary["run"].get("workers")
        if has_begun and (not self._history or self._history[-1][1] != summary["spent"]):
            self._history.append((now, summary["spent"]))
        for trial in overdue(summary):
            if trial["id"] not in self._named:
                self._named.add(trial["id"])
                log.warning(
                    f"Trial {trial['id']} has run for {duration_text(trial['seconds'])}, over ten "
                    "times the usual. If it hangs, `withdraw` it, and set a `timeout`."
                )
        pause = min(max((now - self._began) / 20, SHORTEST_PAUSE), LONGEST_PAUSE)
        if self._live:
            self._live.update(self._picture(summary), refresh=True)
        elif has_begun and summary["spent"] != self._printed_spent and now - self._printed > pause:
            self._print(summary)

    def _print(self, summary: Summary) -> None:
        self._printed, self._printed_spent = time.monotonic(), summary["spent"]
        parts = [_count(summary), _best(summary), *self._activity(summary)]
        self._console.print(Text(" | ".join(parts)))

    def _picture(self, summary: Summary) -> Group:
        budget, row = summary["budget"], Table.grid(padding=(0, 2))
        bar = ProgressBar(budget.get("trials"), summary["spent"], width=24)
        if "time" in budget and "trials" not in budget:
            bar.update(summary["elapsed"], budget["time"])
        if "cost" in budget:
            bar.update(summary["cost"]["spent"], budget["cost"])
        row.add_row(bar, Text(" | ".join([_count(summary), *self._activity(summary)])))
        best = Text(_best(summary), "bold", no_wrap=True, overflow="ellipsis")
        if summary["best"]:
            best.append(f"  {printable(values_text(summary['best']['params']))}", "not bold dim")
        return Group(row, best)

    def _activity(self, summary: Summary) -> list[str]:
        counts, run = summary["counts"], summary["run"]
        parts = [f"{counts[state]:,} {state}" for state in ("failed", "pruned") if state in counts]
        if "ending" in run:
            return [*parts, duration_text(time.monotonic() - self._began)]
        if not run.get("workers"):
            return [*parts, "starting workers"]
        busy = f"{counts.get('running', 0)}/{counted(run['workers'], 'worker')} busy"
        parts.append(jobs_text(summary) or busy)
        if summary["stop"]:
            return [*parts, "stopping"]
        left = self._seconds_left(summary)
        return parts if left is None else [*parts, f"{duration_text(round(left))} left"]

    def _seconds_left(self, summary: Summary) -> float | None:
        budget, limits = summary["budget"], []
        if "time" in budget:
            limits.append(max(budget["time"] - summary["elapsed"], 0))
        if "trials" in budget and self._history:
            (first, before), (last, after) = self._history[0], self._history[-1]
            if after > before:
                limits.append((budget["trials"] - after) * (last - first) / (after - before))
        return min(limits, default=None)


def _count(summary: Summary) -> str:
    total = summary["budget"].get("trials")
    count = f"{summary['spent']}/{total} trials" if total else counted(summary["spent"], "trial")
    return f"{count}, cost {cost_text(summary)}" if "cost" in summary else count


def _best(summary: Summary) -> str:
    if not (best := summary["best"]):
        return "no result yet"
    goals = {name: best.get("means", best["results"]).get(name, "?") for name in summary["goals"]}
    return f"best {printable(values_text(goals, summary['units']))} (trial {best['id']})"
