"""Addresses that cannot be joined are refused at once."""

import socket

import pytest

from orchestrator import CampaignError, RunError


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
