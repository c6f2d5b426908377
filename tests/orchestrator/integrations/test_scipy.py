import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, OptimizeResult

from orchestrator import minimize

BOX = [(-1, 1), (-1, 1)]


def bowl(x, centre=0.3):
    return ((x - centre) ** 2).sum()


def test_it_follows_the_conventions_of_scipy():
    seen = []
    found = minimize(
        lambda x, centre: seen.append(x) or bowl(x, centre),
        Bounds([-1, -5], [1, 5]),
        budget=20,
        args=(0.4,),
        x0=[0.9, 3],
        integrality=[False, True],
        seed=0,
    )
    assert isinstance(found, OptimizeResult)
    assert (found.success, found.nfev, len(seen), seen[0].tolist()) == (True, 20, 20, [0.9, 3])
    assert found.x == pytest.approx([0.4, 0], abs=0.05)
    assert found.fun == bowl(found.x, 0.4)


@pytest.mark.parametrize(
    "constraint",
    [LinearConstraint([1, 1], ub=0), {"type": "ineq", "fun": lambda x: [-x.sum(), 5 - x[0]]}],
)
def test_constraints_are_kept(constraint):
    found = minimize(bowl, BOX, budget=16, constraints=constraint, seed=0)
    assert found.x.sum() <= 1e-9
    assert found.fun == pytest.approx(0.18, abs=0.01)


def test_a_folder_resumes_after_an_exception_or_a_callback(tmp_path):
    calls = []

    def flaky(x):
        calls.append(x.tolist())
        return 1 / (len(calls) != 3) + bowl(x)

    with pytest.raises(ZeroDivisionError):
        minimize(flaky, BOX, budget=6, folder=tmp_path)
    stop = minimize(flaky, BOX, budget=6, folder=tmp_path, callback=lambda x: len(calls) == 5)
    assert (stop.nfev, calls[2]) == (4, calls[3])
    assert minimize(flaky, BOX, budget=6, folder=tmp_path).nfev == len(calls) - 1 == 6


def test_no_finite_value_is_no_success():
    assert not minimize(lambda x: np.nan, BOX, budget=3).success


@pytest.mark.parametrize(
    ("bounds", "words"),
    [([(0, 1), (0, None)], r"x\[1\]"), ([(0, 1), (2, 1)], r"x\[1\]"), ([0.5, 0.5], "is bounds")],
)
def test_faulty_bounds_are_named(bounds, words):
    with pytest.raises(ValueError, match=words):
        minimize(bowl, bounds)
