"""The model of a misfit's residuals, and what its slopes say of the parameters."""
