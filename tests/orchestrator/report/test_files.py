"""Where the command writes, and what it leaves alone."""

import errno
import os
from pathlib import Path

import pytest

SETTINGS = "parameters: {x: {min: 0, max: 1}}\nminimize: y\ntracking: false\n"


@pytest.fixture
def begun(command, new_campaign):
    campaign = new_campaign("begun")
    campaign.add({"x": 0.5}, 1.25)
    return campaign


def test_a_report_is_written_here_and_in_the_folder_and_is_renewed(command, begun):
    assert command("report", "begun").stdout.strip() == str(Path("report.html").resolve())
    begun.add({"x": 0.1}, 0.75)
    command("report", "begun")
    assert "y = 0.75" in Path("report.html").read_text()
    assert Path("begun/report.html").read_bytes() == Path("report.html").read_bytes()


def test_a_campaign_that_has_not_begun_gets_no_folder(command):
    Path("new.yaml").write_text(SETTINGS)
    command("report", "new.yaml")
    assert sorted(path.name for path in Path().iterdir()) == ["new.yaml", "report.html"]


def test_someone_elses_page_is_replaced_only_when_it_is_named(command, begun):
    for path in (Path("report.html"), Path("begun/report.html")):
        path.write_text("mine")
    assert "is not a report" in command("report", "begun", status=2).stderr
    command("report", "begun", "-o", ".", status=2)
    assert Path("report.html").read_text() == "mine"
    command("report", "begun", "-o", "report.html")
    assert "y = 1.25" in Path("report.html").read_text()
    assert Path("begun/report.html").read_text() == "mine"


def test_a_slip_of_the_option_cannot_destroy_a_campaign_file(command, begun):
    Path("other.yaml").write_text(SETTINGS)
    command("report", "begun", "-o", "other.yaml", status=2)
    assert Path("other.yaml").read_text() == SETTINGS


def test_a_missing_folder_is_named(command, begun):
    assert "nowhere" in command("report", "begun", "-o", "nowhere/r.html", status=2).stderr


def test_a_read_only_disk_is_named(command, begun, monkeypatch):
    def refuse(*arguments, **options):  # as such a disk does, whether the file exists or not
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.setattr(Path, "write_text", refuse)
    monkeypatch.setattr(Path, "unlink", refuse)
    assert "r.html: Read-only" in command("report", "begun", "-o", "r.html", status=2).stderr


def test_a_comparison_does_not_become_a_campaigns_own_report(command, begun):
    Path("new.yaml").write_text(SETTINGS)
    command("report", "begun", "new.yaml", "-o", "both.html")
    assert "Only begun has a result" in Path("both.html").read_text()
    assert not Path("begun/report.html").exists()
