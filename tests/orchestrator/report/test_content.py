"""What the report says and draws, checked against what is known about each campaign."""

import math
import re
import sys

import numpy as np
import pytest
from plotly.graph_objects import Figure

from orchestrator import Campaign, CampaignError
from orchestrator.report.page import compose, render
from orchestrator.report.sections import listing
from tests.orchestrator.report import cases
from tests.orchestrator.report.cases import UNIT, drive

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:orchestrator.report")


def page_of(*campaigns):
    return compose(campaigns[0]._subjects(campaigns[1:]), None)


def trace(figure, name):
    return next(figure.select_traces({"name": name}))


def section(page, title):
    return next(each for each in page.sections if each.title == title)


@pytest.mark.parametrize(
    ("case", "headline", "charts"),
    [
        (cases.empty, "There are no results yet", set()),
        (cases.awaiting, "There are no results yet", set()),
        (cases.all_failed, "Every trial so far has failed", set()),
        (cases.one_result, "The best result is y = 1", {"progress"}),
        (cases.constant, "The best result is y = 0", {"progress"}),
        (cases.never_feasible, "No trial keeps the constraints", {"margin"}),
        (cases.one_parameter, "The best result is y", {"posterior", "acquisition"}),
        (cases.all_labels, "The best result is yield = 70", {"mean", "effect"}),
        (cases.several_goals, "settings offer the best trade-offs", {"pareto", "validation"}),
        (cases.candidates, "The best result is y = 0", {"mean"}),
        (cases.edited, "The best result is y", {"mean"}),
        (cases.extreme_values, "The best result is y", {"progress"}),
    ],
)
def test_every_kind_of_campaign_opens_with_its_answer(new_campaign, case, headline, charts):
    page = page_of(case(new_campaign))
    drawn = {chart.key.partition(":")[0] for each in page.sections for chart in each.charts}
    assert headline in page.answer.headline
    assert drawn >= charts and bool(drawn) == bool(charts)
    assert page.answer.headline in render(page)


def test_the_best_so_far_counts_only_feasible_trials(new_campaign):
    campaign = new_campaign(maximize="y", results=["heat"], constraints=["heat <= 1"])
    for x, (y, heat) in enumerate([(1, 0), (9, 2), (3, 0), (2, 0)]):
        campaign.add({"x": x / 10}, {"y": y, "heat": heat})
    figures = campaign.figures()
    best = trace(figures["progress:y"], "best so far")
    assert isinstance(figures["progress:y"], Figure)
    assert (list(best.x), list(best.y)) == ([1, 3, 4], [1, 3, 3])
    assert list(trace(figures["margin:heat <= 1"], "broken").y) == [-1]


def test_a_lucky_repeat_does_not_set_the_best_so_far(new_campaign):
    campaign = new_campaign()
    for x, y in [(0.1, 0), (0.1, 10), (0.5, 4)]:
        campaign.add({"x": x}, y)
    assert list(trace(campaign.figures()["progress:y"], "best so far").y) == [5, 4]


def test_importance_and_effects_match_a_known_function(new_campaign):
    parameters = {"idle": UNIT, "weak": UNIT, "strong": UNIT}
    campaign = drive(
        new_campaign(parameters=parameters), lambda p: p["weak"] + 2 * p["strong"], 30
    )
    figures = campaign.figures()
    importance, effect = figures["importance:y"], trace(figures["effect:y:strong"], "prediction")
    assert importance.layout.yaxis.ticktext == ("strong", "weak", "idle")
    assert importance.data[0].x == pytest.approx([0.8, 0.2, 0], abs=0.05)
    assert effect.y == pytest.approx(campaign.best.params["weak"] + 2 * effect.x, abs=0.05)


def test_the_map_shows_the_function_and_shades_what_breaks_a_constraint(new_campaign):
    figure = cases.constrained(new_campaign).figures(pair=("z", "x"))["mean:y:z:x"]
    surface, veil = figure.data[:2]
    z, x = np.meshgrid(surface.x, surface.y)
    assert surface.customdata == pytest.approx(x + z, abs=0.05)
    assert np.mean((veil.z > 0) == ((x - z > 0.6) | (x**2 + z < 0.5))) > 0.98


def test_a_mixture_is_mapped_only_where_it_can_exist(new_campaign):
    surface = cases.lab(new_campaign).figures(pair=("acid", "base"))["mean:pH:acid:base"].data[0]
    acid, base = np.meshgrid(surface.x, surface.y)
    assert (np.isfinite(surface.customdata) == (acid + base <= 100)).all()


def test_parameters_that_never_meet_have_no_map_and_axes_follow_the_file(new_campaign):
    figures = cases.conditional(new_campaign).figures()
    assert "mean:y:gamma:degree" not in figures
    assert figures["mean:y:C:degree"].layout.xaxis.type == "log"
    assert figures["mean:y:C:degree"].layout.yaxis.type == "linear"


def test_expected_improvement_peaks_in_the_untried_gap_at_the_optimum(new_campaign):
    campaign = new_campaign(parameters={"x": UNIT | {"unit": "mm"}}, maximize="y")
    for x in (0, 0.1, 0.2, 0.3, 0.4, 0.8, 0.9, 1):
        campaign.add({"x": x}, math.cos(4 * (x - 0.6)))
    figure = campaign.figures()["acquisition:y"]
    [gains] = figure.data
    assert gains.x[gains.y.argmax()] == pytest.approx(0.6, abs=0.05)
    assert gains.y.max() == pytest.approx(1 - math.cos(0.8), abs=0.1)
    assert figure.layout.xaxis.title.text == "x (mm)"


@pytest.mark.parametrize(
    ("case", "sure", "pays"),
    [
        (cases.one_result, "It is too early to say", "Very likely"),
        (cases.pure_noise, "Not sure", "It is hard to say"),
        (cases.constrained, "Fairly sure", "Probably"),
    ],
)
def test_verdicts(new_campaign, case, sure, pays):
    page = page_of(case(new_campaign))
    assert [verdict.answer for verdict in page.answer.verdicts] == [sure, pays]
    assert any(each.warnings for each in page.sections) == (case is cases.pure_noise)


def test_more_trials_do_not_pay_once_the_optimum_is_found(new_campaign):
    campaign = new_campaign()
    for x in (0, *np.linspace(1, 0.05, 15)):
        campaign.add({"x": x}, 1 + x)
    answer = page_of(campaign).answer
    assert answer.verdicts[1].answer == "Probably not"
    assert "at the end of the range of x" in answer.detail


def test_an_exhausted_space_is_recognised(new_campaign):
    assert page_of(cases.all_labels(new_campaign)).answer.verdicts[1].answer == "Only as repeats"


def test_a_met_aim_needs_no_more_trials(new_campaign):
    campaign = drive(new_campaign(budget={"reach": 2}), lambda params: 1.0, 2)
    assert page_of(campaign).answer.verdicts[1].answer == "They are not needed"


def test_a_best_trial_outside_the_edited_space_is_pointed_out(new_campaign):
    assert "outside what is now searched" in page_of(cases.edited(new_campaign)).answer.detail


def test_results_in_different_units_are_not_compared(new_campaign):
    campaigns = (new_campaign(results={"y": {"unit": unit}}) for unit in ("g", "kg"))
    with pytest.raises(CampaignError, match="y is in g in one campaign and in kg"):
        page_of(*campaigns)


def test_failures_are_grouped_by_cause(new_campaign):
    campaign = new_campaign()
    errors = ["exited with status 1", "diverged at 1e-3", "diverged at 25", "exited with status 2"]
    for trial, error in zip(campaign.ask(4), errors, strict=True):
        campaign.fail(trial.id, error)
    [table] = section(page_of(campaign), "Failures").tables
    assert [row[2] for row in table.rows] == ["2, 3", "1", "4"]


def test_the_timeline_keeps_durations_and_leaves_out_pauses(new_campaign):
    campaign = cases.work(new_campaign(), lambda params: {"y": 1.0}, 8)
    timeline = campaign.figures()["timeline"]
    bars = trace(timeline, "completed")
    assert timeline.layout.xaxis.title.text.startswith("seconds")
    assert bars.x == pytest.approx([trial.seconds for trial in campaign.trials], abs=1e-3)
    assert max(bars.base) < 180


def test_a_table_that_is_too_long_keeps_the_best_and_the_latest(new_campaign, monkeypatch):
    monkeypatch.setattr(listing, "MOST_CELLS", 28)
    campaign = new_campaign()
    for y in (5, 1, 6, 2, 7, 8, 9, 9):
        campaign.add({"x": len(campaign.trials) / 10}, y)
    table = page_of(campaign).listing
    assert [row[0] for row in table["rows"]] == [2, 4, 7, 8]
    assert (table["best"], table["omitted"]) == ([2], 4)


def test_a_bound_is_listed_as_it_was_typed(new_campaign):
    campaign = new_campaign(maximize="y")
    campaign.add({"x": 0.5}, {"y": "<0.05"})
    assert "<0.05" in page_of(campaign).listing["rows"][0]


def test_a_comparison_names_the_leader(new_campaign):
    slow, quick = (new_campaign(name, maximize="y") for name in ("slow", "quick"))
    for a, b in [(1, 2), (2, 4), (3, 5), (4, 3)]:
        slow.tell(slow.ask()[0].id, a)
        quick.tell(quick.ask()[0].id, b)
    answer = page_of(slow, quick, new_campaign("idle", maximize="y")).answer
    assert answer.headline == "quick is ahead, with y = 5"
    assert answer.verdicts[0].answer == "After 2 trials"
    lines = slow.figures(compare=[quick])["progress:y"].data
    assert {line.name: line.y[-1] for line in lines} == {"slow": 4, "quick": 5}


def test_imported_results_are_not_a_campaigns_own_speed(new_campaign):
    worker, heir = new_campaign("worker"), new_campaign("heir")
    for y in (3, 2, 1):
        worker.tell(worker.ask()[0].id, y)
    heir.add({"x": 0.5}, 1)
    assert page_of(heir, worker).answer.detail == "worker reached that after 3 trials."
    heir.tell(heir.ask()[0].id, 0)
    answer = page_of(heir, worker).answer
    assert answer.detail == "heir reached that after 1 trial."
    assert answer.verdicts[0].answer == "By an imported result"
    assert answer.table.rows[0][3] == "1, and 1 imported"
    assert list(heir.figures(compare=[worker])["progress:y"].data[0].x) == [0, 1]


def test_early_stopping_shows_where_why_and_what_it_saved(new_campaign):
    campaign = cases.stopped_early(new_campaign)
    stopped = [trial for trial in campaign.trials if trial.state == "pruned"]
    shown = section(page_of(campaign), "Early stopping")
    steps = sum(len(trial.curve) for trial in campaign.trials)
    assert f"saved {1 - steps / (20 * 9):.0%} of all steps" in shown.text
    assert list(trace(shown.charts[0].figure, "stopped").x) == [len(t.curve) for t in stopped]
    assert [row[0] for row in shown.tables[0].rows] == [str(trial.id) for trial in stopped]
    assert all("that got as far" in row[3] for row in shown.tables[0].rows)


def test_with_several_goals_every_star_is_the_front_and_its_table_is_whole(new_campaign):
    campaign = cases.limited_trade_offs(new_campaign)
    page, front = page_of(campaign), {trial.id for trial in campaign.pareto}
    assert len(front) > 8 and "heat" in page.answer.table.header
    assert {int(row[0]) for row in page.answer.table.rows} == set(page.listing["best"]) == front
    figures = {chart.key: chart.figure for each in page.sections for chart in each.charts}
    for key in ("mean:cost:x:z", "mean:strength:x:z", "margin:heat <= 1.2"):
        texts = trace(figures[key], "best trade-off").text
        assert {int(re.search(r"Trial (\d+)", text)[1]) for text in texts} == front


@pytest.mark.parametrize(("keys", "verb"), [("", "ask"), ("command: [echo]", "run")])
def test_an_empty_campaign_names_the_next_command(write, keys, verb):
    file = write("my lab.yaml", f"parameters: {{x: {{min: 0, max: 1}}}}\nminimize: y\n{keys}")
    [command] = page_of(Campaign.load(file, look=True)).answer.commands.values()
    assert command.startswith(f"orchestrator {verb} 'my lab.yaml'")


def test_campaigns_with_one_name_and_other_goals_are_told_apart_and_not_ranked(new_campaign):
    first = drive(new_campaign("a/run"), lambda params: 1.0, 2)
    answer = page_of(first, new_campaign("b/run", maximize="y")).answer
    assert "no goal in common" in answer.headline
    assert [row[0] for row in answer.table.rows] == ["a/run", "b/run"]


@pytest.mark.parametrize(
    ("pair", "message"),
    [(("x", "x"), "two different"), (("x", "fixd"), "'fixed'"), (("x", "fixed"), "one value")],
)
def test_a_wrong_pair_is_refused(new_campaign, pair, message):
    campaign = new_campaign(parameters={"x": UNIT, "fixed": {"values": [3]}})
    with pytest.raises(CampaignError, match=message):
        campaign.figures(pair=pair)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_common_penalty_of_the_largest_float_overflows_nothing(new_campaign):
    campaign = new_campaign(maximize="y")
    for step in range(12):
        campaign.add({"x": step / 12}, -sys.float_info.max if step > 6 else step)
    assert "progress:y" in campaign.figures()
