import json
import sqlite3
from contextlib import closing
from dataclasses import asdict
from random import Random

import pytest

from orchestrator import Campaign
from orchestrator.journal import shortlist, storage, store
from orchestrator.journal.snapshot.file import NOT_PLAIN
from orchestrator.journal.snapshot.lazy import at_hand
from orchestrator.journal.store import Store
from orchestrator.study import mending
from orchestrator.study.study import Study

FILE = "parameters: {x: {min: 0, max: 1}}\nminimize: y\ntracking: false\nstrategy: random"


@pytest.fixture(autouse=True)
def short_campaigns_count_as_long(monkeypatch):
    monkeypatch.setattr(storage, "ALWAYS_CHECKED", 5)
    monkeypatch.setattr(store, "SNAPSHOT_ON_CLOSING", 7)
    monkeypatch.setattr("orchestrator.journal.incumbents.MOST_LEADERS", 6)
    for name, size in {
        "WHOLE_UP_TO": 10,
        "STRIDE": 5,
        "BEST": 3,
        "SPREAD": 3,
        "LATEST": 2,
    }.items():
        monkeypatch.setattr(shortlist, name, size)


def replayed(campaign):
    """The same records, in a store that has no snapshot."""
    whole = Store(None)
    whole.extend(None, list(campaign.store.journal.read()))
    return whole


def everything(store):
    state = store.state
    return (
        {name: value for name, value in vars(state).items() if name not in NOT_PLAIN},
        [json.dumps(asdict(each)) for each in [*state.finished, *state.open.values()]],
        {point: [trial.id for trial in trials] for point, trials in state.at_point.items()},
        {id: [each.number for each in waiting] for id, waiting in state.waiting.items()},
        (list(state.trials), state.spec.whole, state.last_proposed.id),
    )


@pytest.mark.parametrize("goals", [["y"], ["y", "z"]])
@pytest.mark.parametrize("strategy", ["random", "ga"])
def test_a_restored_campaign_is_the_one_that_the_records_give(tmp_path, goals, strategy):
    parameters = {"x": {"min": 0, "max": 30, "type": "int"}, "k": {"values": ["a", "b", "c"]}}
    keys = {"minimize": goals, "strategy": strategy, "seed": 0, "tracking": False}
    Campaign(tmp_path, parameters=parameters, constraints="y > 0.05", **keys).close()
    rng = Random(0)
    for turn in range(30):
        if turn == 17:
            parameters["new"] = {"values": [1, 2], "previously": 1}
        with Campaign(tmp_path, **{"parameters": parameters, **keys} if turn == 17 else {}) as c:
            twin = Study(replayed(c), tmp_path)
            assert [t.params for t in c.ask(2)] == [t.params for t in twin.ask(2)]
            for trial in rng.sample(c.ask(pending=True), 2 - (turn % 5 == 0)):
                c.tell(trial.id, {goal: rng.random() for goal in goals})
            again = c.store.state.trials[rng.randint(1, 2 * turn + 1)]
            c.add(again.params, {goal: rng.random() for goal in goals})
            if turn % 11 == 10:
                c.amend(again.id, {"x": 7})
                c.withdraw(turn)
            whole = replayed(c)
            assert c.store.summary() == whole.summary()
            assert [t.id for t in c.pareto] == [t.id for t in whole.incumbents.pareto]
            assert c.store.shortlist.saved() == whole.shortlist.saved()
        if turn % 4 == 1:  # after closing, so that the next snapshot is made from a partial state
            assert everything(c.store) == everything(whole)


@pytest.fixture
def file(write):
    file = write("a.yaml", FILE)
    with Campaign.load(file) as campaign, campaign.store.transaction():
        for trial in campaign.ask(200):
            campaign.tell(trial.id, (trial.params["x"] - 0.3) ** 2)
    return file


def test_commands_load_few_trials(file, command, monkeypatch):
    monkeypatch.setattr(mending.Mending.__init__, "__defaults__", (5,))
    monkeypatch.setattr(mending, "MOST_SCREENED", 5)
    loaded, close = [], Store.close
    monkeypatch.setattr(Store, "close", lambda s: (loaded.append(at_hand(s.state)), close(s)))
    command("ask", file)
    command("tell", file, "--trial", 201, "y=1")
    command("tell", file, "x=0.5", "y=1")
    command("best", file)
    command("predict", file, "x=0.5")
    assert len(loaded) == 5
    assert max(map(len, loaded)) < 30


def test_a_row_that_was_told_long_ago_is_still_known(file, write, command):
    sheet = write("old.csv", "x,y\n0.25,3\n0.75,4\n")
    command("tell", file, sheet)
    command("amend", file, "--trial", 201, "x=0.35")
    command("tell", file, write("copy.csv", "x,y\n0.25,3\n"))
    command("tell", file, write("rounded.csv", "x,y\n0.7500,4\n"))
    assert len(json.loads(command("trials", file, "--json").stdout)) == 202


@pytest.mark.parametrize(
    "harm",
    [
        "DELETE FROM entries WHERE key >> 32 = 50",
        "UPDATE entries SET body = replace(body, '0.0', '0.1')",
        "UPDATE head SET content = zeroblob(length(content)) WHERE part = 3",
        "DROP TABLE head",
    ],
)
def test_a_damaged_snapshot_changes_no_answer_and_is_made_again(file, command, harm):
    before = command("trials", file, "--json").stdout
    with closing(sqlite3.connect("a.campaign/snapshot.db")) as database:
        database.executescript(harm)
    assert command("trials", file, "--json").stdout == before
    with Campaign.load(file) as campaign:
        assert len(at_hand(campaign.store.state)) < 5
        assert json.loads(before) == [trial.to_json() for trial in campaign.trials]
        assert not campaign.store._snapshot.has_failed


def test_the_snapshot_of_a_later_journal_is_not_used_with_a_restored_backup(file, command):
    journal = file.with_suffix(".campaign") / "journal.db"
    backup, before = journal.read_bytes(), command("best", file).stdout
    command("amend", file, "--trial", 1, "y=-1")
    journal.write_bytes(backup)
    assert command("best", file).stdout == before
