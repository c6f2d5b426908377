"""The user's side of `jobs`: the loop runs in their own process, and may leave the jobs behind."""

import logging
import shutil
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from filelock import Timeout

from orchestrator.execution.batch.executor import BatchExecutor, cancel
from orchestrator.execution.batch.job_folder import JobFolder
from orchestrator.execution.batch.systems import SYSTEMS, NotDone
from orchestrator.execution.objective.messages import Job
from orchestrator.execution.scheduling.loop import LOCK_WAIT_SECONDS, Loop, in_sole_charge
from orchestrator.execution.scheduling.messages import Failed, Launch, Outcome, Watcher
from orchestrator.execution.scheduling.recovery import record_loss
from orchestrator.journal import folder as folders
from orchestrator.journal.store import Store

log = logging.getLogger("orchestrator")


def run_as_jobs(
    job: Job, launch: Launch, watch: Watcher, must_leave: Callable[[], bool], *, once: bool
) -> Outcome:
    def run(store: Store) -> Outcome:
        spec = store.state.spec
        assert spec.jobs
        if not shutil.which(program := SYSTEMS[spec.jobs.scheduler].program):
            way_out = "Run it on the cluster's login node, or try it with --set jobs=local."
            return Failed(f"There is no {program} here. {way_out}", is_mistake=True)
        with closing(BatchExecutor(job, spec, is_once=once)) as executor:
            loop = Loop(store, job.base, executor, launch)
            while not loop.scheduler.is_finished:
                is_quiet = not loop.step() and executor.is_settled
                if must_leave() or (once and is_quiet):
                    loop.detach()
                loop.stop = watch(loop.news())
            executor.tidy()
        return loop.outcome

    return in_sole_charge(job.folder, run)


def cancel_unattended(folder: Path, *, everything: bool) -> int:
    """With no run to do it, cancel the jobs of withdrawn trials, or all. Returns how many."""
    lock = folders.coordinator_lock(folder)
    with suppress(Timeout), lock.acquire(LOCK_WAIT_SECONDS), closing(Store(folder)) as store:
        with store.transaction() as state:
            running = {
                f"{t.worker}-{t.id}": t for t in state.open.values() if t.state == "running"
            }
            out = [each for each in JobFolder.all_in(folder) if each.is_wanted]
            unwanted = [
                each
                for each in out
                if each.name not in running or (everything and not each.ending())
            ]
            for each in unwanted:
                if trial := running.get(each.name):
                    record_loss(store, trial, "the run was stopped", is_charged=False)
                each.give_up()
        for name in {each.system for each in unwanted}:
            try:
                cancel(SYSTEMS[name], unwanted, SYSTEMS[name].look(unwanted))
            except NotDone as problem:
                log.warning(
                    "%s did not cancel them, so they will end themselves: %s", name, problem
                )
        return len(unwanted)
    return 0
