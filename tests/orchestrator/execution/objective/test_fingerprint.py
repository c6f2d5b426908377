"""What counts as a change of the objective."""

import linecache
import shutil
import subprocess
import sys
from textwrap import dedent
from types import ModuleType

import pytest

from orchestrator.execution.objective.fingerprint import changed_parts
from orchestrator.execution.objective.fingerprint.callables import Anatomy
from orchestrator.execution.objective.job import make_job


def test_it_follows_local_imports_and_nothing_else(write, new_job):
    write("f.py", "import json, numpy\nfrom model import layers\ndef f(params):\n import late")
    write("model/__init__.py", "")
    write("model/layers.py", "from . import units\nfrom .sizes import WIDTH")
    for name in ("model/units.py", "model/sizes.py", "model/unused.py", "late.py", "other.py"):
        write(name, "")
    assert new_job(objective="f.py:f").fingerprint.keys() == {
        *("", "the function's name", "f.py", "late.py", "model/__init__.py"),
        *("model/layers.py", "model/units.py", "model/sizes.py"),
    }


def test_moving_the_project_changes_nothing(write, new_campaign, tmp_path):
    write("here/f.py", "import helper")
    write("here/helper.py", "")
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    for keys in ({"objective": "f.py:f"}, {"objective": "f:f"}, {"command": "sh f.py"}):
        spec = new_campaign(**keys).given
        here, there = (make_job(spec, tmp_path / n, tmp_path, None) for n in ("here", "there"))
        assert here.fingerprint == there.fingerprint
        assert "f.py" in here.fingerprint


def test_a_closure_is_its_code_and_what_it_uses(new_job):
    def shifted(shift):
        def helper(x):
            return x + shift

        return lambda params: helper(params["x"])

    one, same, other = (new_job(shifted(shift)).fingerprint for shift in (1, 1, 2))
    assert one == same != other
    assert one != new_job(lambda params: 0).fingerprint


def test_a_command_is_its_arguments_files_and_templates(write, new_job):
    fingerprints = []
    for script, template, flag in ("aaa", "aaa", "baa", "aba", "aab"):
        write("sim", script)
        write("in.txt", template)
        fingerprints.append(new_job(command=["./sim", flag], templates="in.txt").fingerprint)
    assert [each == fingerprints[0] for each in fingerprints[1:]] == [True, False, False, False]


NOTEBOOK = """
    import dataclasses, functools, numpy as np, pandas as pd
    LIST, DICT, SET = [1, [2]], {"a": {"b": 3}}, {"p", "q", "r", ("s", 1)}
    ARRAY, TABLE = np.arange(5000.0), pd.DataFrame({"a": [1.5], "b": ["text"]})
    MODEL = np.polynomial.Polynomial([0.5, 1])
    RNG, HISTORY, STEPS = np.random.default_rng(), [], [lambda x: x + 11]
    @dataclasses.dataclass
    class Settings:
        rate: float
        DEPTH = 12
        @property
        def twice(self): return 13 * self.rate
    SETTINGS = Settings(0.25)
    @functools.cache
    def cached(): return 14
    def f(params, *, shift=15):
        HISTORY.append(params)
        return LIST, DICT, SET, ARRAY, TABLE, MODEL, RNG, STEPS, SETTINGS, cached
"""


@pytest.fixture
def notebook(new_job, monkeypatch):
    def fingerprint(code):
        code = dedent(code)
        monkeypatch.setitem(linecache.cache, "<cell>", (0, None, code.splitlines(True), "<cell>"))
        monkeypatch.setitem(sys.modules, "__main__", main := ModuleType("__main__"))
        exec(compile(code, "<cell>", "exec"), vars(main))
        return Anatomy(main.f).fingerprint

    return fingerprint


@pytest.mark.parametrize(
    "edit",
    [
        *("[2]>[9]", '"b": 3>"b": 9', '"q">"z"', "1.5>9.5", "text>word", "0.5>0.9", "0.25>0.9"),
        *("11>99", "12>99", "13>99", "14>99", "15>99", "5000.0)>5000.0).clip(0, 4998)"),
    ],
)
def test_every_value_that_a_notebook_function_uses_counts(notebook, edit):
    assert notebook(NOTEBOOK) != notebook(NOTEBOOK.replace(*edit.split(">")))


def test_calling_it_by_hand_changes_nothing(notebook):
    assert notebook(NOTEBOOK) == notebook(NOTEBOOK + "    f({}), cached()")


def test_another_process_finds_the_same(write):
    anatomy = "from orchestrator.execution.objective.fingerprint.callables import Anatomy"
    script = write("a.py", f"{NOTEBOOK}    {anatomy}; print(Anatomy(f).fingerprint)")
    first, second = (subprocess.check_output([sys.executable, script]) for _ in range(2))
    assert first == second


def test_variables_count_and_credentials_leave_nothing(new_job, monkeypatch):
    def fingerprint(scale, password):
        monkeypatch.setenv("FROM_OUTSIDE", scale)
        env = {"SCALE": "${FROM_OUTSIDE}", "DB": f"db://u:{password}@h", "PASSWORD": password}
        return new_job(command=["echo", f"--password={password}"], env=env).fingerprint

    assert fingerprint("1", "first") == fingerprint("1", "second")
    assert changed_parts(fingerprint("1", "first"), fingerprint("1000", "first")) == ["env.SCALE"]


def test_what_a_script_calls_counts_and_what_it_writes_does_not(write, new_job):
    write(
        "run.sh",
        """
        #!/bin/sh
        # unlike old.py
        HERE=$(dirname "$0")
        echo call >> "$HERE/calls.txt"; sed s/a/b/ "$HERE/case.yaml" > "$HERE/filled.yaml"
        cc -o $HERE/built $HERE/main.c
        python "$HERE/sim.py" "$HERE/filled.yaml" "$HERE/a.yaml" $HERE/results.csv
        cd "$HERE/tools" && ./mesh && python -m post
        """,
    )
    write("sim.py", "'See old.py'\nimport helper\nrun(['sh', 'my step.sh'], 'best.yaml')")
    write("a.yaml", "minimize: y")
    used = ["case.yaml", "main.c", "helper.py", "my step.sh", "tools/mesh", "post.py"]
    others = ["old.py", "calls.txt", "filled.yaml", "built", "results.csv", "best.yaml", "run.log"]
    for name in (*used, *others):
        write(name, "#!/bin/sh" if name in ("tools/mesh", "built") else "")
    job = new_job(command=["./run.sh", "run.log", "--output", "results.csv"])
    assert job.fingerprint.keys() == {"", "the command", "./run.sh", "sim.py", *used}


def test_a_program_that_a_function_runs_counts(write, new_job, evaluator):
    write("sim.sh", "echo 1")
    write("f.py", "import subprocess\ndef f(params):\n subprocess.run('./sim.sh')")
    job = new_job(objective="f.py:f")
    write("sim.sh", "echo 22")
    assert changed_parts(job.fingerprint, new_job(objective="f.py:f").fingerprint) == ["sim.sh"]
    assert "edited during the run" in evaluator(job).load().error


def test_the_first_releases_fingerprints_still_match_and_still_tell(write, new_job):
    write("run.sh", "python sim.py")
    write("sim.py", "")
    scale, table = 2, [1]

    def objective(params, shift=3):
        return scale * table[0] + shift

    command = {"the command": "e550c2d320f02750", "./run.sh": "91f61e82e8a4bb79"}
    assert not changed_parts(command, new_job(command="./run.sh", env={"A": "1"}).fingerprint)
    assert changed_parts(command, new_job(command="./run.sh -v").fingerprint) == ["the command"]
    assert not changed_parts({"the function": "8143493b58cee87e"}, new_job(objective).fingerprint)


def test_a_program_that_a_function_makes_does_not(write, new_job):
    code = """
        SCRIPT = Path("job.sh")
        def f(params):
            SCRIPT.write_text(str(params))
            with open("input.m", "w") as file:
                file.write(str(params))
            run(["cc", "-o", "sim", source])
            run("./sim; sh job.sh; octave input.m; sh post.sh")
    """
    write("f.py", code)
    for name in ("job.sh", "input.m", "sim", "post.sh"):
        write(name, "#!/bin/sh")
    assert [path.name for path in new_job(objective="f.py:f").watched] == ["post.sh"]


def test_a_value_kept_on_the_function_counts():
    def loss(params):
        return params["x"] * loss.scale

    loss.scale = 1
    before = Anatomy(loss).fingerprint
    loss.scale = 2
    assert Anatomy(loss).fingerprint != before
