"""Running the objective: its child process, commands, fingerprints and logs.

May import: all below execution. Never Ray.
"""
