"""The related campaigns that this one learns from, and how far each is trusted."""

from orchestrator.report.layout import Section, Table
from orchestrator.report.subject import Subject


def section(subject: Subject) -> Section | None:
    if not (sources := subject.status.get("learn_from")):
        return None
    rows = [
        [source["source"], f"{source['results']:,}", f"{source['trust']:.0%}"]
        for source in sorted(sources, key=lambda source: -source["trust"])
    ]
    text = (
        "Trust starts at 50%. It rises as a source ranks this campaign's results rightly, and "
        "falls as it ranks them wrongly. None of a source's results counts as this campaign's."
    )
    table = Table("Sources", ["source", "its results", "trust"], rows)
    return Section("Related campaigns", text, tables=[table])
