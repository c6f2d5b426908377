"""Campaigns of every kind that a report must cope with."""

import math
from datetime import UTC, datetime, timedelta

import numpy as np

from objectives.functions import branin
from orchestrator.journal import records

UNIT = {"min": 0, "max": 1}
SCRIPT = "</script><script>window.hacked=1</script>"
IMAGE = "<img src=x onerror=window.hacked=1>"
LINK = '<a href="#x">go</a>'
MARKUP = "<b>$x$ %{y} &amp;</b>"


def drive(campaign, objective, count):
    for trial in campaign.ask(count):
        try:
            campaign.tell(trial.id, objective(trial.params))
        except RuntimeError as error:
            campaign.fail(trial.id, str(error))
    return campaign


def work(campaign, objective, count, workers=3):
    """Journal what a coordinator would, with an hour's pause halfway."""
    free = np.zeros(workers)
    begin, rng = datetime(2026, 1, 1, tzinfo=UTC), np.random.default_rng(0)
    for number in range(count):
        free += 3600 * (number == count // 2)
        [trial], worker, seconds = campaign.ask(), free.argmin(), rng.uniform(5, 40)
        started, ended = (begin + timedelta(seconds=free[worker] + s) for s in (0, seconds))
        free[worker] += seconds + 0.5
        try:
            ending = {"state": "completed", "results": objective(trial.params)}
        except RuntimeError as error:
            ending = {"state": "failed", "error": f"RuntimeError: {error}"}
        times = {"started": started.isoformat(), "ended": ended.isoformat(), "seconds": seconds}
        campaign.store.append(records.Started(id=trial.id, worker=f"worker {worker + 1}"))
        campaign.store.append(records.Ended(id=trial.id, **ending, **times))
    return campaign


def crash(params):
    raise RuntimeError(f"diverged at step {params['x'] * 1000:.0f}")


def empty(new):
    return new()


def awaiting(new):
    campaign = new()
    campaign.ask(3)
    return campaign


def all_failed(new):
    return drive(new(), crash, 6)


def one_result(new):
    return drive(new(), lambda params: 1.0, 1)


def constant(new):
    return drive(new(parameters={"x": UNIT, "z": UNIT}), lambda params: 0.0, 12)


def never_feasible(new):
    return drive(new(constraints=["y <= -1"]), lambda params: params["x"], 8)


def one_parameter(new):
    campaign = new(parameters={"x": UNIT | {"unit": "mm"}, "fixed": {"values": [3]}})
    return drive(campaign, lambda p: (6 * p["x"] - 2) ** 2 * math.sin(12 * p["x"] - 4), 7)


def on_workers(new):
    def objective(params):
        if params["x1"] + params["x2"] > 19:
            raise RuntimeError(f"diverged at step {params['x1'] * 100:.0f}")
        return {"y": branin(params)}

    parameters = {"x1": {"min": -5, "max": 10}, "x2": {"min": 0, "max": 15}}
    return work(new(parameters=parameters, strategy="sobol"), objective, 40)


def all_labels(new):
    solvents, bases = {"THF": 20, "water": 5, "007": 40, "toluene": 30}, {"KOH": 9, "NEt3": 30}
    parameters = {"solvent": {"values": list(solvents)}, "base": {"values": list(bases)}}
    campaign = new(parameters=parameters, maximize="yield")
    return drive(campaign, lambda p: solvents[p["solvent"]] + bases[p["base"]], 8)


def conditional(new):
    parameters = {
        "kernel": {"values": ["rbf", "poly"]},
        "C": {"min": 1e-4, "max": 10, "log": True},
        "gamma": {"min": 1e-3, "max": 1, "log": True, "when": 'kernel == "rbf"'},
        "degree": {"min": 2, "max": 5, "type": "int", "when": 'kernel == "poly"'},
    }

    def objective(p):
        own = (math.log10(p["gamma"]) + 2) ** 2 if "gamma" in p else p["degree"]
        return own + (math.log10(p["C"]) + 1) ** 2 / 2

    return drive(new(parameters=parameters), objective, 30)


def constrained(new):
    campaign = new(
        parameters={"x": UNIT, "z": UNIT},
        results=["heat"],
        constraints=["x - z <= 0.6", "heat >= 0.5"],
    )
    return drive(campaign, lambda p: {"y": p["x"] + p["z"], "heat": p["x"] ** 2 + p["z"]}, 30)


def several_goals(new):
    campaign = new(parameters={"x": UNIT, "z": UNIT}, minimize="cost", maximize="strength")
    return drive(campaign, lambda p: {"cost": p["x"] + p["z"] / 2, "strength": p["x"] ** 0.5}, 30)


def lab(new):
    """A noisy mixture that should match a target, with repeats and a plate still out."""
    share = {"min": 0, "max": 100, "step": 1, "unit": "%"}
    campaign = new(
        parameters={"acid": share, "base": share, "water": share, "stir": {"values": [1, 5, 20]}},
        constraints=["acid + base + water == 100"],
        match={"pH": 7.4},
        replicates=2,
    )
    rng = np.random.default_rng(0)
    campaign.add({"acid": 30, "base": 50, "water": 20, "stir": 5}, 8.1)
    drive(campaign, lambda p: 7 + (p["base"] - p["acid"]) / 20 + rng.normal(0, 0.2), 24)
    campaign.withdraw(2, "spilt")
    campaign.ask(4)
    return campaign


def pure_noise(new):
    rng = np.random.default_rng(0)
    return drive(new(parameters={"x": UNIT, "z": UNIT}), lambda params: rng.normal(), 40)


def hostile(new):
    labels = [SCRIPT, IMAGE, LINK, MARKUP]
    parameters = {"<i>kind</i>": {"values": labels}, "x": UNIT | {"unit": MARKUP}}

    def objective(params):
        if params["x"] > 0.85:
            raise RuntimeError(SCRIPT + IMAGE)
        return {"<u>y</u>": labels.index(params["<i>kind</i>"]) + params["x"]}

    return work(new("<s>name", parameters=parameters, minimize="<u>y</u>"), objective, 24)


def candidates(new):
    rows = [{"name": f"dye {i}", "mass": 100 + 7 * i, "charge": i * i % 5} for i in range(20)]
    return drive(new(parameters={}, candidates=rows), lambda p: p["mass"] * p["charge"], 12)


def edited(new):
    """A label is gone and a range has shrunk, which leaves some trials outside the space."""
    before = {"x": UNIT, "flag": {"values": [True, False]}, "dye": {"values": ["a", "b", "c"]}}
    drive(new("edited", parameters=before), lambda p: p["x"] + p["flag"] + (p["dye"] != "c"), 30)
    after = {"x": {"min": 0.3, "max": 1}, "dye": {"values": ["a", "b"]}}
    return new("edited", parameters=before | after)


def extreme_values(new):
    parameters = {"x": {"min": -1e200, "max": 1e200}, "z": {"min": 1e-200, "max": 1, "log": True}}
    return drive(new(parameters=parameters), lambda p: 1e300 if p["x"] > 5e199 else -p["z"], 20)


def stopped_early(new):
    stopping = {"rule": "halving", "max_step": 9}
    campaign = new(parameters={"x": UNIT, "z": UNIT}, early_stopping=stopping)
    for trial in campaign.ask(20):
        floor = (trial.params["x"] - 0.3) ** 2 + trial.params["z"] / 5
        if all(campaign.progress(trial.id, step, floor + 1 / step) for step in range(1, 10)):
            campaign.tell(trial.id, floor + 1 / 9)
    return campaign


def limited_trade_offs(new):
    def objective(p):
        return {"cost": p["x"] + p["z"] / 9, "strength": p["x"] ** 0.5, "heat": p["x"] + p["z"]}

    goals = {"minimize": "cost", "maximize": "strength"}
    limit = {"results": ["heat"], "constraints": ["heat <= 1.2"]}
    return drive(new(parameters={"x": UNIT, "z": UNIT}, **goals, **limit), objective, 40)
