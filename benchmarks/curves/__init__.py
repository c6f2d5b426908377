"""Fitting curves: `auto` beside SciPy's `least_squares` and DFO-LS."""
