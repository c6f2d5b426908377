"""The state of a campaign at a glance, from the journal's summary alone."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from orchestrator.journal.folder import JOB_BEGAN, JOBS, away_at, is_running, jobs_out
from orchestrator.journal.summary import JobsOut, Summary
from orchestrator.wording import value_text

OVERDUE_FACTOR = 10  # times the median trial
SHORTEST_OVERDUE = 5.0  # seconds; below this a delay is only the machine's jitter


def status(summary: Summary, folder: Path) -> dict[str, Any]:
    """The summary, with whether a coordinator is running and which of its trials seem stuck."""
    running = is_running(folder)
    stuck = overdue(summary) if running else []
    place: dict[str, Any] = {"folder": str(folder), "cluster": away_at(folder)}
    if "jobs" in summary and not running:
        place["jobs"] = _jobs_now(summary["jobs"], folder)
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


def jobs_text(summary: Mapping[str, Any]) -> str | None:
    if not (jobs := summary.get("jobs")):
        return None
    reasons = f" ({', '.join(jobs['reasons'])})" if jobs["reasons"] else ""
    ended = f", {jobs['ended']:,} to collect" if jobs.get("ended") else ""
    return f"{jobs['running']:,} running, {jobs['queued']:,} queued{reasons}{ended}"


def _jobs_now(last_seen: JobsOut, folder: Path) -> dict[str, Any]:
    """With no run to follow them, their folders are fresher than the journal."""
    out = jobs_out(folder)
    queued = sum(not (folder / JOBS / name / JOB_BEGAN).exists() for name in out)
    ended = max(last_seen["queued"] + last_seen["running"] - len(out), 0)
    reasons = last_seen["reasons"] if queued else []
    return {"queued": queued, "running": len(out) - queued, "ended": ended, "reasons": reasons}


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
