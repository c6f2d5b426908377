"""The coordinator actor. It imports the rest only after putting its path in order."""

from typing import Any

from orchestrator.execution.objective.messages import Job
from orchestrator.execution.ray.site import Site
from orchestrator.execution.scheduling.messages import Launch, News, Outcome
from orchestrator.journal.summary import Stop


class Coordinator:
    """`run` takes one of its threads, and the driver's and workers' calls take the others."""

    def __init__(self, job: Job, site: Site, launch: Launch) -> None:
        site.put_path_in_order()
        from orchestrator.execution.ray.coordination import Coordination

        self._coordination = Coordination(job, site, launch)

    def run(self) -> Outcome:
        return self._coordination.run()

    def exchange(self, stop: Stop | None) -> News:
        return self._coordination.exchange(stop)

    def project(self) -> Any:
        return self._coordination.stager.project()

    def receive(self, name: str, output: bytes, files: dict[str, bytes]) -> None:
        self._coordination.stager.receive(name, output, files)
