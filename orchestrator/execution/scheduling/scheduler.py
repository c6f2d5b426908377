"""Every decision of a run: events go in, the journal is written, orders come out."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from orchestrator.execution.objective.messages import Ending, Progress, Report, Task
from orchestrator.execution.scheduling import capacity
from orchestrator.execution.scheduling.executor import (
    Event,
    Fault,
    JobSeen,
    Joined,
    Left,
    Notice,
    Replied,
    Seat,
    Thought,
    Unfit,
)
from orchestrator.execution.scheduling.health import Failure, Health
from orchestrator.execution.scheduling.messages import Launch
from orchestrator.execution.scheduling.outcomes import ended_record, with_output
from orchestrator.execution.scheduling.prefetch import Prefetch
from orchestrator.execution.scheduling.recovery import (
    last_to_work,
    record_loss,
    recover,
    void_failures,
)
from orchestrator.journal import records, rows
from orchestrator.journal.summary import Run, Stop
from orchestrator.journal.trial import Trial
from orchestrator.study.proposer import Draft, Proposer
from orchestrator.study.pruning import Pruner
from orchestrator.study.stopping import Reason, reason_to_end, room
from orchestrator.wording import counted, printable

MOST_ANNOUNCED, LONGEST_ANNOUNCED = 3, 200  # different problems in a run, and their characters


@dataclass
class Orders:
    """What to do now that the journal is committed."""

    start: list[tuple[Seat, list[Task]]] = field(default_factory=list)
    proceed: list[tuple[Seat, bool]] = field(default_factory=list)
    cancel: list[Seat] = field(default_factory=list)
    avoid: list[tuple[str, str]] = field(default_factory=list)  # nodes, and why
    think: Draft | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Assignment:
    task: Task
    began: float
    last_report: Report | None = None


class Scheduler:
    def __init__(
        self,
        proposer: Proposer,
        launch: Launch,
        reattach: Callable[[Trial, Task], Seat | None],
        clock: Callable[[], float],
    ) -> None:
        self.store, self._clock = proposer.store, clock
        self.ending: Reason | None = None  # why no more trials are started
        self.failure: str | None = None  # the same, if it is a fault
        self.is_finished = self.has_had_a_seat = False
        self._idle: deque[Seat] = deque()
        self._held: list[Seat] = []  # idle, on suspect nodes
        self._busy: dict[Seat, deque[Assignment]] = {}  # the first runs, and any others follow
        self._orders = Orders()
        self._announced: set[str] = set()
        kept, away = self._reattach(reattach), _seconds_detached(self.store.state.run)
        with self.store.transaction() as state:
            recover(self.store, launch, kept)
            self.store.append(records.RunStarted(launch.host, launch.pid, launch.fingerprint))
        self._prefetch = Prefetch(proposer)
        self._health = Health(last_to_work(state))
        self._pruner = Pruner(self.store)
        self._origin = clock() - state.elapsed - away
        self._seen = state.last_record

    @property
    def elapsed(self) -> float:
        return self._clock() - self._origin

    @property
    def workers(self) -> int:
        return len(self._idle) + len(self._held) + len(self._busy)

    @property
    def wanted(self) -> int:
        """How many seats the rest of the run can use."""
        return capacity.most_useful(self.store.state.spec, self.store.state.spent)

    def step(self, events: Iterable[Event], stop: Stop | None = None) -> Orders:
        """Apply events and the user's wish to stop, and decide what follows, in one commit."""
        with self.store.transaction() as state:
            if state.last_record != self._seen:
                self._follow_others()
            if stop and state.stop not in (stop, "now"):
                self.store.append(records.StopRequested(now=stop == "now"))
            for event in events:
                self._apply(event)
            self._decide()
            self._seen = state.last_record
        orders, self._orders = self._orders, Orders()
        return orders

    def detach(self) -> None:
        """End the run, but leave its trials running for the next to take up."""
        with self.store.transaction():
            out = counted(len(self._busy), "job")
            self.ending = self.ending or Reason("detached", f"{out} out, which `run` will collect")
            self.is_finished = True
            self._note_progress()

    @property
    def is_thinking(self) -> bool:
        return self._prefetch.is_thinking and not self.ending

    def _reattach(self, reattach: Callable[[Trial, Task], Seat | None]) -> set[int]:
        for trial in self.store.state.open.values():
            is_ours = trial.origin == "dispatched" and trial.state == "running"
            if is_ours and (seat := reattach(trial, task := _task_of(trial))):
                last_report = trial.curve[-1] if trial.curve else None
                self._busy[seat] = deque([Assignment(task, self._clock(), last_report)])
        return {lot[0].task.id for lot in self._busy.values()}

    def _apply(self, event: Event) -> None:
        match event:
            case Replied(seat, replies):
                self._replied(seat, replies)
            case Thought(seconds) if not self.ending:
                self._prefetch.admit(seconds, room(self.store.state))
            case Joined(seat):
                self._idle.append(seat)
                self.has_had_a_seat = True
            case Left(seat, reason, is_charged):
                self._left(seat, reason, is_charged)
            case Unfit(seat, ending):
                self._unfit(seat, ending)
            case JobSeen():
                self._note_job(event)
            case Notice(text):
                self._orders.warnings.append(text)
            case Fault(message):
                self._fail(message)

    def _left(self, seat: Seat, reason: str, is_charged: bool) -> None:
        lot = self._busy.pop(seat, ())
        for assignment in reversed(lot):  # of several, nobody knows which was running
            self._lose(seat, assignment, reason, is_charged and len(lot) == 1)
        for seats in (self._idle, self._held):
            if seat in seats:
                seats.remove(seat)

    def _replied(self, seat: Seat, replies: Sequence[Progress | Ending]) -> None:
        if not (lot := self._busy.get(seat)):
            return
        while len(lot) > len(replies):
            self._lose(seat, lot.pop(), "its worker was held up by another trial", False)
        for reply in replies:
            self._take(seat, lot, reply)
        if not lot:
            del self._busy[seat]
            self._idle.append(seat)

    def _take(self, seat: Seat, lot: deque[Assignment], reply: Progress | Ending) -> None:
        assignment = lot[0]
        trial = self.store.state.trials[assignment.task.id]
        go_on, is_waiting = True, isinstance(reply, Progress)
        if not assignment.task.is_probe:
            go_on = self._pruner.report(trial, reply.reports, is_waiting=is_waiting)
        if reply.reports:
            assignment.last_report = reply.reports[-1]
        if isinstance(reply, Progress):
            self._orders.proceed.append((seat, go_on))
        elif reply.kind == "unusable":
            self._unfit(seat, reply)
        elif reply.kind == "interrupted":
            self._dismiss(seat, "its worker was asked to shut down")
        else:
            self._conclude(seat, lot.popleft(), reply)

    def _note_job(self, seen: JobSeen) -> None:
        lot = self._busy.get(seen.seat)
        if lot and not (task := lot[0].task).is_probe:
            record = records.JobSeen(task.id, seen.job, seen.began, seen.reason)
            if self.store.state.trials[task.id].job != record.shown:
                self.store.append(record)

    def _unfit(self, seat: Seat, ending: Ending) -> None:
        self._dismiss(seat, "its worker could not run the objective")
        error = with_output(ending.error, ending.output)
        self._retire(seat.node, f"The objective cannot be run:\n{error}")

    def _fail(self, message: str) -> None:
        self.failure = self.failure or message
        self.ending = Reason("failed", self.failure.splitlines()[0].rstrip(":."))

    def _follow_others(self) -> None:
        """Another process has written: a running trial may have been told or withdrawn."""
        still_open = self.store.state.open
        for seat, lot in list(self._busy.items()):
            if not all(each.task.is_probe or each.task.id in still_open for each in lot):
                self._dismiss(seat, "it was no longer wanted")

    def _conclude(self, seat: Seat, assignment: Assignment, ending: Ending) -> None:
        task = assignment.task
        if ending.kind == "lost":
            self._lose(seat, assignment, ending.error or "", is_charged=True)
            return
        if ending.kind == "no_space":
            self._lose(seat, assignment, "the disk was full", is_charged=False)
            self._fail(
                f"The disk is full:\n  {ending.error}\nFree some space and run again. The trials "
                "that it spoiled will be repeated, and cost no budget."
            )
            return
        record = ended_record(ending, assignment.last_report, self.store.state.spec, task.params)
        error = record["state"] == "failed" and with_output(record["error"], ending.output)
        if task.is_probe:
            self._probed(seat.node, task, error or None)
            return
        if (begun := self.store.state.trials[task.id]).job and begun.started:  # perhaps long ago
            ended = datetime.fromisoformat(begun.started) + timedelta(seconds=ending.seconds)
            record["ended"] = ended.isoformat(timespec="microseconds")
        self.store.append(records.Ended(id=task.id, **record))
        trial = self.store.state.trials[task.id]
        if not error and (unjudged := self._pruner.why_unjudged(trial)):
            self._announce(f"Trial {trial.id} ", unjudged)
        if error:
            self._failed(seat.node, assignment, error)
            self._announce(f"Trial {trial.id} failed: ", printable(trial.error or ""))
        else:
            self._health.worked(seat.node, trial, assignment.began)

    def _announce(self, subject: str, problem: str) -> None:
        if problem not in self._announced and len(self._announced) < MOST_ANNOUNCED:
            self._announced.add(problem)
            self._orders.warnings.append(subject + problem[:LONGEST_ANNOUNCED])

    def _lose(self, seat: Seat, assignment: Assignment, reason: str, is_charged: bool) -> None:
        task = assignment.task
        if task.is_probe and is_charged:
            self._probed(seat.node, task, f"  {reason}")
        elif task.is_probe:
            self._health.nodes[seat.node].is_probed = False
        elif trial := self.store.state.open.get(task.id):
            record_loss(self.store, trial, reason, is_charged=is_charged)
            if not trial.is_open:
                self._failed(seat.node, assignment, f"  {trial.error}")
                return
            self._prefetch.waiting.appendleft(trial.id)
            if is_charged:
                self._orders.warnings.append(f"Trial {trial.id} will be run again: {reason}.")

    def _failed(self, node: str, assignment: Assignment, error: str) -> None:
        failure = Failure(assignment.task.id, assignment.began, self._clock())
        self._health.failed(node, failure, f"Trial {failure.trial}:\n{error}")
        if self._health.nodes[node].is_retired:
            self._void_streak(node)

    def _probed(self, node: str, task: Task, error: str | None) -> None:
        if error is None:
            self._health.cleared(node)
            return
        count = counted(len(self._health.nodes[node].failures), "failure")
        self._retire(
            node,
            f"The objective has stopped working:\n{error}\nThat was a repeat of trial {task.id}, "
            f"which worked before. The {count} that led to it are withdrawn, and cost no budget.",
        )

    def _retire(self, node: str, why: str) -> None:
        health = self._health.nodes[node]
        if not health.is_retired:
            self._void_streak(node)
            self._orders.avoid.append((node, why))

    def _void_streak(self, node: str) -> None:
        void_failures(self.store, self._health.retire(node), "the objective had stopped working")

    def _dismiss(self, seat: Seat, reason: str) -> None:
        self._left(seat, reason, is_charged=False)
        self._orders.cancel.append(seat)

    def _decide(self) -> None:
        state = self.store.state
        if state.stop == "now":
            for seat in list(self._busy):
                self._dismiss(seat, "the run was stopped")
        met = reason_to_end(self.store, self.elapsed) or self._prefetch.exhausted
        if state.stop and not self.failure:
            self.ending = met or Reason("stopped")
        if not self.ending:
            if met and (met.cause == "cost" or state.spent == state.spec.budget.trials):
                self._health.suspect_final_streaks()
            self._probe()
        if not (self.ending or met):
            self._dispatch()
            self._orders.think = self._prefetch.refill(
                len(self._idle), len(self._busy), room(self.store.state)
            )
            self._dispatch()
            self._release_spares()
            met = self._prefetch.exhausted
        if not self._busy:
            self._check_for_an_end(met)
        self._note_progress()

    def _probe(self) -> None:
        """Hold back the workers of suspect nodes, and repeat a good trial on each such node."""
        nodes, witness = self._health.nodes, self._health.witness
        if not (self._held or any(each.is_suspect for each in nodes.values())):
            return
        seats, self._held = [*self._held, *self._idle], []
        self._idle.clear()
        for seat in seats:
            health = nodes[seat.node]
            if health.is_retired:
                self._orders.cancel.append(seat)
            elif health.is_suspect and witness and not health.is_probed:
                health.is_probed = True
                self._assign(seat, [_task_of(witness, is_probe=True)])
            else:
                (self._held if health.is_suspect else self._idle).append(seat)

    def _dispatch(self) -> None:
        while self._idle and (
            lot := self._prefetch.take_lot(self.workers, room(self.store.state))
        ):
            seat = self._idle.popleft()
            for trial in lot:
                self.store.append(records.Started(id=trial.id, worker=seat.name))
            self._assign(seat, [_task_of(trial) for trial in lot])

    def _assign(self, seat: Seat, tasks: list[Task]) -> None:
        self._busy[seat] = deque(Assignment(task, self._clock()) for task in tasks)
        self._orders.start.append((seat, tasks))

    def _release_spares(self) -> None:
        """Give up idle seats that the budget has no trials for, unless a probe may need them."""
        if self._idle and (spare := self.workers - self.wanted) > 0:
            for seat in [s for s in self._idle if not self._health.nodes[s.node].failures][:spare]:
                self._dismiss(seat, "it was not needed")

    def _check_for_an_end(self, met: Reason | None) -> None:
        errors = [each.error for each in self._health.nodes.values() if each.error]
        is_stuck = self._held and not self._idle
        if not self.ending and errors and (met or is_stuck) and not self._health.witness:
            self._fail(
                f"All {counted(self.store.state.counts['failed'], 'trial')} so far failed.\n"
                f"{errors[-1]}\nMend the objective and run again: they will cost no budget."
            )
        self.ending = self.ending or met
        self.is_finished = self.ending is not None
        if met:
            while trial := self._prefetch.take():
                self.store.append(records.Withdrawn(id=trial.id, reason="not needed any more"))

    def _note_progress(self) -> None:
        state, elapsed = self.store.state, self.elapsed
        is_stale = elapsed - state.elapsed > min(max(elapsed / 100, 1), 60)
        if self.is_finished and self.ending:
            why = self.ending.cause, str(self.ending), self.failure
            self.store.append(records.RunUpdated(elapsed, 0, rows.now(), *why))
        elif is_stale or state.run.get("workers") != self.workers:
            self.store.append(records.RunUpdated(elapsed=elapsed, workers=self.workers))


def _seconds_detached(run: Run) -> float:
    """Jobs that were left to run have been using up a budget of time."""
    if run.get("cause") != "detached":
        return 0
    return max((datetime.now(UTC) - datetime.fromisoformat(run["ended"])).total_seconds(), 0)


def _task_of(trial: Trial, *, is_probe: bool = False) -> Task:
    return Task(trial.id, trial.seed, trial.params, trial.batch, is_probe)
