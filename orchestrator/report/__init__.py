"""The report: one HTML file that opens offline, and its figures as plotly objects.

May import: analysis and all below it.
"""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from plotly.graph_objects import Figure

from orchestrator.journal.folder import FILE_NAME
from orchestrator.report import files, style
from orchestrator.report.page import compose, render
from orchestrator.report.subject import Subject

TITLE_HEIGHT = 50


def write(
    subjects: Sequence[Subject],
    output: str | PathLike[str] | None = None,
    *,
    pair: Sequence[str] | None = None,
) -> Path:
    """Report on one campaign, or compare several. `pair` names the parameters to map first."""
    path = files.destination(output)
    page = compose(subjects, pair)
    html = render(page)
    files.save(path, html)
    if page.folder:
        files.leave_copy(page.folder, html)
    return path


def renew_copy(folder: Path, subjects: Callable[[], Sequence[Subject]]) -> None:
    """Bring the report in a campaign's folder up to date, if the journal has gone further."""
    copy, journal = folder / files.FILE_NAME, folder / FILE_NAME
    if not copy.exists() or copy.stat().st_mtime_ns <= journal.stat().st_mtime_ns:
        files.leave_copy(folder, render(compose(subjects(), None)))


def figures(
    subjects: Sequence[Subject], *, pair: Sequence[str] | None = None
) -> dict[str, Figure]:
    """The report's figures by name, each with the title that the page would put above it."""
    return {
        chart.key: chart.figure.update_layout(
            title={"text": style.plain(chart.title, 80), "x": 0.01, "y": 0.97, "yanchor": "top"},
            margin={"t": TITLE_HEIGHT + 20},
            height=chart.figure.layout.height + TITLE_HEIGHT,
        )
        for section in compose(subjects, pair).sections
        for chart in section.charts
    }
