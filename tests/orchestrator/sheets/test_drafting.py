"""Tables whose columns are not known beforehand: past experiments, and candidates."""

import pytest

from orchestrator import Campaign, CampaignError
from orchestrator.cli.drafting import draft_campaign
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
    campaign = draft("s,y\n" + "".join(f"{label},1\n" for label in labels), maximize=["y"])
    assert [trial.params["s"] for trial in campaign.trials] == ["THF"] * 4 + labels[4:]


def test_ids_from_elsewhere_are_not_ours(draft, tmp_path):
    campaign = draft("trial,x,loss,campaign\n2,1,5,abc\n1,2,6,abc\n7,4,3,abc\n")
    assert campaign.best.params == {"x": 4}
    assert not campaign.tell(tmp_path / "old.csv").recorded


def test_a_mixture_becomes_a_constraint(draft):
    campaign = draft(
        "A (%),B (%),C (%),y\n20,30,50,1\n33.3,33.3,33.3,9\n60,10,30.1,3\n", maximize=["y"]
    )
    assert campaign.best.results == {"y": 9}
    for trial in campaign.ask(4):
        assert sum(trial.params.values()) == pytest.approx(100, abs=1e-9)


def test_values_over_orders_of_magnitude_get_a_log_scale(draft):
    rate = draft("rate,loss\n0.0001,3\n0.001,2\n0.01,1\n1,5\n").spec.parameters["rate"]
    assert (rate.log, rate.bounds) == (True, (0.0001, 1))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PAST.replace("77", "5-6"), "row 5, column Yield: '5-6'"),
        (PAST.replace(";100;", ";rt;"), "row 5, column Temp"),
        ("x,x,y\n1,2,3\n2,3,4", "two columns are named x"),
        ("x,loss\n1,2\n1,3", "Name each with --parameter"),
        ("60,1.5,12\n80,2,15\n70,1,30", "row 1: it holds numbers, so there is no header"),
        ("THF,60,12\nDMF,80,15\nTHF,70,30", "no header row"),
        ("x,yield\n1,2\nn/a,3\n3,4", "(?s)row 3, column x: 'n/a'.*--read.*--skip"),
        ("x,val_loss,val_acc\n1,2,3\n2,3,1", "Any of val_loss, val_acc could be the goal"),
        ("x,cost,strength\n1,2,3\n2,3,1", "Any of cost, strength"),
        *(
            (f"x,{name}\n1,2\n2,3", "does not say which way is better. Add --minimize")
            for name in (
                "instability",
                "value",
                "score",
                "yield loss",
                "neg_log_loss",
                "Yield (side product)",
                "by-product yield",
                "y",
            )
        ),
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


@pytest.mark.parametrize(
    "goal",
    ["maximize Isolated yield (%)", "maximize val/acc", "minimize val_loss", "minimize RMSE"],
)
def test_a_plain_name_gives_its_direction(draft, goal):
    assert str(draft(f"x,{goal[9:]}\n1,2\n2,3").spec.goals[0]) == goal


RUNS = [("0.1", 3, "0.5"), ("0.01", 5, "0.3"), ("0.001", 4, "0.4"), ("0.02", 6, "nan")]
EXPORTS = {
    "MLflow's page": (
        "Start Time,Duration,Run ID,Name,User,Status,lr,depth,loss",
        "2026-03-0{n} 10:00:00,{n}.5s,a{n}f,calm-owl-{n},u{depth},FINISHED,{lr},{depth},{loss}",
    ),
    "search_runs": ("metrics.loss,params.lr,params.depth", "{loss},{lr},{depth}"),
    "Weights & Biases": (
        "Name,State,Created,Runtime,lr,depth,epoch,train_loss,loss",
        "run-{n},finished,2026-03-0{n}T10:00:00Z,{depth}1,{lr},{depth},{depth},{n},{loss}",
    ),
    "Ray Tune": (
        "loss,done,training_iteration,trial_id,time_total_s,pid,config/lr,config/depth,logdir",
        "{loss},False,1,ab_0000{n},{n}.2,4{depth},{lr},{depth},ab_0000{n}",
    ),
    "Ax": (
        ",trial_index,arm_name,trial_status,generation_node,loss,lr,depth",
        "{n},{n},{n}_0,COMPLETED,Sobol{depth},{loss},{lr},{depth}",
    ),
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_the_bookkeeping_of_other_tools_is_no_parameter(draft, tmp_path, tool):
    header, row = EXPORTS[tool]
    rows = [row.format(n=n, lr=a, depth=b, loss=c) for n, (a, b, c) in enumerate(RUNS, 1)]
    campaign = draft("\n".join([header, *rows]))
    assert campaign.spec.for_record()["parameters"] == {
        "lr": {"min": 0.001, "max": 0.1, "log": True},
        "depth": {"min": 3, "max": 6, "type": "int"},
    }
    assert [trial.state for trial in campaign.trials] == ["completed"] * 3 + ["failed"]
    assert campaign.best.params == {"lr": 0.01, "depth": 5}
    assert not campaign.tell(tmp_path / "old.csv").recorded


def test_an_optuna_study_keeps_its_states_and_conditions(draft, tmp_path):
    import optuna

    def objective(trial):
        rate = trial.suggest_float("lr", 1e-5, 1, log=True)
        if trial.number == 0:
            raise ValueError
        if trial.suggest_categorical("kernel", ["rbf", "poly"]) == "poly":
            trial.suggest_int("degree", 2, 5)
        trial.suggest_categorical("shrink", [True, False])
        if trial.number == 1:
            trial.report(-1, 0)
        if trial.number in (1, 2):
            raise optuna.TrialPruned
        return float("nan") if trial.number == 3 else rate

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, 20, catch=ValueError)
    study.ask()
    campaign = draft(study.trials_dataframe().to_csv(), minimize=["value"])
    assert [t.state for t in campaign.trials] == ["pruned"] * 2 + ["failed"] + ["completed"] * 16
    assert campaign.best.params == study.best_params
    parameters = campaign.spec.parameters
    assert (parameters["lr"].log, parameters["degree"].when) == (True, 'kernel in ["poly"]')
    assert not campaign.tell(tmp_path / "old.csv").recorded
    assert len(campaign.ask(2)) == 2


def test_a_search_of_scikit_learn_maximises_its_test_score(draft):
    from pandas import DataFrame
    from sklearn.datasets import load_iris
    from sklearn.model_selection import GridSearchCV
    from sklearn.tree import DecisionTreeClassifier

    grid = {"max_depth": [1, 2, None], "ccp_alpha": [0, 0.3]}
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), grid, return_train_score=True)
    campaign = draft(DataFrame(search.fit(*load_iris(return_X_y=True)).cv_results_).to_csv())
    assert campaign.spec.result_names == ("mean_test_score",)
    assert campaign.spec.parameters["max_depth"].values == [1, 2, "None"]
    assert campaign.best.results == {"mean_test_score": search.best_score_}


def test_what_people_note_beside_an_experiment_is_no_parameter(draft, caplog):
    campaign = draft(
        "When,Chemist,Remarks,Humidity,Duration,Ligand,yield,BatchNr,FitNr\n"
        "3.1.2026,A,ok,41,2 h,XPhos,5,1,1\n"
        "4.1.2026,B,dark,55,4 h,X-Phos,6,1,1\n"
        "4.1.2026,B,ok,47,16 h,XPhos,7,2,\n"
    )
    assert list(campaign.spec.parameters) == ["Duration", "Ligand"]
    assert campaign.spec.parameters["Duration"].bounds == (2, 16)
    assert "Humidity looks measured and not set" in caplog.text
    assert "--trial 2 Ligand=XPhos" in caplog.text


def test_untried_rows_are_the_candidates(draft, tmp_path):
    rows = ["a,20,5,-1", "b,20,PENDING,1", "a,40,PENDING,0", "c,60.5,PENDING,0"]
    campaign = draft("\n".join(["base,heat,yield,priority", *rows]))
    proposed = {tuple(trial.params.values()) for trial in campaign.ask(5)}
    assert proposed == {("b", 20), ("a", 40), ("c", 60.5)}
    assert not campaign.tell(tmp_path / "old.csv").recorded


def test_a_few_rows_still_to_do_do_not_limit_the_search(draft):
    campaign = draft("x,yield\n1,5\n3,6\n2,pending")
    assert (campaign.spec.candidates, len(campaign.trials)) == ([], 2)


def test_parts_that_fill_a_volume_need_not_be_neighbours(draft):
    rows = [f"{a},{20 + a % 7},{200 - a},{a}" for a in (10, 25, 60, 90, 155)]
    campaign = draft("\n".join(["buffer,heat,water,yield", *rows]))
    assert campaign.spec.constraints == ["buffer + water == 200"]


def test_a_column_that_repeats_another_is_no_second_parameter(draft):
    rows = [f"{'abc'[n % 3]},{'CNO'[n % 3]},{n % 7 * 30},{n % 7 / 2},{n}" for n in range(9)]
    campaign = draft("\n".join(["base,formula,seconds,minutes,yield", *rows]))
    assert list(campaign.spec.parameters) == ["base", "seconds"]


def test_numbered_results_are_replicates_and_numbered_settings_are_not(draft):
    campaign = draft("x1,x2,Yield 1,Yield 2\n1,5,10,12\n2,3,<2,<2\n4,4,30,\n")
    assert (list(campaign.spec.parameters), campaign.spec.maximize) == (["x1", "x2"], ["Yield"])
    assert [trial.results["Yield"] for trial in campaign.trials] == [11, 2, 30]


def test_an_old_sheet_can_be_explained_without_editing_it(draft):
    past = "heat,ligand,yield\nrt,C=O,5\n60,CO=,n/a\n?,C=O,1\n80,test,2\n70,N,3\n"
    read = ["RT=22", "yield:n/a=failed", "CO==C=O"]
    campaign = draft(past, read=read, skip=["4", "ligand=test"])
    assert [(*trial.params.values(), trial.state) for trial in campaign.trials] == [
        (22, "C=O", "completed"),
        (60, "C=O", "failed"),
        (70, "N", "completed"),
    ]
