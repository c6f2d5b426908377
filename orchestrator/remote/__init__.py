"""Submitting a campaign as a Ray job, and fetching it home.

May import: execution and all below it.
"""
