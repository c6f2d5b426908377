"""A stand-in for your simulator: a reactant turns into a product, which decays."""

import numpy as np
from scipy.integrate import odeint


def simulate(params: dict[str, float]) -> dict[str, np.ndarray]:
    """The product's concentration, on a grid of the simulator's own."""
    forward, decay = params["forward"], params["decay"]
    rates = np.array([[-forward, 0], [forward, -decay]])
    time = np.linspace(0, 60, 241)
    amounts = odeint(lambda now, _: rates @ now, [params["initial"], 0], time)
    return {"time": time, "product": amounts[:, 1]}
