import numpy as np
import pytest
from scipy import stats

from strategies import Space
from strategies.space.expressions import ExpressionError, parse
from strategies.space.parameters import Labels, Ordered, Range, Steps


def space_of(parameters, *constraints, **conditions):
    names = [each.name for each in parameters]
    space = Space(
        parameters,
        constraints=[parse(text, names) for text in constraints],
        conditions={name: parse(text, names) for name, text in conditions.items()},
    )
    space.check()
    return space


def ranges(names, low=0, high=1, **more):
    return [(Steps if more else Range)(name, low, high, **more) for name in names]


def table(space, points):
    return np.array([list(row.values()) for row in space.decode(points)])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


KERNEL = Labels("kernel", ("rbf", "poly"))
REGIONS = {
    "stepped mixture": (
        ranges("abcdefghijkl", 0, 100, step=0.5),
        ["+".join("abcdefghijkl") + " == 100"],
        lambda **p: sum(p.values()) == 100,
    ),
    "two equalities": (
        ranges("abcd"),
        ["a + b + c + d == 1", "a == 2 * b"],
        lambda a, b, c, d: abs(a + b + c + d - 1) < 1e-9 and abs(a - 2 * b) < 1e-9,
    ),
    "unequal steps": (
        ranges("abc", 0, 50, integer=True),
        ["3*a + 5*b + 7*c == 147"],
        lambda a, b, c: 3 * a + 5 * b + 7 * c == 147,
    ),
    "sphere": (
        ranges("abc", -1, 1),
        ["a^2 + b^2 + c^2 == 1"],
        lambda a, b, c: abs(a * a + b * b + c * c - 1) < 1e-9,
    ),
    "thin shell": (
        ranges("ab"),
        ["hypot(a, b) == 0.7 +- 1e-4"],
        lambda a, b: abs(np.hypot(a, b) - 0.7) <= 1e-4,
    ),
    "logarithmic and listed": (
        [Range("a", 1e-4, 10, log=True), Ordered("b", (16, 32, 64, 512))],
        ["a * b <= 0.5", "a + b >= 20"],
        lambda a, b: a * b <= 0.5 and a + b >= 20,
    ),
    "divisible": (
        [Steps("width", 8, 512, integer=True), Steps("heads", 3, 16, integer=True)],
        ["width % heads == 0"],
        lambda width, heads: width % heads == 0,
    ),
    "few ingredients": (
        ranges("abcde"),
        ["a + b + c + d + e == 1", "(a > 0) + (b > 0) + (c > 0) + (d > 0) + (e > 0) <= 3"],
        lambda **p: abs(sum(p.values()) - 1) < 1e-9 and np.count_nonzero([*p.values()]) <= 3,
    ),
    "one or the other": (ranges("ab"), ["a * b == 0"], lambda a, b: a * b == 0),
    "labels": (
        [KERNEL, *ranges("a")],
        ["kernel == 'rbf' or a < 0.01"],
        lambda kernel, a: kernel == "rbf" or a < 0.01,
    ),
}


@pytest.mark.parametrize("name", REGIONS)
def test_samples_and_repairs_keep_the_constraints_after_rounding(name, rng):
    parameters, constraints, holds = REGIONS[name]
    space = space_of(parameters, *constraints)
    wild = rng.uniform(-0.2, 1.2, (300, space.dimension))
    for points in (space.sample(300, rng), space.repair(wild, rng)):
        assert all(holds(**row) for row in space.decode(points))
        assert space.allows(points).all()
        assert len(np.unique(points, axis=0)) > 50
        np.testing.assert_allclose(space.repair(points, rng), points, atol=1e-12)


@pytest.mark.parametrize(("sign", "parts"), [("==", 10), ("<=", 11)])
def test_a_simplex_is_sampled_evenly(sign, parts, rng):
    space = space_of(ranges("abcdefghij"), "+".join("abcdefghij") + f" {sign} 1")
    for fractions in table(space, space.sample(500, rng)).T:
        assert stats.kstest(fractions, stats.beta(1, parts - 1).cdf).statistic < 0.09


def test_a_stepped_simplex_is_sampled_evenly_up_to_its_edges(rng):
    space = space_of(ranges("abcdef", 0, 10, integer=True), "a + b + c + d + e + f == 10")
    zeros = (table(space, space.sample(2000, rng)) == 0).mean(axis=0)
    np.testing.assert_allclose(zeros, 5 / 15, atol=0.05)  # stars and bars


def test_repair_moves_little_and_spares_held_coordinates(rng):
    space = space_of(ranges("abc"), "a + b + c <= 1")
    point = np.array([[0.6, 0.4, 0.3]])
    np.testing.assert_allclose(space.repair(point, rng), point - 0.1, atol=1e-6)
    held = np.array([True, False, False])
    np.testing.assert_allclose(space.repair(point, rng, held), [[0.6, 0.25, 0.15]], atol=1e-6)


def test_a_held_coordinate_moves_if_nothing_else_helps(rng):
    space = space_of(ranges("ab"), "a + b <= 0.5")
    assert space.allows(space.repair(np.ones((1, 2)), rng, np.array([True, False]))).all()


@pytest.mark.parametrize(
    ("constraints", "conditions", "message"),
    [
        (["a >= 0.8", "b < 0.5", "a <= 0.2"], {}, "'a >= 0.8' together with 'a <= 0.2';"),
        (["2 * n == 7"], {}, "finer step"),
        (["kernel == 'ploy'"], {}, "has no value 'ploy'"),
        (["kernel < 3"], {}, "takes labels"),
        (["a == 'high'"], {}, "is a number"),
        (["a == kernel"], {}, "a label and a number"),
        ([], {"a": "b > 0.5", "b": "a > 0.5"}, "circle"),
        ([], {"a": "n > 50"}, "never be used"),
    ],
)
def test_nonsense_is_refused(constraints, conditions, message):
    with pytest.raises(ExpressionError, match=message):
        space_of(
            [KERNEL, *ranges("ab"), Steps("n", 0, 9, integer=True)], *constraints, **conditions
        )


def test_inactive_parameters_are_absent_and_make_no_new_points():
    parameters = [Labels("extra", (False, True)), Steps("degree", 2, 4, integer=True), KERNEL]
    space = space_of(parameters, extra="degree > 3", degree="kernel == 'poly'")
    rows = space.decode(space.every_point())
    assert sorted(tuple(map(str, row.values())) for row in rows) == [
        ("2", "poly"),
        ("3", "poly"),
        ("False", "4", "poly"),
        ("True", "4", "poly"),
        ("rbf",),
    ]
    np.testing.assert_array_equal(space.encode(rows), space.every_point())
    assert np.isnan(space.encode([{"kernel": "poly"}])).any()


def test_an_inactive_component_drops_out_of_a_mixture(rng):
    space = space_of([KERNEL, *ranges("abc")], "a + b + c == 1", c="kernel == 'poly'")
    rows = space.decode(space.sample(200, rng))
    assert {len(row) for row in rows} == {3, 4}
    assert [row["a"] + row["b"] + row.get("c", 0) for row in rows] == pytest.approx([1] * 200)


def test_candidates_are_the_only_points_and_come_back_exactly(rng):
    rows = [{"a": a, "kernel": ("rbf", "poly")[i % 2]} for i, a in enumerate(rng.random(5000))]
    parameters = [Range("a", 1e-9, 1, log=True), KERNEL]
    space = Space(parameters, constraints=[parse("a <= 0.5", ["a"])], candidates=rows + rows[:9])
    allowed = [row for row in rows if row["a"] <= 0.5]
    assert space.size == len(allowed)
    assert space.decode(space.every_point()) == allowed
    wild = rng.random((50, 2))
    assert not space.allows(wild).any()
    assert all(row in allowed for row in space.decode(space.repair(wild, rng)))
    np.testing.assert_array_equal(space.snap(space.candidates[:9] + 1e-11), space.candidates[:9])


def test_a_count_is_kept_by_leaving_out_the_smallest_amounts(rng):
    space = space_of(ranges("abcd"), "(a > 0) + (b > 0) + (c > 0) + (d > 0) <= 2")
    assert space.repair(np.array([[0.9, 0.2, 0.6, 0.4]]), rng).tolist() == [[0.9, 0, 0.6, 0]]
    np.testing.assert_allclose((space.sample(400, rng) > 0).mean(axis=0), 0.5, atol=0.1)


def test_very_many_limits_are_kept_exactly_as_few_are(rng):
    planes = [f"{a:.2f} * a + {b:.2f} * b <= 0.05 + c" for a, b in rng.normal(size=(40, 2))]
    wells = [f"hypot(a - {x:.2f}, b) >= 0.01" for x in rng.random(3)]
    texts = [*planes, *wells, "c < 0.3", "c <= 0.2", "a + b + d == 0.5"]
    space = space_of([*ranges("abd", -1), Steps("c", 0, 1, step=0.1)], *texts)
    points = np.vstack([space.sample(30, rng), space.repair(rng.random((30, 4)), rng)])
    assert space.allows(points).all() and len(np.unique(points, axis=0)) > 50
    points[:, 3] = rng.random(60) / 2
    columns = space.columns(points)
    one_by_one = np.all([each.permits(columns) for each in space.constraints], axis=0)
    assert space.allows(points).tolist() == one_by_one.tolist()
    assert (columns["c"][one_by_one] == 0.2).any() and not one_by_one.all()


def test_a_conflict_is_named_among_very_many_limits():
    with pytest.raises(ExpressionError, match=r"keeps 'a >= 0.8' together with 'a <= 0.2';"):
        space_of(ranges("ab"), "a >= 0.8", *(f"a + b <= {2 + i}" for i in range(40)), "a <= 0.2")
