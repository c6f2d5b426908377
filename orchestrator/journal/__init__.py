"""The records of a campaign, their storage, and the state that they add up to.

May import: spec.
"""
