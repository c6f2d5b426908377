import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from orchestrator import Campaign, RunError
from orchestrator.journal import storage

JOURNAL = Path("a.campaign/journal.db")
TRIALS = 60


@pytest.fixture
def file(write):
    """Trial n is record 2n + 2, and its result, n + 0.125, is record 2n + 3."""
    settings = "parameters: {x: {min: 0, max: 1}}\nminimize: y\ntracking: false\nstrategy: random"
    file = write("a.yaml", settings)
    with Campaign.load(file) as campaign, campaign.store.transaction():
        for n in range(1, TRIALS + 1):
            campaign.tell(campaign.ask()[0].id, n + 0.125)
    return file


def sql(statement):
    def damage():
        with closing(sqlite3.connect(JOURNAL)) as database:
            database.executescript(statement)

    return damage


def rewritten(change):
    return lambda: JOURNAL.write_bytes(change(JOURNAL.read_bytes()))


def results(command):
    trials = json.loads(command("trials", "a.yaml", "--json").stdout)
    return {t["id"]: t["results"]["y"] for t in trials if t["state"] == "completed"}


@pytest.mark.parametrize(
    ("damage", "words", "saved"),
    [
        (rewritten(lambda data: data.replace(b":17.125", b":16.125")), "record 37 has been", 59),
        (rewritten(lambda data: data.replace(b":17.125", b":1\xff.125")), "garbled", 59),
        (rewritten(lambda data: data[: len(data) * 3 // 4]), "cut short", None),
        (rewritten(lambda data: data[:-100]), "damaged", None),
        (rewritten(lambda data: b""), "emptied", 0),
        (sql("DELETE FROM records WHERE number = 10"), "record 10 is missing", 59),
        (sql("DELETE FROM records WHERE number <= 2"), "records 1 to 2 are missing", 60),
        (sql("DELETE FROM records WHERE number > 119"), "records 120 to 123 are missing", 58),
        (sql("DELETE FROM records; DELETE FROM summary"), "emptied", 0),
        (sql("UPDATE summary SET body = replace(body, '1.125', '0.125')"), "its end", 60),
        (sql("DROP TABLE summary"), "garbled", 60),
        (sql("UPDATE home SET folder = substr(folder, 2)"), "garbled", 60),
    ],
)
def test_damage_is_named_left_alone_and_salvaged(file, command, monkeypatch, damage, words, saved):
    monkeypatch.setattr(storage, "CREATION_WAIT_SECONDS", 0)
    damage()
    damaged = JOURNAL.read_bytes()
    for name in ("status", "ask", "best"):
        assert words in command(name, file, status=1).stderr
    assert JOURNAL.read_bytes() == damaged
    said = command("salvage", file).stdout
    assert [each.read_bytes() for each in JOURNAL.parent.glob("*.damaged-*")] == [damaged]
    found = results(command)
    assert f"Saved {len(found)} " in said or "no result here" in said
    assert all(y == id + 0.125 for id, y in found.items())
    assert len(found) == saved if saved is not None else TRIALS // 3 < len(found) <= TRIALS
    for name in ("ask", "best", "history"):
        command(name, file)
    assert "is sound" in command("salvage", file).stdout


@pytest.mark.parametrize("put", [shutil.copyfile, shutil.move, lambda _, to: to.write_bytes(b"")])
def test_results_outlast_an_older_copy_put_over_an_open_journal(file, command, put):
    shutil.copyfile(JOURNAL, "older.db")
    with Campaign.load(file) as campaign:
        campaign.add({"x": 0.5}, 61.125)
        campaign.tell(campaign.ask()[0].id, 62.125)
        put("older.db", JOURNAL)
        older = JOURNAL.read_bytes()
        with pytest.raises(RunError, match="salvage"):
            campaign.ask()
    command("ask", file, status=1)
    assert JOURNAL.read_bytes() == older
    command("salvage", file)
    assert results(command) == {n: n + 0.125 for n in range(1, 63)}


def test_a_long_journal_is_checked_again_only_after_another_program_wrote_it(file, monkeypatch):
    monkeypatch.setattr(storage, "ALWAYS_CHECKED", 10)
    with Campaign.load(file) as campaign:
        campaign.ask()
    with monkeypatch.context() as patch:
        patch.delattr(storage.Journal, "read")
        storage.Journal(JOURNAL.parent).close()
    rewritten(lambda data: data.replace(b":17.125", b":16.125"))()
    with pytest.raises(RunError, match="record 37"):
        storage.Journal(JOURNAL.parent)


def test_a_copy_that_is_written_becomes_its_own_campaign_and_a_moved_one_does_not(file, command):
    def identity(name):
        return json.loads(command("status", f"{name}.yaml", "--json").stdout)["id"]

    original = identity("a")
    Path("plate.csv").write_text(command("ask", file).stdout.replace(",,", ",5,"))
    shutil.copy(file, "b.yaml")
    shutil.copytree("a.campaign", "b.campaign")
    file.rename("c.yaml")
    Path("a.campaign").rename("c.campaign")
    for name in "cb":
        command("tell", f"{name}.yaml", "plate.csv")  # it was asked before they parted
    assert identity("c") == original != identity("b")
    Path("later.csv").write_text(command("ask", "c.yaml").stdout.replace(",,", ",5,"))
    command("ask", "b.yaml")
    assert "campaign" in command("tell", "b.yaml", "later.csv", status=2).stderr


@pytest.mark.parametrize("cut", [1, 3000])
def test_a_small_journal_that_is_cut_within_its_last_page(write, command, cut):
    file = write("a.yaml", "parameters: {x: {min: 0, max: 1}}\nminimize: y\ntracking: false")
    command("tell", file, "x=0.5", "y=2")
    JOURNAL.write_bytes(JOURNAL.read_bytes()[:-cut])
    assert "cut short" in command("tell", file, "x=0.6", "y=3", status=1).stderr
    command("salvage", file)
    command("tell", file, "x=0.6", "y=3")
    assert results(command) == {1: 2, 2: 3}


def test_salvage_mends_a_file_whose_records_all_read(file, command):
    rewritten(lambda data: data[:32] + b"\0\0\x7f\0\0\0\0\1" + data[40:])()  # its free pages
    assert f"Saved {TRIALS} " in command("salvage", file).stdout


def test_a_deleted_journal_is_not_started_again_among_its_trials_files(file, write, command):
    write("a.campaign/trials/1/checkpoint", "of the old trial 1")
    JOURNAL.unlink()
    assert "journal.db is missing" in command("ask", "a.yaml", status=1).stderr
    assert not JOURNAL.exists()
