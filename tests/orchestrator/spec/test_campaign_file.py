import pytest
from jsonschema import Draft202012Validator

from orchestrator import CampaignError
from orchestrator.spec.model import Spec
from orchestrator.spec.source import Source

GOAL = "minimize: y\n"
BOX = "parameters:\n  x: {min: 0, max: 1}\n" + GOAL


def parameter(text):
    return f"parameters:\n  x: {text}\n{GOAL}"


@pytest.fixture
def read(tmp_path):
    def read_file(text, *changes, encoding="utf-8"):
        file = tmp_path / "c.yaml"
        file.write_bytes(text.encode(encoding))
        return Source.read(file).changed(changes, {}).validate()

    return read_file


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("[NO, yes, on]", ["NO", "yes", "on"]),
        ("[007, 010, 120]", ["007", "010", "120"]),
        ("[1.10, 1.2, B, 1E5]", ["1.10", 1.2, "B", "1E5"]),
        ("[scale, 1e-4, 2]", ["scale", 1e-4, 2]),
        ("[1e-4, 0.10, 3]", [1e-4, 0.1, 3]),
        ("[true, false]", [True, False]),
        ("[null, NA, 2024-01-05, 0x1F, 1-2]", ["null", "NA", "2024-01-05", "0x1F", "1-2"]),
        ('["1,4-dioxane", THF]', ["1,4-dioxane", "THF"]),
        ("[a,b,c]", ["a", "b", "c"]),
        ("[1,2,-3]", [1, 2, -3]),
    ],
)
def test_values_keep_their_meaning(read, typed, values):
    found = read(parameter(f"{{values: {typed}}}")).parameters["x"].values
    assert [(type(each), each) for each in found] == [(type(each), each) for each in values]


LAUGHS = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(12)
)
MISTAKES = {
    "unknown key": (BOX + "budjet: 5\n", "line 4", "budjet", "Did you mean 'budget'"),
    "unknown inner key": (parameter("{min: 0, Max: 1}"), "line 2", "Did you mean 'max'"),
    "unknown budget key": (BOX + "budget: {trails: 5}\n", "Did you mean 'trials'"),
    "reversed range": (parameter("{min: 2, max: 1}"), "line 2", "min 2 is above max 1", "Swap"),
    "log from zero": (parameter("{min: 0, max: 1, log: true}"), "above 0"),
    "fractional int": (parameter("{min: 0.5, max: 3, type: int}"), "0.5", "whole"),
    "wide step": (parameter("{min: 0, max: 1, step: 2}"), "step 2"),
    "unit in a number": (parameter("{min: 0, max: 80 °C}"), "'80 °C'", "no unit"),
    "infinite bound": (parameter("{min: 0, max: .inf}"), "parameters.x.max"),
    "bare list": (parameter("[1, 2]"), "values: [a, b]"),
    "no values": (parameter("{values: []}"), "is empty"),
    "value twice": (parameter("{values: [a, b, a]}"), "'a' twice"),
    "split name": (parameter("{values: [1,4-dioxane, THF]}"), "'1,4-dioxane'", "quotes"),
    "split name, no spaces": (parameter("{values: [N,N-dimethyl,THF]}"), "'N,N-dimethyl'"),
    "decimal commas": (parameter("{values: [0,5, 1,5]}"), "'0,5'", "point"),
    "key twice": (BOX + "minimize: z\n", "line 4", "already given on line 3"),
    "no goal": ("parameters:\n  x: {min: 0, max: 1}\n", "no goal"),
    "goal is a parameter": (BOX + "maximize: X\n", "'X' is already used under parameters"),
    "reserved name": ("parameters: {trial: {min: 0, max: 1}}\n" + GOAL, "every sheet"),
    "zero budget": (BOX + "budget: 0\n", "line 4", "is 0"),
    "bad duration": (BOX + "timeout: soon\n", "'soon'", "10m"),
    "unknown function": (BOX + "constraints: sqr(x) < 1\n", "line 4", "Did you mean 'sqrt'"),
    "unknown strategy": (BOX + "strategy: sobel\n", "Did you mean 'sobol'"),
    "unknown option": (BOX + "strategy: {name: bo, aquisition: ei}\n", "'acquisition'"),
    "bad option": (BOX + "strategy: {name: bo, acquisition: best}\n", "'best'", "'ucb'"),
    "undeclared name": (BOX + "constraints:\n  - x <= 1\n  - z <= 1\n", "line 6", "z"),
    "contradiction": (BOX + "constraints: [x >= 0.8, x <= 0.2]\n", "line 4"),
    "exact measurement": (BOX + "results: [pH]\nconstraints: [pH == 7]\n", "+- 0.1"),
    "start out of range": (BOX + "start: [{x: 3}]\n", "start #1", "outside its range"),
    "two objectives": (BOX + "objective: a.py:f\ncommand: [a]\n", "Keep one"),
    "no function": (BOX + "objective: svm.py\n", "FILE:FUNCTION"),
    "bare placeholder": (BOX + "command: [sim, {{x}}]\n", "needs quotes"),
    "tab": ("parameters:\n\tx: {min: 0, max: 1}\n", "line 2", "tabs"),
    "open bracket": ("parameters:\n  x: {min: 0, max: 1\n" + GOAL, "line 2", "not valid YAML"),
    "empty": ("", "not a campaign file"),
    "alias bomb": (LAUGHS, "limit"),
    "alias loop": ("a: &a [*a]\n", "limit"),
    "merge loop": ("a: &a {<<: *a}\n", "limit"),
    "deep": ("a: " + "[" * 300 + "]" * 300, "limit of 20"),
    "huge": ("# " + "x" * 600_000, "500 kB"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_named(read, name):
    text, *parts = MISTAKES[name]
    with pytest.raises(CampaignError) as raised:
        read(text)
    assert [part for part in parts if part not in str(raised.value)] == [], str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_reads_the_same(read, encoding):
    text = parameter("{min: 20, max: 80, unit: °C}")
    assert read(text.replace("\n", "\r\n"), encoding=encoding) == read(text)


def test_short_forms_anchors_and_durations(read):
    spec = read(
        "parameters:\n  a: &share {min: 0, max: 1}\n  b: {<<: *share, max: 2}\n"
        "maximize: [p, q]\ncommand: sim --id 007 '{{a}} x'\ntimeout: 1h30m\nenv: {N: 010}\n"
    )
    assert spec.parameters["b"].bounds == (0, 2)
    assert spec.command == ["sim", "--id", "007", "{{a}} x"]
    assert (spec.timeout, spec.env, spec.result_names) == (5400, {"N": "010"}, ("p", "q"))
    assert Spec.model_validate(spec.for_record()).parameters == spec.parameters


def test_set_reaches_into_short_forms(read):
    changes = ("parameters.x.max=1e2", "budget.time=2m", "strategy.acquisition=pi")
    spec = read(BOX + "budget: 7\nstrategy: bo\n", *changes)
    assert spec.parameters["x"].max == 100
    assert (spec.budget.trials, spec.budget.time) == (7, 120)
    assert spec.strategy.model_dump() == {"name": "bo", "acquisition": "pi"}


def test_a_mistake_in_set_is_not_blamed_on_the_file(read):
    with pytest.raises(CampaignError, match=r"^workers is 0"):
        read(BOX + "workers: 2\n", "workers=0")


def test_the_schema_agrees_with_the_reader():
    schema = Draft202012Validator(Spec.model_json_schema())
    short = {"parameters": {"x": {"min": 0, "max": 1}}, "minimize": "y", "budget": 5}
    assert schema.is_valid(short | {"strategy": "pso", "tracking": False, "timeout": "10m"})
    assert schema.is_valid(short | {"strategy": {"name": "pso", "particles": 9}, "results": ["z"]})
    assert not schema.is_valid(short | {"budjet": 5})
    assert not schema.is_valid(short | {"parameters": {"x": {"min": "low"}}})


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("2 hours", 7200), ("1 day 30 mins", 88200), ("1m30s", 90), ("5ms", 0.005)],
)
def test_a_duration_may_be_spelt_out(new_campaign, text, seconds):
    assert new_campaign(timeout=text).spec.timeout == seconds


@pytest.mark.parametrize(
    ("key", "advice"), [("low", "Did you mean 'min'"), ("min:0", "space after the colon")]
)
def test_a_common_slip_in_a_key_gets_the_right_advice(new_campaign, key, advice):
    with pytest.raises(CampaignError, match=advice):
        new_campaign(parameters={"x": {key: None, "max": 1}})
