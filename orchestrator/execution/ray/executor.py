"""Ray's actors as an executor: hired as the cluster allows, and replaced when they are lost."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import ray
from ray.exceptions import ActorDiedError, OutOfMemoryError, RayError, RayTaskError

from orchestrator.execution.objective.messages import Ending, Job, Progress, Task
from orchestrator.execution.objective.process_tree import GRACE_SECONDS
from orchestrator.execution.objective.receipts import collect
from orchestrator.execution.ray import internals
from orchestrator.execution.ray.site import Site
from orchestrator.execution.ray.worker import Worker
from orchestrator.execution.scheduling import capacity
from orchestrator.execution.scheduling.executor import (
    Fault,
    Joined,
    Left,
    Notice,
    RealTime,
    Replied,
    Seat,
    Unfit,
)
from orchestrator.journal.trial import Trial
from orchestrator.spec.model import Spec
from orchestrator.wording import counted

SURVEY_SECONDS = 1.0
WAIT_FOR_NODES_SECONDS = 5.0  # on a cluster that may still be coming up
SLOW_START_SECONDS = 30.0
MOST_FAILED_STARTS = 5  # in a row, for each worker wanted
CLOSING_SECONDS = 2 * GRACE_SECONDS + 4


@dataclass(eq=False)
class Member:
    actor: Any
    call: Any = None  # the one that it is working on
    seat: Seat | None = None  # once it has loaded the objective


class RayExecutor(RealTime):
    def __init__(self, job: Job, spec: Spec, site: Site, run: str) -> None:
        super().__init__()
        self._job, self._spec, self._site = job, spec, site
        self._arguments = ray.put(job), site, run, ray.get_runtime_context().current_actor
        self._class: Any = ray.remote(Worker)
        self._need = capacity.need_of(spec.resources)
        self._members: set[Member] = set()
        self._seated: dict[Seat, Member] = {}
        self._closing: dict[Any, Member] = {}
        self._avoided: set[str] = set()
        self._failed_starts = 0
        self._has_had_room = self._has_worked = False
        self._began, self._surveyed = self.now(), -math.inf
        self._said: set[str] = set()

    def room(self) -> float:
        return self._room(self._nodes())

    def resize(self, wanted: int) -> None:
        """Follow the cluster as it grows and shrinks."""
        if self.now() - self._surveyed < SURVEY_SECONDS:
            return
        self._surveyed = self.now()
        nodes = self._nodes()
        for seat, member in list(self._seated.items()):
            if seat.node not in nodes and seat.node not in self._avoided:
                self._lose(member, "its node was lost", is_charged=True)
        room = self._room(nodes)
        self._comment(list(nodes.values()), room, wanted)
        # A worker that does not fit waits in Ray's queue, where an autoscaler sees the demand.
        beyond = wanted if self._spec.workers else max(room // 2, 1)
        most = room + beyond if self._need and not self._site.is_private else room
        for _ in range(int(min(wanted, most)) - len(self._members)):
            self._hire()

    def reattach(self, trial: Trial, task: Task) -> Seat | None:
        """Workers end with their coordinator, but a command may have left its result."""
        if not (ending := collect(self._job, task)):
            return None
        seat = Seat(f"{trial.worker} for {trial.id}", "of an earlier run")
        self._events += [Replied(seat, [ending]), Left(seat, "its run is over")]
        return seat

    def start(self, seat: Seat, tasks: Sequence[Task]) -> None:
        if member := self._seated.get(seat):
            self._call(member, member.actor.start.remote(tasks), self._replied)

    def proceed(self, seat: Seat, go_on: bool) -> None:
        if member := self._seated.get(seat):
            self._call(member, member.actor.proceed.remote(go_on), self._replied)

    def cancel(self, seat: Seat) -> None:
        if member := self._seated.get(seat):
            self._dismiss(member)

    def avoid(self, node: str, why: str) -> None:
        self._avoided.add(node)
        for member in [each for each in self._members if not each.seat]:
            self._dismiss(member)  # it may be bound for that node
        if self.room():
            name = next(n["NodeManagerHostname"] for n in ray.nodes() if n["NodeID"] == node)
            self._events.append(Notice(f"No more trials will run on {name} ({node[:8]}). {why}"))
        else:
            self._events.append(Fault(why))

    def close(self) -> None:
        """End every objective's processes, and then the workers."""
        super().close()
        for member in list(self._members):
            self._dismiss(member)
        ray.wait(list(self._closing), num_returns=len(self._closing), timeout=CLOSING_SECONDS)
        for member in self._closing.values():
            ray.kill(member.actor)

    def _nodes(self) -> dict[str, capacity.Amounts]:
        alive = (node for node in ray.nodes() if node["Alive"])
        return {n["NodeID"]: n["Resources"] for n in alive if n["NodeID"] not in self._avoided}

    def _room(self, nodes: dict[str, capacity.Amounts]) -> float:
        # Workers that reserve nothing are one for each CPU, unless the user says how many.
        need = self._need or ({} if self._spec.workers else {"CPU": 1})
        return capacity.room_for(need, nodes.values())

    def _comment(self, nodes: list[capacity.Amounts], room: float, wanted: int) -> None:
        waited = self.now() - self._began
        self._has_had_room |= room > 0
        if not room:
            shortage = capacity.shortage(self._need, nodes)
            if self._may_grow(nodes, waited):
                waiting = "Waiting for one that does. If none will come, lower `resources`."
                self._say("none", f"{shortage}. {waiting}")
            else:
                way_out = "Lower `resources`, or use a larger cluster."
                self._events.append(Fault(f"{shortage}. {way_out}"))
        elif self._spec.workers and room < wanted:
            self._say(
                "few",
                f"{counted(self._spec.workers, 'worker')} were asked for, but only {room:g} fit. "
                f"{capacity.shortage(self._need, nodes)}. For more, lower `resources`, "
                "for example with --set resources.cpus=0.25.",
            )
        if room and not self._has_worked and waited > SLOW_START_SECONDS:
            self._say(
                "slow", "No worker is ready yet: the cluster is busy, or the import is slow."
            )
        if "GPU" not in self._need and any(node.get("GPU") for node in nodes):
            self._say("gpu", "Trials reserve no GPU, so they share them all. Set resources.gpus.")

    def _may_grow(self, nodes: list[capacity.Amounts], waited: float) -> bool:
        """Ray cannot say what an autoscaler would add, so only a complete cluster is given up."""
        if self._site.is_private:
            return False
        if self._has_had_room or not any(node.get("CPU") for node in nodes):
            return True
        if self._site.is_local:
            return False
        is_up = len(nodes) > 1 and waited > WAIT_FOR_NODES_SECONDS
        return not (is_up and internals.is_known_not_to_scale())

    def _say(self, topic: str, warning: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            self._events.append(Notice(warning))

    def _hire(self) -> None:
        resources = self._spec.resources
        avoided = {"ray.io/node-id": f"!in({','.join(self._avoided)})"} if self._avoided else None
        actor = self._class.options(
            num_cpus=resources.cpus,
            num_gpus=resources.gpus,
            memory=resources.memory and int(resources.memory),
            resources=dict(resources.custom),
            label_selector=avoided,
        ).remote(*self._arguments)
        self._members.add(member := Member(actor))
        self._call(member, actor.load.remote(), self._loaded)

    def _call(self, member: Member, call: Any, handle: Callable[[Member, Any], None]) -> None:
        member.call = call
        call.future().add_done_callback(
            lambda future: self._handlers.put(partial(self._returned, member, future, handle))
        )

    def _returned(
        self, member: Member, future: Future[Any], handle: Callable[[Member, Any], None]
    ) -> None:
        if member not in self._members:
            return  # the late answer of a worker that was given up
        member.call = None
        try:
            reply = future.result()
        except RayError as error:
            self._raised(member, error)
        else:
            handle(member, reply)

    def _loaded(self, member: Member, reply: tuple[Seat, Ending]) -> None:
        seat, ending = reply
        member.seat, self._seated[seat] = seat, member
        if ending.kind == "answered":
            self._failed_starts, self._has_worked = 0, True
            self._events.append(Joined(seat))
        elif ending.kind == "unusable":
            self._events.append(Unfit(seat, ending))
        else:
            self._dismiss(member)
            self._failed_to_start(ending.error or "it was asked to shut down")

    def _replied(self, member: Member, replies: list[Progress | Ending]) -> None:
        assert member.seat
        self._events.append(Replied(member.seat, replies))

    def _raised(self, member: Member, error: RayError) -> None:
        if not member.seat:
            self._failed_to_start(str(error))
        elif isinstance(error, RayTaskError):
            fault = f"A worker failed, which is a fault in orchestrator:\n{error}"
            self._events.append(Fault(fault))
        is_preempted = isinstance(error, ActorDiedError) and error.preempted
        cause = "ran short of memory" if isinstance(error, OutOfMemoryError) else "was lost"
        self._lose(member, f"its worker or node {cause}", is_charged=not is_preempted)

    def _failed_to_start(self, why: str) -> None:
        self._failed_starts += 1
        if self._failed_starts >= MOST_FAILED_STARTS * max(len(self._members), 1):
            question = "Is blackbox-orchestrator installed on every node?"
            self._events.append(Fault(f"Workers cannot start. {question}\n{why}"))

    def _lose(self, member: Member, reason: str, *, is_charged: bool) -> None:
        self._forget(member)
        ray.kill(member.actor)  # it may only be out of reach, and still running
        if member.seat:
            self._events.append(Left(member.seat, reason, is_charged))

    def _dismiss(self, member: Member) -> None:
        self._forget(member)
        if not member.seat:
            ray.kill(member.actor)
            return
        if member.call:
            ray.cancel(member.call)
        closed = member.actor.close.remote()
        self._closing[closed] = member
        closed.future().add_done_callback(
            lambda _: self._handlers.put(partial(self._release, closed))
        )

    def _release(self, closed: Any) -> None:
        with suppress(KeyError):
            ray.kill(self._closing.pop(closed).actor)

    def _forget(self, member: Member) -> None:
        self._members.discard(member)
        if member.seat:
            del self._seated[member.seat]
