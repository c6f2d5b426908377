"""Constraints and conditions as users write them: parsed, never executed, and vectorised.

May import: parameters.
"""

from strategies.space.expressions.parser import parse
from strategies.space.expressions.relation import ExpressionError, Relation

__all__ = ["ExpressionError", "Relation", "parse"]
