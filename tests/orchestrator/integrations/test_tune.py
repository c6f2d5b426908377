import pytest
from ray import tune

from orchestrator.integrations.tune import Searcher

SPACE = {
    "net": {"rate": tune.loguniform(1e-4, 1), "sizes": [tune.qrandint(8, 64, 8), 10]},
    "depth": tune.randint(1, 3),
    "act": tune.choice([None, (1, 2), max]),
    "fixed": "as it is",
}


def searcher(space=SPACE, **options):
    found = Searcher(seed=0, **options)
    assert found.set_search_properties("score", "max", space)
    return found


def take_turns(found, names):
    configs = []
    for name in names:
        configs.append(found.suggest(name))
        found.on_trial_complete(name, {"score": -abs(configs[-1]["net"]["rate"] - 0.01)})
    return configs


def test_configs_keep_their_shape_and_a_restored_searcher_goes_on_the_same(tmp_path):
    first = searcher(points_to_evaluate=[{"net": {"rate": 0.5}}])
    configs = take_turns(first, "abcde")
    assert configs[0]["net"]["rate"] == 0.5
    for config in configs:
        assert config["net"]["sizes"][0] in range(8, 65, 8)
        assert (config["net"]["sizes"][1], config["fixed"]) == (10, "as it is")
        assert config["depth"] in (1, 2)
        assert config["act"] in (None, (1, 2), max)
    first.suggest("running")
    first.save(tmp_path / "saved")
    second = Searcher()
    second.restore(tmp_path / "saved")
    for each in (first, second):
        each.on_trial_complete("running", error=True)
    assert take_turns(first, "fg") == take_turns(second, "fg")


def test_only_a_trial_that_a_scheduler_stopped_counts_as_pruned():
    found = searcher()
    for name, let_go_on, last in [("long", 8, 9), ("stopped", 2, 3), ("returned", 4, 4)]:
        found.suggest(name)
        found.on_trial_result(name, {"score": 1, "training_iteration": let_go_on})
        found.on_trial_complete(name, {"score": 1, "training_iteration": last})
    assert [t.state for t in found._ours.study.trials] == ["completed", "pruned", "completed"]


@pytest.mark.parametrize(
    "domain",
    [tune.grid_search([1, 2]), tune.sample_from(lambda _: 1), tune.choice([tune.uniform(0, 1)])],
)
def test_what_cannot_be_searched_is_named(domain):
    with pytest.raises(ValueError, match="'net/odd'"):
        searcher({"x": tune.uniform(0, 1), "net": {"odd": domain}})
