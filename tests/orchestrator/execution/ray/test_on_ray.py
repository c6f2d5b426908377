"""Whole runs on one real Ray."""

import json
import os
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.simulation import Simulation
from orchestrator import Campaign, CampaignError, RunError
from orchestrator.execution.objective.evaluator import Evaluator
from orchestrator.execution.objective.job import make_job
from orchestrator.execution.objective.messages import Ending
from tests.orchestrator.execution.watching import eventually, is_gone

pytestmark = pytest.mark.usefixtures("shared_ray")

FILE = """
    objective: objectives.py:f
    parameters: {x: {min: 0, max: 1}}
    minimize: y
    strategy: random
    workers: 1
    budget: 4
    tracking: false
"""


def states(campaign):
    return Counter(trial.state for trial in campaign.trials)


def test_the_command_line_from_a_first_mistake_to_an_edit(write, command):
    write("a.yaml", FILE)
    write("objectives.py", "def f(params):\n    return 1 / 0")
    failed = command("run", "a.yaml", status=1).stderr
    assert 'objectives.py", line 2' in failed
    assert "ZeroDivisionError" in failed

    write("objectives.py", "def f(params):\n    print('at', params)\n    return params['x']")
    ran = command("run", "a.yaml", "--json")
    completed = json.loads(command("trials", "a.yaml", "--state", "completed", "--json").stdout)
    assert len(completed) == 4
    assert json.loads(ran.stdout)["observed"] == min(completed, key=lambda t: t["params"]["x"])
    assert "4/4 trials" in ran.stderr
    assert command("logs", "a.yaml", "--trial", 5).stdout == f"at {completed[0]['params']}\n"
    assert command("logs", "a.yaml").stdout.count("==> trial") == 8

    write("objectives.py", "def f(params):\n    return -params['x']")
    assert "objectives.py" in command("run", "a.yaml", status=2).stderr
    assert "Nothing to run" in command("run", "a.yaml", "--same-objective").stderr


def test_an_import_error_spends_nothing(write, new_campaign):
    write("f.py", "import nonsense")
    campaign = new_campaign(objective="f.py:f", budget=5, workers=1)
    with pytest.raises(CampaignError, match="No module named 'nonsense'"):
        campaign.run()
    assert campaign.trials == []


def test_an_impossible_request_states_need_against_supply(new_campaign):
    campaign = new_campaign(budget=5, resources={"gpus": 3})
    with pytest.raises(CampaignError, match=r"needs 1 CPU and 3 GPU, .* more than 2 GPU"):
        campaign.run(lambda params: 0)


def test_each_worker_has_its_own_gpu_and_the_rest_do_not_fit(new_campaign, tmp_path):
    def objective(params):
        gpu = os.environ["CUDA_VISIBLE_DEVICES"]
        (tmp_path / f"gpu-{gpu}").touch()
        while len(list(tmp_path.glob("gpu-*"))) < 2:
            time.sleep(0.01)
        return {"y": 0, "gpu": gpu, "blocked": len(signal.pthread_sigmask(signal.SIG_BLOCK, []))}

    campaign = new_campaign(budget=8, workers=8, resources={"cpus": 0.1, "gpus": 1})
    campaign.run(objective)
    assert {trial.notes["gpu"] for trial in campaign.trials} == {"2", "3"}
    assert {trial.results["blocked"] for trial in campaign.trials} == {0}


def test_a_killed_or_terminated_worker_costs_nothing(write, new_campaign, tmp_path):
    write(
        "sim",
        """
        #!/bin/sh
        trap 'echo "{\\"y\\": -1}"; exit 0' TERM
        if [ ! -e tried ]; then
            touch tried; sleep 1000 & echo $! >> ../../../pids
            if [ $1 = 1 ]; then kill -KILL $PPID; else kill -TERM $PPID $$; fi
            wait
        fi
        echo '{"y": 1}'
        """,
    )
    campaign = new_campaign(command="./sim {{trial.id}}", budget=2, workers=1, retries=1)
    campaign.run()
    assert [(t.results, t.attempt, t.losses_charged) for t in campaign.trials] == [
        ({"y": 1}, 2, 1),
        ({"y": 1}, 2, 0),
    ]
    eventually(lambda: all(map(is_gone, (tmp_path / "pids").read_text().split())))


def test_a_slow_trial_among_very_quick_ones_holds_up_no_other(new_campaign, tmp_path):
    def objective(params, trial):
        while trial.id == 200 and not (tmp_path / "go").exists():
            time.sleep(0.05)
        (tmp_path / f"worker-{os.getpid()}").touch()
        while trial.id < 3 and len(list(tmp_path.glob("worker-*"))) < 2:
            time.sleep(0.05)
        return params["x"]

    campaign = new_campaign(budget=300, workers=2, strategy="random")
    with ThreadPoolExecutor() as pool, Campaign(campaign.folder) as other:
        running = pool.submit(campaign.run, objective)
        try:
            eventually(lambda: other.status()["spent"] == 299)
        finally:
            (tmp_path / "go").touch()
        running.result()
    assert all(trial.results == {"y": trial.params["x"]} for trial in campaign.trials)


def test_a_result_that_was_complete_before_the_run_was_killed_is_collected(write, new_campaign):
    write("sim", """#!/bin/sh\necho once >> ../../../runs; echo '{"y": 7}' > result.json""")
    campaign = new_campaign(command="./sim", budget=1)
    killed = Simulation(campaign, lambda *_: Ending("lost", seconds=10), {"a": 1})
    while not killed.attempts:
        killed.step()
    job = make_job(campaign.given, campaign.source.base, campaign.folder, None)
    with closing(Evaluator(job)) as worker:
        worker.start(killed.attempts[0][2])
    campaign.run()
    assert [(trial.results, trial.attempt) for trial in campaign.trials] == [({"y": 7}, 1)]
    assert Path("runs").read_text() == "once\n"


def test_a_second_run_is_refused_and_stop_now_kills(new_campaign, tmp_path):
    def objective(params):
        (tmp_path / "pid").write_text(str(os.getpid()))
        time.sleep(1000)

    campaign = new_campaign(budget=5, workers=1)
    with ThreadPoolExecutor() as pool, Campaign(campaign.folder) as other:
        running = pool.submit(campaign.run, objective)
        try:
            pid = eventually(
                lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text()
            )
            with pytest.raises(RunError, match=f"already running, in process {os.getpid()}"):
                other.run(objective)
        finally:
            other.stop(now=True)
        running.result()
    assert is_gone(pid)
    assert states(campaign) == {"pending": 1}


def test_early_stopping_keeps_curves_and_teaches_the_strategy(new_campaign):
    def objective(params, trial):
        for step in range(1, 10):
            trial.report(step, y=params["x"] + 1 / step)
        return params["x"]

    campaign = new_campaign(budget=20, workers=1, early_stopping="halving")
    best = campaign.run(objective)
    pruned = [trial for trial in campaign.trials if trial.state == "pruned"]
    assert len(pruned) > 8
    assert all(trial.results == {"y": trial.curve[-1]["y"]} for trial in pruned)
    assert best.params["x"] == min(trial.params["x"] for trial in campaign.trials)
    assert len(best.curve) == 9
