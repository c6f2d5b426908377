"""Reading the related campaigns and sheets that `learn_from` names. They are never written to.

May import: `sheets` and what lies below it.
"""

from orchestrator.learning.sources import validated

__all__ = ["validated"]
