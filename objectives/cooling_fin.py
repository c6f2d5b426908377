"""A cooling fin of fixed volume, solved by finite volumes on a mesh of any size."""

from typing import Any

import numpy as np
from scipy.linalg import solve_banded


def root_temperature(params: dict[str, Any]) -> float:
    """Above that of the air, when a unit of heat enters. Every property of the metal is 1."""
    cells, length = params["cells"], params["length"]
    along, width = np.linspace(0, 1, cells + 1), length / cells
    bulge = params["belly"] * along * (1 - along)
    thickness = np.exp(bulge - params["taper"] * along - params["tip"] * along**4)
    thickness /= np.trapezoid(thickness, along) * length
    conductance = thickness[1:-1] / width
    diagonal = np.r_[conductance, 0] + np.r_[0, conductance] + width  # the last is lost to the air
    bands = np.array([np.r_[0, -conductance], diagonal, np.r_[-conductance, 0]])
    temperatures = solve_banded((1, 1), bands, np.eye(1, cells)[0])
    return float(temperatures[0] + width / 2 / thickness[0])
