"""The workers of a run: hired as the cluster allows, replaced when lost, and told what to do."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import ray
from ray._private.state import state as cluster_state
from ray.exceptions import ActorDiedError, OutOfMemoryError, RayError, RayTaskError

from orchestrator.execution.objective.messages import Ending, Job
from orchestrator.execution.objective.process_tree import GRACE_SECONDS
from orchestrator.execution.ray.actors import Worker
from orchestrator.execution.scheduling import capacity
from orchestrator.execution.scheduling.scheduler import Event, Orders, Scheduler, Seat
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


class Fleet:
    """Used from the coordinator's thread. Ray's threads only `post` events to that thread."""

    def __init__(
        self, job: Job, spec: Spec, users_folders: list[str], run: str, *, is_private: bool
    ):
        self._spec, self._is_private = spec, is_private
        self._arguments = ray.put(job), users_folders, run, ray.get_runtime_context().current_actor
        self._class: Any = ray.remote(Worker)
        self._need = capacity.need_of(spec.resources)
        self._members: set[Member] = set()
        self._seated: dict[Seat, Member] = {}
        self._closing: dict[Any, Member] = {}
        self._avoided: set[str] = set()
        self._failed_starts = 0
        self._has_had_room = self.has_worked = False
        self._began, self._surveyed = time.monotonic(), -math.inf
        self._said: set[str] = set()
        self.warnings: list[str] = []

    def planned_size(self) -> int:
        """How many workers the strategy should reckon with."""
        return max(1, int(min(capacity.most_useful(self._spec, 0), self._room(self._nodes()))))

    def serve(self, scheduler: Scheduler, post: Callable[[Event], None]) -> None:
        self._scheduler, self._post = scheduler, post

    def carry_out(self, orders: Orders) -> None:
        for seat, task in orders.start:
            if member := self._seated.get(seat):
                self._call(member, member.actor.start.remote(task), self._replied)
        for seat, go_on in orders.proceed:
            if member := self._seated.get(seat):
                self._call(member, member.actor.proceed.remote(go_on), self._replied)
        for seat in orders.dismiss:
            if member := self._seated.get(seat):
                self._dismiss(member)
        for node, why in orders.avoid:
            self._avoid(node, why)
        self.warnings += orders.warnings

    def survey(self) -> None:
        """Follow the cluster as it grows and shrinks."""
        if time.monotonic() - self._surveyed < SURVEY_SECONDS or self._scheduler.ending:
            return
        self._surveyed = time.monotonic()
        nodes = self._nodes()
        for seat, member in list(self._seated.items()):
            if seat.node not in nodes and seat.node not in self._avoided:
                self._post(partial(self._lost, member, "its node was lost", charged=True))
        room = self._room(nodes)
        useful = capacity.most_useful(self._spec, self._scheduler.store.state.spent)
        self._comment(list(nodes.values()), room, useful)
        # A worker that does not fit waits in Ray's queue, where an autoscaler sees the demand.
        beyond = 0 if self._is_private else useful if self._spec.workers else max(room // 2, 1)
        for _ in range(int(min(useful, room + beyond * bool(self._need))) - len(self._members)):
            self._hire()
        if (spare := self._scheduler.workers - useful) > 0:
            self._post(partial(self._scheduler.release, spare))

    def close(self) -> None:
        """End every objective's processes, and then the workers."""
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

    def _comment(self, nodes: list[capacity.Amounts], room: float, useful: int) -> None:
        waited = time.monotonic() - self._began
        self._has_had_room |= room > 0
        if not room:
            shortage = capacity.shortage(self._need, nodes)
            may_come = self._has_had_room or waited < WAIT_FOR_NODES_SECONDS or self._can_grow()
            if may_come and not self._is_private:
                self._say("none", f"{shortage}. Waiting for one that does.")
            else:
                self._scheduler.fail(f"{shortage}. Lower `resources`, or use a larger cluster.")
        elif self._spec.workers and room < useful:
            self._say(
                "few",
                f"{counted(self._spec.workers, 'worker')} were asked for, but only {room:g} fit. "
                f"{capacity.shortage(self._need, nodes)}. For more, lower `resources`, "
                "for example with --set resources.cpus=0.25.",
            )
        if room and not self.has_worked and waited > SLOW_START_SECONDS:
            self._say(
                "slow", "No worker is ready yet: the cluster is busy, or the import is slow."
            )
        if "GPU" not in self._need and any(node.get("GPU") for node in nodes):
            self._say("gpu", "Trials reserve no GPU, so they share them all. Set resources.gpus.")

    def _can_grow(self) -> bool:
        """Whether an autoscaler may add a node that is large enough."""
        config = cluster_state.get_cluster_config()
        groups = [g.resources for g in config.node_group_configs if g.max_count] if config else []
        return capacity.room_for(self._need, groups) > 0

    def _say(self, topic: str, warning: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            self.warnings.append(warning)

    def _avoid(self, node: str, why: str) -> None:
        self._avoided.add(node)
        for member in [each for each in self._members if not each.seat]:
            self._dismiss(member)  # it may be bound for that node
        if self._room(self._nodes()):
            name = next(n["NodeManagerHostname"] for n in ray.nodes() if n["NodeID"] == node)
            self.warnings.append(f"No more trials will run on {name} ({node[:8]}). {why}")
        else:
            self._scheduler.fail(why)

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
            lambda future: self._post(partial(self._returned, member, future, handle))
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

    def _loaded(self, member: Member, reply: tuple[str, str, Ending]) -> None:
        name, node, ending = reply
        seat = member.seat = Seat(name, node)
        self._seated[seat] = member
        if ending.kind == "answered":
            self._failed_starts = 0
            self.has_worked = True
            self._scheduler.joined(seat)
        elif ending.kind == "unusable":
            self._scheduler.unusable(seat, ending)
        else:
            self._dismiss(member)
            self._failed_to_start(ending.error or "it was asked to shut down")

    def _replied(self, member: Member, reply: Any) -> None:
        assert member.seat
        self._scheduler.replied(member.seat, reply)

    def _raised(self, member: Member, error: RayError) -> None:
        if not member.seat:
            self._failed_to_start(str(error))
        elif isinstance(error, RayTaskError):
            self._scheduler.fail(f"A worker failed, which is a fault in orchestrator:\n{error}")
        is_preempted = isinstance(error, ActorDiedError) and error.preempted
        cause = "ran short of memory" if isinstance(error, OutOfMemoryError) else "was lost"
        self._lost(member, f"its worker or node {cause}", charged=not is_preempted)

    def _failed_to_start(self, why: str) -> None:
        self._failed_starts += 1
        if self._failed_starts >= MOST_FAILED_STARTS * max(len(self._members), 1):
            self._scheduler.fail(
                f"Workers cannot start. Is blackbox-orchestrator installed on every node?\n{why}"
            )

    def _lost(self, member: Member, reason: str, *, charged: bool) -> None:
        if member in self._members:
            self._forget(member)
            ray.kill(member.actor)  # it may only be out of reach, and still running
            if member.seat:
                self._scheduler.left(member.seat, reason, charged=charged)

    def _dismiss(self, member: Member) -> None:
        self._forget(member)
        if not member.seat:
            ray.kill(member.actor)
            return
        if member.call:
            ray.cancel(member.call)
        closed = member.actor.close.remote()
        self._closing[closed] = member
        closed.future().add_done_callback(lambda _: self._post(partial(self._release, closed)))

    def _release(self, closed: Any) -> None:
        with suppress(KeyError):
            ray.kill(self._closing.pop(closed).actor)

    def _forget(self, member: Member) -> None:
        self._members.discard(member)
        if member.seat:
            del self._seated[member.seat]
