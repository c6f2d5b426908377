"""`auto` inside other libraries' code: Optuna, Ray Tune, scikit-learn and SciPy.

May import: campaign and all below it. Each adapter alone imports its library.
"""
