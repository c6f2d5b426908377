"""What trials cost, and a budget in those terms."""

import numpy as np
import pytest

from orchestrator import CampaignError
from orchestrator.journal import records
from orchestrator.study.stopping import reason_to_end, room
from orchestrator.study.study import Study
from orchestrator.tracking.content import campaign_run

SPACE = {"x": {"min": 0, "max": 1}, "n": {"min": 1, "max": 100, "log": True}}


def study_of(**keys):
    return Study.in_memory(**{"parameters": SPACE, "minimize": "y", "seed": 0} | keys)


@pytest.mark.parametrize(
    ("cost", "told", "expected"),
    [
        ("spent", {"spent": 7}, 7),
        ("2 * n + x", {}, 20.5),
        ("n * y", {}, 30),
        ("seconds", {"seconds": 60}, 60),
        ("steps", {"steps": 4}, 4),
    ],
)
def test_each_kind_is_counted_and_imports_are_free(cost, told, expected):
    study = study_of(cost=cost, start=(point := {"x": 0.5, "n": 10}), budget={"cost": expected})
    assert study.tell(study.ask()[0].id, {"y": 3} | told).cost == expected
    assert study.add(point, {"y": 3} | told).cost == expected
    assert study.store.summary()["cost"] == {"of": cost, "spent": expected}
    assert reason_to_end(study.store, 0).cause == "cost"
    study.withdraw(1)
    assert study.store.state.cost == 0


def test_it_follows_corrections_failures_and_edits():
    study = study_of(cost="spent", start=[{"x": 0, "n": 2}, {"x": 0, "n": 3}])
    study.ask(2)
    study.tell(1, {"y": 1, "spent": 5})
    study.tell(2, {"y": None, "spent": 2})
    study.amend(1, {"spent": 50})
    assert study.store.state.cost == 52
    study.change(cost="n")
    assert study.store.state.cost == 5


@pytest.mark.parametrize(
    ("keys", "told", "message"),
    [
        ({"budget": {"cost": 5}}, {}, "needs a `cost`"),
        ({"cost": "x - 0.5"}, {}, "negative or not a number at"),
        ({"cost": "2 * nn"}, {}, r"cost: .*'2 \* nn'.*Did you mean 'n'"),
        ({"cost": "spent"}, {}, "has no spent"),
        ({"cost": "spent"}, {"spent": -1}, "cannot be negative"),
        ({"cost": "y - 5"}, {}, "negative"),
        ({"cost": "steps"}, {}, "reported no step"),
    ],
)
def test_a_cost_that_is_missing_or_negative_is_refused(keys, told, message):
    with pytest.raises(CampaignError, match=message):
        study = study_of(**keys)
        study.tell(study.ask()[0].id, {"y": 1} | told)


@pytest.mark.parametrize("cost", ["n", "spent"])
def test_many_workers_overshoot_by_less_than_a_trial(cost):
    study = study_of(cost=cost, budget={"cost": 2000}, strategy="random")
    store, running, busiest = study.store, [], 0
    while running or not reason_to_end(store, 0):
        while len(running) < 32 and room(store.state) > 0:
            running += study.ask()
            with store.transaction():
                store.append(records.Started(running[-1].id, "worker"))
        busiest, trial = max(busiest, len(running)), running.pop(0)
        with store.transaction():
            store.append(records.Ended(trial.id, "completed", results={"y": 1, "spent": 45}))
    assert busiest == 32
    assert 2000 <= store.state.cost < 2000 + max(trial.cost for trial in study.trials)


@pytest.mark.parametrize("cost", ["n", "spent"])
def test_auto_prefers_cheap_trials_that_are_as_good(cost):
    def spent_with(**keys):
        study = study_of(budget=100, **keys)
        for _ in range(14):
            [trial] = study.ask()
            x, n = trial.params.values()
            study.tell(trial.id, {"y": np.sin(13 * x) * x, "spent": n})
        return sum(trial.params["n"] for trial in study.trials[3:])

    assert spent_with(cost=cost) < spent_with() / 2


def test_status_mlflow_and_the_report_show_what_is_spent(new_campaign, command):
    campaign = new_campaign(cost="euros", budget={"cost": 50})
    for trial, euros in zip(campaign.ask(2), (5, 7), strict=True):
        campaign.tell(trial.id, {"y": -euros, "euros": euros})
    assert "12 of 50" in command("status", campaign.folder).stdout
    metrics = campaign_run(campaign.store, "id", is_running=False).metrics
    assert [each.value for each in metrics if each.key == "cost_spent"] == [5, 12]
    best = campaign.figures()["cost:y"].data[-1]
    assert (list(best.x), list(best.y)) == ([5, 12], [-5, -7])
