"""What hangs on a run: its files, and the nested runs and models that its trial logged."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.journal.folder import trial_folder
from orchestrator.journal.trial import Trial
from orchestrator.tracking import logged
from orchestrator.tracking.content import CAMPAIGN_TAG, FILES_TAG, OURS, PARENT_TAG, Run
from orchestrator.tracking.destination import SPOOL

if TYPE_CHECKING:
    from orchestrator.tracking.server import Server

LOGGED_BY_TAG = OURS + "logged_by"  # CAMPAIGN/TRIAL
LOGGED_AS_TAG = OURS + "logged_as"  # the id that it had in the trial's folder
REPORT = "report.html"
type Files = dict[str, Path]  # by their paths among a run's artifacts


def attach_report(server: Server, run: Run, folder: Path) -> Iterator[None]:
    files = {file.name: file for file in folder.glob(REPORT)}
    if tags := _unless_attached(run, files):
        yield from _upload(server, run, files)
        _tag(server, run, tags)


def attach_to_trial(
    server: Server, run: Run, trial: Trial, folder: Path, patterns: Sequence[str]
) -> Iterator[None]:
    """Every step is safe to repeat, and the run is marked only after the last."""
    root = trial_folder(folder, trial.id)
    spool, files = root / SPOOL, _files(root, patterns)
    if trial.state == "failed":
        files |= _files(folder / "logs", [f"{trial.id}.log"])
    if not (tags := _unless_attached(run, files | _files(spool, ["*"]))):
        return
    yield from _upload(server, run, files)
    runs, by = logged.runs_in(spool), f"{run.tags[CAMPAIGN_TAG]}/{trial.id}"
    pages = server.pages_of_runs(LOGGED_BY_TAG, by) if any(r.parent for r in runs) else ()
    held = {each.tags[LOGGED_AS_TAG]: each for page in pages for each in page}
    ids: dict[str | None, str] = {}
    for each in runs:
        target = run
        if each.parent:
            ours = {LOGGED_BY_TAG: by, LOGGED_AS_TAG: each.run.id}
            ours[PARENT_TAG] = ids.get(each.parent, run.id)
            nested = replace(each.run, id="", tags=each.run.tags | ours)
            target = _write(server, nested, held.get(each.run.id))
        ids[each.run.id] = target.id
        yield from _upload(server, target, _files(each.files, ["*"]))
    for model in logged.models_in(spool):
        server.add_model(model, ids.get(model.run_id, run.id), LOGGED_AS_TAG, f"{by}/{model.id}")
        yield
    _tag(server, run, tags)


def stamp(file: Path) -> tuple[int, int] | None:
    """Changes whenever the file does."""
    return (file.stat().st_size, file.stat().st_mtime_ns) if file.exists() else None


def _files(root: Path, patterns: Sequence[str]) -> Files:
    if not (patterns and root.exists()):
        return {}
    root = root.resolve()
    found = (path for pattern in patterns for path in root.glob(pattern))
    files = {file for path in found for file in (path.rglob("*") if path.is_dir() else [path])}
    # Neither `..` nor a link may publish a file from outside the folder.
    inside = (f for f in files if ".." not in f.parts and f.resolve().is_relative_to(root))
    named = {f.relative_to(root).as_posix(): f for f in sorted(filter(Path.is_file, inside))}
    return {name: file for name, file in named.items() if not name.startswith(f"{SPOOL}/")}


def _unless_attached(run: Run, files: Files) -> dict[str, str]:
    """The tag that will say that the run has these files, or nothing if it has them."""
    if not files:
        return {}
    digest = sha256(ascii([(name, stamp(file)) for name, file in files.items()]).encode())
    tags = {FILES_TAG: digest.hexdigest()[:16]}
    return {} if tags.items() <= run.tags.items() else tags


def _upload(server: Server, run: Run, files: Files) -> Iterator[None]:
    for name, file in files.items():
        server.upload(run, file, name.rpartition("/")[0])
        yield


def _write(server: Server, run: Run, held: Run | None) -> Run:
    if not held:
        return run.held_as(*server.write([run]))
    if news := run.beyond(held):
        server.write([news])
    return held


def _tag(server: Server, run: Run, tags: dict[str, str]) -> None:
    server.write([replace(run, params={}, metrics=[], tags=tags)])
    run.tags.update(tags)
