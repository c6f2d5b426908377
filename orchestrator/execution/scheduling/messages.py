"""What passes between a run's loop and the user's process. Nothing here loads numerics."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from orchestrator.journal.summary import Stop, Summary

if TYPE_CHECKING:
    from orchestrator.study.stopping import Reason


class Launch(NamedTuple):
    """Who began a run, and with which objective."""

    host: str
    pid: int
    fingerprint: dict[str, str]
    ran_out_of_memory: bool = False  # its last coordinator did, so the running trials are suspects


class News(NamedTuple):
    summary: Summary | None
    warnings: list[str]  # since the last news
    stop: Stop | None = None  # the user's wish, as far as it has arrived


class Finished(NamedTuple):
    reason: Reason


class Failed(NamedTuple):
    message: str
    is_mistake: bool = False  # it came before any seat was ready


class Refused:
    """Another run has the campaign."""


type Outcome = Finished | Failed | Refused
type Watcher = Callable[[News], Stop | None]  # shows the news, and gives the user's wish to stop
