"""Every decision of a run, on simulated workers."""

from collections import Counter
from itertools import count

import numpy as np
import pytest

from benchmarks.simulation import Simulation, busy_share
from orchestrator import Campaign, CampaignError, RunError
from orchestrator.execution.objective.messages import Ending
from orchestrator.execution.scheduling.executor import Left, Notice
from orchestrator.execution.scheduling.messages import Launch
from orchestrator.journal import records
from orchestrator.study.replay import Replay

BROKEN = Ending("failed", error="the licence has expired", seconds=0.1)


def works(task, seat, seconds=1.0):
    return Ending("answered", sum((v - 0.3) ** 2 for v in task.params.values()), seconds=seconds)


def uneven(seed):
    rng = np.random.default_rng(seed)
    return lambda task, seat: works(task, seat, rng.uniform(0.1, 2))


def simulation(campaign, behave=works, thinking=0.0, **nodes):
    """Each step and each draft takes `thinking` seconds, whatever the machine is doing."""
    ticks = count()
    return Simulation(campaign, behave, nodes or {"a": 1}, lambda: next(ticks) * thinking)


def states(campaign):
    return Counter(trial.state for trial in campaign.trials)


def points(campaign):
    return [trial.params for trial in campaign.trials]


def test_a_free_worker_never_waits_for_the_others(new_campaign):
    campaign = new_campaign(budget=200)
    run = simulation(campaign, uneven(0), a=8).run()
    assert states(campaign) == {"completed": 200}
    assert busy_share([attempt[:2] for attempt in run.attempts], 8, 0) > 0.99


@pytest.mark.parametrize(("workers", "is_ahead"), [(1, False), (8, True)])
def test_only_several_workers_get_proposals_prepared_ahead(new_campaign, workers, is_ahead):
    campaign = new_campaign(budget=60)
    run, most_open = simulation(campaign, uneven(0), thinking=0.02, a=workers), 0
    while not run.scheduler.is_finished:
        run.step()
        most_open = max(most_open, len(campaign.store.state.open))
    assert (most_open > workers) == is_ahead
    assert states(campaign) == {"completed": 60}


@pytest.mark.parametrize("strategy", ["sobol", "pso", "nelder-mead"])
def test_a_restart_changes_no_proposal(new_campaign, strategy):
    straight = new_campaign(strategy=strategy, budget=30)
    simulation(straight).run()
    split = new_campaign("split", strategy=strategy, budget=30)
    killed = simulation(split)
    while len(killed.attempts) < 14:
        killed.step()
    simulation(split).run()
    assert points(split) == points(straight)
    assert split.trials[13].attempt == 2


def test_synchronous_runs_repeat_however_trials_are_timed(new_campaign):
    campaigns = [new_campaign(strategy="pso", synchronous=True, budget=50) for _ in range(2)]
    for timing, campaign in enumerate(campaigns):
        simulation(campaign, uneven(timing), a=4).run()
    assert points(campaigns[0]) == points(campaigns[1])
    assert states(campaigns[0]) == {"completed": 50}


def test_a_space_smaller_than_the_budget_ends_the_run(new_campaign):
    two = {"values": [0, 1]}
    campaign = new_campaign(parameters={"a": two, "b": two}, budget=10)
    assert simulation(campaign, a=3).run().scheduler.ending.detail == "all 4 points tried"
    assert states(campaign) == {"completed": 4}


@pytest.mark.parametrize(
    ("budget", "word"),
    [({"time": 5}, "time"), ({"reach": 0.01}, "reach"), ({"patience": 7}, "patience")],
)
def test_other_budgets_leave_nothing_open(new_campaign, budget, word):
    campaign = new_campaign(budget=budget)
    run = simulation(campaign, uneven(0), thinking=0.02, a=4).run()
    assert run.scheduler.ending.cause == word
    assert not campaign.store.state.open


def test_start_points_come_first_and_a_persons_trials_are_left_alone(new_campaign):
    campaign = new_campaign(budget=4)
    [asked] = campaign.ask()
    campaign = new_campaign(campaign.folder.name, budget=4, start=[{"x": 0.5}], replicates=2)
    run = simulation(campaign, a=2).run()
    assert [task.params for *_, task, _ in run.attempts[:2]] == [{"x": 0.5}] * 2
    assert campaign.trials[asked.id - 1].state == "pending"
    assert states(campaign)["completed"] == 4


def test_a_lost_trial_is_run_again_and_its_late_result_changes_nothing(new_campaign):
    campaign = new_campaign(budget=2)
    answers = count()
    run = simulation(campaign, lambda *_: Ending("answered", next(answers), seconds=10))
    while not run.attempts:
        run.step()
    run.at(1, Left(run.attempts[0][3], "its node was lost"))
    run.run()
    first = campaign.trials[0]
    assert (first.attempt, first.results) == (2, {"y": 1})
    assert run.attempts[0][2] == run.attempts[1][2]


def test_retries_are_bounded_and_the_strategy_is_not_told(new_campaign):
    campaign = new_campaign(budget=3, retries=2)
    lost = Ending("lost", error="it was killed by SIGTERM")
    simulation(campaign, lambda task, seat: lost if task.id == 2 else works(task, seat)).run()
    second = campaign.trials[1]
    assert (second.state, second.attempt) == ("failed", 3)
    assert second.error == "lost 3 times: it was killed by SIGTERM"
    outcomes = Replay(campaign.store.state, "", pool_replicates=False).new_outcomes()
    assert [outcome.losses is not None for outcome in outcomes] == [True, True]


def quick(task, seat):
    return works(task, seat, 1e-4)


def test_very_quick_trials_share_their_commits(new_campaign):
    campaign = new_campaign(strategy="random", budget=500)
    run, steps = simulation(campaign, quick, a=2), 0
    while not run.scheduler.is_finished:
        run.step()
        steps += 1
    assert states(campaign) == {"completed": 500}
    assert len(run.attempts) == 500 > 5 * steps


@pytest.mark.parametrize("is_lost", [False, True])
def test_trials_that_a_worker_never_began_use_up_no_retry(new_campaign, is_lost):
    campaign = new_campaign(strategy="random", budget=200, retries=0)
    run, lots = simulation(campaign, quick, a=2), []

    def start(seat, tasks, usual=run.start):
        lots.append([task.id for task in tasks])
        if 100 in lots[-1] and len(tasks) > 1 and is_lost:
            return run.at(run.now(), Left(seat, "its node was lost"))
        return usual(seat, tasks[:1] if 100 in lots[-1] else tasks)

    run.start = start
    run.run()
    assert states(campaign) == {"completed": 200}
    held_up = next(lot for lot in lots if 100 in lot)
    assert len(held_up) > 1
    assert all([trial] in lots for trial in held_up[1:])


def test_a_trial_that_keeps_costing_the_coordinator_its_memory_fails(new_campaign):
    campaign = new_campaign(budget=3, retries=1)
    for death in range(3):
        run = Simulation(campaign, works, {"a": 1}, launch=Launch("", 0, {}, death > 0))
        while not run.attempts:
            run.step()
    run.run()
    assert campaign.trials[0].error == "lost 2 times: its node ran short of memory"
    assert states(campaign) == {"failed": 1, "completed": 2}


def test_trials_that_a_full_disk_spoiled_stop_the_run_and_are_repeated(new_campaign):
    campaign = new_campaign(budget=10, retries=0)
    full = Ending("no_space", error="the disk filled up")
    run = simulation(campaign, lambda t, s: full if t.id > 4 else works(t, s), a=2).run()
    assert run.scheduler.failure.startswith("The disk is full")
    assert states(campaign).keys() == {"completed", "pending"}
    simulation(campaign).run()
    assert states(campaign) == {"completed": 10}


def test_a_shutdown_uses_up_no_retry(new_campaign):
    campaign, calls = new_campaign(budget=1, retries=0), count()
    simulation(campaign, lambda *a: Ending("interrupted") if next(calls) < 5 else works(*a)).run()
    assert states(campaign) == {"completed": 1}


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (float("nan"), "y is nan"),
        (float("-inf"), "y is -inf"),
        (None, "y is None"),
        ("0.3", "must be a number"),
        ({"why": 1}, "gave no y, only ['why']"),
    ],
)
def test_an_unusable_answer_fails_its_trial_and_the_run_goes_on(new_campaign, answer, reason):
    campaign = new_campaign(budget=3)
    bad = Ending("answered", answer)
    simulation(campaign, lambda task, seat: bad if task.id == 1 else works(task, seat)).run()
    assert reason in campaign.trials[0].error
    assert states(campaign) == {"failed": 1, "completed": 2}


@pytest.mark.parametrize(("budget", "failures"), [(60, 10), (4, 4)])
def test_failures_from_the_start_stop_the_run_and_cost_nothing(new_campaign, budget, failures):
    campaign = new_campaign(budget=budget)
    run = simulation(campaign, lambda *_: BROKEN).run()
    assert "the licence has expired" in run.scheduler.failure
    assert states(campaign) == {"failed": failures}
    simulation(campaign).run()
    assert states(campaign) == {"withdrawn": failures, "completed": budget}


@pytest.mark.parametrize("budget", [100, 34])
def test_an_outage_is_neither_counted_nor_learned(new_campaign, budget):
    campaign, calls = new_campaign(budget=budget), count()
    run = simulation(campaign, lambda *a: works(*a) if next(calls) < 30 else BROKEN, a=4).run()
    assert "stopped working" in run.scheduler.failure
    assert states(campaign).keys() == {"completed", "withdrawn"}
    assert campaign.status()["spent"] == 30


def test_a_streak_of_bad_points_is_not_an_outage(new_campaign):
    campaign = new_campaign(budget=40)
    run = simulation(campaign, lambda t, s: BROKEN if 5 < t.id <= 15 else works(t, s)).run()
    assert states(campaign) == {"completed": 30, "failed": 10}
    assert sum(task.is_probe for *_, task, _ in run.attempts) == 1


def test_a_node_that_fails_everything_is_retired(new_campaign):
    campaign = new_campaign(budget=40)
    behave = lambda task, seat: BROKEN if seat.node == "bad" else works(task, seat, 60)  # noqa: E731
    run = simulation(campaign, behave, good=2, bad=2).run()
    assert (list(run.retired), run.scheduler.failure) == (["bad"], None)
    assert states(campaign)["completed"] == 40


@pytest.mark.parametrize(("now", "left"), [(False, {"completed": 3}), (True, {"pending": 3})])
def test_another_process_can_stop_the_run(new_campaign, now, left):
    campaign = new_campaign(budget=20)
    run = simulation(campaign, a=3)
    while len(run.attempts) < 3:
        run.step()
    with Campaign(campaign.folder) as other:
        other.store.append(records.StopRequested(now=now))
    run.at(run.now(), Notice("time to look"))
    assert run.run().scheduler.ending.cause == "stopped"
    assert states(campaign) == left


def test_another_process_can_withdraw_but_not_tell_a_running_trial(new_campaign):
    campaign = new_campaign(budget=5)
    run = simulation(campaign, a=2)
    while len(run.attempts) < 2:
        run.step()
    with Campaign(campaign.folder) as other:
        with pytest.raises(CampaignError, match="withdraw"):
            other.tell(1, 123.0)
        other.withdraw(2)
    run.run()
    assert campaign.trials[0].results != {"y": 123}
    assert states(campaign) == {"completed": 5, "withdrawn": 1}


def test_a_leftover_trial_that_an_edit_rules_out_is_not_run(new_campaign):
    killed = simulation(new_campaign("edited", budget=3, start=[{"x": 0.9}]))
    killed.step()
    campaign = new_campaign("edited", budget=3, constraints="x <= 0.5")
    run = simulation(campaign).run()
    assert max(task.params["x"] for *_, task, _ in run.attempts) <= 0.5
    assert states(campaign) == {"withdrawn": 1, "completed": 3}


def test_a_full_disk_ends_the_run_and_loses_nothing(new_campaign):
    campaign = new_campaign(budget=100)
    database = campaign.store.journal._database
    [pages] = database.execute("PRAGMA page_count").fetchone()
    database.execute(f"PRAGMA max_page_count = {pages + 3}")
    run = simulation(campaign, a=2)
    with pytest.raises(RunError, match="disk is full"):
        run.run()
    before = [trial for trial in campaign.trials if trial.state == "completed"]
    assert len(campaign.trials) >= len(run.attempts) > 2
    with Campaign(campaign.folder) as again:
        simulation(again).run()
        assert all(again.trials[trial.id - 1] == trial for trial in before)
        assert states(again) == {"completed": 100}
