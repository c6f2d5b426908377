"""The mirror's process, as campaigns and commands use it."""

import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from mlflow import MlflowClient

from orchestrator import Campaign, RunError
from orchestrator.tracking import mirror
from tests.orchestrator.tracking.support import (
    Shown,
    assert_mirrored,
    mirror_processes,
    tell_some,
    wait_until,
)

LAB = "parameters: {x: {min: 0, max: 1}}\nminimize: y\nstrategy: random\n"


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A busy machine must not change what is said, and no process may stay behind."""
    monkeypatch.setattr(mirror, "BRIEF_WAIT_SECONDS", 120)
    yield
    wait_until(lambda: not mirror_processes())


def notice(campaign):
    board = mirror.Feed(campaign.store, campaign.folder, campaign.mirror.destination()).noticeboard
    return board.read() or mirror.Progress()


def wait_for_mirror(campaign):
    wait_until(lambda: notice(campaign).record == campaign.store.state.last_record)


def test_where_a_campaign_is_mirrored(tmp_path, monkeypatch):
    def destination(settings=""):
        (tmp_path / "svm.yaml").write_text(LAB + settings)
        return Campaign.load(tmp_path / "svm.yaml", look=True).mirror.destination()

    assert (destination().database, destination().experiment) == (tmp_path / "mlflow.db", "svm")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:9")
    assert destination().uri == "http://127.0.0.1:9"
    assert destination("tracking: sqlite:///runs/a.db").database == tmp_path / "runs/a.db"
    assert destination("tracking: {experiment: ours}").experiment == "ours"
    assert destination("tracking: false") is None


def test_looking_follows_the_files_tracking_or_else_the_last_used(tmp_path):
    file = tmp_path / "svm.yaml"
    file.write_text(LAB)
    Campaign.load(file, set=["tracking=http://127.0.0.1:9"]).close()
    with Campaign.load(file, look=True) as campaign:
        assert campaign.mirror.destination().uri == "http://127.0.0.1:9"
        file.write_text(LAB + "tracking: http://ada:word@127.0.0.1:9")
        assert campaign.mirror.destination().uri == "http://ada:word@127.0.0.1:9"


def test_a_script_that_never_closes_is_mirrored_without_importing_mlflow(tmp_path, new_database):
    folder = tmp_path / "50%25 of it?" / "script"
    folder.parent.mkdir()
    new_database(folder.parent)
    script = """if True:
        import sys
        from orchestrator import Campaign
        campaign = Campaign(sys.argv[1], parameters={"x": {"min": 0, "max": 1}}, minimize="y")
        for trial in campaign.ask(3):
            campaign.tell(trial.id, 1.5)
        assert "mlflow" not in sys.modules
    """
    ended = subprocess.run([sys.executable, "-c", script, folder], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
    with Campaign(folder) as campaign:
        wait_for_mirror(campaign)
        assert_mirrored(campaign.mirror.destination().uri, campaign)
    assert list(tmp_path.iterdir()) == [folder.parent]


def test_one_process_follows_two_writers_and_rebuilds_a_deleted_database(
    new_campaign, new_database, tmp_path
):
    new_database(tmp_path)
    campaign, second = (new_campaign("lab", tracking={"tags": {"team": "blue"}}) for _ in range(2))
    tell_some(campaign, 2)
    wait_for_mirror(campaign)
    (tmp_path / "mlflow.db").unlink()
    tell_some(second, 2)
    assert len(mirror_processes()) == 1
    second.close()
    shown = assert_mirrored(f"sqlite:///{tmp_path}/mlflow.db", campaign)
    assert shown.parent.data.tags["team"] == shown.trials[4].data.tags["team"] == "blue"
    campaign.close()
    assert not mirror_processes()


def test_namesakes_share_a_new_database_but_no_runs(database, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for place in ("a", "b"):
        Path(place).mkdir()
        Path(place, "svm.yaml").write_text(f"{LAB}tracking: {database}")
    with Campaign.load("a/svm.yaml") as first, Campaign.load("b/svm.yaml") as second:
        tell_some(first, 2)
        tell_some(second, 3)
    with Campaign.load("a/svm.yaml", fresh=True) as third:
        tell_some(third, 1)
    assert [len(Shown(database, each).trials) for each in (first, second, third)] == [2, 3, 1]


def test_a_deleted_folder_stays_deleted(new_campaign, tmp_path, monkeypatch):
    monkeypatch.setattr(mirror, "BRIEF_WAIT_SECONDS", 0)
    campaign = new_campaign("inner/lab", tracking=True)
    tell_some(campaign, 1)
    wait_until(
        mirror.Feed(
            campaign.store, campaign.folder, campaign.mirror.destination()
        ).noticeboard.is_attended
    )
    campaign.close()
    shutil.rmtree(tmp_path / "inner")
    wait_until(lambda: not mirror_processes())
    assert not list(tmp_path.iterdir())


def test_an_outage_is_told_once_and_made_up(new_campaign, unreliable, server, monkeypatch, caplog):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    monkeypatch.setattr(mirror, "CHECK_SECONDS", 0)
    campaign = new_campaign(tracking=unreliable.uri)
    for fault, words in (("error", "server errors"), ("stall", "does not answer")):
        unreliable.fault = lambda path, fault=fault: fault
        tell_some(campaign, 2)
        wait_until(lambda words=words: words in (notice(campaign).problem or ""))
    creations = count()

    def is_unlucky(path):
        return path.endswith("runs/create") and next(creations) in (0, 3)

    unreliable.fault = lambda path: "lose the reply" if is_unlucky(path) else None
    tell_some(campaign, 2)
    wait_for_mirror(campaign)
    assert_mirrored(server, campaign)
    campaign.close()
    [warning] = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert "server errors" in warning and "orchestrator sync" in warning


def test_sync_makes_a_mirror_at_work_look_again(new_campaign, unreliable, server):
    campaign = new_campaign(tracking=unreliable.uri)
    unreliable.fault = lambda path: "error"
    tell_some(campaign, 2)
    wait_until(lambda: notice(campaign).problem)
    unreliable.fault = lambda path: None
    campaign.sync()
    shown = assert_mirrored(server, campaign)
    shown.client.delete_run(shown.ids[2])
    campaign.sync()
    assert_mirrored(server, campaign)
    campaign.close()


def test_kills_in_the_middle_of_a_run_leave_no_duplicate(new_campaign, unreliable, server):
    campaign = new_campaign(tracking=unreliable.uri)
    for step in ("runs/create", "runs/log-batch"):
        seen = []

        def withhold_the_second(path, step=step, seen=seen):
            seen += [path] * path.endswith(step)
            return "withhold the reply" if len(seen) == 2 else None

        unreliable.fault = withhold_the_second
        tell_some(campaign, 2)
        wait_until(lambda seen=seen: campaign.mirror.nudge() or len(seen) >= 2)
        [process] = mirror_processes()
        process.kill()
        wait_until(lambda: not mirror_processes())
    unreliable.fault = lambda path: None
    campaign.close()
    assert_mirrored(server, campaign)


def test_credentials_are_used_and_never_shown(command, unreliable, server, caplog):
    uri = f"http://ada:s3cr%40t@{unreliable.address}"
    Path("lab.yaml").write_text(f"{LAB}tracking: {uri}\nenv: {{KEY: s3cr-env}}")
    unreliable.login = "ada:another"
    with Campaign.load("lab.yaml") as campaign:
        tell_some(campaign, 2)
        said = [word for process in mirror_processes() for word in process.cmdline()]
    said += [caplog.text, command("sync", "lab.yaml", status=1).output]
    assert "not authorised" in said[-1] and unreliable.address in said[-1]
    unreliable.login = "ada:s3cr@t"
    synced = command("sync", "lab.yaml")
    assert synced.stdout.startswith(f"{unreliable.uri}/#/experiments/")
    shown = Shown(server, campaign)
    assert len(shown.trials) == 2
    said += [synced.output, repr(shown.parent), repr(shown.trials)]
    said += [str(f.read_bytes()) for f in campaign.folder.rglob("*") if f.is_file()]
    assert "s3cr" not in "".join(said)


def test_a_campaign_is_replayed_anywhere(command, server):
    Path("lab.yaml").write_text(LAB + "tracking: false")
    assert "no campaign yet" in command("sync", "lab.yaml", status=2).output
    assert not Path("lab.campaign").exists()
    with Campaign.load("lab.yaml") as campaign:
        tell_some(campaign, 3)
        assert "--uri" in command("sync", "lab.yaml", status=2).output
        assert (
            "3 trials" in command("sync", "lab.yaml", "--uri", server, "--experiment", "x").output
        )
        shown = assert_mirrored(server, campaign)
    experiment = shown.parent.info.experiment_id
    assert list(shown.files(shown.parent)) == ["report.html"]
    assert MlflowClient(server).get_experiment(experiment).name == "x"
    assert not Path("mlflow.db").exists()


@pytest.mark.parametrize(
    ("uri", "words"),
    [("./mlruns", "sqlite:///mlflow.db"), ("nonsense://ada:s3cret@host/x", "cannot be written")],
)
def test_an_unusable_uri_is_explained(new_campaign, uri, words):
    with pytest.raises(RunError, match=words) as refusal:
        new_campaign().sync(uri)
    assert "s3cret" not in str(refusal.value)
