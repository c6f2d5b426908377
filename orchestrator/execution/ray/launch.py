"""The user's side of a run on Ray: start the coordinator, and watch it."""

import logging
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from orchestrator.execution.objective.messages import Job
from orchestrator.execution.ray import connection, internals
from orchestrator.execution.ray.coordinator import Coordinator
from orchestrator.execution.ray.site import Site
from orchestrator.execution.scheduling import capacity
from orchestrator.execution.scheduling.messages import (
    Failed,
    Finished,
    Launch,
    News,
    Outcome,
    Watcher,
)
from orchestrator.journal.store import Store
from orchestrator.study.stopping import Reason

WATCH_SECONDS = 0.1
RECOVERY_SECONDS = 1.0  # for the memory of what was killed to come free
CONTINUE = "Every result so far is safe. Run the campaign again to continue."
log = logging.getLogger("orchestrator")


def run_on_ray(
    store: Store,
    job: Job,
    launch: Launch,
    watch: Watcher,
    address: str | None,
    when_connected: Callable[[], None],
) -> Outcome:
    spec = store.state.spec
    cpus = capacity.most_useful(spec, 0) * (spec.resources.cpus or 1)
    users_folders = [str(Path.cwd()), str(Path(sys.argv[0]).resolve().parent)]
    with connection.connected(address, cpus) as is_private:
        when_connected()
        site = Site(users_folders, is_private, internals.is_started_here())
        deaths, spent = 0, store.state.spent
        # Each death uses up a retry of the running trials, so a greedy one soon fails.
        while deaths <= spec.retries + 1:
            try:
                return _coordinate(job, site, launch, watch)
            except OutOfMemoryError:
                log.warning("Ray killed the coordinator for lack of memory. Starting it again.")
            except RayTaskError:
                raise
            except RayError:
                if watch(News(None, [])):
                    return Finished(Reason("stopped"))
                return Failed(f"The coordinator, or Ray itself, was killed. {CONTINUE}")
            time.sleep(RECOVERY_SECONDS)
            before, spent = spent, store.refresh().spent
            deaths = 1 if spent > before else deaths + 1
            launch = launch._replace(ran_out_of_memory=True)
        return Failed(f"This machine has too little free memory for the coordinator. {CONTINUE}")


def _coordinate(job: Job, site: Site, launch: Launch, watch: Watcher) -> Outcome:
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    kind: Any = ray.remote(Coordinator).options(
        num_cpus=0, max_concurrency=6, scheduling_strategy=here
    )
    coordinator, head = kind.remote(job, site, launch), connection.HeadWatch()
    try:
        running, stop, is_done = coordinator.run.remote(), None, False
        while not is_done:
            is_done = bool(ray.wait([running], timeout=WATCH_SECONDS)[0])
            stop = watch(head.get(coordinator.exchange.remote(stop)))
        return ray.get(running)
    finally:
        if not site.is_private and connection.is_head_alive():
            ray.kill(coordinator)
