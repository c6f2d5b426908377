"""How the rows of a sheet meet the record."""

from statistics import median

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchmarks.simulation import Simulation
from orchestrator import Campaign, CampaignError
from orchestrator.execution.objective.messages import Ending

HEADER = "trial,temperature,solvent,yield\n"
ODD_CELLS = ["", "", "1", "2", "30", "THF", "-", "failed", "5%", '"1,234"', '"', "mean", "1e-999"]


def test_every_bad_cell_is_listed_and_nothing_is_recorded(bench):
    message = bench.refusal(HEADER + "1,25.5,THF,85\n2,800,THF,<LOD\n,30,water,5\n,,THF,5-6")
    assert "has 5 problems" in message
    for cell in ("3, column temperature: '800'", "3, column yield: '<LOD'", "4, column solvent"):
        assert f"row {cell}" in message
    assert "row 5, column temperature: the empty cell" in message
    assert "widen the range" in message


def test_blank_stays_pending_failed_fails_and_extra_columns_are_notes(bench):
    receipt = bench.tell("trial,yield,vial\n1,85,007\n2,-,\n3,Failed: it cracked,")
    assert bench.states == ["completed", "pending", "failed"]
    assert receipt.pending == [2]
    assert (receipt.best.id, receipt.is_new_best) == (1, True)
    assert bench.campaign.trials[0].notes == {"vial": "007"}
    assert bench.campaign.trials[2].error == "it cracked"


def test_a_dry_run_shows_and_changes_nothing(bench):
    receipt = bench.tell(HEADER + "1,,,85\n,30,THF,90", dry_run=True)
    assert [trial.id for trial in receipt.recorded] == [1, 4]
    assert bench.yields == [None] * 3


def test_results_may_arrive_on_different_days(new_bench):
    bench = new_bench(asked=1, maximize=["yield", "purity"])
    header = "trial,temperature,solvent,yield,yield_se,purity\n"
    bench.tell(header + "1,,,85,2,\n,30,THF,60,,")
    assert bench.states == ["pending", "pending"]
    bench.tell(header + "1,,,,,99\n,30,THF,60,,97")
    assert bench.states == ["completed", "completed"]
    assert bench.campaign.trials[0].results == {"yield": 85, "yield_se": 2, "purity": 99}


def test_a_declared_bound_catches_a_typo(new_bench):
    bench = new_bench(asked=1, results={"yield": {"max": 100}})
    assert "above its max of 100" in bench.refusal("trial,yield\n1,853")


@pytest.mark.parametrize(
    ("shown", "recorded"),
    [("43.28", 43.281937), ("43.3", 43.281937), ("43", 43.281937), ("43.0", 43), ("45", 45)],
)
def test_display_rounding_is_no_change(bench, shown, recorded):
    bench.tell(f"trial,temperature,yield\n2,{shown},5")
    trial = bench.campaign.trials[1]
    assert trial.params["temperature"] == recorded
    assert (trial.proposed is None) == (recorded == 43.281937)


def test_the_next_step_is_a_change(new_bench):
    parameters = {"t": {"min": 20, "max": 80, "step": 0.5}}
    bench = new_bench(asked=1, parameters=parameters, start={"t": 20.5})
    assert "t = 20 (not 20.5)" in bench.tell("trial,t,yield\n1,20,5").notices[0]
    assert bench.values("t") == [20]


def test_a_value_just_outside_its_range_is_kept_with_a_notice(bench):
    assert "a little outside" in bench.tell(HEADER + ",82,THF,5").notices[0]
    assert bench.values("temperature")[3] == 82
    assert "far outside" in bench.refusal(HEADER + ",84,THF,5")


def test_a_conflict_points_to_amend(bench):
    bench.tell("trial,yield\n1,853\n2,failed")
    message = bench.refusal("trial,yield\n1,85.3\n2,40\n3,7")
    assert "`amend --trial 1`" in message
    assert "`amend --trial 2`" in message
    assert "That is from row 2" in bench.refusal("trial,yield\n3,7\n3,8")


def test_a_sheet_from_another_campaign_is_refused(bench):
    assert "another campaign" in bench.refusal("trial,yield,campaign\n1,5,0123abcd")
    assert "far from what was proposed" in bench.refusal(HEADER + "1,60,THF,5\n2,21,THF,6")


def test_a_column_sorted_on_its_own_is_refused_unless_insisted_on(bench):
    sheet = "trial,temperature,yield\n1,70,5\n2,43.28,6\n3,25.5,7"
    assert "values of temperature are those proposed, but in other rows" in bench.refusal(sheet)
    bench.tell(sheet, as_run=True)
    assert bench.values("temperature") == [70, 43.281937, 25.5]


def test_a_blank_under_a_changed_value_is_not_guessed(new_bench):
    parameters = {"oven": {"values": [60, 65], "per_batch": True}, "x": {"min": 0, "max": 1}}
    bench = new_bench(asked=2, parameters=parameters)
    assert "row 3, column oven" in bench.refusal("trial,oven,yield\n1,62,5\n2,,6")
    bench.tell("trial,oven,yield\n1,62,5\n2,62,6")
    assert bench.values("oven") == [62, 62]


def test_repeats_all_count_and_a_running_sheet_may_grow(new_bench):
    bench, sheet = new_bench(), HEADER + ",30,THF,0\n,30,THF,0\n,30,THF,4\n"
    bench.tell(sheet)
    assert bench.tell(sheet, "copy.csv").unchanged == 3
    bench.tell(sheet + ",30,THF,0\n,40,THF,\n")
    assert bench.yields == [0, 0, 4, 0]


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(30, 32), st.sampled_from([0, 1, "failed"]))), st.randoms())
def test_any_order_and_any_growth_record_each_row_once(new_bench, rows, random):
    bench = new_bench()
    for length in (len(rows) // 2, len(rows), len(rows)):
        told = random.sample(rows[:length], length)
        bench.tell(HEADER + "".join(f",{t},THF,{result}\n" for t, result in told))
        assert sorted(bench.values("temperature")) == sorted(t for t, _ in told)


@pytest.mark.parametrize("name", ["plate.csv", "renamed.csv"])
def test_a_correction_is_not_taken_for_a_repeat(new_bench, name):
    bench, first = new_bench(), HEADER + ",40,THF,50\n"
    bench.tell(first + ",30,THF,853")
    assert "`amend --trial 2`" in bench.refusal(first + ",30,THF,85.3", name)
    assert "temperature = 30" in bench.refusal(first + ",33,THF,853", name)
    bench.campaign.amend(2, {"yield": 85.3})
    for result in (85.3, 853):
        assert not bench.tell(first + f",30,THF,{result}", name).recorded
    assert bench.yields == [50, 85.3]


def test_a_repeat_in_another_sheet_counts(new_bench):
    bench = new_bench()
    bench.tell(HEADER + ",30,THF,50", "monday.csv")
    bench.tell(HEADER + ",30,THF,52", "friday.csv")
    bench.tell(HEADER + ",30,THF,54", "friday.csv", repeats=True)
    assert bench.yields == [50, 52, 54]


def test_the_same_reading_on_another_day_is_counted_only_if_it_is_a_repeat(new_bench):
    bench, header = new_bench(), "temperature,solvent,yield,date\n"
    bench.tell(header + "60,THF,0,1 May", "mon.csv")
    tuesday = header + "60,THF,0,2 May\n70,THF,5,2 May"
    receipt = bench.tell(tuesday, "tue.csv")
    assert ([trial.id for trial in receipt.recorded], receipt.unchanged) == ([2], 1)
    assert "trial 1 again, but for date" in receipt.notices[0]
    for added in (1, 0):
        assert len(bench.tell(tuesday, "tue.csv", repeats=True).recorded) == added
    assert [t.notes["date"] for t in bench.campaign.trials] == ["1 May", "2 May", "2 May"]
    receipt = bench.tell(header + "60,THF,0,1 May at noon", "mon.csv")
    assert (receipt.recorded, receipt.notices) == ([], ["Added notes to 1 trial."])


def test_a_withdrawn_row_told_again_changes_nothing(bench):
    sheet = HEADER + "1,,,85\n,30,THF,60"
    bench.tell(sheet)
    for trial in (1, 4):
        bench.campaign.withdraw(trial)
    assert not bench.tell(sheet).recorded
    assert bench.campaign.best is None


def test_a_copy_with_fewer_digits_is_no_news(new_bench):
    bench = new_bench()
    bench.tell(HEADER + ",30.123456789012,THF,50.987654321098")
    assert not bench.tell(HEADER + ",30.12345679,THF,50.98765432", "saved again.csv").recorded


def test_a_plate_that_lost_its_ids_still_answers_its_trials(bench):
    sheet = 'temperature,solvent,yield\n43.2819,"1,4-dioxane",6\n25.5,THF,5'
    for _ in range(2):
        bench.tell(sheet)
        assert bench.yields == [5, 6, None]


def test_a_first_row_of_words_is_not_taken_for_units(new_bench):
    bench = new_bench(parameters={"solvent": {"values": ["THF", "DMF"]}})
    assert "'trace' is not a number" in bench.refusal("solvent,yield\nTHF,trace\nDMF,5")


def test_an_inactive_parameter_may_be_blank(new_bench):
    dose = {"min": 1, "max": 2, "when": 'additive == "salt"'}
    bench = new_bench(parameters={"additive": {"values": ["none", "salt"]}, "dose": dose})
    bench.tell("additive,dose,yield\nnone,n/a,5\nsalt,1.5,6")
    assert bench.values("dose") == [None, 1.5]
    assert "column dose: the empty cell" in bench.refusal("additive,dose,yield\nsalt,,7")


def test_a_candidate_is_known_by_its_name(new_bench):
    candidates = [{"name": "urea", "mass": 60}, {"name": "glycine", "mass": 75}]
    bench = new_bench(parameters={}, candidates=candidates)
    assert "names a candidate with other" in bench.refusal("name,mass,yield\nurea,75,5")
    bench.tell("name,yield\nGlycine,5")
    assert bench.campaign.best.params == candidates[1]


def test_a_sheet_told_during_a_run_steers_it(new_campaign, tmp_path):
    def flat(task, seat):
        return Ending("answered", 1.0, seconds=1.0)

    campaign = new_campaign(strategy="hill-climb", budget=14)
    run = Simulation(campaign, flat, {"node": 1}, lambda: 0.0)
    while len(run.attempts) < 3:
        run.step()
    (tmp_path / "bench.csv").write_text("x,y\n0.97,-5\n")
    with Campaign(campaign.folder) as other:
        [told] = other.tell(tmp_path / "bench.csv").recorded
    run.run()
    later = [trial.params["x"] for trial in campaign.trials[told.id :]]
    assert campaign.best.id == told.id
    assert median(later) == pytest.approx(0.97, abs=0.1)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(st.sampled_from(ODD_CELLS), max_size=5), max_size=3))
def test_any_sheet_is_refused_cleanly_or_recorded_once(new_bench, rows):
    bench, sheet = new_bench(asked=2), HEADER + "\n".join(map(",".join, rows))
    try:
        bench.tell(sheet)
    except CampaignError:
        assert bench.states == ["pending"] * 2
    else:
        assert not bench.tell(sheet).recorded
