"""From a campaign's settings to the `Job` that workers get, with what can be checked at once."""

import json
import os
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import cloudpickle

from orchestrator.errors import CampaignError, shown, suggestion
from orchestrator.execution.objective import command, fingerprint
from orchestrator.execution.objective.messages import Command, Function, Job
from orchestrator.execution.scheduling.pruning import rungs_of
from orchestrator.spec.fields import Location, Mistake
from orchestrator.spec.model import Spec
from orchestrator.tracking.destination import absolute_uri

type Fingerprint = dict[str, str]
THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "NUMEXPR")
SHORTEST_SECRET = 8  # characters; hiding a value such as 4 would garble every log
LARGEST_TEMPLATE = 50_000_000  # bytes


def make_job(spec: Spec, base: Path, folder: Path, objective: Callable[..., Any] | None) -> Job:
    """`spec` is the one with credentials. A fault in it is raised as a `Mistake`."""
    base = base.resolve()
    if spec.early_stopping and len(spec.goals) > 1:
        raise Mistake(("early_stopping",), "needs a single goal to judge trials by. Remove it.")
    program: Function | Command
    if objective is not None:
        program, parts = _from_callable(objective)
    elif spec.objective:
        program, parts = _from_name(spec.objective, base)
    elif spec.command:
        program, parts = _from_command(spec, base)
    else:
        raise Mistake(
            (),
            "there is nothing to run. Add `objective: FILE:FUNCTION` or a `command`, "
            "or run the experiments yourself with `ask` and `tell`.",
        )
    own_strategy = re.findall(r"(.+\.py):", spec.strategy.name)
    job = Job(
        program,
        parts,
        base,
        folder,
        env={},
        secrets={},
        timeout=spec.timeout,
        restart_after=spec.restart_after,
        rungs=rungs_of(spec.early_stopping),
        files=[*spec.files, *own_strategy],
        artifacts=spec.artifacts,
    )
    return with_environment(job, spec)


def with_environment(job: Job, spec: Spec) -> Job:
    """Each ${NAME} in `env` is taken from this process."""
    env = {name: _expanded(name, value) for name, value in spec.env.items()}
    threads = str(max(1, int(spec.resources.cpus)))
    defaults = {f"{library}_NUM_THREADS": threads for library in THREAD_VARIABLES}
    if uri := os.environ.get("MLFLOW_TRACKING_URI"):  # the objective runs in another folder
        defaults["MLFLOW_TRACKING_URI"] = absolute_uri(uri, Path())
    return replace(
        job,
        env=defaults | {"MLFLOW_DISABLE_TELEMETRY": "true"} | env,
        secrets={name: value for name, value in env.items() if len(value) >= SHORTEST_SECRET},
    )


def _expanded(key: str, value: str) -> str:
    def variable(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise Mistake(("env", key), f"needs the variable {found[1]}. Export it first.")
        return os.environ[found[1]]

    return re.sub(r"\$\{(\w+)\}", variable, value)


def _own_path() -> list[str]:
    return [str(Path(place).absolute()) for place in sys.path]


def _from_name(objective: str, base: Path) -> tuple[Function, Fingerprint]:
    where, _, name = objective.rpartition(":")
    if where.endswith(".py"):
        file, module = (base / where).resolve(), None
        if not file.is_file():
            others = [each.name for each in file.parent.glob("*.py")]
            way_out = suggestion(file.name, others) if others else "Check its path."
            raise Mistake(("objective",), f"there is no file {file}. {way_out}")
        search_path = [str(file.parent), str(base), *_own_path()]
        files = [file]
    else:
        file, module = None, where
        search_path = [str(base), *_own_path()]
        files = fingerprint.module_files(module, search_path)
    sources = fingerprint.with_local_imports(files, search_path)
    parts = {"the function's name": name} | fingerprint.by_name(sources, search_path)
    return Function(search_path, sources, name, file, module), parts


def _from_callable(objective: Callable[..., Any]) -> tuple[Function, Fingerprint]:
    if not callable(objective):
        raise CampaignError(f"The objective is {shown(objective)}, but must be a function.")
    search_path = _own_path()
    text, files = fingerprint.describe(objective)
    sources = fingerprint.with_local_imports(files, search_path)
    parts = {"the function": fingerprint.digest(text.encode(errors="replace"))}
    parts |= fingerprint.by_name(sources, search_path)
    frozen = _home_of(objective, search_path)
    sources |= fingerprint.with_local_imports(frozen, search_path)
    return Function(search_path, sources, pickled=_pickled(objective, bool(frozen))), parts


def _home_of(objective: Callable[..., Any], search_path: list[str]) -> list[Path]:
    """The file from which another process would import a callable, if it could."""
    module = sys.modules.get(getattr(objective, "func", objective).__module__)
    files = fingerprint.module_files(module.__name__, search_path) if module else []
    return [file for file in files if str(file) == getattr(module, "__file__", None)]


def _pickled(objective: Callable[..., Any], is_importable: bool) -> bytes:
    module = sys.modules.get(getattr(objective, "func", objective).__module__)
    by_value = module and not is_importable
    if by_value:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(objective)
    except Exception as error:  # whatever it refers to may raise anything
        raise CampaignError(
            f"The objective cannot be sent to workers ({error}). Create such things inside it, "
            "or put it in a file and give objective='FILE:FUNCTION', which each worker imports."
        ) from None
    finally:
        if by_value:
            cloudpickle.unregister_pickle_by_value(module)


def _from_command(spec: Spec, base: Path) -> tuple[Command, Fingerprint]:
    templates = dict(_template(spec, base, index) for index in range(len(spec.templates)))
    extracted = {n: (r.file, r.pattern) for n, r in spec.results.items() if r.file or r.pattern}
    for name, (file, _) in extracted.items():
        if file and not _stays_inside(file):
            message = f"is {shown(file)}, but must lie in the trial's own folder. Give its name."
            raise Mistake(("results", name, "file"), message)
    in_trial_folder = [
        *(command.PARAMS_FILE, command.RESULT_FILE, *templates, *spec.artifacts),
        *(file for file, _ in extracted.values() if file),
    ]
    parts = {"the command": fingerprint.digest(json.dumps([spec.command, extracted]).encode())}
    parts |= {name: fingerprint.digest(content) for name, (content, _) in templates.items()}
    arguments, digests = [], {}
    for index, argument in enumerate(spec.command):
        _check_placeholders(argument, spec, ("command", index))
        path = None
        if not any(fnmatch(os.path.normpath(argument), name) for name in in_trial_folder):
            path = _users_path(argument, base, is_program=index == 0)
        if path and path.is_file():
            parts[argument] = digests[path] = command.digest_of(path)
        arguments.append(str(path or argument))
    if installed := os.sep not in arguments[0] and shutil.which(arguments[0]):
        parts[arguments[0]] = command.digest_of(Path(installed))
    return Command(arguments, templates, digests, extracted), parts


def _users_path(argument: str, base: Path, *, is_program: bool) -> Path | None:
    """What an argument names beside the campaign file, since the command runs elsewhere."""
    path = base / argument
    if os.sep in argument:
        is_fixed_program = is_program and not command.PLACEHOLDER.search(argument)
        return path if is_fixed_program or os.path.exists(path) else None  # noqa: PTH110
    is_installed = is_program and shutil.which(argument)
    return path if os.path.isfile(path) and not is_installed else None  # noqa: PTH113


def _template(spec: Spec, base: Path, index: int) -> tuple[str, tuple[bytes, int]]:
    name, location = spec.templates[index], ("templates", index)
    path = base / name
    if not path.is_file():
        raise Mistake(location, f"there is no file {path}. Check its path.")
    if path.stat().st_size > LARGEST_TEMPLATE:
        limit = f"{LARGEST_TEMPLATE // 10**6} MB"
        raise Mistake(location, f"is past the limit of {limit}. Pass data as an argument instead.")
    content = path.read_bytes()
    _check_placeholders(os.fsdecode(content), spec, location)
    copy = os.path.normpath(name) if _stays_inside(name) else path.name
    return copy, (content, path.stat().st_mode & 0o777)


def _stays_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _check_placeholders(text: str, spec: Spec, location: Location) -> None:
    known = [*spec.parameters, *spec.carried_names, *command.BUILT_IN_VALUES]
    for name in command.PLACEHOLDER.findall(text):
        if name not in known:
            raise Mistake(
                location, f"{{{{{name}}}}} is not a parameter. {suggestion(name, known)}"
            )
