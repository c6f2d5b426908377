import numpy as np
import pytest

from orchestrator import RunError

TWO_BY_TWO = {"a": {"values": ["p", "q"]}, "b": {"values": [1, 2]}}
OWN_STRATEGY = """
import numpy as np
from strategies import Proposal, Strategy

class Stuck(Strategy):
    def observe(self, outcome):
        self.seen = [*getattr(self, "seen", []), outcome]

    def propose(self, count, pending, rng):
        return [Proposal(np.full(self.space.dimension, 0.5), {"mine": 1}) for _ in range(count)]

class Broken(Stuck):
    def propose(self, count, pending, rng):
        return 1 / 0
"""


@pytest.fixture
def own(tmp_path):
    (tmp_path / "strategies.py").write_text(OWN_STRATEGY)
    return f"{tmp_path}/strategies.py:"


def seen_by_strategy(campaign):
    return campaign.study.proposer.draft(1).think().strategy.seen


def test_a_small_space_runs_out_and_says_how(new_campaign):
    campaign = new_campaign(parameters=TWO_BY_TWO)
    assert [len(campaign.ask(3)) for _ in range(3)] == [3, 1, 0]
    assert "pending" in campaign.exhausted
    for trial in campaign.trials:
        campaign.tell(trial.id, 1)
    assert (campaign.ask(), campaign.exhausted) == ([], "all 4 points tried")
    campaign.withdraw(2)
    assert campaign.ask()[0].params == campaign.trials[1].params


def test_steps_are_tidy_and_reach_the_top(new_campaign):
    campaign = new_campaign(parameters={"x": {"min": 0.1, "max": 0.7, "step": 0.1}})
    assert sorted(str(t.params["x"]) for t in campaign.ask(9)) == [f"0.{i}" for i in range(1, 8)]


def test_a_stuck_strategy_is_answered_from_the_record_and_cannot_loop(new_campaign, own):
    campaign = new_campaign(strategy=own + "Stuck")
    for y in (7, 8, 9):
        campaign.tell(campaign.ask()[0].id, y)
    assert len({trial.params["x"] for trial in campaign.trials}) == campaign.status()["spent"] == 3
    repeated = [outcome for outcome in seen_by_strategy(campaign) if outcome.repeated]
    assert {(each.loss, each.memo["mine"]) for each in repeated} == {(7, 1)}


def test_a_failing_strategy_is_named_and_loses_nothing(new_campaign, own):
    campaign = new_campaign(strategy=own + "Broken")
    with pytest.raises(RunError, match=r"Broken failed at .*strategies.py, line 14: ZeroDivision"):
        campaign.ask()
    assert campaign.trials == []


def test_start_points_come_first_and_once(new_campaign):
    start = [{"x": 0.25}, {"x": 1}]
    assert new_campaign("c", start=start).ask()[0].params == {"x": 0.25}
    later = [trial.params["x"] for trial in new_campaign("c", start=start).ask(3)]
    assert later[0] == 1
    assert not {0.25, 1} & set(later[1:])


def test_replicates_span_batches_and_reach_a_classical_strategy_as_their_mean(new_campaign, own):
    campaign = new_campaign(replicates=3, strategy=own + "Stuck")
    trials = campaign.ask(2) + campaign.ask(1)
    assert [trial.params for trial in trials] == [{"x": 0.5}] * 3
    for trial, y in zip(trials, [1, 2, 6], strict=True):
        campaign.tell(trial.id, y)
    assert [outcome.loss for outcome in seen_by_strategy(campaign)] == [pytest.approx(3)]


@pytest.mark.parametrize("strategy", ["auto", "random"])
def test_a_batch_holds_one_value_and_keeps_the_constraints(new_campaign, strategy):
    parameters = {"oven": {"min": 20, "max": 80, "per_batch": True}, "x": {"min": 0, "max": 90}}
    campaign = new_campaign(parameters=parameters, constraints="x <= oven", strategy=strategy)
    for _ in range(3):
        batch = campaign.ask(5)
        assert len({trial.params["oven"] for trial in batch}) == 1
        assert len({t.params["x"] for t in batch if t.params["x"] <= t.params["oven"]}) == 5
        for trial in batch:
            campaign.tell(trial.id, trial.params["x"] - trial.params["oven"] ** 0.5)
    assert len({trial.params["oven"] for trial in campaign.trials}) > 1


def test_synchronous_batches_do_not_depend_on_the_order_of_results(new_campaign):
    def play(order):
        campaign = new_campaign(strategy="pso", synchronous=True)
        for _ in range(4):
            for trial in campaign.ask(6)[::order]:
                campaign.tell(trial.id, round(np.sin(9 * trial.params["x"])))
        return [trial.params for trial in campaign.trials]

    assert play(1) == play(-1)


def test_a_forgotten_well_does_not_hold_back_its_plate(new_campaign, own):
    campaign = new_campaign(strategy=own + "Stuck", synchronous=True)
    campaign.tell(campaign.ask(2)[1].id, 4)
    campaign.ask()
    assert [outcome.loss for outcome in seen_by_strategy(campaign)] == [4]


def test_names_of_candidates_go_along_with_their_descriptors(new_campaign):
    rows = [{"name": f"M{i}", "mass": 10.5 * i, "ring": "ab"[i % 2]} for i in range(6)]
    campaign = new_campaign(parameters={}, candidates=rows)
    assert list(campaign.spec.parameters) == ["mass", "ring"]
    assert sorted((t.params for t in campaign.ask(9)), key=lambda row: row["name"]) == rows


def test_replicates_do_not_tie_a_batch_to_the_one_before(new_campaign):
    parameters = {"oven": {"min": 0, "max": 1, "per_batch": True}, "x": {"min": 0, "max": 1}}
    campaign = new_campaign(parameters=parameters, replicates=2)
    ovens = [trial.params["oven"] for size in (3, 4, 4) for trial in campaign.ask(size)]
    assert [ovens.count(oven) for oven in dict.fromkeys(ovens)] == [3, 4, 4]


def test_a_full_batch_is_not_called_an_exhausted_space(new_campaign):
    campaign = new_campaign(parameters=TWO_BY_TWO | {"b": {"values": [1, 2], "per_batch": True}})
    first, _ = campaign.ask(3)
    assert f"b = {first.params['b']}, which this batch shares" in campaign.exhausted
    assert len(campaign.ask(3)) == 2
    assert "all remaining points are pending" in campaign.exhausted
