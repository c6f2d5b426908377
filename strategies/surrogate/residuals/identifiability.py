"""How well the data fix the parameters of a fit, from the Jacobian of its residuals."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from strategies.space.parameters import Array
from strategies.surrogate.residuals.model import ResidualModel

COLLINEAR = 3e-3  # a singular value, with columns of length 1 (Brun et al. 2001)
INERT = 1e-4  # the length of a column, against the longest
UNKNOWN = 0.29  # the standard deviation of a blind guess within the range
INVOLVED = 0.15  # the least part that a parameter has in a direction
VAGUE = 0.1  # the relative doubt in a slope that would spoil a standard error


def are_slopes_vague(model: ResidualModel) -> bool:
    """Whether more results round the centre are needed before its errors can be trusted."""
    jacobian = model.tangent(model.centre)[1]
    lengths = np.linalg.norm(jacobian, axis=0)
    lengths = lengths.clip(min=INERT / COLLINEAR * lengths.max() + 1e-150)
    squares, directions = np.linalg.eigh((jacobian / lengths).T @ (jacobian / lengths))
    directions /= lengths[:, None]
    doubts = np.sum(directions * (model.slope_covariance() @ directions), axis=0)
    return bool((doubts > np.maximum(VAGUE**2 * squares, COLLINEAR**2 / 10)).any())


def standard_errors(jacobian: Array, variance: float) -> tuple[Array, list[list[int]]]:
    """Each parameter's, in the unit cube, and the groups within which they cannot be told apart.

    `variance` is that of one residual. The error of a parameter in such a group is NaN.
    """
    size = jacobian.shape[1]
    lengths = np.linalg.norm(jacobian, axis=0)
    is_inert = (lengths <= INERT * lengths.max()) | (UNKNOWN * lengths < np.sqrt(variance))
    lengths[is_inert] = np.inf
    _, values, directions = np.linalg.svd(np.vstack([jacobian / lengths, np.zeros((size, size))]))
    spreads = np.sqrt(variance) * directions / lengths / np.maximum(values, 1e-12)[:, None]
    is_flat = (values < COLLINEAR) | (np.abs(spreads).max(axis=1) > UNKNOWN)
    shared = np.abs(directions[is_flat].T @ directions[is_flat]) > INVOLVED**2
    is_unknown = shared.diagonal()
    _, labels = connected_components(shared & is_unknown & is_unknown[:, None])
    groups = [np.flatnonzero(labels == each).tolist() for each in np.unique(labels[is_unknown])]
    counted = spreads[values >= COLLINEAR]
    return np.where(is_unknown, np.nan, np.linalg.norm(counted, axis=0)), groups
