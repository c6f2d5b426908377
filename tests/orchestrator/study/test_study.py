import pytest

from orchestrator import CampaignError
from orchestrator.study.study import Study

SETTINGS = {
    "parameters": {"x": {"min": 0, "max": 1}, "k": {"values": ["a", "b"]}},
    "minimize": "y",
    "strategy": "es",
    "seed": 3,
}


def test_a_study_in_memory_proposes_what_a_campaign_does(new_campaign, tmp_path, monkeypatch):
    campaign = new_campaign(**SETTINGS)
    (empty := tmp_path / "empty").mkdir()
    monkeypatch.chdir(empty)
    study = Study.in_memory(**SETTINGS)
    for each in (campaign, study):
        for _ in range(10):
            for trial in each.ask(3):
                each.tell(trial.id, trial.params["x"])
    assert [t.params for t in study.trials] == [t.params for t in campaign.trials]
    assert study.best.id == campaign.best.id
    assert not list(empty.iterdir())


def test_a_refused_edit_leaves_a_study_as_it_was():
    study = Study.in_memory(**SETTINGS)
    study.add({"x": 0.5, "k": "a"}, 1)
    with pytest.raises(CampaignError, match="k was removed"):
        study.change(parameters={"x": {"min": 0, "max": 1}})
    study.change(parameters=SETTINGS["parameters"] | {"x": {"min": 0.9, "max": 1}})
    assert study.ask()[0].params["x"] >= 0.9
    assert study.best.id == 1
