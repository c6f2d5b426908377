"""The search space and the optimisers: pure numerics, with no I/O.

May import: NumPy, SciPy and scikit-learn, and nothing of orchestrator.
"""

from strategies.base import Feature, Options, Outcome, Problem, Proposal, Strategy, option
from strategies.space.cube import Space

__all__ = ["Feature", "Options", "Outcome", "Problem", "Proposal", "Space", "Strategy", "option"]
