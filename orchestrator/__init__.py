"""Find the best settings of an expensive experiment in the fewest tries."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestrator.errors import CampaignError, RunError
from orchestrator.journal.trial import Trial

if TYPE_CHECKING:
    from orchestrator.campaign import Campaign
    from orchestrator.integrations.scipy import minimize

__all__ = ["Campaign", "CampaignError", "RunError", "Trial", "minimize"]
LATER = {"Campaign": "campaign", "minimize": "integrations.scipy"}


def __getattr__(name: str) -> Any:
    """Import these on first use, so that `--help` and `status` load no numerics."""
    if name not in LATER:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    found = find_spec("strategies")
    if found and found.origin and Path(found.origin).parents[1] != Path(__file__).parents[1]:
        raise CampaignError(
            f"{found.origin} hides the package 'strategies', which orchestrator needs. "
            "Give yours another name, such as my_strategies."
        )
    return getattr(import_module(f"orchestrator.{LATER[name]}"), name)
