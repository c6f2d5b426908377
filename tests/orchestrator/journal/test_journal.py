import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from orchestrator import Campaign, RunError
from orchestrator.journal.folder import coordinator_lock
from orchestrator.journal.formats import FORMAT_VERSION
from orchestrator.journal.storage import Journal

FIXTURES = Path(__file__).with_name("formats")
WRITER = """
import sys
from orchestrator import Campaign
with Campaign(sys.argv[1]) as campaign:
    for _ in range(int(sys.argv[2])):
        print(campaign.tell(campaign.ask()[0].id, 1.0).id, flush=True)
"""


def start_writer(folder, trials):
    arguments = [sys.executable, "-c", WRITER, folder, str(trials)]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True)


def test_writers_share_a_journal_and_a_kill_loses_nothing_acknowledged(new_campaign):
    campaign = new_campaign()
    doomed, *others = [start_writer(campaign.folder, trials) for trials in (10**6, 25, 25)]
    acknowledged = [doomed.stdout.readline() for _ in range(40)]
    doomed.kill()
    for writer in (doomed, *others):
        with writer:
            acknowledged += writer.stdout.readlines()
    assert [writer.returncode for writer in others] == [0, 0]
    completed = {trial.id for trial in campaign.trials if trial.state == "completed"}
    assert len(set(acknowledged)) == len(acknowledged) >= 90
    assert set(map(int, acknowledged)) <= completed
    assert len({trial.params["x"] for trial in campaign.trials}) == len(campaign.trials)


def test_a_transaction_that_fails_leaves_no_trace(new_campaign):
    campaign = new_campaign()
    campaign.ask(2)
    with pytest.raises(KeyboardInterrupt), campaign.store.transaction():
        campaign.tell(1, 0.5)
        raise KeyboardInterrupt
    assert campaign.best is None
    assert campaign.tell(1, 0.7).results == {"y": 0.7}


def test_a_full_disk_is_a_clear_error_and_the_campaign_goes_on(new_campaign):
    campaign = new_campaign()
    campaign.ask()
    database = campaign.store.journal._database
    database.execute("PRAGMA max_page_count = 1")
    with pytest.raises(RunError, match="disk is full"):
        campaign.tell(1, {"y": 1, "log": "x" * 9_000})
    database.execute("PRAGMA max_page_count = 1000")
    assert campaign.tell(1, 2).results == {"y": 2}


def test_between_commands_the_journal_is_one_file(new_campaign):
    campaign = new_campaign()
    campaign.ask()
    campaign.close()
    assert [path.name for path in campaign.folder.iterdir()] == ["journal.db"]


def test_a_newer_or_damaged_journal_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.db")) as database:
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    with pytest.raises(RunError, match="Upgrade"):
        Campaign(tmp_path)
    (tmp_path / "journal.db").write_text("not a database, " * 100)
    with pytest.raises(RunError, match="damaged"):
        Campaign(tmp_path)


def restore(version, folder):
    """Put a format's fixture in a folder, and return its trials."""
    with closing(sqlite3.connect(folder / "journal.db")) as database:
        database.executescript((FIXTURES / f"format-{version}.sql").read_text(encoding="utf-8"))
    return json.loads((FIXTURES / f"format-{version}.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_journal_of_every_format_opens_whole_and_continues(tmp_path, version):
    expected = restore(version, tmp_path)
    with Campaign(tmp_path) as campaign:
        assert [trial.to_json() for trial in campaign.trials] == expected
        assert campaign.ask()[0].id == len(expected) + 1


def test_a_migration_outlasts_a_kill_and_a_race_and_keeps_the_old_file(tmp_path):
    expected, old = restore(1, tmp_path), (tmp_path / "journal.db").read_bytes()
    dying = "import os; from orchestrator.journal import formats, storage; import pathlib\n"
    dying += "formats.put_summary = lambda *_: os._exit(9); formats.blank = bytes\n"
    dying += "storage.Journal(pathlib.Path())"
    assert subprocess.run([sys.executable, "-c", dying], cwd=tmp_path).returncode == 9
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: Journal(tmp_path).close(), range(4)))
    assert (tmp_path / "journal.db.format-1").read_bytes() == old
    with Campaign(tmp_path) as campaign:
        assert [trial.to_json() for trial in campaign.trials] == expected


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_read_only_journal_can_be_read_and_refuses_writes(tmp_path, monkeypatch, version):
    expected, before = restore(version, tmp_path), (tmp_path / "journal.db").read_bytes()
    connect = sqlite3.connect  # permissions would not hold the superuser back

    def read_only(path, **options):
        return connect(f"file:{path}{'?mode=ro' * isinstance(path, Path)}", uri=True, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    with Campaign(tmp_path) as campaign:
        assert [trial.to_json() for trial in campaign.trials] == expected
        with pytest.raises(RunError, match="read-only"):
            campaign.ask()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_journal_that_the_earlier_release_is_running_is_not_migrated(tmp_path):
    expected, before = restore(1, tmp_path), (tmp_path / "journal.db").read_bytes()
    with coordinator_lock(tmp_path), Campaign(tmp_path) as campaign:
        assert len(campaign.trials) == len(expected)
    assert (tmp_path / "journal.db").read_bytes() == before
