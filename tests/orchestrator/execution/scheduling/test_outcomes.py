"""What is recorded of an attempt."""

import json

import pytest

from orchestrator.execution.objective.messages import Ending
from orchestrator.execution.scheduling.outcomes import ended_record

REPORT = {"step": 2, "y": 0.002}


@pytest.mark.parametrize(
    ("keys", "answer", "state"),
    [
        ({}, None, "failed"),
        ({"early_stopping": {"max_step": 9}}, None, "failed"),
        ({"early_stopping": {"max_step": 2}}, None, "completed"),
        ({"early_stopping": {"max_step": 9}}, 0.002, "completed"),
        ({"early_stopping": {"max_step": 9}, "command": "true"}, REPORT, "failed"),
        ({"early_stopping": {"max_step": 2}, "command": "true"}, REPORT, "completed"),
    ],
)
def test_a_report_on_the_way_is_no_result(new_campaign, keys, answer, state):
    spec = new_campaign(**keys).spec
    assert ended_record(Ending("answered", answer), REPORT, spec)["state"] == state


@pytest.mark.parametrize(
    "extras",
    [
        {"note": {str(n): "x" * 200 for n in range(10_000)}},
        {"gradient": {"x": "x" * 1_000_000}},
        {str(n): "x" * 9_000 for n in range(200)},
        {str(n): n for n in range(50_000)},
    ],
)
def test_notes_of_any_shape_are_capped(new_campaign, extras):
    record = ended_record(Ending("answered", extras | {"y": 1}), None, new_campaign().spec)
    assert (record["state"], record["results"]["y"]) == ("completed", 1)
    assert len(json.dumps(record)) < 120_000
