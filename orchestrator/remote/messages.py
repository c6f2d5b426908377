"""What the user's machine and the head say to each other.

A request is the argument of a Ray job. The replies are lines of that job's output, which is the
only way back that the Jobs API offers.
"""

import re
import sys
import zlib
from base64 import urlsafe_b64encode
from hashlib import sha256
from importlib.metadata import version

from cryptography.fernet import Fernet, InvalidToken
from pydantic import BaseModel, Field, TypeAdapter

from orchestrator.errors import RunError
from orchestrator.execution.ray.token import token
from orchestrator.journal.storage import Row
from orchestrator.journal.summary import Stop

type Cursor = tuple[int, str]  # files are sent in order of their time and name
REPLY = "Reply: "


class Message(BaseModel, frozen=True, ser_json_bytes="base64", val_json_bytes="base64"):
    pass


class Software(Message, frozen=True):
    """Every release must be able to read this part of a request."""

    release: str = Field(default_factory=lambda: version("blackbox-orchestrator"))
    python: str = Field(default_factory=lambda: "{}.{}".format(*sys.version_info))

    def __str__(self) -> str:
        return f"release {self.release} on Python {self.python}"


class Question(Message, frozen=True):
    after: int  # the last record that the user's machine has
    cursors: dict[str, Cursor]  # for each folder whose files are wanted
    stop: Stop | None


class Request(Software, frozen=True):
    campaign: str
    question: Question | None = None  # without one, the head runs what was uploaded


class News(Message, frozen=True):
    """What the user's machine lacks, or the first part of it."""

    folder: str
    is_running: bool
    is_stopping: bool
    common: Row | None  # the last record that both journals should hold
    rows: list[Row]
    files: bytes  # a tar archive
    cursors: dict[str, Cursor]
    has_more: bool


class Started(Message, frozen=True):
    has_worker: bool


class Warned(Message, frozen=True):
    warning: str


type Reply = News | Started | Warned
_REPLY: TypeAdapter[Reply] = TypeAdapter(News | Started | Warned)


def send(reply: Reply) -> None:
    line = seal(reply.model_dump_json().encode()).decode()
    print(f"{REPLY}{line}\n", end="", flush=True)  # in one piece, whatever other threads print


def replies[Kind: Reply](kind: type[Kind], output: str) -> list[Kind]:
    lines = re.findall(rf"^{REPLY}(\S+)\n", output, re.MULTILINE)
    every = (_REPLY.validate_json(unseal(line.encode())) for line in lines)
    return [each for each in every if isinstance(each, kind)]


def seal(content: bytes) -> bytes:
    """Ray keeps uploads and jobs' output on disk, where others could read them."""
    return _cipher().encrypt(zlib.compress(content, 1))


def unseal(sealed: bytes) -> bytes:
    try:
        return zlib.decompress(_cipher().decrypt(sealed))
    except InvalidToken:
        raise RunError(
            "The head and your machine have different tokens. Put the head's in RAY_AUTH_TOKEN; "
            "if it has none, set RAY_AUTH_MODE=disabled."
        ) from None


def _cipher() -> Fernet:
    return Fernet(urlsafe_b64encode(sha256(token().encode()).digest()))
