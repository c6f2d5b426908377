"""Descriptors and guesses."""

import numpy as np
import pandas as pd
import pytest

from orchestrator import CampaignError
from strategies.space.descriptors import coordinates

LIGANDS = "name,size,price,size,note\nXPhos,1,5,1,a\nSPhos,2,30,2,b\nPPh3,,1,4,c\ndppf,8,12,8,d\n"


def described(table="ligands.csv", **keys):
    return {"ligand": {"descriptors": table, **keys}, "amount": {"min": 1, "max": 4}}


def test_constant_repeated_and_correlated_columns_and_gaps_are_cleaned():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 50))
    gappy = np.where(np.arange(50) == 3, np.nan, b)
    table = np.c_[np.ones(50), a, a, 1e200 * a, gappy, a + 0.01 * b, np.full(50, np.nan)]
    cleaned = coordinates(table)
    assert cleaned.shape == (50, 2)
    assert np.corrcoef(cleaned.T, [a, b])[[0, 1], [2, 3]] == pytest.approx(1, abs=0.05)
    wide = coordinates(np.c_[a, b] @ rng.normal(size=(2, 900)) + rng.normal(size=(50, 900)))
    assert wide.shape == (50, 24)
    assert np.linalg.lstsq(wide[:, :2], a - a.mean())[1] < 0.02 * a @ a


def test_labels_that_were_never_tried_are_ranked_by_the_descriptor_that_matters(new_campaign):
    table = pd.DataFrame(np.random.default_rng(0).random((60, 8))).add_prefix("d")
    table.index = [f"L{i}" for i in range(60)]
    truth = (table.d5 - 0.3) ** 2
    campaign = new_campaign(parameters={"k": {"descriptors": table}}, strategy="auto")
    for label in table.index[:16]:
        campaign.add({"k": label}, truth[label])
    predicted = [campaign.predict({"k": label})["y"]["mean"] for label in table.index[16:]]
    assert np.corrcoef(predicted, truth[16:])[0, 1] > 0.9
    assert truth[campaign.ask()[0].params["k"]] < truth.quantile(0.3)


def test_a_column_limits_proposals_even_after_its_file_has_gone(new_campaign, write):
    file = write("ligands.csv", LIGANDS)
    keys = {"parameters": described(), "constraints": "ligand.price * amount <= 20"}
    assert new_campaign("c", **keys).spec.parameters["ligand"].values[2] == "PPh3"
    file.unlink()
    prices = {"XPhos": 5, "SPhos": 30, "PPh3": 1, "dppf": 12}
    points = [trial.params for trial in new_campaign("c", **keys).ask(30)]
    assert {point["ligand"] for point in points} == {"XPhos", "PPh3", "dppf"}
    assert max(prices[point["ligand"]] * point["amount"] for point in points) <= 20


def test_values_narrow_a_table_and_a_removed_label_keeps_its_descriptors(new_campaign, write):
    write("ligands.csv", LIGANDS)
    before = new_campaign("c", parameters=described())
    before.add({"ligand": "dppf", "amount": 2}, 1)
    after = new_campaign("c", parameters=described(values=["xphos", "SPhos"]), strategy="auto")
    assert {trial.params["ligand"] for trial in after.ask(4)} == {"xphos", "SPhos"}
    old, new = (each.spec.space.whole.parameters[0].likeness for each in (before, after))
    assert new.coordinates[:4].tolist() == old.coordinates.tolist()


def test_a_billion_combinations_are_not_listed(new_campaign):
    table = pd.DataFrame(np.random.default_rng(0).random((1_000, 3))).add_prefix("d")
    parameters = {name: {"descriptors": table.reset_index()} for name in "abc"}
    campaign = new_campaign(parameters=parameters, strategy="auto")
    for _ in range(2):
        for trial in campaign.ask(5):
            campaign.tell(trial.id, table.d0[list(trial.params.values())].sum())
    assert campaign.trials[-1].expected


def test_a_column_of_smiles_is_enough(new_campaign, write):
    pytest.importorskip("rdkit")
    write("m.csv", "SMILES\nCO\nCCO\nc1ccccc1\nCc1ccccc1\n")
    likeness = new_campaign(parameters=described("m.csv")).spec.space.parameters[0].likeness
    differences = likeness(np.arange(4), np.arange(4))
    assert (differences + 9 * np.eye(4)).argmin(axis=1).tolist() == [1, 0, 3, 2]


@pytest.mark.parametrize(
    ("table", "keys", "constraint", "message"),
    [
        (LIGANDS, {"values": ["XPhos", "RuPhos"]}, None, "no row for 'RuPhos'"),
        (LIGANDS, {}, "ligand.prize < 3", "Did you mean 'price'"),
        (LIGANDS.replace(",30,", ",,"), {}, "ligand.price < 3", "fill it in for 'SPhos'"),
        (LIGANDS.replace("30", "3O"), {}, None, "row 3, column price"),
        (LIGANDS + "from the catalogue\n", {}, None, "row 6.*has no numbers"),
        (LIGANDS + "dppf,1,1,1,e\n", {}, None, "in row 5 too"),
        ("name,colour\nXPhos,red\nSPhos,blue\n", {}, None, "no column of numbers"),
        (LIGANDS, {}, "ligand + ligand.price < 3", "takes labels"),
    ],
)
def test_a_faulty_table_is_refused(new_campaign, write, table, keys, constraint, message):
    write("ligands.csv", table)
    with pytest.raises(CampaignError, match=message):
        new_campaign(parameters=described(**keys), constraints=constraint)


RATE = {"min": 1e-5, "max": 1, "log": True, "guess": 1e-4}


@pytest.mark.parametrize("strategy", ["auto", "pso"])
def test_the_guess_is_tried_first_and_once(new_campaign, strategy):
    parameters = {"rate": RATE, "k": {"values": ["a", "b", "c"], "guess": "C"}}
    first, *others = new_campaign(parameters=parameters, strategy=strategy).ask(3)
    assert first.params == {"rate": 1e-4, "k": "c"}
    assert first.params not in [trial.params for trial in others]
    assert strategy != "auto" or others[1].params["rate"] < 3e-3


def test_a_partial_guess_is_completed_within_the_constraints(new_campaign):
    share = {"min": 0, "max": 1}
    parameters = {"a": share | {"guess": 0.7}, "b": share, "c": share}
    [trial] = new_campaign("c", parameters=parameters, constraints="a + b + c == 1").ask()
    [later] = new_campaign("c", parameters=parameters, constraints="a + b + c == 0.9").ask()
    assert (trial.reason, later.reason) == ("guess", None)
    assert trial.params == {"a": 0.7, "b": pytest.approx(0.15), "c": pytest.approx(0.15)}


def test_a_guess_outside_its_range_is_refused(new_campaign):
    with pytest.raises(CampaignError, match=r"rate\.guess.*outside its range"):
        new_campaign(parameters={"rate": RATE | {"guess": 5}})
