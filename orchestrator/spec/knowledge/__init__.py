"""What is known before the first trial: related campaigns, descriptors and a guess.

May import: `tables`, `strategies`, and the parts of `spec` that do not import it.
"""
