"""The executor that makes each trial a job of a batch system, which outlives the driver.

May import: scheduling, objective, and all below execution. Never Ray.
"""
