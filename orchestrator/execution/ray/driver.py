"""What `Campaign.run` calls."""

from typing import Any

from orchestrator.execution import driver
from orchestrator.execution.objective.job import make_job


def run(campaign: Any, objective: Any, **options: Any) -> None:
    with campaign.source.explained():
        job = make_job(campaign.given, campaign.source.base, campaign.folder, objective)
    driver.run(campaign.store, job, campaign.mirror, **options)
