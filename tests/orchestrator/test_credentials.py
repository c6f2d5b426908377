"""Credentials are recognised, in whatever form they are written."""

import html
import json
import shlex
from base64 import b64encode
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.credentials import Redactor, secrets_of, with_credentials_hidden
from orchestrator.study.edits import differences

FORMS = [
    *(str, repr, ascii, json.dumps, shlex.quote, html.escape, quote, quote_plus),
    lambda text: repr(text.encode()),
    lambda text: json.dumps(repr(text)),
    lambda text: quote(quote(text, safe="")),
]


@given(st.text("a7 \\'\"/@%&<+$\té€😀\n", max_size=8))
def test_a_secret_is_hidden_however_it_is_written(middle):
    redactor = Redactor({(secret := f"Head{middle}Tail"): "${KEY}"})
    for form in FORMS:
        text = redactor.text(f"before {form(secret)} after")
        assert ("Head" in text, "Tail" in text, text[:6], text[-5:]) == (0, 0, "before", "after")


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_also_in_a_basic_authorization_header(user):
    header = b64encode(f"{user}:correct-horse".encode()).decode()
    assert len(Redactor({"correct-horse": ""}).text(header)) <= len(header) - 15


def test_short_ones_are_hidden_without_garbling_the_rest():
    env = {"DB_PASSWORD": "1234", "PASS": "abc", "MAX_TOKEN": "512", "SORT_KEY": "id", "PWD": "/x"}
    redactor = Redactor(secrets_of(env | {"API_KEY": "test"}), {"accuracy": "${METRIC}"})
    assert redactor.text("u:1234 abc. 0.1234 abcd 512 id /x") == (
        "u:${DB_PASSWORD} ${PASS}. 0.1234 abcd 512 id /x"
    )
    assert redactor.value({"test": 1, "accuracy": 2}) == {"test": 1, "accuracy": 2}


@pytest.mark.parametrize(
    "line",
    [
        *("--password=§", "--password §", "--db-password '§ §'", "--apiKey §", "-token=§"),
        *("postgres://u:§@db/x", "https://u:§/§@§@host", "'https://h/?a=1&access_token=§&b=2'"),
        *("PGPASSWORD=§ psql", "-H 'Authorization: Bearer §'", "-u me:§", "--key §§"),
        *("""-c 'sim --password "§ §" --n 3'""", "'Server=a;Password=§;Port=1'"),
        """'{"password": "§"}'""",
        *("'Server=a;Uid=me;Pwd=§;'", "--pwd=§", "mysql -u me -p§ db", "sshpass -p '§ §' ssh"),
    ],
)
def test_those_in_a_command_are_hidden(line):
    hidden = with_credentials_hidden(shlex.split(f"sim {line} end".replace("§", "s3cr3t")))
    assert ("s3cr3t" in str(hidden), hidden[0], hidden[-1]) == (False, "sim", "end")


def test_the_rest_of_a_command_stays():
    line = (
        "sim --pass 2 --key name --token {{token}} --password-file secrets/db.txt --no-password -v"
        " --max-token=512 http://host:80/a@b git@host:repo -c 'psql --password=$PASS'"
    )
    assert with_credentials_hidden(shlex.split(line)) == shlex.split(line)


def test_one_that_an_earlier_release_journalled_is_not_quoted_as_an_edit():
    old = {"command": ["sim", "--password=s3cr3t"]}
    lines = differences(old, {"command": ["sim", "--password=***", "-v"]})
    assert list(lines) == ["command: added '-v'"]
