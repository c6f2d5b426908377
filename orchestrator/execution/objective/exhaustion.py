"""Noticing that a trial has run out of memory, or its folder out of disk."""

import errno
import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil

from orchestrator.execution.objective.messages import Ending

LEAST_FREE_SHARE = 0.07  # Ray starts to kill processes of its own choice at 0.05
PROBE_BYTES = 65_536
NO_SPACE = (errno.ENOSPC, errno.EDQUOT)
CGROUPS = Path("/sys/fs/cgroup")
CGROUP_FILES = {  # of versions 2 and 1: the limit, the use, and the cache that can be dropped
    "": ("memory.max", "memory.current", ("inactive_file", "active_file")),
    "memory": (
        *("memory.limit_in_bytes", "memory.usage_in_bytes"),
        ("total_inactive_file", "total_active_file"),
    ),
}


class Memory(NamedTuple):
    total: int
    free: int

    @property
    def free_share(self) -> float:
        return self.free / self.total


def memory() -> Memory:
    """The machine's, or that of the container or batch job if it is scarcer."""
    machine = psutil.virtual_memory()
    supplies = [Memory(machine.total, machine.available)]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, path = line.split(":", 2)
            if controller in CGROUP_FILES:
                supplies += _limits(controller, Path(path.lstrip("/")), machine.total)
    return min(supplies, key=lambda supply: supply.free)


def _limits(controller: str, group: Path, most: int) -> list[Memory]:
    limit_file, use_file, caches = CGROUP_FILES[controller]
    supplies = []
    for folder in (CGROUPS / controller / each for each in (group, *group.parents)):
        with suppress(OSError, ValueError):  # not visible from here, or "max"
            if (limit := int((folder / limit_file).read_text())) < most:
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                cached = sum(int(counts.get(name, 0)) for name in caches)
                used = int((folder / use_file).read_text()) - cached
                supplies.append(Memory(limit, limit - used))
    return supplies


def volunteer_for_the_oom_killer(pid: int) -> None:
    """If memory runs out faster than it is watched, Linux then picks a trial."""
    with suppress(OSError):
        Path(f"/proc/{pid}/oom_score_adj").write_text("1000")


def private_bytes(process: psutil.Process) -> int:
    """Without mapped files, and with a fair part of what it shares."""
    try:
        usage = process.memory_full_info()
    except psutil.Error:
        return 0
    return min(getattr(usage, "pss", usage.uss), usage.rss - getattr(usage, "shared", 0))


def says_disk_is_full(ending: Ending) -> bool:
    said = f"{ending.error} {ending.output}"
    return any(os.strerror(number) in said for number in NO_SPACE)


def is_disk_full(folder: Path) -> bool:
    """Writing finds a quota too."""
    try:
        with TemporaryFile(dir=folder) as probe:
            probe.write(bytes(PROBE_BYTES))
    except OSError as error:
        return error.errno in NO_SPACE
    return False
