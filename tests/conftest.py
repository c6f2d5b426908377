"""Fixtures for every test, and settings that keep the suite quick and repeatable."""

import os
from contextlib import ExitStack
from itertools import count
from textwrap import dedent

import pytest
from click.testing import CliRunner
from hypothesis import settings

os.environ.setdefault("OMP_NUM_THREADS", "1")  # before NumPy loads: the tests share few cores
os.environ.pop("MLFLOW_TRACKING_URI", None)  # never write to a developer's own server
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_skipped((yield))


def _failed_if_skipped(report):
    """CI installs every tool, so a skip there would hide a test that has stopped running."""
    if report.skipped and os.environ.get("EVERY_TEST_MUST_RUN"):
        report.outcome, report.longrepr = "failed", report.longrepr[-1]
    return report


@pytest.fixture
def new_campaign(tmp_path):
    """Opens campaigns that are closed with the test. Those given one `name` share a folder."""
    from orchestrator import Campaign

    numbers = count()

    def open_campaign(name=None, **keys):
        defaults = {"parameters": {"x": {"min": 0, "max": 1}}, "strategy": "random", "seed": 0}
        if not keys.keys() & {"maximize", "match"}:
            defaults["minimize"] = "y"
        folder = tmp_path / (name or f"campaign-{next(numbers)}")
        return stack.enter_context(Campaign(folder, **{"tracking": False} | defaults | keys))

    with ExitStack() as stack:
        yield open_campaign


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in the test's folder, which is the working directory."""
    monkeypatch.chdir(tmp_path)

    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"))
        path.chmod(0o755)
        return path

    return write_file


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs the CLI in an empty folder, and checks its exit status."""
    from orchestrator.cli import main

    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke
