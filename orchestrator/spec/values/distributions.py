"""The distributions of SciPy, Optuna and Ray Tune, as the keys of a parameter."""

import math
from typing import Any

from orchestrator.errors import shown

type Keys = dict[str, Any]
TAIL = 0.001  # of a distribution without an end, so much is left out on that side
NORMAL_TAIL = 3.09  # the same, in standard deviations
WIDE = 100  # a positive range whose ends differ by this factor is searched in its logarithm


def keys_of(distribution: Any) -> Keys | None:
    """None if it is no distribution. A ValueError says why one cannot be searched."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(distribution).__mro__}
    if "optuna" in libraries:
        return _from_optuna(distribution)
    if "ray" in libraries:
        return _from_tune(distribution)
    if hasattr(distribution, "support"):
        return _from_scipy(distribution)
    return None


def _from_optuna(distribution: Any) -> Keys:
    if hasattr(distribution, "choices"):
        return {"values": list(distribution.choices)}
    low, high = distribution.low, distribution.high
    is_integer = "Int" in type(distribution).__name__
    return _range(low, high, distribution.log, distribution.step, is_integer)


def _from_tune(domain: Any) -> Keys:
    if hasattr(domain, "categories"):
        return {"values": list(domain.categories)}
    if not hasattr(domain, "lower"):
        raise ValueError(
            "is computed by a function, which cannot be searched. Search its inputs, and compute "
            "it in the objective."
        )
    sampler, low, high = domain.get_sampler(), domain.lower, domain.upper
    step, sampler = getattr(sampler, "q", None), getattr(sampler, "sampler", sampler)
    if hasattr(sampler, "sd"):
        low, high = (sampler.mean + side * NORMAL_TAIL * sampler.sd for side in (-1, 1))
    is_integer = type(domain).__name__ == "Integer"
    if is_integer and (step or 1) == 1:
        high -= 1  # as in `range`
    elif step:  # Tune's steps count from zero
        low = round(math.ceil(low / step - 1e-9) * step, 12)
    return _range(low, high, "Log" in type(sampler).__name__, step, is_integer)


def _from_scipy(distribution: Any) -> Keys:
    family = getattr(distribution, "dist", distribution)
    if hasattr(family, "xk"):
        return {"values": [value for value, p in zip(family.xk, family.pk, strict=True) if p]}
    quantile = getattr(distribution, "ppf", None) or distribution.icdf
    try:
        low, high = map(float, distribution.support())
    except TypeError:
        raise ValueError(f"is {shown(distribution)}, which needs its arguments.") from None
    is_open = not math.isfinite(high - low)
    if is_open:
        low, high = float(quantile(TAIL)), float(quantile(1 - TAIL))
    if math.isnan(low + high):
        raise ValueError("is a distribution with invalid arguments. Correct them.")
    is_log = getattr(family, "name", "") in ("loguniform", "reciprocal")
    is_log |= is_open and high > WIDE * low > 0
    is_integer = "discrete" in " ".join(kind.__name__ for kind in type(family).__mro__).lower()
    return _range(low, high, is_log, None, is_integer)


def _range(low: float, high: float, is_log: bool, step: float | None, is_integer: bool) -> Keys:
    keys = {"min": low, "max": high, "log": is_log, "type": "int" if is_integer else "float"}
    return keys | ({"step": step} if step and not (is_integer and step == 1) else {})
