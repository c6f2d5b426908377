"""What MLflow shows, whether it is a SQLite file written in bulk or a server."""

import shutil
from datetime import datetime
from itertools import accumulate

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from mlflow import MlflowClient
from mlflow.entities import ViewType
from mlflow.utils.validation import _validate_metric_name

from orchestrator import RunError
from orchestrator.journal import records
from orchestrator.tracking.content import CAMPAIGN_TAG, safe_keys, tag_filter
from tests.orchestrator.tracking.support import Shown, assert_mirrored, connect, tell_some


@pytest.fixture(params=["file_uri", "server"])
def uri(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["following", "restarting"])
def show(request, uri):
    """Copies a campaign, with one copier throughout or a new one each time, and reads it back."""
    kept = {}

    def copy_and_read(campaign, is_running=False):
        if request.param == "restarting" or campaign not in kept:
            kept[campaign] = connect(uri, campaign)
        list(kept[campaign].catch_up(is_running))
        return Shown(uri, campaign)

    return copy_and_read


def milliseconds(time):
    return pytest.approx(datetime.fromisoformat(time).timestamp() * 1000, abs=1)


def test_a_trial_keeps_one_run_from_asking_to_its_result(new_campaign, show):
    campaign = new_campaign("svm", results=["cost"], constraints=["cost <= 9"])
    campaign.ask(2)
    asked = show(campaign)
    assert (asked.parent.info.status, asked.trials[1].info.status) == ("RUNNING", "SCHEDULED")
    campaign.tell(1, {"cost": 3})
    assert show(campaign).trials[1].data.metrics == {"cost": 3}
    trial = campaign.tell(1, {"y": 0.1 + 0.2})
    campaign.fail(2, "spilt")
    shown = show(campaign)
    done, failed = shown.trials[1], shown.trials[2]
    assert shown.ids == asked.ids
    assert (shown.parent.info.run_name, shown.parent.info.status) == ("svm", "FINISHED")
    assert shown.parent.data.params["goal"] == "minimize y"
    assert (done.info.run_name, done.info.status) == ("trial 1", "FINISHED")
    assert float(done.data.params["x"]) == trial.params["x"]
    assert done.data.metrics == {"y": 0.1 + 0.2, "cost": 3}
    assert shown.curve(done, "cost") == [(0, 3)]
    assert done.info.start_time == milliseconds(trial.started)
    assert done.info.end_time == milliseconds(trial.ended)
    assert (failed.info.status, failed.data.tags["orchestrator.error"]) == ("FAILED", "spilt")


def test_a_correction_leaves_no_trace_of_the_old_value(new_campaign, show):
    campaign = new_campaign(maximize="y")
    for trial, result in zip(campaign.ask(4), [50, 853, 90, 70], strict=True):
        campaign.tell(trial.id, result)
    before = show(campaign)
    assert before.curve(before.parent, "best_y") == [(1, 50), (2, 853), (3, 853), (4, 853)]
    campaign.amend(2, {"y": 85.3})
    campaign.amend(1, {"x": 0.25})
    campaign.withdraw(4)
    after = show(campaign)
    assert after.curve(after.parent, "best_y") == [(1, 50), (2, 85.3), (3, 90)]
    assert after.curve(after.trials[2], "y") == [(0, 85.3)]
    assert after.trials[1].data.params == {"x": "0.25"}
    assert (after.trials[4].info.status, after.trials[4].data.metrics) == ("KILLED", {})
    assert after.ids[3] == before.ids[3]


def test_a_retry_replaces_the_curve_of_the_lost_attempt(new_campaign, show):
    campaign = new_campaign()
    append = campaign.store.append
    campaign.ask()
    append(records.Started(id=1, worker="first"))
    append(records.Reported(id=1, reports=[{"step": 1, "y": 9}, {"step": 2, "y": 8}]))
    shown = show(campaign, is_running=True)
    assert (shown.trials[1].info.status, shown.trials[1].data.metrics) == ("RUNNING", {"y": 8})
    append(records.Lost(id=1, reason="its node died", charged=True))
    assert show(campaign).trials[1].info.status == "SCHEDULED"
    append(records.Started(id=1, worker="second"))
    append(records.Reported(id=1, reports=[{"step": 1, "y": 7}]))
    show(campaign)
    append(records.Reported(id=1, reports=[{"step": 5, "y": 6}]))
    append(records.Ended(id=1, state="pruned", results={"y": 5.5}))
    shown = show(campaign)
    assert shown.curve(shown.trials[1], "y") == [(1, 7), (5, 6), (6, 5.5)]
    assert shown.trials[1].info.status == "KILLED"


def test_files_are_uploaded_and_stay_inside_the_trial(new_campaign, show, tmp_path):
    campaign = new_campaign(artifacts=["*.png", "out"])
    folder = campaign.folder / "trials" / "1"
    (folder / "out").mkdir(parents=True)
    for file in (folder / "a.png", folder / "out/b.txt", folder / "c.bin", tmp_path / "private"):
        file.write_text("content")
    (folder / "link.png").symlink_to(tmp_path / "private")
    tell_some(campaign, 1)
    for edition in ("first", "second"):
        (campaign.folder / "report.html").write_text(edition)
        shown = show(campaign)
        copy = shown.client.download_artifacts(shown.ids["parent"], "report.html", str(tmp_path))
        assert (tmp_path / copy).read_text() == edition
    assert sorted(shown.files(shown.trials[1])) == ["a.png", "out/b.txt"]


def test_any_names_and_values_get_through_and_stay(new_campaign, uri):
    unit = {"min": 0, "max": 1}
    parameters = {"x[0]": unit, "x(0)": unit, "../é": unit, "solvent": {"values": ["1,4-dioxane"]}}
    campaign = new_campaign(parameters=parameters, minimize="yield (%)")
    campaign.ask(2)
    campaign.tell(1, {"yield (%)": 1e308, "remark": "<b>'quoted'</b>"})
    campaign.fail(2, "\x00\ud800" + "long " * 5_000)
    list(connect(uri, campaign).catch_up(False))
    shown = Shown(uri, campaign)
    assert sorted(shown.trials[1].data.params.values()) == sorted(
        map(str, campaign.trials[0].params.values())
    )
    assert shown.trials[1].data.metrics == {"yield _": 1e308}
    again = connect(uri, campaign)
    again.server.write = again.server.delete = None  # there is nothing to change
    list(again.catch_up(False))


@given(st.lists(st.text(min_size=1, max_size=8) | st.text("./_a", min_size=1), unique=True))
@example(["a/", "a//b", "a/./b", "a/../b", "/a", "..", "x" * 300, "x" * 301, "a_", "a!", "a?"])
def test_keys_are_valid_and_distinct(names):
    keys = safe_keys(tuple(names))
    assert len(set(keys.values())) == len(names)
    for key in keys.values():
        _validate_metric_name(key)


def test_ordinary_names_are_kept():
    names = ("C", "learning_rate", "train/loss", "pH 7.4", "température", "a-b")
    assert tuple(safe_keys(names).values()) == names


def test_a_campaign_larger_than_a_page_and_a_commit(new_campaign, file_uri):
    campaign = new_campaign()
    tell_some(campaign, 600)
    for _ in range(2):
        list(connect(file_uri, campaign).catch_up(False))
    shown = assert_mirrored(file_uri, campaign)
    best = accumulate((trial.results["y"] for trial in campaign.trials), min)
    assert shown.curve(shown.parent, "best_y") == list(enumerate(best, 1))


def test_batches_told_out_of_order_have_one_curve(new_campaign, file_uri):
    campaign = new_campaign(synchronous=True)
    for results in ({3: 5, 2: 7}, {1: 4}, {}, {6: 9, 5: 1, 4: 2}):
        if not campaign.store.state.open:
            campaign.ask(3)
        for id, result in results.items():
            campaign.tell(id, result)
        list(connect(file_uri, campaign).catch_up(False))
    shown = Shown(file_uri, campaign)
    assert [best for _, best in shown.curve(shown.parent, "best_y")] == [5, 5, 4, 4, 1, 1]


def test_a_higher_budget_keeps_the_runs_and_a_new_strategy_shows(new_campaign, file_uri):
    def reopened(**keys):
        campaign = new_campaign("same", **keys)
        tell_some(campaign, 1)
        list(connect(file_uri, campaign).catch_up(False))
        return assert_mirrored(file_uri, campaign)

    first = reopened(budget=5)
    first.client.set_tag(first.ids[1], "mlflow.note.content", "a user's note")
    assert first.ids.items() < reopened(budget=9).ids.items()
    last = reopened(strategy="sobol")
    assert last.parent.data.params["strategy"] == "sobol"
    assert last.trials[1].data.tags["mlflow.note.content"] == "a user's note"


def test_fractional_steps_are_counted(new_campaign, file_uri):
    campaign = new_campaign()
    campaign.ask()
    campaign.store.append(
        records.Reported(id=1, reports=[{"step": s, "y": s} for s in (0.1, 0.2)])
    )
    list(connect(file_uri, campaign).catch_up(True))
    shown = Shown(file_uri, campaign)
    assert shown.curve(shown.trials[1], "y") == [(1, 0.1), (2, 0.2)]


def test_a_servers_runs_are_read_back_page_by_page(new_campaign, server, monkeypatch):
    monkeypatch.setattr("orchestrator.tracking.server.RUNS_PER_PAGE", 2)
    campaign = new_campaign()
    tell_some(campaign, 4)
    for _ in range(2):
        list(connect(server, campaign).catch_up(False))
    assert_mirrored(server, campaign)


def test_a_second_run_of_a_trial_is_removed(new_campaign, uri):
    campaign = new_campaign()
    tell_some(campaign, 1)
    list(connect(uri, campaign).catch_up(False))
    before = Shown(uri, campaign)
    before.client.create_run(before.parent.info.experiment_id, tags=before.trials[1].data.tags)
    list(connect(uri, campaign).catch_up(False))
    assert assert_mirrored(uri, campaign).ids == before.ids


def test_a_deleted_experiment_is_explained(new_campaign, uri):
    campaign = new_campaign()
    server = connect(uri, campaign, "doomed").server
    server.client.delete_experiment(server.experiment.experiment_id)
    with pytest.raises(RunError, match=r"'doomed' has been deleted.*another.*restore"):
        connect(uri, campaign, "doomed")


def test_campaigns_may_race_to_create_an_experiment(new_campaign, unreliable, server):
    def rival_is_quicker(path):
        if path.endswith("experiments/create"):
            MlflowClient(server).create_experiment("contested")

    unreliable.fault = rival_is_quicker
    assert (
        connect(unreliable.uri, new_campaign(), "contested").server.experiment.name == "contested"
    )


def test_the_marks_follow_the_leading_trials(new_campaign, file_uri):
    campaign = new_campaign(minimize=["y", "z"], results=["cost"], constraints=["cost <= 9"])
    copier = connect(file_uri, campaign)

    def marked_after(x, y, z, cost):
        campaign.add({"x": x}, {"y": y, "z": z, "cost": cost})
        list(copier.catch_up(False))
        tags = {id: run.data.tags for id, run in Shown(file_uri, campaign).trials.items()}
        return [
            sorted(id for id in tags if tags[id][f"orchestrator.{mark}"] == "true")
            for mark in ("feasible", "pareto", "best")
        ]

    assert marked_after(0.1, 5, 5, 0) == [[1], [1], [1]]
    assert marked_after(0.2, 4, 6, 8) == [[1, 2], [1, 2], [2]]
    assert marked_after(0.3, 5, 4, 0) == [[1, 2, 3], [2, 3], [2]]
    assert marked_after(0.2, 4, 6, 12) == [[1, 3], [3], [3]]  # a repeat: its mean cost is 10


def test_a_failed_trial_shows_its_error_and_its_log(new_campaign, file_uri):
    campaign = new_campaign()
    campaign.ask(2)
    (campaign.folder / "logs").mkdir()
    for id in (1, 2):
        (campaign.folder / f"logs/{id}.log").write_text("Traceback")
    campaign.fail(1, "<b>spilt</b>\n# twice")
    campaign.tell(2, 0)
    list(connect(file_uri, campaign).catch_up(False))
    shown = Shown(file_uri, campaign)
    note = shown.trials[1].data.tags["mlflow.note.content"]
    assert note.endswith("\n\n    <b>spilt</b>\n    # twice")
    assert [list(shown.files(shown.trials[id])) for id in (1, 2)] == [["1.log"], []]
    campaign.amend(1, {"y": 1})
    list(connect(file_uri, campaign).catch_up(False))
    assert "mlflow.note.content" not in Shown(file_uri, campaign).trials[1].data.tags


def test_what_people_add_to_a_run_outlasts_syncs_and_corrections(new_campaign, show):
    campaign = new_campaign()
    tell_some(campaign, 1)
    first = show(campaign)
    for id in first.ids.values():
        first.client.set_tag(id, "mlflow.note.content", "a note")
        first.client.log_param(id, "checked by", "hand")
        for step, value in enumerate([float("nan"), 0.75]):
            first.client.log_metric(id, "held_out", value, step=step)
    assert show(campaign).ids == first.ids
    campaign.amend(1, {"y": 7})
    shown = show(campaign)
    assert shown.curve(shown.trials[1], "y") == [(0, 7)]
    for run in (shown.parent, shown.trials[1]):
        assert run.info.run_id not in first.ids.values()
        assert run.data.tags["mlflow.note.content"] == "a note"
        assert run.data.params["checked by"] == "hand"
        assert str(shown.curve(run, "held_out")) == "[(0, nan), (1, 0.75)]"


def test_a_journal_that_is_put_back_leaves_the_later_runs_alone(new_campaign, file_uri):
    def copied():
        copier = connect(file_uri, campaign)
        list(copier.catch_up(False))
        return copier.campaign_id.removeprefix(campaign.store.state.id)

    with new_campaign("a") as campaign:
        campaign.ask(2)
    journal = campaign.folder / "journal.db"
    backup = journal.read_bytes()
    with new_campaign("a") as campaign:
        campaign.tell(1, 5)
        assert copied() == ""
        original, before = campaign, Shown(file_uri, campaign)
    journal.write_bytes(backup)
    campaign = new_campaign("a")
    assert copied() == "-2"
    campaign.tell(1, 6)
    tell_some(campaign, 2)
    assert Shown(file_uri, campaign, copied()).trials[1].data.metrics == {"y": 6}
    after = Shown(file_uri, original)
    assert (after.ids, after.trials[1].data.metrics) == (before.ids, {"y": 5})


def test_copies_of_a_campaign_keep_their_own_runs(new_campaign, file_uri, tmp_path):
    first = new_campaign("a")
    tell_some(first, 2)
    list(connect(file_uri, first).catch_up(False))
    shutil.copytree(first.folder, tmp_path / "b")
    second = new_campaign("b")
    for value in (0.25, 0.5):
        for campaign, sign in ((first, 1), (second, -1)):
            campaign.add({"x": value}, sign)
            copier = connect(file_uri, campaign)
            list(copier.catch_up(False))
    suffix = copier.campaign_id.removeprefix(second.store.state.id)
    assert Shown(file_uri, second, suffix).trials[4].data.metrics == {"y": -1}
    assert_mirrored(file_uri, first)
    deleted = MlflowClient(file_uri).search_runs(
        [copier.server.experiment.experiment_id],
        tag_filter(CAMPAIGN_TAG, first.store.state.id),
        ViewType.DELETED_ONLY,
    )
    assert not deleted
