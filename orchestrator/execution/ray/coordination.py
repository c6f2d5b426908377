"""What the coordinator actor does: it runs the loop on Ray's workers, and answers the driver."""

import sys
from contextlib import closing

from orchestrator.execution.objective.messages import Job
from orchestrator.execution.ray.executor import RayExecutor
from orchestrator.execution.ray.site import Site
from orchestrator.execution.ray.staging import Stager
from orchestrator.execution.scheduling.loop import Loop, in_sole_charge
from orchestrator.execution.scheduling.messages import Failed, Launch, News, Outcome
from orchestrator.journal import folder as folders
from orchestrator.journal.store import Store
from orchestrator.journal.summary import Stop

SWITCH_SECONDS = 0.0005  # how long thinking may keep the interpreter from serving


class Coordination:
    def __init__(self, job: Job, site: Site, launch: Launch) -> None:
        self._job, self._site, self._launch = job, site, launch
        self._loop: Loop | None = None
        self.stager = Stager(job)

    def run(self) -> Outcome:
        if not folders.has_journal(self._job.folder):
            blind = f"The Ray node that this process joined cannot see {self._job.folder}."
            way_out = "Run it on a node of the cluster, or use `orchestrator submit`."
            return Failed(f"{blind} {way_out}", is_mistake=True)
        sys.setswitchinterval(SWITCH_SECONDS)
        return in_sole_charge(self._job.folder, self._run)

    def exchange(self, stop: Stop | None) -> News:
        if not self._loop:
            return News(None, [], stop)
        self._loop.stop = stop
        return self._loop.news()

    def _run(self, store: Store) -> Outcome:
        with (
            self.stager.announced() as run,
            closing(RayExecutor(self._job, store.state.spec, self._site, run)) as executor,
        ):
            self._loop = Loop(store, self._job.base, executor, self._launch)
            return self._loop.run()
