"""Least-squares problems. Each starts from the centre of its box, for every method.

The first group is from Moré and Wild (2009), "Benchmarking derivative-free optimization
algorithms", with their starting points; the boxes, which they do not have, are ours.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.integrate import odeint

from strategies.space.parameters import Array


@dataclass
class Task:
    name: str
    model: Callable[[Array], Array]
    centre: Array
    half_width: Array
    target: Array | float = 0.0

    def residuals(self, unit: Array) -> Array:
        with np.errstate(all="ignore"):
            values = self.model(self.centre + (2 * unit - 1) * self.half_width)
        return np.nan_to_num(values - self.target, nan=1e30).clip(-1e30, 1e30)


def _helical_valley(x: Array) -> Array:
    turn = np.arctan(x[1] / x[0]) / (2 * np.pi) + 0.5 * (x[0] < 0)
    return np.array([10 * (x[2] - 10 * turn), 10 * (np.hypot(x[0], x[1]) - 1), x[2]])


def _powell_singular(x: Array) -> Array:
    a, b, c, d = x
    return np.array([a + 10 * b, 5**0.5 * (c - d), (b - 2 * c) ** 2, 10**0.5 * (a - d) ** 2])


def _freudenstein_roth(x: Array) -> Array:
    a, b = x
    return np.array([a - 13 + ((5 - b) * b - 2) * b, a - 29 + ((1 + b) * b - 14) * b])


def _bard(x: Array) -> Array:
    y = [0.14, 0.18, 0.22, 0.25, 0.29, 0.32, 0.35, 0.39, 0.37, 0.58, 0.73, 0.96, 1.34, 2.1, 4.39]
    u = np.arange(1, 16)
    return y - x[0] - u / ((16 - u) * x[1] + np.minimum(u, 16 - u) * x[2])


def _kowalik_osborne(x: Array) -> Array:
    y = [0.1957, 0.1947, 0.1735, 0.16, 0.0844, 0.0627, 0.0456, 0.0342, 0.0323, 0.0235, 0.0246]
    u = np.array([4, 2, 1, 0.5, 0.25, 0.167, 0.125, 0.1, 0.0833, 0.0714, 0.0625])
    return y - x[0] * u * (u + x[1]) / (u * (u + x[2]) + x[3])


def _meyer(x: Array) -> Array:
    y = [34780, 28610, 23650, 19630, 16370, 13720, 11540, 9744, 8261, 7030, 6005, 5147, 4427]
    return x[0] * np.exp(x[1] / (45 + 5 * np.arange(1, 17) + x[2])) - [*y, 3820, 3307, 2872]


def _watson(x: Array) -> Array:
    t, series = np.arange(1, 30) / 29, np.polynomial.Polynomial(x)
    return np.array([*(series.deriv()(t) - series(t) ** 2 - 1), x[0], x[1] - x[0] ** 2 - 1])


def _box(x: Array) -> Array:
    t = np.arange(1, 11) / 10
    return np.exp(-t * x[0]) - np.exp(-t * x[1]) - x[2] * (np.exp(-t) - np.exp(-10 * t))


def _jennrich_sampson(x: Array) -> Array:
    i = np.arange(1, 11)
    return 2 + 2 * i - np.exp(i * x[0]) - np.exp(i * x[1])


def _brown_dennis(x: Array) -> Array:
    t = np.arange(1, 21) / 5
    return (x[0] + t * x[1] - np.exp(t)) ** 2 + (x[2] + x[3] * np.sin(t) - np.cos(t)) ** 2


def _chebyquad(x: Array) -> Array:
    integrals = [0 if i % 2 else -1 / (i**2 - 1) for i in range(1, len(x) + 1)]
    return np.polynomial.chebyshev.chebvander(2 * x - 1, len(x)).mean(axis=0)[1:] - integrals


def _brown_almost_linear(x: Array) -> Array:
    return np.array([*(x[:-1] + x.sum() - len(x) - 1), x.prod() - 1])


def _bdqrtic(x: Array) -> Array:
    sums = np.correlate(x[:-1] ** 2, [1, 2, 3, 4]) + 5 * x[-1] ** 2
    return np.concatenate([3 - 4 * x[:-4], sums])


def _cube(x: Array) -> Array:
    return np.array([x[0] - 1, *(10 * (x[1:] - x[:-1] ** 3))])


def _linear(x: Array) -> Array:
    return np.pad(x, (0, 45 - len(x))) - 2 * x.sum() / 45 - 1


def _from_start(name: str, model: Callable[[Array], Array], start: list, half: object) -> Task:
    return Task(name, model, np.array(start, dtype=float), np.array(half, dtype=float))


MORE_WILD = [
    _from_start("linear", _linear, [1] * 9, 3),
    _from_start(
        "Rosenbrock", lambda x: np.array([10 * (x[1] - x[0] ** 2), 1 - x[0]]), [-1.2, 1], 3
    ),
    _from_start("helical valley", _helical_valley, [-1, 0, 0], 5),
    _from_start("Powell singular", _powell_singular, [3, -1, 0, 1], 5),
    _from_start("Freudenstein-Roth", _freudenstein_roth, [0.5, -2], [15, 3]),
    _from_start("Bard", _bard, [1, 1, 1], [2, 0.9, 2]),
    _from_start("Kowalik-Osborne", _kowalik_osborne, [0.25, 0.39, 0.415, 0.39], 0.35),
    _from_start("Meyer", _meyer, [0.02, 4000, 250], [0.02, 3000, 150]),
    _from_start("Watson", _watson, [0.5] * 6, 3),
    _from_start("Box", _box, [0, 10, 20], [3, 9, 25]),
    _from_start("Jennrich-Sampson", _jennrich_sampson, [0.3, 0.4], 0.5),
    _from_start("Brown-Dennis", _brown_dennis, [25, 5, -5, -1], 50),
    _from_start("Chebyquad", _chebyquad, list(np.arange(1, 7) / 7), 0.5),
    _from_start("Brown almost linear", _brown_almost_linear, [0.5] * 10, 2),
    _from_start("Bdqrtic", _bdqrtic, [1] * 8, 2),
    _from_start("cube", _cube, [0.5] * 5, 1.5),
]


def _solved(slopes: Callable[..., list], start: list, end: float) -> Callable[[Array], Array]:
    """An ODE's states at 20 times, as a function of the logarithms of its rates."""
    times = np.linspace(0, end, 21)
    return lambda logs: odeint(slopes, start, times, tuple(np.exp(logs)), rtol=1e-10)[1:].ravel()


def _epidemic(y: Array, _: float, contact: float, onset: float, recovery: float) -> list:
    caught = contact * y[0] * y[2]
    return [-caught, caught - onset * y[1], onset * y[1] - recovery * y[2]]


def _reactions(y: Array, _: float, *k: float) -> list:
    first, second = k[0] * y[0] - k[1] * y[1], k[2] * y[1] ** 2 - k[3] * y[2]
    return [-first, first - second, second - k[4] * y[2]]


def _fermenter(y: Array, _: float, *k: float) -> list:
    growth = k[0] * y[0] * y[1] / (k[1] + abs(y[1]))
    return [growth - k[2] * y[0], -growth / k[3]]


def _predators(y: Array, _: float, *k: float) -> list:
    return [y[0] * (k[0] - k[1] * y[1]), y[1] * (k[2] * y[0] - k[3])]


def _spring(y: Array, _: float, stiffness: float, damping: float, hardening: float) -> list:
    return [y[1], -stiffness * y[0] - damping * y[1] - hardening * y[0] ** 3]


def wave(x: Array, t: Array) -> Array:
    return x[0] * np.exp(-x[1] * t) * np.cos(x[2] * t + x[3]) + x[4] + x[5] * t


def _peaks(x: Array) -> Array:
    t = np.linspace(0, 10, 80)
    return x[0] * np.exp(-(((t - x[1]) / 0.5) ** 2)) + x[2] * np.exp(-(((t - x[3]) / 0.9) ** 2))


def _measured(rows: list[tuple], seed: int) -> list[Task]:
    """The target is the model's own curve at a hidden point, which the seed draws."""
    tasks, rng = [], np.random.default_rng(seed)
    for name, model, centre, half in rows:
        task = _from_start(name, model, centre, half)
        task.target = task.residuals(rng.uniform(0.1, 0.9, len(centre)))
        tasks.append(task)
    return tasks


def odes(seed: int) -> list[Task]:
    rows = [
        ("epidemic", _solved(_epidemic, [0.99, 0, 0.01], 40), [0, -1, -1.5], 1.2),
        ("reactions", _solved(_reactions, [1, 0, 0], 10), [0, -1, 0, -1.5, -1.5], 2),
        ("fermenter", _solved(_fermenter, [0.2, 5], 20), [-0.7, 0, -3, -0.7], 1),
    ]
    return _measured(rows, seed)


def with_basins(seed: int) -> list[Task]:
    rows = [
        ("predators", _solved(_predators, [2, 1], 15), [0, 0, -0.5, 0], 1),
        ("spring", _solved(_spring, [1, 0], 12), [1, -2, -0.5], [2, 1, 1.5]),
        (
            "wave",
            partial(wave, t=np.linspace(0, 10, 40)),
            [1.5, 0.25, 3, 0, 0, 0],
            [1, 0.2, 2.5, 3, 1, 0.1],
        ),
        ("peaks", _peaks, [1.5, 5, 1.5, 5], [1, 5, 1, 5]),
    ]
    return _measured(rows, seed)
