"""Methods that evolve a population: asynchronous folds, and textbook generations on demand.

May import: space, and the modules beside it.
"""
