"""What starts, stops and is retried, on any executor.

May import: objective, and all below execution. Never Ray.
"""
