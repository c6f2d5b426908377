"""Tables whose columns are not known beforehand: past experiments, and candidates."""

import pytest

from orchestrator import Campaign, CampaignError
from orchestrator.sheets.drafting import draft_campaign
from orchestrator.tables.candidates import read_candidates

PAST = """Screen of March;;;;;;
entry;Ligand;Temp (°C);Loading;TON;Yield;Notes
1;[Pd]=C, "x";60;0,5;10;12,5;cloudy
2;007;80;1,25;30;failed;
3;null;100;2;40;77;
4;007;80;1,25;31;60;again
"""


@pytest.fixture
def draft(tmp_path):
    opened = []

    def from_text(text, **options):
        (tmp_path / "old.csv").write_text(text, encoding="utf-8")
        draft_campaign(tmp_path / "new.yaml", tmp_path / "old.csv", **options)
        opened.append(
            Campaign.load(tmp_path / "new.yaml", tracking=False, strategy="sobol", seed=0)
        )
        return opened[-1]

    yield from_text
    for campaign in opened:
        campaign.close()


def test_a_draft_guesses_the_columns_and_records_the_past(draft, tmp_path):
    campaign = draft(PAST)
    assert campaign.spec.for_record()["parameters"] == {
        "Ligand": {"values": ['[Pd]=C, "x"', "007", "null"]},
        "Temp (°C)": {"min": 60, "max": 100, "step": 1},
        "Loading": {"min": 0.5, "max": 2, "step": 0.01},
    }
    assert (campaign.spec.maximize, list(campaign.spec.results)) == (["Yield"], ["TON"])
    assert [trial.results.get("Yield") for trial in campaign.trials] == [12.5, None, 77, 60]
    assert campaign.trials[0].notes == {"entry": "1", "Notes": "cloudy"}
    assert not campaign.tell(tmp_path / "old.csv").recorded
    assert campaign.ask(1)[0].id == 5


def test_goals_and_parameters_can_be_named(draft):
    spec = draft(PAST, minimize=["loading"], maximize=["TON"], parameters=["Temp (°C)"]).spec
    assert [str(goal) for goal in spec.goals] == ["minimize Loading", "maximize TON"]
    assert list(spec.parameters) == ["Temp (°C)"]


def test_results_may_stand_on_the_left_and_a_total_is_no_experiment(draft):
    campaign = draft("notes,yield,time\n,5,1\nok,6,3\nTotal,11,4\n")
    assert [trial.params for trial in campaign.trials] == [{"time": 1}, {"time": 3}]


def test_spellings_of_a_label_are_merged_unless_case_may_matter(draft):
    labels = ["thf", "THF", "THF", "THF.", "Co", "CO", "c1ccccc1", "C1CCCCC1"]
    campaign = draft("s,y\n" + "".join(f"{label},1\n" for label in labels))
    assert [trial.params["s"] for trial in campaign.trials] == ["THF"] * 4 + labels[4:]


def test_ids_from_elsewhere_are_not_ours(draft, tmp_path):
    campaign = draft("trial,x,loss,campaign\n2,1,5,abc\n1,2,6,abc\n7,4,3,abc\n")
    assert campaign.best.params == {"x": 4}
    assert not campaign.tell(tmp_path / "old.csv").recorded


def test_a_mixture_becomes_a_constraint(draft):
    campaign = draft("A (%),B (%),C (%),y\n20,30,50,1\n33.3,33.3,33.3,9\n60,10,30,3\n")
    assert campaign.best.results == {"y": 9}
    for trial in campaign.ask(2):
        assert sum(trial.params.values()) == pytest.approx(100, abs=0.11)


def test_values_over_orders_of_magnitude_get_a_log_scale(draft):
    rate = draft("rate,loss\n0.0001,3\n0.001,2\n0.01,1\n1,5\n").spec.parameters["rate"]
    assert (rate.log, rate.bounds) == (True, (0.0001, 1))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PAST.replace("77", "≥90%"), "row 5, column Yield: '≥90%'"),
        (PAST.replace(";100;", ";rt;"), "row 5, column Temp"),
        ("x,x,y\n1,2,3\n2,3,4", "two columns are named x"),
        ("x,y\n1,2\n1,3", "Name each with --parameter"),
        ("just words\nand more", "no table of experiments"),
    ],
)
def test_a_refused_table_leaves_nothing_behind(draft, tmp_path, text, cause):
    with pytest.raises(CampaignError, match=cause):
        draft(text)
    assert [path.name for path in tmp_path.iterdir()] == ["old.csv"]


def test_a_campaign_file_is_never_overwritten(draft):
    draft(PAST)
    with pytest.raises(CampaignError, match="already exists"):
        draft(PAST)


def test_a_column_of_candidates_is_numbers_only_if_all_of_it_is(tmp_path):
    path = tmp_path / "library.csv"
    path.write_text("Library\n\nname;lot;mass;n;site\n;;g/mol;;\nNA;007;60,1;1;2\nb;12;;2;2a\n")
    assert read_candidates(path) == [
        {"name": "NA", "lot": "007", "mass": 60.1, "n": 1, "site": "2"},
        {"name": "b", "lot": "12", "mass": None, "n": 2, "site": "2a"},
    ]


def test_an_ambiguous_candidate_is_refused(tmp_path):
    (tmp_path / "library.csv").write_text('name,mass\na,"1,234"\nb,7\n')
    with pytest.raises(CampaignError, match="row 2, column mass: '1,234' is ambiguous"):
        read_candidates(tmp_path / "library.csv")


def test_a_table_with_its_own_trial_numbers_can_be_told_again_as_it_fills(draft, tmp_path):
    past = "trial,heat,yield\n1,20,5\n2,30,\n3,40,7\n4,50,9\n5,33,\n"
    campaign, sheet = draft(past), tmp_path / "old.csv"
    assert not campaign.tell(sheet).recorded
    asked = campaign.ask(3)[-1]
    filled = past.replace("30,", "30,6").replace("33,", "33,8")
    sheet.write_text(f"{filled}{asked.id},{asked.params['heat']},1\n")
    recorded = [(t.id, t.params["heat"], t.results) for t in campaign.tell(sheet).recorded]
    assert recorded == [
        (6, asked.params["heat"], {"yield": 1}),
        (7, 30, {"yield": 6}),
        (8, 33, {"yield": 8}),
    ]
    assert not campaign.tell(sheet).recorded
    sheet.write_text(filled.replace("40,7", "40,70"))
    with pytest.raises(CampaignError, match="amend --trial 2"):
        campaign.tell(sheet)
