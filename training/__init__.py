"""Teaches the judge of `auto`, on made-up problems."""
