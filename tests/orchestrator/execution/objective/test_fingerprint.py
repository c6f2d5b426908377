"""What counts as a change of the objective."""

import shutil

from orchestrator.execution.objective.job import make_job


def test_it_follows_local_imports_and_nothing_else(write, new_job):
    write("f.py", "import json, numpy\nfrom model import layers\ndef f(params):\n import late")
    write("model/__init__.py", "")
    write("model/layers.py", "from . import units\nfrom .sizes import WIDTH")
    for name in ("model/units.py", "model/sizes.py", "model/unused.py", "late.py", "other.py"):
        write(name, "")
    assert new_job(objective="f.py:f").fingerprint.keys() == {
        *("the function's name", "f.py", "late.py", "model/__init__.py"),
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
