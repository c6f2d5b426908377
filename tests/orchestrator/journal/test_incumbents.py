import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.journal import records
from orchestrator.journal.store import Store
from orchestrator.spec.model import Spec
from orchestrator.study.stopping import reason_to_end
from orchestrator.study.telling import add


def test_the_best_is_feasible_or_there_is_none(new_campaign):
    campaign = new_campaign(maximize="y", results=["cost"], constraints=["cost <= 0.5"])
    campaign.add({"x": 0.9}, {"y": 0.9, "cost": 0.9})
    assert (campaign.best, campaign.pareto) == (None, [])
    campaign.add({"x": 0.4}, {"y": 0.4, "cost": 0.4})
    assert campaign.best.params == {"x": 0.4}


def test_a_lucky_reading_is_judged_by_the_mean_of_its_repeats(new_campaign):
    campaign = new_campaign(maximize="y")
    for x, y in [(0.1, 51), (0.2, 44), (0.1, 20), (0.2, 46), (0.2, 48)]:
        campaign.add({"x": x}, y)
    assert (campaign.best.params, campaign.best.results) == ({"x": 0.2}, {"y": 46})
    assert (campaign.best.repeats, campaign.best.means) == (3, {"y": pytest.approx(46)})


def test_a_match_is_judged_by_distance(new_campaign):
    campaign = new_campaign(match={"pH": 7.4})
    for x, ph in [(0.1, 6.0), (0.2, 7.5), (0.3, 9.0)]:
        campaign.add({"x": x}, ph)
    assert campaign.best.id == 2


@given(
    st.lists(st.tuples(*[st.integers(0, 4)] * 4), min_size=1, max_size=12),
    st.sampled_from(["ab", "abc"]),
    st.booleans(),
)
def test_the_pareto_set_is_what_comparing_every_pair_of_means_gives(rows, goals, is_watched):
    store, readings = Store(None), {}
    spec = Spec(parameters={"x": {"min": 0, "max": 20}}, minimize=list(goals))
    store.append(records.Configured(settings=spec.for_record(), file=None))
    for x, *values in rows:
        values = [27_720 * value for value in values[: len(goals)]]  # so that means are whole
        add(store, {"x": x}, dict(zip(goals, values, strict=True)))
        readings.setdefault(x, []).append(values)
        assert not is_watched or store.incumbents.front
    means = {tuple(np.mean(each, axis=0)) for each in readings.values()}
    unbeaten = [p for p in means if not any(q != p and np.less_equal(q, p).all() for q in means)]
    found = [tuple((t.means or t.results).values()) for t in store.incumbents.pareto]
    assert found == sorted(unbeaten)


@pytest.mark.parametrize(
    ("budget", "trials", "reason"),
    [
        ({"trials": 3}, 3, "trials"),
        ({"reach": 5}, 2, "reach"),
        ({"patience": 2}, 4, "patience"),
        ({"time": 45}, 5, "time"),
    ],
)
def test_each_budget_ends_a_run_at_its_own_moment(new_campaign, budget, trials, reason):
    campaign, reasons = new_campaign(maximize="y", budget=budget), []
    for trial, y in zip(campaign.ask(5), [1, 5, 2, 3, 4], strict=True):
        campaign.tell(trial.id, y)
        reasons.append(reason_to_end(campaign.store, elapsed=10 * trial.id))
    assert not any(reasons[: trials - 1])
    assert reasons[trials - 1].cause == reason


def test_a_watcher_misses_no_result_of_a_synchronous_batch(new_campaign):
    bench, watcher = new_campaign("c", synchronous=True), new_campaign("c", synchronous=True)
    first, second = bench.ask(2)
    bench.tell(second.id, 5)
    assert watcher.best.id == second.id
    bench.tell(first.id, 1)
    bench.ask()
    assert watcher.best.id == first.id
