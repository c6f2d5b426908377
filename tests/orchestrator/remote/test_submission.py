"""The two journals of a submitted campaign. The head's code is real; only Ray is left out."""

import io
import json
import logging
import os
import pickle
import shutil
import sys
from contextlib import chdir, redirect_stdout
from functools import partial
from pathlib import Path
from unittest.mock import patch
from zipfile import ZipFile

import pytest

from orchestrator import Campaign, CampaignError
from orchestrator.execution import driver
from orchestrator.journal import folder
from orchestrator.remote import head, jobs_api, messages, submission

CAMPAIGN = """
objective: f.py:f
parameters: {x: {min: 0, max: 1}}
minimize: y
strategy: random
budget: 50
tracking: false
"""
SUBMIT = ("submit", "c.yaml", "--address", "head")
TOKEN = "cluster" * 4
log = logging.getLogger("orchestrator")


class Head(jobs_api.Jobs):
    """Answers at once in this process, and runs trials when the test says so."""

    def __init__(self, root):
        super().__init__("http://head:8265")
        self.root, self.jobs, self.uploaded, self.is_down = root, {}, b"", False
        self.environment = {
            "ORCHESTRATOR_HOME": str(root),
            "RAY_AUTH_TOKEN": TOKEN,
        }

    @property
    def folder(self):
        [only] = (each for each in self.root.iterdir() if each.is_dir())
        return only

    def start(self, job, arguments, upload=None):
        self.state(job)
        if upload:
            ZipFile(io.BytesIO(upload)).extractall(self.root)
            self.uploaded += (self.root / "payload").read_bytes()
        config = {head.JOB_CONFIG: '{"runtime_env": {"working_dir": ""}}'}
        state = self.jobs[job] = {"status": "RUNNING" if upload else "SUCCEEDED"}
        with (
            chdir(self.root),
            patch.dict(os.environ, self.environment | config, clear=True),
            patch.object(driver, "run", self._begin),
            patch.object(head, "_announce_start", lambda *arguments: None),
            patch.object(log, "handlers", []),
            redirect_stdout(io.StringIO()) as output,
        ):
            try:
                head.answer(arguments[1])
            except CampaignError as error:
                state |= {"status": "FAILED", "message": str(error), "driver_exit_code": 2}
        state["output"] = output.getvalue()

    def _begin(self, store, job, mirror, **options):
        self.job, self.tracking = job, mirror.destination()
        self.lock = folder.coordinator_lock(job.folder)
        self.lock.acquire()
        log.warning("something to know")
        messages.send(messages.Started(has_worker=True))

    def work(self, trials):
        with Campaign(self.folder) as campaign:
            for trial in campaign.ask(trials):
                campaign.tell(trial.id, trial.params["x"])
                (self.folder / "logs").mkdir(exist_ok=True)
                (self.folder / f"logs/{trial.id}.log").write_text(f"I am {trial.id}\n")

    def stop(self, job=None):
        self.lock.release()
        for state in self.jobs.values():
            state["status"] = "SUCCEEDED"

    def state(self, job):
        if self.is_down:
            raise CampaignError("Cannot reach the cluster.")
        return (state := self.jobs.get(job)) and jobs_api.State(**state)

    def output(self, job):
        return self.jobs[job]["output"]

    def forget(self, job):
        del self.jobs[job]


@pytest.fixture
def cluster(write, tmp_path_factory, monkeypatch):
    write("f.py", "f = lambda params: params['x']")
    write("c.yaml", CAMPAIGN)
    stand_in = Head(tmp_path_factory.mktemp("head"))
    monkeypatch.setenv("RAY_AUTH_TOKEN", stand_in.environment["RAY_AUTH_TOKEN"])
    monkeypatch.setattr(submission, "Jobs", lambda address: stand_in)
    return stand_in


def records(place):
    with Campaign.load(place, offline=True) as campaign:
        return list(campaign.store.journal.read())


def add_here(value=0.5):
    with Campaign.load("c.yaml") as campaign:
        campaign.add({"x": value}, value)
        return campaign.store.state.id


def test_history_goes_along_and_results_come_home(cluster, command, monkeypatch):
    monkeypatch.setattr(head, "ROWS_AT_ONCE", 3)
    monkeypatch.setattr(head, "BYTES_AT_ONCE", 1500)
    campaign_id = add_here()
    assert "On the head: something to know" in command(*SUBMIT).stderr
    assert cluster.folder.name == campaign_id
    cluster.work(4)
    looked = command("status", "c.yaml")
    assert "running on http://head:8265" in looked.stdout
    assert "5 completed" in looked.stdout
    assert not looked.stderr
    assert command("logs", "c.yaml").stdout.count("I am") == 4
    cluster.stop()
    add_here(0.25)
    command("submit", "c.yaml", "--budget", 60)
    assert records("c.campaign") == records(cluster.folder)


@pytest.mark.parametrize(
    "words",
    [["run"], ["ask"], ["submit"], ["submit", "--fresh"], ["withdraw", "--trial", 1]],
    ids=str,
)
def test_nothing_is_written_here_while_it_is_away(cluster, command, words):
    add_here()
    command(*SUBMIT)
    refusal = command(words[0], "c.yaml", *words[1:], status=2 if "--fresh" in words else 1)
    assert "orchestrator stop" in refusal.stderr
    assert records("c.campaign") == records(cluster.folder)


@pytest.mark.parametrize("damage", ["is missing", "has only 2 of the"])
def test_a_head_that_has_lost_records_is_reported(cluster, command, damage):
    command(*SUBMIT)
    journal = cluster.folder / "journal.db"
    earlier = journal.read_bytes()
    cluster.work(3)
    command("status", "c.yaml")
    cluster.stop()
    shutil.rmtree(cluster.folder) if damage == "is missing" else journal.write_bytes(earlier)
    assert damage in command("submit", "c.yaml", status=1).stderr
    looked = command("trials", "c.yaml", "--json")
    assert damage in looked.stderr
    assert len(json.loads(looked.stdout)) == 3
    command("fetch", "c.yaml", "--abandon")
    command("submit", "c.yaml")
    assert records(cluster.folder) == records("c.campaign")


def test_a_head_wiped_after_the_results_came_home_is_restored_and_said_to_be(cluster, command):
    command(*SUBMIT)
    cluster.work(3)
    cluster.stop()
    command("fetch", "c.yaml")
    shutil.rmtree(cluster.folder)
    assert "is missing" in command("submit", "c.yaml").stderr
    assert records(cluster.folder) == records("c.campaign")


def test_two_journals_that_have_both_been_written_are_left_alone(cluster, command):
    command(*SUBMIT)
    cluster.is_down = True
    assert "as it was last seen" in command("status", "c.yaml").stderr
    command("fetch", "c.yaml", "--abandon")
    add_here()
    cluster.work(2)
    cluster.stop()
    cluster.is_down, before = False, (records("c.campaign"), records(cluster.folder))
    for word in ("submit", "fetch"):
        assert "have each been written" in command(word, "c.yaml", status=1).stderr
    assert (records("c.campaign"), records(cluster.folder)) == before


def test_a_stale_copy_catches_up_before_it_is_submitted(cluster, command):
    add_here()
    shutil.copytree("c.campaign", "copy")
    command(*SUBMIT)
    cluster.work(2)
    assert "already running" in command(*SUBMIT, "--dir", "copy", status=1).stderr
    cluster.stop()
    command(*SUBMIT, "--dir", "copy")
    assert records("copy") == records(cluster.folder)


def test_a_head_that_came_back_at_another_address_continues(cluster, command):
    command(*SUBMIT)
    cluster.work(2)
    cluster.stop()
    cluster.jobs.clear()
    command("submit", "c.yaml", "--address", "moved", "--budget", 70)
    state = json.loads(command("status", "c.yaml", "--json").stdout)
    assert (state["cluster"], state["spent"]) == ("http://moved:8265", 2)
    assert state["budget"] == {"trials": 70}


def test_fetch_brings_files_but_overwrites_none_that_was_made_here_since(cluster, command, write):
    command(*SUBMIT)
    (cluster.folder / "trials/1").mkdir(parents=True)
    for name in ("a", "b"):
        (cluster.folder / "trials/1" / name).write_text("cut short")
    cluster.stop()
    command("status", "c.yaml")
    rerun = write("c.campaign/trials/1/a", "finished")
    os.utime(rerun, (0, rerun.stat().st_mtime + 5))
    command("fetch", "c.yaml")
    assert [rerun.read_text(), rerun.with_name("b").read_text()] == ["finished", "cut short"]


def test_a_stop_before_the_run_has_begun_ends_the_job(cluster, command):
    command(*SUBMIT)
    command("stop", "c.yaml")
    assert not json.loads(command("status", "c.yaml", "--json").stdout)["running"]


def test_no_secret_is_uploaded_and_the_head_supplies_its_own(cluster, command, write, monkeypatch):
    monkeypatch.setenv("LICENCE", "planted-1")
    write(".env", "A=planted-2")
    write("launch.py", "key = 'planted-3'")
    settings = """tracking: http://me:planted-4@127.0.0.1:1
env: {LICENCE: '${LICENCE}', API_KEY: planted-3, MODE: planted-5}"""
    write("c.yaml", CAMPAIGN.replace("tracking: false", settings))
    cluster.environment["LICENCE"] = "the head's"
    refused = command(*SUBMIT, status=2)
    assert "env.API_KEY needs the variable API_KEY" in refused.stderr
    assert not folder.away_at(Path("c.campaign"))
    cluster.environment["API_KEY"] = "also the head's"
    said = refused.output + command(*SUBMIT).output
    wanted = {"LICENCE": "the head's", "API_KEY": "also the head's", "MODE": "planted-5"}
    assert wanted.items() <= cluster.job.env.items()
    assert cluster.tracking.uri == "http://127.0.0.1:1"
    files = [*cluster.root.rglob("*"), *Path("c.campaign").rglob("*")]
    kept = b"".join(each.read_bytes() for each in files if each.is_file())
    assert b"lambda params" in cluster.uploaded
    sent = messages.unseal(pickle.loads((cluster.root / "payload").read_bytes()).sealed)
    assert b"planted" not in sent.replace(b"planted-5", b"")
    for secret in (b"planted", TOKEN.encode()):
        assert secret not in cluster.uploaded + kept + said.encode()


def test_a_callable_and_a_strategy_of_ones_own_are_sent(cluster, write):
    write("own.py", "from strategies import registry\nMine = registry.find('random')")
    with Campaign.load("c.yaml", files=[], strategy="own.py:Mine") as campaign:
        assert campaign.submit("head", lambda params: 1).folder == str(cluster.folder)
    assert cluster.job.program.pickled
    assert (cluster.job.base / "own.py").is_relative_to(cluster.folder)
    assert (cluster.job.base / "own.py").exists()


def test_another_python_is_refused_before_anything_is_sent(cluster, command, monkeypatch):
    monkeypatch.setattr(submission, "Request", partial(messages.Request, python="3.99"))
    refusal = command(*SUBMIT, status=2).stderr
    assert "Python 3.99" in refusal and "Python {}.{}".format(*sys.version_info) in refusal
    assert not cluster.uploaded
    add_here()


def test_the_heads_own_command_is_not_in_the_help(command):
    assert "on-head" not in command("--help").stdout


def test_the_head_keeps_its_own_name_for_a_forwarded_server(cluster, command, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:1")
    cluster.environment["MLFLOW_TRACKING_URI"] = "http://127.0.0.1:2"
    command(*SUBMIT, "--set", "tracking=true")
    assert cluster.tracking.uri == "http://127.0.0.1:2"


def test_a_spent_budget_is_not_submitted(cluster, command):
    with Campaign.load("c.yaml") as campaign:
        campaign.tell(campaign.ask()[0].id, 1)
    assert "Nothing to run" in command(*SUBMIT, "--budget", 1).stderr
    assert not cluster.uploaded


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("head", "http://head:8265"),
        ("head:80", "http://head:80"),
        ("https://head/ray/", "https://head/ray"),
    ],
)
def test_an_address_as_people_type_it(typed, meant):
    assert jobs_api.web_address(typed) == meant


@pytest.mark.parametrize(
    "typed", ["ray://head:10001", "head:port", "http://", "http://u:planted@h"]
)
def test_a_wrong_address_is_refused_without_repeating_a_password(typed):
    with pytest.raises(CampaignError, match="address") as refusal:
        jobs_api.web_address(typed)
    assert "planted" not in str(refusal.value)
