"""Jobs, evaluators without Ray, and one Ray that the tests share."""

from contextlib import ExitStack, closing

import pytest

from orchestrator.execution.objective.evaluator import Evaluator
from orchestrator.execution.objective.job import make_job


@pytest.fixture
def new_job(new_campaign, write, tmp_path):
    def make(function=None, **keys):
        campaign = new_campaign(**keys)
        with campaign.source.explained():
            return make_job(campaign.given, tmp_path, campaign.folder, function)

    return make


@pytest.fixture
def evaluator(new_job):
    with ExitStack() as stack:
        yield lambda job: stack.enter_context(closing(Evaluator(job)))


@pytest.fixture(scope="module")
def shared_ray():
    """As if the caller had started it, with two GPUs that exist only on paper."""
    from orchestrator.execution.ray.connection import private

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
        with private(num_cpus=2, num_gpus=2, resources={"licence": 1}):
            yield
