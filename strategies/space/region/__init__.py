"""The part of the cube that known constraints, conditions and lists of candidates leave open.

May import: parameters, expressions.
"""
