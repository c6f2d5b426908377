"""Fitting a model to data: Gauss-Newton descents on the residuals, as turns of `auto`.

May import: bayes but for auto, and all below it.
"""
