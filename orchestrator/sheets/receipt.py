"""What a `tell` did."""

from dataclasses import dataclass, field
from typing import Any

from orchestrator.journal.trial import Trial
from orchestrator.spec.model import Spec
from orchestrator.wording import counted, printable, values_text

MOST_LISTED = 20


@dataclass
class Receipt:
    recorded: list[Trial]  # those that are new, or have something new
    unchanged: int  # rows that were on record already
    pending: list[int]  # the ids of all the campaign's trials that still wait for results
    best: Trial | None
    is_new_best: bool
    notices: list[str]
    dry_run: bool
    spec: Spec = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        return {
            "recorded": [trial.copy(self.spec.as_given).to_json() for trial in self.recorded],
            "unchanged": self.unchanged,
            "pending": self.pending,
            "best": self.best and self.best.copy(self.spec.as_given).to_json(),
            "is_new_best": self.is_new_best,
            "notices": self.notices,
            "dry_run": self.dry_run,
        }

    def lines(self) -> list[str]:
        verb = "Would record" if self.dry_run else "Recorded"
        lines = [f"{verb} {counted(len(self.recorded), 'trial')}:"]
        lines = lines if self.recorded else ["Nothing new to record."]
        lines += [f"  {line}" for line in shortened(list(map(self._about, self.recorded)))]
        if self.unchanged:
            lines.append(f"Already on record: {counted(self.unchanged, 'row')}.")
        if self.pending:
            ids = ", ".join(shortened(list(map(str, self.pending))))
            lines.append(f"Still pending: {counted(len(self.pending), 'trial')} ({ids}).")
        if self.best:
            title = "New best" if self.is_new_best else "Best so far"
            lines.append(f"{title}: {best_line(self.best, self.spec)}")
        lines += [f"Notice: {notice}" for notice in shortened(self.notices)]
        if self.dry_run:
            lines.append("This was a dry run: nothing was changed.")
        return list(map(printable, lines))

    def _about(self, trial: Trial) -> str:
        parts = [_values(trial.results | trial.as_typed, self.spec)]
        if trial.error:
            parts.append("failed" if trial.error == "failed" else f"failed: {trial.error}")
        elif trial.is_open:
            parts.append(f"waiting for {', '.join(self.spec.scoring.missing(trial.results))}")
        own = " (your own)" if trial.origin == "imported" else ""
        return f"trial {trial.id}{own}: {'; '.join(filter(None, parts))}"


def best_line(best: Trial, spec: Spec) -> str:
    results, params = (
        _values(best.means or best.results | best.as_typed, spec),
        _values(best.params, spec),
    )
    mean = f" (mean of {best.repeats})" if best.repeats else ""
    return f"trial {best.id}, {results}{mean} at {params}."


def _values(values: dict[str, Any], spec: Spec) -> str:
    return values_text(values, {name: unit for name in values if (unit := spec.unit(name))})


def shortened(lines: list[str]) -> list[str]:
    if len(lines) <= MOST_LISTED + 1:
        return lines
    return [*lines[:MOST_LISTED], f"and {len(lines) - MOST_LISTED:,} more"]
