"""Coarse trials: they guide the search, and are never the answer."""

import numpy as np
import pytest

from orchestrator import CampaignError
from orchestrator.study.study import Study

X = {"min": 0, "max": 1}
CELLS = {"values": [10, 500], "fidelity": True}


def real(x):
    return (6 * x - 2) ** 2 * np.sin(12 * x - 4)  # Forrester's: -6.02 at 0.757


def search(coarse, budget, level=CELLS, batch=1, **keys):
    keys = {"cost": "spent", "budget": {"cost": 50 * budget}, "seed": 0} | keys
    study = Study.in_memory(parameters={"x": X, "level": level}, minimize="y", **keys)
    while study.store.state.cost < 50 * budget:
        for trial in study.ask(batch):
            x, is_full = trial.params["x"], study.store.state.spec.is_full(trial.params)
            study.tell(
                trial.id, {"y": (real if is_full else coarse)(x), "spent": 1 + 49 * is_full}
            )
    return study


@pytest.mark.parametrize(
    ("level", "full", "batch"),
    [
        (CELLS, 500, 1),
        ({"values": [0.5, 0.1, 0.01], "fidelity": True}, 0.01, 1),
        ({"values": ["quick", "slow"], "fidelity": True}, "slow", 4),
        ({"min": 1, "max": 50, "type": "int", "fidelity": True}, 50, 1),
    ],
)
def test_a_flattering_coarse_level_leads_to_the_real_optimum(level, full, batch):
    study = search(lambda x: real(x + 0.01) - 5, 7, level, batch)
    assert study.best.params["level"] == full
    assert study.best.results["y"] < -5.8
    assert study.store.state.cost < 50 * (7 + batch)


def test_a_misleading_level_is_dropped():
    study = search(lambda x: -real(x), 22)
    assert {trial.params["level"] for trial in study.trials[-4:]} == {500}
    assert study.best.results["y"] < -5.8


def test_a_small_budget_ends_with_the_favourite_in_full():
    last = search(real, 2).trials[-1]
    assert (last.params["level"], last.reason[:7]) == (500, "confirm")


def test_a_fresh_process_proposes_the_same():
    study = search(real, 4)
    study.change(budget={"cost": 1000})
    for _ in range(3):
        other = Study(study.store, study.proposer.base)
        drafts = [each.proposer.draft(2).think().proposals for each in (study, other)]
        first, second = ([(*each.point, each.level) for each in draft] for draft in drafts)
        assert first == second
        [trial] = study.ask()
        study.tell(trial.id, {"y": real(trial.params["x"]), "spent": 1})


def test_other_strategies_run_in_full_and_check_says_so(write, command):
    study = search(real, 3, strategy="pso")
    assert {trial.params["level"] for trial in study.trials} == {500}
    write("a.yaml", f"parameters: {{x: {X}, level: {CELLS}}}\nminimize: y\nstrategy: pso")
    assert "every trial has level = 500" in command("check", "a.yaml").stderr


def test_a_list_of_candidates_at_the_bench(new_campaign):
    rows = [{"name": f"m{n}", "x": n / 40} for n in range(41)]
    assay = {"values": ["quick", "slow"], "fidelity": True}
    campaign = new_campaign(parameters={"assay": assay}, candidates=rows, strategy="auto")
    for _ in range(7):
        for trial in campaign.ask(4):
            assert trial.params["name"] == f"m{round(40 * trial.params['x'])}"
            campaign.tell(trial.id, real(trial.params["x"]) - (trial.params["assay"] == "quick"))
    assert campaign.best.params == {"name": "m30", "x": 0.75, "assay": "slow"}
    assert campaign.recommended["params"]["assay"] == "slow"
    assert campaign.figures()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"parameters": {"a": CELLS, "b": CELLS}}, "a is already the fidelity"),
        ({"parameters": {"a": CELLS, "x": X}, "constraints": "a * x <= 100"}, "at any level"),
    ],
)
def test_mistakes_are_named(keys, message):
    with pytest.raises(CampaignError, match=message):
        Study.in_memory(minimize="y", **keys)
