"""How the one model takes in related campaigns and descriptors.

May import: the rest of `surrogate` but `predictor`, and `space`.
"""
