"""Running the objective: its child process, commands, fingerprints, receipts and logs.

May import: all below execution. Never Ray.
"""
