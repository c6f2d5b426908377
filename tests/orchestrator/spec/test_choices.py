import json
from fractions import Fraction

import optuna.distributions as od
import pytest
from scipy import stats

from orchestrator import Campaign, CampaignError
from orchestrator.execution.checking import check_file
from orchestrator.execution.objective.job import make_job
from orchestrator.spec.parameter import ParameterSpec

CHOICES = [[64], [64, 64], None, {"a": 1.5}, "wide", 3]
FILE = f"parameters:\n  net: {{values: {json.dumps(CHOICES)}}}\nminimize: y\ntracking: false\n"


class Layer:
    def __init__(self, size):
        self.size = size


def test_json_choices_pass_through_a_sheet_and_the_commands(write, command):
    file = write("a.yaml", FILE)
    asked = command("ask", file, "-n", 6).stdout
    write("plate.csv", asked.replace(",,", ",1,"))
    recorded = json.loads(command("tell", file, "plate.csv", "--json").stdout)["recorded"]
    assert sorted(str(t["params"]["net"]) for t in recorded) == sorted(map(str, CHOICES))
    command("tell", file, "net=[64,64]", "y=-5")
    best = json.loads(command("best", file, "--json").stdout)
    assert best["observed"]["params"] == best["recommended"]["params"] == {"net": [64, 64]}
    assert "null" in command("trials", file).stdout
    command("trials", file, "-o", "all.csv")
    assert json.loads(command("tell", file, "all.csv", "--json").stdout)["recorded"] == []
    file.write_text(FILE.replace("[64, 64], ", ""))
    assert json.loads(command("trials", file, "--json").stdout)[-1]["params"] == {"net": [64, 64]}


@pytest.mark.parametrize(
    "objective",
    ["objective: f.py:f", "command: [sh, f.sh]"],
)
def test_an_objective_gets_the_choice_itself(write, objective):
    write("f.py", "def f(params): return sum(params['net'])")
    write("f.sh", """grep -qx ' *64,' params.json && echo '{"y": 128}'""")
    file = write("a.yaml", f"{FILE}start: {{net: [64, 64]}}\n{objective}")
    found = check_file(file, file.with_suffix(".campaign"), (), trial=True)
    assert found["trial"]["results"] == {"y": 128}


def test_objects_come_back_as_given_and_are_known_again_by_name(new_campaign):
    def made():
        return [Layer(1), Layer(2), (1, 2), None, max, Fraction(1, 3), lambda: 1, lambda: 2]

    first = made()
    campaign = new_campaign("c", parameters={"k": {"values": first}})
    for trial in campaign.ask(8):
        place = [each is trial.params["k"] for each in first].index(True)
        campaign.tell(trial.id, trial.params | {"y": place})
    assert campaign.add({"k": first[7]}, -99).params["k"] is first[7]
    second = made()
    again = new_campaign("c", parameters={"k": {"values": second}})
    assert all(t.params["k"] is second[int(t.results["y"])] for t in again.trials[:8])
    assert again.best.params["k"] is second[7]
    with Campaign(campaign.folder) as bare:
        assert {(1, 2), None, "Layer(size=2)"} < {trial.params["k"] for trial in bare.trials}
        with pytest.raises(Exception, match=r"Layer\(size=1\)"):
            make_job(bare.given, bare.folder, bare.folder, print)


@pytest.mark.parametrize(
    ("distribution", "keys"),
    [
        (stats.uniform(2, 3), {"min": 2, "max": 5}),
        (stats.loguniform(0.01, 1), {"min": 0.01, "max": 1, "log": True}),
        (stats.randint(1, 5), {"min": 1, "max": 4, "type": "int"}),
        (stats.norm(), {"min": pytest.approx(-3.090232), "max": pytest.approx(3.090232)}),
        (od.IntDistribution(2, 8, step=2), {"min": 2, "max": 8, "step": 2, "type": "int"}),
        (od.CategoricalDistribution(["a", None]), {"values": ["a", "null"], "named": ["null"]}),
    ],
)
def test_a_distribution_is_a_parameter(distribution, keys):
    read = ParameterSpec.model_validate(distribution)
    assert read.model_dump(exclude_defaults=True) == keys


def test_a_start_point_may_leave_parameters_out(new_campaign):
    keys = {"constraints": "a + b <= 1", "start": [{"a": 0.9}]}
    unit = {"min": 0, "max": 1}
    [trial] = new_campaign("c", parameters={"a": unit, "b": unit}, **keys).ask()
    assert trial.params["a"] == 0.9
    assert trial.params["b"] <= 0.1
    edited = new_campaign("c", parameters={"a": unit, "b": {"min": -1, "max": 1}}, **keys)
    assert edited.ask()[0].reason != "start point"
    with pytest.raises(CampaignError, match="start"):
        new_campaign(parameters={"a": unit, "b": {"min": 0.5, "max": 1}}, **keys)


def test_the_best_trial_names_its_folder(new_campaign, command):
    campaign = new_campaign()
    campaign.add({"x": 0.5}, 1)
    assert campaign.best.dir is None
    (folder := campaign.folder / "trials/1").mkdir(parents=True)
    assert campaign.best.dir == campaign.trials[0].dir == folder
    assert str(folder) in command("best", campaign.folder).stdout
    assert json.loads(command("best", campaign.folder, "--json").stdout)["observed"]["dir"]
