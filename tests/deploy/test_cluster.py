"""A real head, two worker nodes and an MLflow server, none of which can see the project."""

import json
import os
import select
import socket
import subprocess
import sys
from pathlib import Path
from textwrap import dedent
from unittest.mock import patch
from urllib.request import Request, urlopen

import psutil
import pytest

from deploy.local_cluster import LocalCluster
from orchestrator import Campaign
from tests.orchestrator.execution.watching import eventually

pytestmark = [
    pytest.mark.timeout(600),
    pytest.mark.skipif(sys.platform != "linux", reason="folders are hidden by mount namespaces"),
]

# Trial 6 waits for its node to be killed, the first time round.
SIMULATOR = """\
#!/bin/sh
[ -e "$PROJECT/simulate" ] && echo "the disk is shared" && exit 1
echo "trial $ORCHESTRATOR_TRIAL_ID begins"
[ "$ORCHESTRATOR_TRIAL_ID" = 6 ] && [ ! -e "$GATE" ] && pwd >"$GATE" && sleep 600
awk -v x="$(cat deck.in)" '{ print "{\\"y\\": " (x - $1) ^ 2 "}" }' "$1" >result.json
cp deck.in field.dat
"""
CAMPAIGN = """\
command: [./simulate, data/target]
templates: deck.in
artifacts: field.dat
parameters: {x: {min: 0, max: 1}}
minimize: y
strategy: random
budget: 12
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture(scope="module")
def proxy():
    """A web request for another machine would arrive here instead."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener


@pytest.fixture(scope="module")
def cluster(project, proxy, tmp_path_factory):
    local = LocalCluster(tmp_path_factory.mktemp("cluster"), hidden=[project])
    trap = dict.fromkeys(
        ["http_proxy", "https_proxy"], "http://{}:{}".format(*proxy.getsockname())
    )
    trap |= {"no_proxy": "127.0.0.1,localhost", "HOME": str(tmp_path_factory.mktemp("home"))}
    with patch.dict(os.environ, local.environment | trap):
        os.environ.pop("RAY_AUTH_TOKEN", None)
        with local:
            yield local


def mlflow(cluster, path, **body):
    url = f"{cluster.environment['MLFLOW_TRACKING_URI']}/api/2.0/mlflow/{path}"
    headers = {"Content-Type": "application/json"}
    with urlopen(Request(url, json.dumps(body).encode(), headers)) as reply:
        return json.load(reply)


def jobs_started(cluster):
    """Ray keeps the output of every job, even of those that it was told to forget."""
    logs = list(Path(cluster.scratch).glob("head/session_2*/logs/job-driver-*"))
    assert logs
    return len(logs)


def test_nothing_listens_beyond_loopback_and_a_token_is_needed(cluster, command, monkeypatch):
    sockets = [
        each.laddr.ip.removeprefix("::ffff:")
        for node in cluster.nodes.values()
        for process in psutil.Process(node.pid).children(recursive=True)
        for each in process.net_connections()
        if each.status == psutil.CONN_LISTEN
    ]
    assert set(sockets) == {"127.0.0.1"}
    Path("c.yaml").write_text(CAMPAIGN.replace("./simulate", "cat").replace("deck.in", "[]"))
    monkeypatch.setenv("RAY_AUTH_TOKEN", "wrong")
    refused = command("submit", "c.yaml", "--address", cluster.address, status=1)
    assert "refuses the token" in refused.stderr
    mistaken = cluster.environment["MLFLOW_TRACKING_URI"]
    assert "not Ray's" in command("submit", "c.yaml", "--address", mistaken, status=1).stderr


def test_a_function_reaches_the_nodes_of_a_ray_that_the_caller_joined(cluster):
    project = cluster.campaigns / "on-the-head"  # which the workers cannot see
    (project / "data").mkdir(parents=True)
    (project / "data/target").write_text("0.25")
    (project / "helper.py").write_text("target = lambda: float(open('data/target').read())")
    script = f"""
        import helper, os, ray
        from orchestrator import Campaign

        def loss(params, trial):
            print("shared:", os.path.exists({str(project / "helper.py")!r}))
            (trial.dir / "model.bin").write_text("weights")
            return helper.target()

        ray.init({cluster.ray_address!r})
        space = {{"x": {{"min": 0, "max": 1}}}}
        keys = dict(minimize="y", strategy="random", budget=2, tracking=False)
        Campaign("joined", parameters=space, **keys).run(loss)
    """
    subprocess.run([sys.executable, "-c", dedent(script)], cwd=project, check=True)
    with Campaign(project / "joined") as campaign:
        assert [trial.results for trial in campaign.trials] == [{"y": 0.25}] * 2
        assert campaign.logs() == {1: "shared: False\n", 2: "shared: False\n"}
    assert (project / "joined/trials/2/model.bin").read_text() == "weights"


def test_a_submitted_simulator_outlives_its_terminal_and_a_node(cluster, project, command):
    file, gate = project / "sim.yaml", cluster.folder / "gate"
    file.write_text(f"{CAMPAIGN}env: {{PROJECT: {project}, GATE: {gate}}}")
    (project / "data").mkdir()
    (project / "data/target").write_text("0.25\n")
    (project / "deck.in").write_text("{{x}}")
    (project / "simulate").write_text(SIMULATOR)
    (project / "simulate").chmod(0o755)
    with Campaign.load(file, set=["tracking=false"]) as campaign:
        for trial in campaign.ask(2):
            campaign.tell(trial.id, (trial.params["x"] - 0.25) ** 2)

    submit = [sys.executable, "-m", "orchestrator", "submit", file, "--address", cluster.address]
    with subprocess.Popen(
        [*submit, "--json"], stdout=subprocess.PIPE, process_group=0
    ) as terminal:
        on_head = Path(json.load(terminal.stdout)["folder"])
    with pytest.raises(ProcessLookupError):
        os.killpg(terminal.pid, 0)  # nothing of it is left

    eventually((on_head / "logs/6.log").exists)  # while the trial is still running
    follow = [sys.executable, "-m", "orchestrator", "logs", file, "6", "--follow"]
    with subprocess.Popen(follow, stdout=subprocess.PIPE, text=True) as follower:
        assert follower.stdout.readline() == "trial 6 begins\n"
        assert (project / "sim.campaign/logs/6.log").read_text() == "trial 6 begins\n"
        jobs = jobs_started(cluster)
        cluster.kill(next(name for name in cluster.nodes if f"/{name}/" in gate.read_text()))
        assert follower.stdout.read() == "trial 6 begins\n"  # the retry, and then the run ends
    assert (follower.returncode, jobs_started(cluster)) == (0, jobs)
    eventually(lambda: "home again" in command("fetch", file).stderr)

    trials = json.loads(command("trials", file, "--json").stdout)
    assert [trial["state"] for trial in trials] == ["completed"] * 12
    for trial in trials:
        assert trial["results"]["y"] == pytest.approx((trial["params"]["x"] - 0.25) ** 2, 1e-4)
    assert command("logs", file, 6).stdout == "trial 6 begins\n" * 2
    assert (
        float((project / "sim.campaign/trials/6/field.dat").read_text())
        == trials[5]["params"]["x"]
    )

    found = mlflow(cluster, "experiments/search", filter="name = 'sim'", max_results=9)
    runs = mlflow(
        cluster, "runs/search", experiment_ids=[found["experiments"][0]["experiment_id"]]
    )
    tags = [tag for run in runs["runs"] for tag in run["data"]["tags"]]
    ids = [int(tag["value"]) for tag in tags if tag["key"] == "orchestrator.trial"]
    assert sorted(ids) == list(range(1, 13))
    assert len(list(cluster.folder.glob("mlartifacts/**/field.dat"))) == 10

    command("submit", file, "--budget", 100_000, "--set", "tracking=false")
    assert "will end after" in command("stop", file).stderr
    eventually(lambda: "ended (stopped)" in command("status", file).stdout)
    assert json.loads(command("trials", file, "--json").stdout)[:12] == trials
    assert json.loads(command("status", file, "--json").stdout)["spent"] > 12


def test_none_of_that_called_another_machine(cluster, proxy):
    assert select.select([proxy], [], [], 0)[0] == []
