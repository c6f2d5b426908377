"""How many workers fit, and how many are used."""

import pytest

from orchestrator import CampaignError
from orchestrator.execution.scheduling import capacity
from orchestrator.spec.execution import Resources

NODES = [{"CPU": 2, "memory": 8e9}, {"CPU": 7, "GPU": 2, "memory": 8e9, "licence": 1}]


@pytest.mark.parametrize(
    ("resources", "room"),
    [
        ({}, 9),
        ({"cpus": 0.1}, 90),
        ({"cpus": 4}, 1),
        ({"gpus": 0.5}, 4),
        ({"gpus": 0.4}, 4),
        ({"gpus": 0.6}, 2),
        ({"gpus": 0.1, "cpus": 0}, 20),
        ({"memory": "3GB"}, 4),
        ({"custom": {"licence": 1}}, 1),
        ({"cpus": 8}, 0),
    ],
)
def test_room_is_counted_node_by_node(resources, room):
    assert capacity.room_for(capacity.need_of(Resources(**resources)), NODES) == room


@pytest.mark.parametrize(
    ("keys", "workers"),
    [
        ({"strategy": "auto", "budget": 100}, 12),
        ({"strategy": "random", "budget": 100}, 100),
        ({"strategy": "auto", "budget": 100, "workers": 50}, 50),
        ({"strategy": "auto", "budget": 3, "workers": 50}, 3),
    ],
)
def test_by_default_a_strategy_gets_time_to_learn(new_campaign, keys, workers):
    assert capacity.most_useful(new_campaign(**keys).spec, 0) == workers


@pytest.mark.parametrize("resources", [{"gpus": 1.5}, {"cpus": 1e-5}, {"custom": {"GPU": 1}}])
def test_what_ray_cannot_reserve_is_refused(new_campaign, resources):
    with pytest.raises(CampaignError, match=r"^resources: \w+ is "):
        new_campaign(resources=resources)
