"""What a report holds, in order, and its HTML."""

from collections.abc import Sequence
from datetime import datetime

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from orchestrator.errors import CampaignError
from orchestrator.report.files import SIGNATURE
from orchestrator.report.layout import Page
from orchestrator.report.outlook import outlooks
from orchestrator.report.sections import (
    comparison,
    effects,
    fit,
    maps,
    operations,
    progress,
    sources,
    stopping,
    tradeoffs,
)
from orchestrator.report.sections.answer import answer, facts
from orchestrator.report.sections.listing import listing
from orchestrator.report.subject import Subject


def compose(subjects: Sequence[Subject], pair: Sequence[str] | None) -> Page:
    subject, *others = subjects
    if others and pair:
        raise CampaignError(
            "A comparison maps no parameters. Drop the pair, or name one campaign."
        )
    if others:
        return comparison.page(subjects)
    if pair:
        maps.check_pair(subject, pair)
    models = outlooks(subject)
    sections = [
        fit.section(subject),
        tradeoffs.front_section(subject),
        progress.section(subject),
        stopping.section(subject),
        maps.section(subject, models, pair),
        effects.importance_section(models),
        effects.effects_section(models),
        effects.validation_section(models),
        tradeoffs.constraints_section(subject),
        sources.section(subject),
        operations.timeline_section(subject),
        operations.failures_section(subject),
    ]
    return Page(
        subject.name,
        facts(subject),
        answer(subject, models),
        [section for section in sections if section],
        listing(subject) if subject.trials else None,
        subject.folder,
    )


def render(page: Page) -> str:
    environment = Environment(
        loader=PackageLoader("orchestrator.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    now = datetime.now().astimezone()
    html = environment.get_template("page.html").render(
        page=page,
        signature=SIGNATURE,
        written=f"{now.day} {now:%B %Y, %H:%M %Z}",
        plotly=any(section.charts for section in page.sections) and get_plotlyjs(),
    )
    return html.lstrip()
