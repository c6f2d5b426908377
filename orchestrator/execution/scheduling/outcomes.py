"""From a worker's account of an attempt to what the journal records."""

from collections.abc import Mapping
from typing import Any

from orchestrator.errors import shown
from orchestrator.execution.objective.messages import Ending, Report
from orchestrator.spec.model import Spec
from orchestrator.spec.readings import read_answer

LINES_QUOTED = 25


def ended_record(
    ending: Ending, last_report: Report | None, spec: Spec, params: Mapping[str, Any] = {}
) -> dict[str, Any]:
    """The body of the `ended` record of an attempt that ran to its end."""
    record: dict[str, Any] = {"seconds": ending.seconds}
    if ending.kind not in ("answered", "pruned"):
        return record | {"state": "failed", "error": ending.error}
    last_report = last_report or {}
    reported = {name: value for name, value in last_report.items() if name != "step"}
    is_pruned, answer = ending.kind == "pruned", ending.answer
    if is_pruned:
        answer = reported
    elif reported and (error := _why_unfinished(answer, last_report, spec)):
        return record | {"state": "failed", "error": error}
    elif reported and answer is None:
        answer = reported
    reading = read_answer(answer, spec)
    error = reading.mistake or reading.unusable
    if not (error or is_pruned) and (missing := spec.scoring.missing(reading.results)):
        given = [*reading.results, *reading.notes]
        error = f"the objective gave no {missing[0]}, only {shown(given)}"
    if spec.cost and not (error or is_pruned):
        why = spec.pricing.why_unknown(params, reading.results, last_report.get("step"))
        error = why and f"the trial {why}"
    state = "failed" if error else "pruned" if is_pruned else "completed"
    details = {"error": error, "results": reading.results, "notes": reading.notes}
    return record | {"state": state} | {key: value for key, value in details.items() if value}


def _why_unfinished(answer: Any, last_report: Report, spec: Spec) -> str | None:
    """A report is no answer, unless it is known to be that of the last step."""
    step, max_step = last_report["step"], spec.early_stopping and spec.early_stopping.max_step
    if max_step and step >= max_step:
        return None
    if answer is None:
        return f"the objective returned nothing after reporting step {step:g}. Return its result"
    if max_step and spec.command and answer == last_report:
        return f"the command gave no result after reporting step {step:g} of {max_step:g}"
    return None


def with_output(error: str | None, output: str) -> str:
    """An error for the terminal, after the last lines that its trial printed."""
    lines = output.splitlines()[-LINES_QUOTED:]
    if error and error not in lines[-1:]:
        lines.append(error)
    return "\n".join(f"  {line}" for line in lines)
