"""Parameters, expressions and feasible regions: where a strategy may look.

May import: nothing else of this project.
"""
