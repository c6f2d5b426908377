"""Bayesian optimisation: one Gaussian process, and the strategies that are built on it.

May import: all the rest of strategies.
"""
