import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from orchestrator import Campaign, RunError
from orchestrator.journal.storage import FORMAT_VERSION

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


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_journal_of_every_format_opens_whole_and_continues(tmp_path, version):
    with closing(sqlite3.connect(tmp_path / "journal.db")) as database:
        database.executescript((FIXTURES / f"format-{version}.sql").read_text(encoding="utf-8"))
    expected = json.loads((FIXTURES / f"format-{version}.json").read_text(encoding="utf-8"))
    with Campaign(tmp_path) as campaign:
        assert [trial.to_json() for trial in campaign.trials] == expected
        assert campaign.ask()[0].id == len(expected) + 1
