"""What the trials say: status, history, predictions and verdicts. Nothing here writes.

May import: study, journal, spec.
"""
