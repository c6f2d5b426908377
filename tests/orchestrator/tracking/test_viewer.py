"""The `ui` command."""

import json
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import psutil
import pytest

from orchestrator import CampaignError
from orchestrator.tracking.viewer import free_port
from tests.orchestrator.tracking.support import Shown, assert_mirrored, tell_some


def test_ui_serves_the_campaign_to_this_machine_until_it_is_ended(new_campaign, file_uri):
    campaign = new_campaign(tracking=file_uri)
    tell_some(campaign, 2)
    command = [sys.executable, "-m", "orchestrator", "ui", campaign.folder, "--no-browser"]
    with psutil.Popen([*command, "--port", str(free_port(0))], stdout=subprocess.PIPE) as ui:
        try:
            url = urlsplit(ui.stdout.readline().decode())
            shown = assert_mirrored(f"http://{url.netloc}", campaign)
            experiment = shown.client.get_experiment(shown.parent.info.experiment_id)
            family = ui.children(recursive=True)
            listening = {each.laddr.ip for process in family for each in process.net_connections()}
        finally:
            ui.terminate()
    assert url.fragment.startswith(f"/experiments/{experiment.experiment_id}/runs?")
    key = url.fragment.rpartition("viewStateShareKey=")[2].strip()
    view = json.loads(experiment.tags[f"mlflow.sharedViewState.{key}"])
    assert campaign.store.state.id in view["searchFilter"]
    assert view["selectedColumns"] == [view["orderByKey"], "params.`x`"]
    assert listening == {"127.0.0.1"}
    assert ui.returncode == 0
    assert not [p for p in family if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def test_a_server_of_ones_own_is_only_linked_to(new_campaign, server):
    campaign = new_campaign(tracking=server)
    with campaign.ui() as viewer:
        assert f"/runs/{Shown(server, campaign).ids['parent']}?" in viewer.parent_url
        assert viewer.url.startswith(f"{server}/#/experiments/")
        assert viewer.server is None


def test_a_port_in_use_is_refused():
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(CampaignError, match="free"),
    ):
        free_port(taken.getsockname()[1])
