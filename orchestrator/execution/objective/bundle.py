"""The user's files that travel to a machine without them, and the secrets that never do.

They are unpacked under a new root with their whole paths, so `../data` still means the same.
"""

import glob
import io
import os
import re
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path

from orchestrator.credentials import SHORTEST_SECRET, secrets_of
from orchestrator.errors import CampaignError, shown
from orchestrator.execution.objective.fingerprint.sources import has_secret_name, is_local
from orchestrator.execution.objective.messages import Command, Function, Job
from orchestrator.journal.folder import FILE_NAME

MOST_BYTES, MOST_FILES = 500_000_000, 50_000
SEARCHED_BYTES = 1_000_000  # of each file, for secrets
PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY")
CAMPAIGN_KEYS = [
    re.compile(rb"""(^|[{,]) *["']?(%b)["']? *:""" % keys, re.MULTILINE)
    for keys in (b"minimize|maximize|match", b"parameters|candidates", b"env|tracking")
]
CLUTTER = (".*", "secrets", "__pycache__", "node_modules", "mlruns", "mlartifacts", "mlflow.db*")
SIGNS_OF_CLUTTER = (FILE_NAME, "pyvenv.cfg", "conda-meta")  # in campaigns and environments
NARROW_IT = (
    "List what the objective needs under `files`. Put large data on every node, "
    "and name it by its absolute path."
)


@dataclass(frozen=True)
class Bundle:
    archive: bytes
    count: int
    withheld: list[str]  # the secrets among the files, relative to the campaign file


def pack(job: Job, passwords: Iterable[str]) -> Bundle:
    """A file that holds one of the `passwords` is a secret too."""
    needed, known = _needed(job), [os.fsencode(each) for each in passwords]
    count, withheld, archive = 0, [], io.BytesIO()
    try:
        with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
            for file in _within_limits(job, needed):
                start = _start_of(file)
                if file not in needed and _is_campaign_file(file, start):
                    continue
                if _is_secret(file, start, known):
                    withheld.append(file)
                else:
                    tar.add(file, file.relative_to(file.anchor), recursive=False)
                    count += file.is_file()
    except OSError as error:
        reason = f"Cannot send {error.filename}: {error.strerror}"
        raise CampaignError(f"{reason}. {NARROW_IT}") from None
    templates = job.program.templates if isinstance(job.program, Command) else {}
    in_job = [n for n, (text, _) in templates.items() if _is_secret(job.base / n, text, known)]
    for secret in (*needed.intersection(withheld), *in_job):
        raise CampaignError(
            f"The objective needs {secret}, which holds a secret and is never sent. Pass the "
            "secret through `env`, or keep the file on every node, outside the project."
        )
    return Bundle(archive.getvalue(), count, [os.path.relpath(f, job.base) for f in withheld])


def unpack(archive: bytes, root: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(root, filter="data")


def relocated(job: Job, root: Path, folder: Path) -> Job:
    """The same job, for a bundle that was unpacked at `root`."""

    def moved(path: Path | str) -> Path:
        return root / Path(path).relative_to(Path(path).anchor)

    program = job.program
    if isinstance(program, Function):
        program = replace(
            program,
            search_path=[str(moved(p)) for p in program.search_path if is_local(Path(p))],
            sources={str(moved(p)): text for p, text in program.sources.items()},
            file=program.file and moved(program.file),
        )
    else:
        own = _own_arguments(program, job.base)
        program = replace(
            program,
            arguments=[str(moved(each)) if each in own else each for each in program.arguments],
        )
    moved(job.base).mkdir(parents=True, exist_ok=True)
    watched = {moved(p): digest for p, digest in job.watched.items() if moved(p).is_file()}
    return replace(job, program=program, watched=watched, base=moved(job.base), folder=folder)


def passwords_in(env: Mapping[str, str]) -> list[str]:
    """Those that are long enough to search files for."""
    return [each for each in secrets_of(env) if len(each) >= SHORTEST_SECRET]


def _own_arguments(command: Command, base: Path) -> list[str]:
    """Those given relative to the campaign file. Any other path is expected on every node."""
    return [each for each in command.arguments if Path(each).is_relative_to(base)]


def _needed(job: Job) -> set[Path]:
    program = job.program
    if isinstance(program, Function):
        paths = [p for p in map(Path, program.sources) if is_local(p) or p == program.file]
    else:
        paths = [*map(Path, _own_arguments(program, job.base))]
    return {_normal(path) for path in paths if path.exists()}


def _within_limits(job: Job, needed: set[Path]) -> list[Path]:
    sizes: dict[Path, int] = {}
    total = 0
    for file in (each for top in [*needed, *_listed(job)] for each in _files_under(top, set())):
        if file not in sizes:
            sizes[file] = file.stat().st_size
            total += sizes[file]
        if total > MOST_BYTES or len(sizes) > MOST_FILES:
            raise CampaignError(
                f"The files in {job.base} are past the limit of {MOST_BYTES // 10**6} MB or "
                f"{MOST_FILES:,} files that can be sent to other machines. The largest so far "
                f"is {max(sizes, key=sizes.__getitem__)}. {NARROW_IT}"
            )
    return sorted(sizes)


def _listed(job: Job) -> Iterator[Path]:
    for pattern in job.files:
        found = glob.glob(pattern, root_dir=job.base, recursive=True)  # noqa: PTH207
        if not found or Path(pattern).is_absolute():
            raise CampaignError(
                f"files: {shown(pattern)} must match something, relative to {job.base}."
            )
        paths = (_normal(job.base / name) for name in found)
        yield from (p for p in paths if not (glob.has_magic(pattern) and _is_clutter(p)))


def _files_under(path: Path, above: set[Path]) -> Iterator[Path]:
    """Folders too, as one may be empty. Links are followed, unless they lead in a circle."""
    if path.is_file():
        yield path
    elif path.is_dir() and os.access(path, os.R_OK) and (real := path.resolve()) not in above:
        yield path
        for child in path.iterdir():
            if not _is_clutter(child) or (child.is_file() and has_secret_name(child)):
                yield from _files_under(child, above | {real})


def _start_of(path: Path) -> bytes:
    if path.is_dir():
        return b""
    with path.open("rb") as stream:
        return stream.read(SEARCHED_BYTES)


def _is_clutter(path: Path) -> bool:
    is_named = any(fnmatch(path.name, pattern) for pattern in CLUTTER)
    return is_named or any(os.access(path / sign, os.F_OK) for sign in SIGNS_OF_CLUTTER)


def _is_secret(file: Path, start: bytes, passwords: list[bytes]) -> bool:
    holds_one = PRIVATE_KEY.search(start) or any(each in start for each in passwords)
    return not file.is_dir() and bool(holds_one or has_secret_name(file))


def _is_campaign_file(file: Path, start: bytes) -> bool:
    """One that may spell credentials out. The journal has its other settings."""
    is_small = len(start) < SEARCHED_BYTES
    return is_small and file.suffix != ".py" and all(k.search(start) for k in CAMPAIGN_KEYS)


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))
