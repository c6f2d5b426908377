"""Campaigns drawn from all the keys together: each is refused, or works and replays."""

import csv
import json
import math
import shutil
from collections import Counter, defaultdict
from copy import deepcopy
from dataclasses import replace
from random import Random
from statistics import fmean

import pytest
from click.testing import CliRunner

from benchmarks.simulation import Simulation
from orchestrator import Campaign
from orchestrator.cli import main
from orchestrator.errors import CampaignError, RunError
from orchestrator.execution.objective.messages import Ending
from orchestrator.journal import store
from strategies import registry

SEEDS = range(16)  # raise it to search further
BATCHES = 3
FULL = 16
GOALS = ("minimize", "maximize", "match")
PRICES = {"a": 1, "b": 2, "c": 5}
KINDS = ["a", "b", "c"]
LAYERS = [[8], [8, 8], None]
TIMES = [0.0, 1.0, 2.0]
REFUSALS = (  # the only reasons for which anything that is drawn may be refused
    "cannot handle",
    "needs a single goal",
    "any point may be run at any level",
    "candidates #1: stir: no value is given",
    "candidates #1: mesh: no value is given",
    "needs at least two that differ",
    "breaks the constraint x + y <= 1.4. Change either",
    "is a range, so one value cannot be left out",
    "Nothing can be proposed within these limits",
    "A prediction needs at least",
)
WHENS = {
    'kind == "a"': lambda p: p["kind"] == "a",
    "y >= 0.5": lambda p: p["y"] >= 0.5,
    "oven > 50": lambda p: p["oven"] > 50,
}
RULES = {  # each known constraint, and the same in Python
    "x + y <= 1.4": lambda p: p["x"] + p["y"] <= 1.4 + 1e-6,
    "x + y == 1": lambda p: abs(p["x"] + p["y"] - 1) < 1e-5,
    'kind != "c" or x <= 0.6': lambda p: p["kind"] != "c" or p["x"] <= 0.6 + 1e-6,
    "kind.price * x <= 3": lambda p: PRICES[p["kind"]] * p["x"] <= 3 + 1e-6,
    "shape[0] <= shape[1]": lambda p: p["shape"][0] <= p["shape"][1] + 1e-6,
    "oven * x <= 35": lambda p: p["oven"] * p["x"] <= 35 + 1e-6,
    "mesh * x <= 14": lambda p: p["mesh"] * p["x"] <= 14 + 1e-6,
}


class Story:
    """A campaign's settings and all that its user does, drawn from one seed."""

    def __init__(self, seed, folder):
        self.random, self.folder = Random(seed), folder
        self.pick = self.random.choice
        self.parameters = self.draw_parameters()
        self.settings = {"parameters": self.parameters, "seed": seed, "tracking": False}
        self.draw_goals()
        self.draw_limits()
        self.draw_the_rest()

    def chance(self, probability):
        return self.random.random() < probability

    def draw_parameters(self):
        (self.folder / "kinds.csv").write_text("kind,price,bulk\na,1,7\nb,2,3\nc,5,4\n")
        described = {"descriptors": str(self.folder / "kinds.csv")}
        further = {
            "kind": (0.6, self.pick([{"values": KINDS}, described])),
            "layers": (0.2, {"values": LAYERS}),
            "shape": (0.2, {"min": 0, "max": 1, "size": 2}),
            "oven": (0.25, {"min": 40, "max": 80, "step": 10, "per_batch": True}),
            "mesh": (0.3, {"values": [1, 4, FULL], "fidelity": True}),
            "depth": (0.3, {"min": 1, "max": 4, "type": "int"}),
        }
        parameters = {"x": {"min": 0, "max": 1}, "y": {"min": 0, "max": 1, "step": 0.1}}
        parameters |= {name: keys for name, (often, keys) in further.items() if self.chance(often)}
        if "depth" in parameters:
            parameters["depth"]["when"] = self.pick(
                [w for w in WHENS if w.split()[0] in parameters]
            )
        if "kind" in parameters and self.chance(0.15):
            parameters["kind"]["per_batch"] = True
        if "mesh" in parameters and self.chance(0.3):
            parameters["mesh"] = {"min": 1, "max": FULL, "type": "int", "fidelity": True}
        guesses = {
            "x": 0.4,
            "kind": "b",
            "layers": [8],
            "shape": [0.2, 0.6],
            "oven": 50,
            "depth": 2,
        }
        for name, guess in guesses.items():
            if name in parameters and self.chance(0.15):
                parameters[name]["guess"] = guess
        return parameters

    def draw_goals(self):
        curve = {"trace": {"values": [0.3, 0.9, 1.5], "at": TIMES}}
        self.settings |= self.pick(
            [{"minimize": ["loss"]}, {"maximize": ["gain"]}] * 2
            + [{"minimize": ["loss"], "maximize": ["gain"]}, {"match": {"pH": 7}}]
            + [{"match": curve}, {"match": curve, "minimize": ["loss"]}]
        )
        results = self.settings["results"] = {}
        if self.chance(0.3):
            results["haze"] = {"optional": self.chance(0.5)}
        if self.chance(0.2):
            results["clear"] = {"values": ["yes", "no"], "optional": self.chance(0.3)}
        if "haze" in results and self.chance(0.4):
            self.settings["minimize"] = [*self.settings.get("minimize", []), "haze"]

    def draw_limits(self):
        parameters, results = self.parameters, self.settings["results"]
        apt = {
            "x + y <= 1.4": True,
            "x + y == 1": self.chance(0.4),
            'kind != "c" or x <= 0.6': "kind" in parameters,
            "kind.price * x <= 3": "descriptors" in parameters.get("kind", ()),
            "shape[0] <= shape[1]": "shape" in parameters,
            "oven * x <= 35": "oven" in parameters,
            "mesh * x <= 14": "mesh" in parameters and self.chance(0.1),
        }
        constraints = [text for text, is_apt in apt.items() if is_apt and self.chance(0.3)]
        measured = {"haze": "haze <= 0.7", "clear": 'clear == "yes"'}
        constraints += [measured[name] for name in results if self.chance(0.7)]
        self.settings["constraints"] = constraints
        if self.chance(0.2):
            self.settings["candidates"] = [self.point(leave_out="mesh") for _ in range(40)]

    def draw_the_rest(self):
        settings = self.settings
        further = {
            "context": (0.2, ["humidity"]),
            "replicates": (0.2, 2),
            "synchronous": (0.1, True),
            "plate": (0.25, 6),
            "controls": (0.25, [self.allowed_point()]),
            "start": (0.2, [self.allowed_point(), self.allowed_point()]),
            "cost": (0.35, self.pick(["euros", "1 + x", "steps", "seconds"])),
            "early_stopping": (0.2, {"rule": "auto", "max_step": 4}),
            "strategy": (0.35, self.pick(sorted(registry.LOCATIONS))),
        }
        settings |= {key: value for key, (often, value) in further.items() if self.chance(often)}
        if sum(len(settings.get(key, ())) for key in GOALS) > 1 and self.chance(0.9):
            settings.pop("early_stopping", None)  # which is refused, as many strategies are
            settings.pop("strategy", None)
        settings["budget"] = {"trials": 6 * BATCHES + 4}
        if "cost" in settings and self.chance(0.6):
            settings["budget"]["cost"] = self.pick([40, 200])
        if self.chance(0.25):
            settings["learn_from"] = [self.source()]

    def point(self, leave_out=None):
        y = self.random.randrange(11) / 10
        is_mixture = "x + y == 1" in self.settings.get("constraints", ())
        values = {
            "x": round(1 - y if is_mixture else self.random.random(), 3),
            "y": y,
            "kind": self.pick(KINDS),
            "layers": self.pick(LAYERS),
            "shape": sorted(round(self.random.random(), 2) for _ in range(2)),
            "oven": self.pick([40, 60]),
            "mesh": self.pick([1, FULL, FULL]),
            "depth": self.pick([1, 3]),
            "stir": 1,
        }
        absent = {leave_out, None if self.has_depth(values) else "depth"}
        return {name: values[name] for name in self.parameters if name not in absent}

    def has_depth(self, params):
        return "depth" in self.parameters and WHENS[self.parameters["depth"]["when"]](params)

    def is_full(self, params):
        return not self.parameters.get("mesh", {}).get("fidelity") or params["mesh"] == FULL

    def allowed_point(self):
        rows = self.settings.get("candidates")
        full = {"mesh": FULL} if "mesh" in self.parameters else {}
        while self.broken(point := self.pick(rows) | full if rows else self.point()):
            pass
        return point

    def broken(self, params):
        known = filter(RULES.__contains__, self.settings["constraints"])
        return [text for text in known if not RULES[text](params)]

    def source(self):
        """A sheet of a related campaign."""
        path, points = self.folder / "earlier.csv", [self.point() for _ in range(8)]
        rows = [{"x": p["x"], "y": p["y"], "kind": p.get("kind", "a")} for p in points]
        truths = [self.truth(point) | {"misfit": point["x"]} for point in points]
        names = ("loss", "gain", "pH", "haze", "misfit")
        write_rows(path, [r | {n: t[n] for n in names} for r, t in zip(rows, truths, strict=True)])
        return str(path)

    def truth(self, params):
        x, y = params["x"], params["y"]
        loss = (x - 0.3) ** 2 + (y - 0.6) ** 2 + 0.1 * (params.get("kind") == "b")
        return {
            "loss": round(loss + params.get("mesh", FULL) / FULL, 4),  # coarse runs flatter
            "gain": round(3 + x - loss - params.get("mesh", FULL) / FULL, 4),
            "pH": round(6 + x + y, 4),
            "trace": [round(x + y * time, 4) for time in TIMES],
            "haze": round(0.1 + x * y, 4),
            "clear": "yes" if x < 0.7 else "no",
            "humidity": self.random.randrange(30, 70),
            "euros": params.get("mesh", 1) + 1,
            "steps": 4,
            "seconds": params.get("mesh", 1) + 2,
        }

    def answer(self, params):
        settings = self.settings
        keys = (*GOALS, "results", "context")
        names = {settings.get("cost"), *(name for key in keys for name in settings.get(key, ()))}
        answer = {name: value for name, value in self.truth(params).items() if name in names}
        for name, keys in settings["results"].items():
            if keys["optional"] and self.chance(0.5):
                del answer[name]
        for name in ("loss", "gain", "haze"):
            if name in answer and self.chance(0.05):
                answer[name] = f"{self.pick('<>')}{answer[name]}"
        return answer

    def limits(self):
        """For one batch."""
        options = [{"last": True}, {"fix": {"y": 0.5}}]
        options += [{"fix": {"shape": [0.1, 0.5]}}] * ("shape" in self.parameters)
        fixes = {"kind": "a", "oven": 40, "layers": [8, 8], "mesh": self.pick([1, FULL])}
        for name in filter(self.parameters.__contains__, fixes):
            options += [{"fix": {name: fixes[name]}}, {"without": {name: fixes[name]}}]
        return self.pick(options) if self.chance(0.3) else {}

    def edit(self):
        """The settings with one change."""
        settings = deepcopy(self.settings)
        match self.random.randrange(13):
            case 0:
                settings["parameters"]["x"]["max"] = 0.8
            case 1:
                settings["parameters"]["stir"] = {"values": [1, 2, 3], "previously": 1}
            case 2:
                settings["constraints"] = sorted({*settings["constraints"], "x + y <= 1.4"})
            case 3:
                settings["maximize"] = ["gain"]
            case 4:
                settings["strategy"] = self.pick(["auto", "tpe", "ga", "bo"])
            case 5:
                settings["learn_from"] = [self.source()]
            case 6:
                settings["replicates"] = 3 - settings.get("replicates", 1)
            case 7 if "kind" in settings["parameters"]:
                settings["parameters"]["kind"]["values"] = ["a", "b"]
            case 8 if "mesh" in settings["parameters"]:
                settings["parameters"]["mesh"]["fidelity"] ^= True
            case 9 if "layers" in settings["parameters"]:
                settings["parameters"]["layers"]["values"] = [None, [8, 8], [4]]
            case 10:
                settings["results"]["haze"] = {"optional": True}
                settings["constraints"] = sorted({*settings["constraints"], "haze <= 0.7"})
            case 11:
                settings["context"] = ["humidity"]
            case _:
                settings["cost"] = "1 + x"
        return settings


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)


def unless_refused(call, *arguments, **keys):
    try:
        return call(*arguments, **keys)
    except RunError:
        raise
    except CampaignError as refusal:
        print("refused:", refusal)
        assert any(reason in str(refusal) for reason in REFUSALS), refusal
        return None


def ask(story, campaign, sheet):
    limits, count = story.limits(), 6 if "plate" in story.settings else story.pick([3, 5])
    arguments = {"output": sheet, **limits}
    print("ask", count, arguments)
    trials = unless_refused(campaign.ask, count, **arguments) if limits else None
    if trials is None:
        trials, limits = campaign.ask(count, output=sheet), {}
    assert len(trials) == count or campaign.exhausted
    for trial in trials:
        params = trial.params
        broken = story.broken(params)
        assert not broken or (trial.reason == "control" and "oven" not in str(broken)), trial
        assert params["x"] <= story.parameters["x"]["max"], trial
        assert all(params[name] == value for name, value in limits.get("fix", {}).items()), trial
        assert all(params[name] != value for name, value in limits.get("without", {}).items())
        assert ("depth" in params) == story.has_depth(params), trial
        if (rows := story.settings.get("candidates")) and trial.reason != "control":
            assert any(row.items() <= params.items() for row in rows), trial
    for name, keys in story.parameters.items():
        assert "per_batch" not in keys or len({trial.params[name] for trial in trials}) <= 1
    if "plate" in story.settings:
        assert set(Counter(trial.well for trial in trials).values()) <= {1}
    return trials


def tell_by_sheet(story, campaign, trials, sheet):
    with sheet.open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    answers = {trial.id: story.answer(trial.params) for trial in trials}
    write_rows(sheet, [row | answers[int(row["trial"])] for row in rows])
    campaign.tell(sheet)
    told = {trial.id: trial for trial in campaign.trials}
    for trial in trials:
        assert (told[trial.id].state, told[trial.id].params) == ("completed", trial.params)
    before = campaign.trials
    campaign.tell(sheet)
    assert campaign.trials == before


def tell_by_hand(story, campaign, trial):
    answer = story.answer(trial.params)
    if "early_stopping" in story.settings:
        truth = story.truth(trial.params)
        for step in (1, 2, 4):
            so_far = {"loss": truth["loss"] + 1 / step, "gain": truth["gain"] - 1 / step}
            so_far |= {name: truth[name] for name in ("pH", "haze")}
            if not campaign.progress(trial.id, step, so_far):
                return
    if story.chance(0.1):
        campaign.fail(trial.id)
    elif story.chance(0.1):  # the rest may never come
        goals = [name for name in ("loss", "gain", "pH", "trace") if name in answer]
        costs = {name: answer[name] for name in ("euros", "seconds", "steps") if name in answer}
        campaign.tell(trial.id, {goals[0]: answer[goals[0]]} | costs)
    elif story.chance(0.95):
        assert campaign.tell(trial.id, answer).state == "completed"


def run(story, campaign):
    """On simulated workers, which finish out of order."""

    def behave(task, seat):
        answer = story.answer(task.params)
        ending = (
            Ending("failed", error="crashed") if story.chance(0.1) else Ending("answered", answer)
        )
        return replace(ending, seconds=story.random.uniform(1, 3))

    before = len(campaign.trials)
    Simulation(campaign, behave, {"node": story.pick([1, 3])}, lambda: 0.0).run()
    for trial in campaign.trials[before:]:
        assert not story.broken(trial.params), trial
        assert trial.error in (None, "crashed") or trial.state == "withdrawn", trial


def correct(story, campaign):
    if not (done := [trial for trial in campaign.trials if trial.state == "completed"]):
        return
    trial = story.pick(done)
    if story.chance(0.2):
        campaign.amend(trial.id, story.answer(trial.params | {"x": 0.5}))
    elif story.chance(0.2):
        campaign.withdraw(trial.id)
    elif story.chance(0.2):
        campaign.add(trial.params, story.answer(trial.params))


def assert_best(story, campaign):
    """Against plain arithmetic, where there is one plain goal and no measured constraint."""
    [goal, *others] = campaign.spec.goals
    if (
        others
        or goal.name not in ("loss", "gain")
        or set(story.settings["constraints"]) - {*RULES}
    ):
        return
    repeats = defaultdict(list)
    for trial in campaign.trials:
        if trial.state == "completed" and story.is_full(trial.params):
            repeats[repr(sorted(trial.params.items()))].append(trial)
    kept = [trials for trials in repeats.values() if not story.broken(trials[0].params)]
    means = [fmean(trial.results[goal.name] for trial in trials) for trials in kept]
    best = campaign.best
    expected = (min if goal.name == "loss" else max)(means, default=None)
    assert (best and (best.means or best.results)[goal.name]) == pytest.approx(expected)


def look(story, campaign):
    assert_best(story, campaign)
    trials, best, recommended = campaign.trials, campaign.best, campaign.recommended
    for trial in [best, *campaign.pareto] if best else []:
        assert trial.state == "completed"
        assert story.is_full(trial.params)
    if recommended:
        assert story.is_full(recommended["params"])
        assert not story.broken(recommended["params"])
    done = [trial for trial in trials if trial.state == "completed"]
    predicted = done and unless_refused(campaign.predict, done[-1].params)
    for interval in (predicted or {}).values():
        assert all(map(math.isfinite, interval.values()))
        assert interval["low"] <= interval["mean"] <= interval["high"]
    seen = campaign.status(), campaign.history(), campaign.active_constraints, campaign.fit
    json.dumps([recommended, *seen], allow_nan=False)
    assert list(campaign.to_frame().index) == [trial.id for trial in trials]
    sheet = str(story.folder / story.pick(["all.csv", "all.xlsx"]))
    for name, *rest in (["best"], ["status"], ["history"], ["trials"], ["trials", "-o", sheet]):
        arguments = [name, str(campaign.folder), *rest]
        shown = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert shown.exit_code == 0 or (name == "best" and not best), shown.output
    campaign.tell(sheet)
    assert campaign.trials == trials


def assert_replays(story, campaign):
    shutil.copytree(campaign.folder, story.folder / "copy")
    Campaign(story.folder / "copy").close()  # which leaves a snapshot to open from
    with Campaign(story.folder / "copy") as copy:
        assert copy.best == campaign.best
        assert [t.params for t in copy.ask(3)] == [t.params for t in campaign.ask(3)]


def play(seed, folder):
    story = Story(seed, folder)
    print(story.settings)
    campaign = unless_refused(Campaign, folder / "campaign", **story.settings)
    if campaign is None:
        return
    try:
        for batch in range(BATCHES):
            sheet = folder / f"batch{batch}.csv" if story.chance(0.35) else None
            trials = ask(story, campaign, sheet)
            if sheet and trials:
                tell_by_sheet(story, campaign, trials, sheet)
            for trial in () if sheet else trials:
                tell_by_hand(story, campaign, trial)
            correct(story, campaign)
            if story.chance(0.25):
                settings = story.edit()
                print("edit", {k: v for k, v in settings.items() if story.settings.get(k) != v})
                if edited := unless_refused(Campaign, campaign.folder, **settings):
                    campaign.close()
                    campaign, story.settings = edited, settings
                    story.parameters = settings["parameters"]
        if story.chance(0.3):
            run(story, campaign)
        look(story, campaign)
        if story.chance(0.15):
            assert campaign.report(folder / "report.html").stat().st_size
        assert_replays(story, campaign)
    finally:
        campaign.close()


@pytest.mark.parametrize("seed", SEEDS)
def test_keys_work_together(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "SNAPSHOT_ON_CLOSING", 1)
    play(seed, tmp_path)


def test_a_control_is_left_out_of_a_batch_in_which_it_would_break_a_constraint(new_campaign):
    oven = {"min": 40, "max": 80, "step": 10, "per_batch": True}
    campaign = new_campaign(
        parameters={"x": {"min": 0, "max": 1}, "oven": oven},
        constraints=["oven * x <= 35", "x <= 0.7"],
        controls=[{"x": 0.8}],
    )
    assert campaign.ask(3, fix={"oven": 40})[-1].params == {"x": 0.8, "oven": 40}
    assert [t.params["x"] < 0.44 for t in campaign.ask(3, fix={"oven": 80})] == [True] * 3


def test_a_control_runs_in_full_and_keeps_what_was_added_midway(new_campaign):
    parameters = {"x": {"min": 0, "max": 1}, "mesh": {"values": [1, FULL], "fidelity": True}}
    new_campaign("a", parameters=parameters, controls=[{"x": 0.5}]).ask()
    parameters["stir"] = {"values": [1, 2], "previously": 2}
    control = new_campaign("a", parameters=parameters, controls=[{"x": 0.5}]).ask()[-1]
    assert control.params == {"x": 0.5, "mesh": FULL, "stir": 2}


@pytest.mark.parametrize("cost", ["seconds", "steps"])
def test_a_sheet_can_give_the_seconds_or_steps_that_a_trial_cost(new_campaign, write, cost):
    campaign = new_campaign(cost=cost)
    campaign.ask()
    campaign.tell(write("told.csv", f"trial,y,{cost}\n1,0.5,700\n"))
    assert campaign.trials[0].cost == 700


def test_lists_among_the_values_can_be_candidates_and_be_fixed(new_campaign):
    rows = [{"x": x / 4, "layers": layers} for x in range(4) for layers in LAYERS]
    parameters = {"x": {"min": 0, "max": 1}, "layers": {"values": LAYERS}}
    keys = {"parameters": parameters, "candidates": rows, "start": [{"x": 0.25}]}
    new_campaign("a", **keys).ask()
    trials = new_campaign("a", **keys, budget=9).ask(2, fix={"layers": [8, 8]})
    assert [trial.params["layers"] for trial in trials] == [[8, 8]] * 2
