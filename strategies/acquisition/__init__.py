"""What a point is worth trying for, and the search for the point that is worth most.

May import: surrogate, space.
"""
