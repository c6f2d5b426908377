"""The one model of a result, behind every proposal, prediction and figure.

May import: space.
"""
