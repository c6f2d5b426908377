"""Run a command beside a real Slurm of two nodes: sudo python deploy/local_slurm.py [COMMAND].

Everything runs in a network and a process tree of its own, with loopback alone, and ends with the
command, which by default is a shell. It needs Linux, root, and Debian's packages:
apt install slurmctld slurmd slurm-client munge iproute2
"""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

PROGRAMS = ("unshare", "ip", "munged", "slurmctld", "slurmd", "sbatch")
INSIDE = "LOCAL_SLURM_IS_ISOLATED"
# Slurm's look-ups fail unless there is some address besides 127.0.0.1.
LOOPBACK = 'ip link set lo up && ip address add 127.0.0.2/8 dev lo && "$@"; exit'
START_SECONDS = 60
SETTINGS = """
ClusterName=local
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge
StateSaveLocation={home}
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/%n.pid
SlurmdSpoolDir={home}/%n
SlurmctldLogFile={home}/slurmctld.log
SlurmdLogFile={home}/%n.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
KillWait=5
MessageTimeout=5
NodeName=n[1-2] NodeHostname={host} NodeAddr=127.0.0.1 Port=[17001-17002] CPUs=4 RealMemory=4000
PartitionName=main Nodes=ALL Default=YES
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


def isolate(command: list[str]) -> None:
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        sys.exit(f"There is no {missing[0]} on the PATH.\n{__doc__}")
    os.environ[INSIDE] = "1"
    alone = ["unshare", "--net", "--pid", "--kill-child", "--mount-proc", "sh", "-c", LOOPBACK]
    os.execvp("unshare", [*alone, "-", sys.executable, __file__, *command])


def serve(home: Path, command: list[str]) -> int:
    def start(*words: str) -> None:
        with (home / "output").open("a") as output:
            subprocess.Popen(words, stdout=output, stderr=output, start_new_session=True)

    host = socket.gethostname().partition(".")[0]
    (home / "slurm.conf").write_text(SETTINGS.format(host=host, home=home))
    os.environ["SLURM_CONF"] = str(home / "slurm.conf")
    (home / "key").write_bytes(os.urandom(128))
    files = {"key-file": "key", "socket": "munge", "pid-file": "munge.pid", "seed-file": "seed"}
    start("munged", "--foreground", "--force", *(f"--{n}={home / f}" for n, f in files.items()))
    deadline = time.monotonic() + START_SECONDS
    while not (home / "munge").exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    start("slurmctld", "-D")
    for node in ("n1", "n2"):
        start("slurmd", "-D", "-N", node)
    idle = ["sinfo", "--noheader", "--partition=main", "--format=%D %t"]
    while subprocess.run(idle, capture_output=True).stdout != b"2 idle\n":
        if time.monotonic() > deadline:
            sys.exit(f"Slurm did not start:\n{(home / 'output').read_text()}")
        time.sleep(0.2)
    return subprocess.call(command)


if __name__ == "__main__":
    if not os.environ.pop(INSIDE, None):
        isolate(sys.argv[1:] or [os.environ.get("SHELL", "sh")])
    with TemporaryDirectory(prefix="slurm", ignore_cleanup_errors=True) as folder:
        sys.exit(serve(Path(folder), sys.argv[1:]))
