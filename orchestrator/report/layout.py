"""The pieces that a page is made of."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from plotly.graph_objects import Figure


@dataclass
class Chart:
    key: str  # its name among `Campaign.figures()`
    title: str
    figure: Figure
    choice: str = ""  # the entry of its section's menu that shows it


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


@dataclass
class Section:
    title: str
    text: str  # how to read it
    charts: list[Chart] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    is_compact: bool = False  # many small charts
    has_charts_first: bool = False  # and its tables below them

    @property
    def choices(self) -> list[str]:
        return list(dict.fromkeys(chart.choice for chart in self.charts))


@dataclass
class Verdict:
    question: str
    answer: str
    reasons: str


@dataclass
class Answer:
    """What the page opens with."""

    headline: str
    detail: str = ""
    table: Table | None = None
    verdicts: list[Verdict] = field(default_factory=list)
    commands: dict[str, str] = field(default_factory=dict)  # to run next, by what each is for


@dataclass
class Page:
    title: str
    facts: dict[str, str]
    answer: Answer
    sections: list[Section]
    listing: dict[str, Any] | None = None
    folder: Path | None = None  # of its campaign, if it is about just one
