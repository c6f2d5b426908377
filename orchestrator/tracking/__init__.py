"""MLflow as a mirror of the journal. Only the mirror's own process imports MLflow.

May import: analysis and all below it.
"""
