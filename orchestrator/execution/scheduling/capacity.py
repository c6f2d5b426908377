"""How many workers a cluster has room for, and how many a campaign should use."""

import math
from collections.abc import Iterable, Mapping

from orchestrator.spec.execution import MOST_WORKERS, Resources
from orchestrator.spec.model import Spec

type Amounts = Mapping[str, float]  # by Ray's names for resources

NEVER_LEARN = ("random", "sobol", "grid")
ROUNDS_TO_LEARN = 8  # by default, the budget lasts for at least this many trials on each worker
FEWEST_BY_DEFAULT = 4
DEVICES = ("GPU", "TPU", "NPU", "HPU", "MLU", "neuron_cores")  # a share lies on a single one


def need_of(resources: Resources) -> dict[str, float]:
    built_in = {"CPU": resources.cpus, "GPU": resources.gpus, "memory": resources.memory or 0}
    return {name: amount for name, amount in (built_in | resources.custom).items() if amount}


def room_for(need: Amounts, nodes: Iterable[Amounts]) -> float:
    """How many workers fit. Infinitely many do if they reserve nothing."""
    return sum(
        min((_fitting(name, need[name], node.get(name, 0)) for name in need), default=math.inf)
        for node in nodes
    )


def _fitting(name: str, amount: float, offered: float) -> float:
    if name in DEVICES and amount < 1:
        return offered * ((1 + 1e-9) // amount)
    return (offered + 1e-9) // amount


def most_useful(spec: Spec, spent: int) -> int:
    """The number of workers past which more would not help."""
    trials = spec.budget.trials
    most = spec.workers or MOST_WORKERS
    if trials and not spec.workers and spec.strategy.name not in NEVER_LEARN:
        most = max(trials // ROUNDS_TO_LEARN, FEWEST_BY_DEFAULT)
    elif spec.budget.cost and not spec.workers and spec.strategy.name not in NEVER_LEARN:
        most = max(spent // ROUNDS_TO_LEARN, FEWEST_BY_DEFAULT)  # their number is not known ahead
    return max(min(most, MOST_WORKERS, trials - spent if trials else most), 1)


def shortage(need: Amounts, nodes: list[Amounts]) -> str:
    """What is needed against what there is, in words."""
    offered = {name: max((node.get(name, 0) for node in nodes), default=0) for name in need}
    lacking = {name: most for name, most in offered.items() if most < need[name]} or offered
    return f"A trial needs {_amounts(need)}, and no node has more than {_amounts(lacking)}"


def _amounts(amounts: Amounts) -> str:
    return " and ".join(
        f"{amount / 1e9:.3g} GB of memory" if name == "memory" else f"{amount:g} {name}"
        for name, amount in amounts.items()
    )
