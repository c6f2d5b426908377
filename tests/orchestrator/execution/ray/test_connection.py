"""Which Ray a run can use, and what it does with one that has no room yet."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator import CampaignError, RunError
from tests.orchestrator.execution.watching import eventually


@pytest.mark.parametrize(
    ("address", "message"),
    [("ray://127.0.0.1:10001", "orchestrator submit"), ("127.0.0.1", "HOST:PORT")],
)
def test_a_wrong_kind_of_address(new_campaign, address, message):
    with pytest.raises(CampaignError, match=message):
        new_campaign(budget=1).run(lambda params: 0, address=address)


def test_an_address_where_nobody_listens(new_campaign):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(RunError, match="Cannot join"):
            new_campaign(budget=1).run(
                lambda _: 0, address="{}:{}".format(*reserved.getsockname())
            )


def test_a_cluster_with_no_worker_node_yet_is_waited_for(new_campaign, caplog):
    import ray

    from benchmarks.kills import new_node
    from orchestrator.execution.ray.connection import private

    campaign = new_campaign(budget=2, workers=1)
    with private(num_cpus=0), ThreadPoolExecutor() as pool:
        running = pool.submit(campaign.run, lambda params: 0)
        eventually(lambda: "A trial needs 1 CPU" in caplog.text or running.done())
        assert "Waiting for one" in caplog.text
        node = new_node(ray.get_runtime_context().gcs_address)
        try:
            running.result()
        finally:
            node.kill_all_processes(check_alive=False)
    assert [trial.state for trial in campaign.trials] == ["completed"] * 2


def test_windows_is_told_what_to_use_instead(new_campaign, monkeypatch):
    campaign = new_campaign(budget=1)
    monkeypatch.setattr("orchestrator.execution.driver.IS_SUPPORTED", False)
    with pytest.raises(CampaignError, match="WSL"):
        campaign.run(lambda params: 0)
