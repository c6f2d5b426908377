"""The manual and the examples are run, so that they cannot go stale."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from orchestrator import Campaign
from orchestrator.cli import main
from orchestrator.spec.model import Spec
from orchestrator.spec.source import Source

ROOT = Path(__file__).parents[1]
PAGES = {
    str(page.relative_to(ROOT)): page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
}


def blocks(page, language):
    found = re.findall(
        rf"^ *```(?:{language})\n(.*?)^ *```", PAGES[page], re.DOTALL | re.MULTILINE
    )
    return list(map(dedent, found))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python_blocks_run(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    ran = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(text, id=page)
        for page in PAGES
        for text in blocks(page, "yaml")
        if re.search("^parameters:", text, re.MULTILINE)
    ],
)
def test_campaign_files_are_valid(text, tmp_path):
    for table in ROOT.glob("examples/*/*.csv"):
        shutil.copy(table, tmp_path)
    (tmp_path / "c.yaml").write_text(text, encoding="utf-8")
    assert Source.read(tmp_path / "c.yaml").validate().goals


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh|bash|console")])
def test_commands_use_options_that_exist(page):
    text = "\n".join(blocks(page, "sh|bash|console")).replace("\\\n", " ")
    for line in re.findall(r"^(?:\$ )?(?:\S*/)?orchestrator (.*)", text, re.MULTILINE):
        name, *words = shlex.split(line, comments=True)
        options = {each for parameter in main.commands[name].params for each in parameter.opts}
        assert {word for word in words if re.fullmatch("--?[a-z-]+", word)} <= options, line


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", PAGES[page])
    assert [each for each in targets if not (ROOT / page).parent.joinpath(each).exists()] == []


def test_every_command_and_key_is_in_the_manual():
    commands = [name for name, command in main.commands.items() if not command.hidden]
    assert [name for name in commands if f"`{name}`" not in PAGES["docs/commands.md"]] == []
    assert [k for k in Spec.model_fields if f"`{k}`" not in PAGES["docs/campaign-file.md"]] == []


@pytest.mark.parametrize("file", sorted(ROOT.glob("examples/**/*.yaml")), ids=lambda f: f.name)
def test_examples_propose(file, tmp_path):
    with Campaign.load(file, dir=tmp_path, tracking=False) as campaign:
        assert len(campaign.ask(3)) == 3


def test_the_shell_completes_commands():
    asked = {"_ORCHESTRATOR_COMPLETE": "bash_complete", "COMP_WORDS": "o wi", "COMP_CWORD": "1"}
    program = [sys.executable, "-m", "orchestrator"]
    assert subprocess.check_output(program, env=os.environ | asked) == b"plain,withdraw\n"
