"""From a campaign's settings to the `Job` that workers get, with what can be checked at once."""

import inspect
import io
import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import cloudpickle

from orchestrator.credentials import HIDDEN, credentials_in, with_credentials_hidden
from orchestrator.errors import CampaignError, shown, suggestion
from orchestrator.execution.objective import fingerprint, placeholders
from orchestrator.execution.objective.command import PARAMS_FILE
from orchestrator.execution.objective.fingerprint import Fingerprint, digest_of, scripts, sources
from orchestrator.execution.objective.fingerprint.callables import Anatomy
from orchestrator.execution.objective.messages import Command, Function, Job
from orchestrator.execution.objective.receipts import RESULT_FILE
from orchestrator.spec.fields import Mistake
from orchestrator.spec.model import Spec
from orchestrator.spec.parsing.targets import curve_file
from orchestrator.tracking.destination import absolute_uri

type Watched = dict[Path, str]
THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "NUMEXPR")
LARGEST_TEMPLATE = 50_000_000  # bytes
VARIABLE = re.compile(r"\$\{(\w+)\}")


def make_job(spec: Spec, base: Path, folder: Path, objective: Callable[..., Any] | None) -> Job:
    """`spec` is the one with credentials. A fault in it is raised as a `Mistake`."""
    return with_environment(portable_job(spec, base, folder, objective), spec)


def portable_job(
    spec: Spec, base: Path, folder: Path, objective: Callable[..., Any] | None
) -> Job:
    """A job with no variables yet, though its fingerprint covers them."""
    base = base.resolve()
    program: Function | Command
    if objective is not None:
        program, parts, watched = _from_callable(objective, base)
    elif spec.objective:
        program, parts, watched = _from_name(spec.objective, base)
    elif spec.command:
        program, parts, watched = _from_command(spec, base)
    else:
        raise Mistake(
            (),
            "there is nothing to run. Add `objective: FILE:FUNCTION` or a `command`, "
            "or run the experiments yourself with `ask` and `tell`.",
        )
    env = {name: _expanded(value) for name, value in spec.env.items()}
    own_strategy = re.findall(r"(.+\.py):", spec.strategy.name)
    return Job(
        program,
        parts | fingerprint.of_variables(env) | fingerprint.VERSION,
        watched,
        base,
        folder,
        env={},
        secrets={},
        timeout=spec.timeout,
        restart_after=spec.restart_after,
        required=(*spec.awaited_names, *spec.pricing.results),
        rungs=spec.early_stopping.rungs if spec.early_stopping else None,
        files=[*spec.files, *own_strategy],
        artifacts=spec.artifacts,
        grace=spec.jobs.grace_seconds if spec.jobs else 0,
        choices=_choices(spec),
        is_spooled=spec.tracking is not None and "MLFLOW_TRACKING_URI" not in spec.env,
    )


def with_environment(job: Job, spec: Spec) -> Job:
    """Each ${NAME} in `env` is taken from this process."""
    taken = {}
    for key, value in spec.env.items():
        for name in VARIABLE.findall(value):
            if name not in os.environ:
                raise Mistake(("env", key), f"needs the variable {name}. Export it first.")
            taken[name] = os.environ[name]
    env = {name: _expanded(value) for name, value in spec.env.items()}
    threads = str(max(1, int(spec.resources.cpus)))
    defaults = {f"{library}_NUM_THREADS": threads for library in THREAD_VARIABLES}
    if uri := os.environ.get("MLFLOW_TRACKING_URI"):  # the objective runs in another folder
        defaults["MLFLOW_TRACKING_URI"] = absolute_uri(uri, Path())
    return replace(
        job, env=defaults | {"MLFLOW_DISABLE_TELEMETRY": "true"} | env, secrets=taken | env
    )


def _choices(spec: Spec) -> bytes:
    for name, parameter in spec.parameters.items():
        if lost := [each for each in parameter.choices.values() if isinstance(each, str)]:
            message = f"{shown(lost[0])} stands for an object. Give `parameters` again, in Python."
            raise Mistake(("parameters", name), message)
    try:
        return cloudpickle.dumps(spec.choices) if spec.choices else b""
    except Exception as error:  # an object may raise anything
        raise Mistake(("parameters",), f"a choice cannot be sent to workers ({error}).") from None


def _expanded(value: str) -> str:
    return VARIABLE.sub(lambda found: os.environ.get(found[1], found[0]), value)


def _digests(files: Iterable[Path], base: Path) -> tuple[Fingerprint, Watched]:
    watched = {file: digest_of(file) for file in sorted(files) if os.access(file, os.R_OK)}
    near = [file for file in watched if file.anchor == base.anchor]  # not on another drive
    return {f.relative_to(base, walk_up=True).as_posix(): watched[f] for f in near}, watched


def _own_path() -> list[str]:
    return [str(Path(place).absolute()) for place in sys.path]


def _from_name(objective: str, base: Path) -> tuple[Function, Fingerprint, Watched]:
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
        files = sources.module_files(module, search_path)
    code = sources.with_local_imports(files, search_path)
    parts, watched = _called(code, [], base)
    parts |= {"the function's name": name} | sources.by_name(code, search_path)
    return Function(search_path, code, name, file, module), parts, watched


def _from_callable(
    objective: Callable[..., Any], base: Path
) -> tuple[Function, Fingerprint, Watched]:
    if not callable(objective):
        raise CampaignError(f"The objective is {shown(objective)}, but must be a function.")
    search_path, anatomy = _own_path(), Anatomy(objective)
    code = sources.with_local_imports(anatomy.files, search_path)
    home = _home_of(objective, search_path)
    parts, watched = _called(code, scripts.named_in(anatomy.strings, anatomy.code, [base]), base)
    parts |= anatomy.fingerprint | sources.by_name(code, search_path)
    code |= sources.with_local_imports(home, search_path)
    pickled = _pickled(objective, anatomy.definitions, is_importable=bool(home))
    return Function(search_path, code, pickled=pickled), parts, watched


def _called(code: dict[str, bytes], named: list[Path], base: Path) -> tuple[Fingerprint, Watched]:
    """The programs that Python code runs. Unlike its modules, they are read anew each time."""
    modules = {Path(os.path.normpath(file)) for file in code}
    own = filter(sources.is_local, modules)
    return _digests(scripts.called_by([*own, *named], [], base) - modules, base)


def _home_of(objective: Callable[..., Any], search_path: list[str]) -> list[Path]:
    """The file from which another process would import a callable, if it could."""
    module = sys.modules.get(getattr(objective, "func", objective).__module__)
    files = sources.module_files(module.__name__, search_path) if module else []
    return [file for file in files if str(file) == getattr(module, "__file__", None)]


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        """cloudpickle evaluates annotations, which may name what only a type checker imports."""
        try:
            return super().reducer_override(thing)
        except NameError:
            if not inspect.isfunction(thing):
                raise
        annotate = thing.__annotate__
        thing.__annotations__ = {}
        try:
            return super().reducer_override(thing)
        finally:
            thing.__annotate__ = annotate


def _pickled(objective: Callable[..., Any], definitions: list[Any], is_importable: bool) -> bytes:
    """With the top-level definitions that go by value, since no import will bring them."""
    module = sys.modules.get(getattr(objective, "func", objective).__module__)
    by_value = module and not is_importable
    if by_value:
        cloudpickle.register_pickle_by_value(module)
    homeless = ["__main__", *([module.__name__] if module and by_value else [])]
    named = [
        each
        for each in definitions
        if each.__module__ in homeless
        and getattr(sys.modules[each.__module__], each.__name__, None) is each
    ]
    try:
        _Pickler(pickled := io.BytesIO()).dump((objective, named))
        return pickled.getvalue()
    except Exception as error:  # whatever it refers to may raise anything
        raise CampaignError(
            f"The objective cannot be sent to workers ({error}). Create such things inside it, "
            "or put it in a file and give objective='FILE:FUNCTION', which each worker imports."
        ) from None
    finally:
        if by_value:
            cloudpickle.unregister_pickle_by_value(module)


def _from_command(spec: Spec, base: Path) -> tuple[Command, Fingerprint, Watched]:
    templates = dict(_template(spec, base, index) for index in range(len(spec.templates)))
    extracted = {n: (r.file, r.pattern) for n, r in spec.results.items() if r.file or r.pattern}
    for name, (file, _) in extracted.items():
        if file and not _stays_inside(file):
            message = f"is {shown(file)}, but must lie in the trial's own folder. Give its name."
            raise Mistake(("results", name, "file"), message)
    in_trial_folder = [
        *(PARAMS_FILE, RESULT_FILE, *templates, *spec.artifacts),
        *(file for file, _ in extracted.values() if file),
    ]
    typed, needs = _arguments(spec)
    arguments, parts, watched = [], {}, {}
    for index, argument in enumerate(typed):
        path = None
        if not any(fnmatch(os.path.normpath(argument), name) for name in in_trial_folder):
            path = _users_path(argument, base, is_program=index == 0)
        is_output = index and scripts.is_output(argument, before=typed[index - 1])
        if path and path.is_file() and not is_output:
            parts[argument] = watched[path] = digest_of(path)
        arguments.append(str(path or argument))
    texts = [os.fsdecode(text[: scripts.LARGEST_SCRIPT]) for text, _ in templates.values()]
    called = scripts.called_by(filter(sources.is_local, watched), [" ".join(typed), *texts], base)
    known = {Path(os.path.normpath(base / each)) for each in [*map(str, watched), *spec.templates]}
    called_parts, called_files = _digests(called - known, base)
    parts |= called_parts | _command_line(spec, extracted)
    parts |= {name: fingerprint.digest(content) for name, (content, _) in templates.items()}
    if installed := not _is_path(arguments[0]) and shutil.which(arguments[0]):
        parts[arguments[0]] = digest_of(Path(installed))
    curves = {n: curve_file(n, spec) for n in extracted if spec.fit and n in spec.fit.curves}
    return Command(arguments, templates, needs, extracted, curves), parts, watched | called_files


def _arguments(spec: Spec) -> tuple[list[str], list[frozenset[str]]]:
    """Each argument, and the parameters without which it and its inner list are left out."""
    arguments: list[str] = []
    needs = []
    absent: dict[str, Any] = dict.fromkeys(spec.conditions)
    conditional = spec.as_given(absent).keys() | spec.conditions.keys()
    for index, entry in enumerate(spec.command):
        group = [entry] if isinstance(entry, str) else entry
        for argument in group:
            placeholders.check_names(argument, _names(spec), ("command", index))
        if isinstance(entry, str):
            placeholders.check_clear_when_inactive(entry, conditional, ("command", index))
        arguments += group
        needs += [placeholders.needed_by(*group).intersection(conditional)] * len(group)
    if HIDDEN in credentials_in(arguments):
        raise Mistake(
            ("command",),
            f"has a credential that was never recorded ({HIDDEN}). "
            "Run the campaign from its file, or give the command again.",
        )
    return arguments, needs


def _command_line(spec: Spec, extracted: dict[str, Any]) -> Fingerprint:
    public = with_credentials_hidden(spec.command, only_sure=True)
    name = "the command" if public == spec.command else "the command, credentials apart"
    return {name: fingerprint.digest(json.dumps([public, extracted]).encode())}


def _is_path(argument: str) -> bool:
    return "/" in argument or os.sep in argument


def _users_path(argument: str, base: Path, *, is_program: bool) -> Path | None:
    """What an argument names beside the campaign file, since the command runs elsewhere."""
    path = base / argument
    if _is_path(argument):
        is_fixed_program = is_program and not placeholders.PLACEHOLDER.search(argument)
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
    placeholders.check_names(os.fsdecode(content), _names(spec), location)
    copy = os.path.normpath(name) if _stays_inside(name) else path.name
    return copy, (content, path.stat().st_mode & 0o777)


def _stays_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _names(spec: Spec) -> list[str]:
    return [*spec.parameters, *spec.vectors, *spec.carried_names]
