"""How each batch system is asked to submit, list and cancel jobs.

PSI/J and submitit are not used: neither finds a job by its name, PSI/J reports preemption, memory
and wall time alike as FAILED, and submitit knows only Slurm.
"""

import getpass
import json
import math
import os
import re
import shlex
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from threading import Thread
from typing import IO, Any, ClassVar, Literal, NamedTuple

from orchestrator.execution.batch.job_folder import JobFolder
from orchestrator.spec.execution import Jobs, Resources

ANSWER_SECONDS = 60

type Fate = Literal[
    "live",  # queued or running
    "ended",  # well, or nobody says how
    "crashed",
    "cancelled",
    "preempted",
    "node_failed",
    "out_of_memory",
    "wall_time",
]


class Seen(NamedTuple):
    id: str
    name: str
    fate: Fate
    reason: str | None = None  # why it waits, in the system's own words


class NotDone(Exception):
    """A command of the batch system failed, or gave no answer."""


class System(ABC):
    program: ClassVar[str]  # that submits
    id_pattern: ClassVar[str]  # finds the id in what that prints

    def submit(
        self, folder: JobFolder, jobs: Jobs, needs: Resources, env: Mapping[str, str]
    ) -> None:
        """The answer goes straight to a file, where it is found even if this process is killed."""
        words = [self.program, *self._arguments(folder, jobs, needs)]
        with folder.hold() as lock, folder.submitted.open("wb") as answer:
            _run(words, env, stdin=lock, stdout=answer)

    def id_of(self, folder: JobFolder) -> str | None:
        with suppress(OSError):
            found = re.search(self.id_pattern, os.fsdecode(folder.submitted.read_bytes()), re.M)
            return found[1] if found else None
        return None

    def look(self, folders: Collection[JobFolder]) -> dict[str, Seen]:
        """By name, from one query. A second asks after any that the queue has forgotten."""
        seen = _by_name(self._listed(folders))
        missing = [folder for folder in folders if folder.name not in seen]
        if forgotten := list(filter(None, map(self.id_of, missing))):
            with suppress(NotDone):  # a site need not keep accounts
                seen |= _by_name(each for each in self._recalled(forgotten) if each.fate != "live")
        return seen

    @abstractmethod
    def cancel(self, ids: Sequence[str]) -> None: ...

    @abstractmethod
    def _arguments(self, folder: JobFolder, jobs: Jobs, needs: Resources) -> Iterable[str]: ...

    @abstractmethod
    def _listed(self, folders: Collection[JobFolder]) -> Iterable[Seen]: ...

    def _recalled(self, ids: Sequence[str]) -> Iterable[Seen]:
        return ()


class Slurm(System):
    program, id_pattern = "sbatch", r"^(\d+)(?:;|$)"
    FATES: ClassVar[dict[str, Fate]] = {
        "COMPLETED": "ended",
        "FAILED": "crashed",
        "CANCELLED": "cancelled",
        "DEADLINE": "cancelled",
        "PREEMPTED": "preempted",
        "NODE_FAIL": "node_failed",
        "BOOT_FAIL": "node_failed",
        "OUT_OF_MEMORY": "out_of_memory",
        "TIMEOUT": "wall_time",
    }

    def cancel(self, ids: Sequence[str]) -> None:
        _run(["scancel", "--quiet", *ids])

    def _arguments(self, folder: JobFolder, jobs: Jobs, needs: Resources) -> Iterable[str]:
        given = {
            "--partition": jobs.queue,
            "--account": jobs.account,
            "--nodes": jobs.nodes,
            "--ntasks": jobs.nodes * jobs.tasks_per_node,
            "--cpus-per-task": _cpus(needs),
            "--gpus-per-node": math.ceil(needs.gpus),
            "--mem": _megabytes(needs),
            "--time": _minutes(jobs),
        }
        fixed = ["--parsable", "--no-requeue", "--export=ALL", "--output=/dev/null"]
        name = f"--job-name={folder.name}"
        return [*fixed, *_options(given), *jobs.further_options, name, str(folder.script)]

    def _listed(self, folders: Collection[JobFolder]) -> Iterable[Seen]:
        everything = ["--me", "--all", "--states=all"]
        return self._read(_run(["squeue", *everything, "--noheader", "--format=%i|%T|%r|%j"]))

    def _recalled(self, ids: Sequence[str]) -> Iterable[Seen]:
        columns = "--format=JobIDRaw,State,ExitCode,JobName"
        return self._read(_run(["sacct", "-XnP", columns, f"--jobs={','.join(ids)}"]))

    def _read(self, table: str) -> Iterator[Seen]:
        # A state may be followed by more, as in "CANCELLED by 1000".
        for id, state, reason, name in re.findall(r"^(.+?)\|(\w+).*?\|(.*?)\|(.*)$", table, re.M):
            is_waiting = state == "PENDING" and reason != "None"
            yield Seen(id, name, self.FATES.get(state, "live"), reason if is_waiting else None)


class Pbs(System):
    """PBS Professional and OpenPBS."""

    program, id_pattern = "qsub", r"^(\d\S*)$"
    FATES: ClassVar[dict[int, Fate]] = {  # by exit status
        0: "ended",
        -14: "node_failed",
        -26: "out_of_memory",
        -27: "out_of_memory",
        -29: "wall_time",
    }

    def cancel(self, ids: Sequence[str]) -> None:
        _run(["qdel", *ids])

    def _arguments(self, folder: JobFolder, jobs: Jobs, needs: Resources) -> Iterable[str]:
        node = {
            "ncpus": jobs.tasks_per_node * _cpus(needs),
            "mpiprocs": jobs.tasks_per_node,
            "ngpus": math.ceil(needs.gpus),
            "mem": needs.memory and f"{_megabytes(needs)}mb",
        }
        select = ":".join([f"select={jobs.nodes}", *(f"{n}={v}" for n, v in node.items() if v)])
        walltime = jobs.walltime and f"walltime={math.ceil(jobs.walltime)}"
        given = _options({"-q": jobs.queue, "-A": jobs.account, "-l": walltime})
        fixed = ["-V", "-r", "n", "-S", "/bin/bash", "-j", "oe", "-o", "/dev/null", "-l", select]
        return [*fixed, *given, *jobs.further_options, "-N", folder.name, str(folder.script)]

    def _listed(self, folders: Collection[JobFolder]) -> Iterable[Seen]:
        ids = _run(["qselect", "-u", getpass.getuser()]).split()
        return self._read(_run(["qstat", "-f", "-F", "json", *ids])) if ids else ()

    def _recalled(self, ids: Sequence[str]) -> Iterable[Seen]:
        return self._read(_run(["qstat", "-x", "-f", "-F", "json", *ids]))

    def _read(self, answer: str) -> Iterator[Seen]:
        for id, job in _json(answer).get("Jobs", {}).items():
            if job["job_state"] != "F":
                yield Seen(id, job["Job_Name"], "live", job.get("comment"))
            elif "Exit_status" in job:
                yield Seen(id, job["Job_Name"], self.FATES.get(job["Exit_status"], "crashed"))
            else:
                yield Seen(id, job["Job_Name"], "cancelled")


class Lsf(System):
    program, id_pattern = "bsub", r"^Job <(\d+)>"
    FATES: ClassVar[dict[str, Fate]] = {  # by the code that begins the reason for an exit
        "TERM_OWNER": "cancelled",
        "TERM_ADMIN": "cancelled",
        "TERM_PREEMPT": "preempted",
        "TERM_ZOMBIE": "node_failed",
        "TERM_MEMLIMIT": "out_of_memory",
        "TERM_RUNLIMIT": "wall_time",
    }

    def cancel(self, ids: Sequence[str]) -> None:
        _run(["bkill", *ids])

    def _arguments(self, folder: JobFolder, jobs: Jobs, needs: Resources) -> Iterable[str]:
        slots = jobs.tasks_per_node * _cpus(needs)
        given = {
            "-q": jobs.queue,
            "-P": jobs.account,
            "-n": jobs.nodes * slots,
            "-R": f"span[ptile={slots}]",
            "-gpu": needs.gpus and f"num={math.ceil(needs.gpus)}",
            "-M": needs.memory and f"{_megabytes(needs)}MB",
            "-W": _minutes(jobs),
        }
        command = shlex.join(["exec", "bash", str(folder.script)])
        fixed = ["-rn", "-o", "/dev/null"]
        return [*fixed, *_options(given), *jobs.further_options, "-J", folder.name, command]

    def _listed(self, folders: Collection[JobFolder]) -> Iterator[Seen]:
        columns = "jobid job_name stat pend_reason exit_reason"
        for job in _json(_run(["bjobs", "-a", "-json", "-o", columns])).get("RECORDS", []):
            fate: Fate = "ended" if job["STAT"] == "DONE" else "live"
            if job["STAT"] == "EXIT":
                fate = self.FATES.get(job["EXIT_REASON"].partition(":")[0], "crashed")
            yield Seen(job["JOBID"], job["JOB_NAME"], fate, job["PEND_REASON"] or None)


class Local(System):
    """Detached processes. One lives for as long as it holds its folder's lock."""

    program, id_pattern = "bash", r"^(\d+)$"

    def submit(
        self, folder: JobFolder, jobs: Jobs, needs: Resources, env: Mapping[str, str]
    ) -> None:
        with folder.hold() as lock:
            process = subprocess.Popen(
                [self.program, *self._arguments(folder, jobs, needs)],
                env={**os.environ, **env},
                stdin=lock,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        Thread(target=process.wait, daemon=True).start()
        folder.submitted.write_bytes(b"%d" % process.pid)

    def cancel(self, ids: Sequence[str]) -> None:
        """They see that they are not wanted. An id could by now be another process's."""

    def _arguments(self, folder: JobFolder, jobs: Jobs, needs: Resources) -> Iterable[str]:
        return [str(folder.script)]

    def _listed(self, folders: Collection[JobFolder]) -> Iterable[Seen]:
        return [Seen(self.id_of(f) or "", f.name, "live") for f in folders if f.is_held]


SYSTEMS: dict[str, System] = {"slurm": Slurm(), "pbs": Pbs(), "lsf": Lsf(), "local": Local()}


def _by_name(jobs: Iterable[Seen]) -> dict[str, Seen]:
    """Of two with one name, the one that is live."""
    return {job.name: job for job in sorted(jobs, key=lambda job: job.fate == "live")}


def _cpus(needs: Resources) -> int:
    return math.ceil(needs.cpus) or 1


def _megabytes(needs: Resources) -> int:
    return math.ceil((needs.memory or 0) / 2**20)


def _minutes(jobs: Jobs) -> int:
    return math.ceil((jobs.walltime or 0) / 60)


def _options(given: Mapping[str, object]) -> list[str]:
    return [word for name, value in given.items() if value for word in (name, str(value))]


def _json(answer: str) -> dict[str, Any]:
    try:
        return json.loads(answer, strict=False)
    except ValueError as error:
        raise NotDone(f"its list of jobs cannot be read: {error}") from None


def _run(
    words: Sequence[str],
    env: Mapping[str, str] | None = None,
    stdin: IO[bytes] | int = subprocess.DEVNULL,
    stdout: IO[bytes] | int = subprocess.PIPE,
) -> str:
    # A user's SQUEUE_PARTITION, say, would hide jobs from the list.
    inherited = {n: v for n, v in os.environ.items() if not n.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        done = subprocess.run(
            words,
            env={**inherited, **(env or {})},
            stdin=stdin,
            stdout=stdout,
            stderr=subprocess.PIPE,
            timeout=ANSWER_SECONDS,
            start_new_session=True,  # out of the reach of Ctrl-C
        )
    except subprocess.TimeoutExpired:
        raise NotDone(f"{words[0]} gave no answer in {ANSWER_SECONDS} s") from None
    except OSError as error:
        raise NotDone(f"{words[0]}: {error.strerror}") from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise NotDone(said or f"{words[0]} exited with status {done.returncode}")
    return (done.stdout or b"").decode(errors="replace")
