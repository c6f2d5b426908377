"""Runs commands, given as JSON, in an interpreter that is as like Windows as this one can be.

It lacks the names that only POSIX has, its locale is cp1252, every path is on a drive of its own,
and a file that is open cannot be moved or deleted.
"""

import asyncio  # noqa: F401  (these choose their platform on import)
import builtins
import io
import json
import os
import signal
import subprocess
import sys

import filelock  # noqa: F401
import psutil

POSIX_ONLY = {
    signal: "SIGHUP SIGKILL SIGQUIT SIGALRM SIGUSR1 SIGUSR2 SIGPIPE SIGCHLD SIGSTOP SIGCONT "
    "SIGWINCH SIG_BLOCK SIG_UNBLOCK alarm setitimer pthread_sigmask pthread_kill",
    os: "killpg getpgid getpgrp setsid getsid setpgid getuid geteuid getgid fork nice chown "
    "O_DIRECTORY WNOHANG sched_getaffinity statvfs getloadavg mkfifo "
    "fdatasync register_at_fork pidfd_open",
}
real_open, real_popen, real_relpath = io.open, subprocess.Popen.__init__, os.path.relpath


def cp1252_open(
    file, mode="r", buffering=-1, encoding=None, errors=None, newline=None, *rest, **keys
):
    if "b" not in mode:
        encoding = "cp1252" if encoding in (None, "locale") else encoding
        newline = "\r\n" if newline is None and "r" not in mode else newline
    return real_open(file, mode, buffering, encoding, errors, newline, *rest, **keys)


def popen(self, *arguments, **options):
    assert not (options.get("pass_fds") or options.get("preexec_fn")), "not on Windows"
    real_popen(self, *arguments, **options)


def relpath(path, start=os.curdir):
    if ("drive-d" in str(path)) != ("drive-d" in str(start)):
        raise ValueError("path is on mount 'C:', start on mount 'D:'")
    return real_relpath(path, start)


def refuse_to_move_open_files(event, arguments):
    if event in ("os.rename", "os.remove"):
        paths = {os.path.realpath(each) for each in arguments[:2] if isinstance(each, str)}
        if held := paths & {file.path for file in psutil.Process().open_files()}:
            raise PermissionError(13, "The file is being used by another process", held.pop())


for module, names in POSIX_ONLY.items():
    for name in names.split():
        vars(module).pop(name, None)
sys.modules |= dict.fromkeys(["fcntl", "pwd", "grp", "resource", "termios", "pty", "tty"])
io.open = builtins.open = cp1252_open
subprocess.Popen.__init__, os.path.relpath = popen, relpath
sys.addaudithook(refuse_to_move_open_files)

from orchestrator.cli import main  # noqa: E402

for command in json.loads(sys.argv[1]):
    try:
        main(command, prog_name="orchestrator")
    except SystemExit as ending:
        assert not ending.code, command
