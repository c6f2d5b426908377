"""What an objective is made of, so that results of two versions are never mixed unannounced.

A fingerprint has a digest for each part. It is journalled, so no credential goes into one.
May import: the rest of objective but the job, and all below execution.
"""

import re
from collections.abc import Mapping
from hashlib import file_digest, scrypt, sha256
from pathlib import Path

from orchestrator.credentials import is_credential, with_credentials_hidden
from orchestrator.errors import CampaignError
from orchestrator.journal.state import CampaignState

type Fingerprint = dict[str, str]

# A fingerprint of another version covers other parts, so only those that both have are compared.
VERSION = {"": "2"}
PLACEMENT = re.compile(r".*_(NUM_THREADS|VISIBLE_DEVICES)|TMPDIR")  # where it runs, not what


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()[:16]


def of_variables(env: Mapping[str, str]) -> Fingerprint:
    """A new password is no new objective. Any other value may be secret too, so guessing it from
    its digest is made slow, and the digest is too short to single out a value that is long."""
    parts = {}
    for name, value in env.items():
        if not (is_credential(name, value) or PLACEMENT.fullmatch(name)):
            text = with_credentials_hidden([value], only_sure=True)[0].encode(errors="replace")
            parts[f"env.{name}"] = scrypt(text, salt=name.encode(), n=2**13, r=8, p=1).hex()[:6]
    return parts


def changed_parts(before: Fingerprint, now: Fingerprint) -> list[str]:
    is_same_version = VERSION.items() <= before.items()
    compared = now.keys() | before.keys() if is_same_version else now.keys() & before.keys()
    return sorted(part for part in compared if now.get(part) != before.get(part))


def refuse_if_changed(state: CampaignState, fingerprint: Fingerprint) -> None:
    changed = changed_parts(state.run.get("fingerprint") or fingerprint, fingerprint)
    worked = ("completed", "pruned")
    has_jobs_out = any(trial.job and trial.state == "running" for trial in state.open.values())
    measured = (trial.attempt and trial.state in worked for trial in state.trials.values())
    if changed and (has_jobs_out or any(measured)):
        raise CampaignError(
            "The objective has changed since the results so far were measured: "
            f"{', '.join(changed)}.\n"
            "If they still hold, continue with --same-objective (in Python, same_objective=True)."
            "\nOtherwise start again with --fresh (fresh=True), which archives them."
        )
