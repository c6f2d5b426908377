"""What travels to a machine that lacks the user's files, and what never does."""

import shutil

import pytest

from orchestrator import CampaignError
from orchestrator.execution.objective import bundle
from orchestrator.execution.objective.job import make_job
from orchestrator.execution.objective.messages import Task

OBJECTIVE = "def f(params):\n    return 0\n"
PRIVATE_KEY = "-----BEGIN OPENSSH PRIVATE" + " KEY-----"


@pytest.fixture
def sent(new_job, write, tmp_path, tmp_path_factory):
    """The files that arrive, and the names of those that are kept back."""
    write("f.py", OBJECTIVE)

    def send(passwords=(), **keys):
        job, root = new_job(objective="f.py:f", **keys), tmp_path_factory.mktemp("root")
        packed = bundle.pack(job, passwords)
        bundle.unpack(packed.archive, root)
        base = bundle.relocated(job, root, root).base
        return {str(p.relative_to(base)) for p in base.rglob("*") if p.is_file()}, packed.withheld

    return send


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", "A=1"),
        ("deep/down/.env.production", "A=1"),
        ("prod.env", "A=1"),
        ("Credentials.json", "{}"),
        ("secrets.toml", ""),
        ("deploy_key", PRIVATE_KEY),
        ("notes.txt", "the licence is planted-password"),
    ],
)
def test_a_secret_is_kept_back_and_named(sent, write, name, text):
    write(name, text)
    assert sent(["planted-password"]) == ({"f.py"}, [name])


def test_a_link_does_not_disguise_a_secret(sent, write, tmp_path):
    (tmp_path / "settings").symlink_to(write(".env", "A=1"))
    assert sent() == ({"f.py"}, [".env", "settings"])


def test_data_travels_and_clutter_does_not(sent, write, tmp_path):
    data = {"data/x.csv", "crash.key", "solver.yaml"}
    for name in (*data, ".git/config", "env/pyvenv.cfg", "old.campaign/journal.db", "mlflow.db"):
        write(name, "parameters: 1")
    write(".gitignore", "data")
    write("other.yaml.bak", "parameters: {}\nminimize: y\nenv: {A: typed}\n")
    (tmp_path / "data/circle").symlink_to(tmp_path)
    (tmp_path / "dangling").symlink_to("nowhere")
    assert sent() == ({"f.py", *data}, [])


def test_files_narrows_it_down_but_never_lets_a_secret_go(sent, write):
    for name in ("a.csv", "b.bin", ".env"):
        write(name, "1")
    assert sent(files=["*.csv", ".env"]) == ({"f.py", "a.csv"}, [".env"])
    with pytest.raises(CampaignError, match=r"'\*.cvs' must match something"):
        sent(files="*.cvs")


def test_too_much_is_refused_naming_the_largest_file(sent, write):
    with write("huge.bin", "").open("wb") as file:
        file.truncate(bundle.MOST_BYTES + 1)
    with pytest.raises(CampaignError, match=r"past the limit.*huge.bin.*`files`"):
        sent()
    assert sent(files=[]) == ({"f.py"}, [])


@pytest.mark.parametrize("keys", [{"command": "cat .env"}, {"command": "ls", "templates": ".env"}])
def test_a_secret_that_the_command_needs_is_an_error(new_job, write, keys):
    write(".env", "A=1")
    with pytest.raises(CampaignError, match=r"needs .*\.env, which holds a secret"):
        bundle.pack(new_job(**keys), [])


@pytest.mark.parametrize(
    "keys",
    [
        {"command": ["../bin/solve", "data/x.json"]},
        {"objective": "../bin/solve.py:f"},
    ],
)
def test_an_objective_runs_from_the_copy_alone(new_campaign, evaluator, write, tmp_path, keys):
    write("mine/bin/solve", '#!/bin/sh\ncat "$1"')
    write("mine/bin/solve.py", "from helper import read\nf = lambda params: read()")
    write("mine/bin/helper.py", "read = lambda: eval(open('empty/../data/x.json').read())")
    base = write("mine/study/data/x.json", '{"y": 7}').parents[1]
    (base / "empty").mkdir()
    job = make_job(new_campaign(**keys).given, base, tmp_path / "unused", None)
    for hop in ("head", "node"):  # a submitted campaign travels twice
        bundle.unpack(bundle.pack(job, []).archive, tmp_path / hop)
        job = bundle.relocated(job, tmp_path / hop, tmp_path / "output")
    for earlier in ("mine", "head"):
        shutil.rmtree(tmp_path / earlier)
    ending = evaluator(job).start(Task(1, 0, {"x": 0}))
    assert (ending.error, ending.answer) == (None, {"y": 7})
