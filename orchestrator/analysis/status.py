"""The state of a campaign at a glance, from the journal's summary alone."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from orchestrator.journal.folder import away_at, is_running
from orchestrator.journal.summary import Summary
from orchestrator.wording import value_text

OVERDUE_FACTOR = 10  # times the median trial
SHORTEST_OVERDUE = 5.0  # seconds; below this a delay is only the machine's jitter


def status(summary: Summary, folder: Path) -> dict[str, Any]:
    """The summary, with whether a coordinator is running and which of its trials seem stuck."""
    running = is_running(folder)
    stuck = overdue(summary) if running else []
    place = {"folder": str(folder), "cluster": away_at(folder)}
    return {**summary, **place, "running": running, "overdue": stuck}


def overdue(summary: Summary) -> list[dict[str, Any]]:
    usual, stuck = summary["median_seconds"], []
    for trial in summary["oldest_running"] if usual is not None else ():
        seconds = (datetime.now(UTC) - datetime.fromisoformat(trial["started"])).total_seconds()
        if seconds > max(OVERDUE_FACTOR * (usual or 0), SHORTEST_OVERDUE):
            stuck.append({"id": trial["id"], "seconds": seconds})
    return stuck


def cost_text(summary: Mapping[str, Any]) -> str:
    """What has been spent, for a campaign that has a `cost`."""
    of, most = summary["cost"]["of"], summary["budget"].get("cost")
    unit = summary["units"].get(of, of if of in ("seconds", "steps") else "")
    spent = value_text(summary["cost"]["spent"]) + (f" of {value_text(most)}" if most else "")
    return f"{spent} {unit}".strip()


def activity(state: dict[str, Any]) -> str:
    """What a campaign with this status is doing, in a few words."""
    if state["running"]:
        place = f" on {state['cluster']}" if state["cluster"] else ""
        return ("stopping" if state["stop"] and "ended" not in state["run"] else "running") + place
    if not state["run"]:
        return "driven by hand" if state["counts"] else "not started"
    if ending := state["run"].get("ending"):
        return f"ended ({ending})"
    return "interrupted; `run` continues it"
