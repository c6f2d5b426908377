"""Readings as a bench gives them: off by a batch, beyond a limit, or slipped.

May import: the rest of surrogate, space.
"""
