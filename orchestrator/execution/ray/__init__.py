"""The executor whose workers are Ray actors, and the coordinator that drives it.

May import: Ray, scheduling, objective, and all below execution.
"""
