import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from strategies.space.expressions import ExpressionError, parse

VALUES = {"x": 0.1, "y": 0.2, "n": 6, "kernel": "poly", "bias": True, "lambda": 2.0}
VALUES |= {"PCBM (%)": 40.0, "flow rate": 3.0, "learning-rate": 0.5, "solvent type": "THF"}
NAMES = [*VALUES, "degree"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x + y <= 0.3", True),
        ("x + y < 0.3", False),
        ("x + y = 0.3", True),
        ("0 <= x <= y <= 0.15", False),
        ("-lambda^2 == -4 and 2**3^2 == 512 * x * 10", True),
        ("n / 2 * 3 == 9 and n - 1 - 2 == 3 and n % 4 == 2", True),
        ("max(x, y, 0) ≥ 0.2 && hypot(3, 4) > lambda", True),
        ("`PCBM (%)` + 'flow rate' == 43", True),
        ("PCBM (%) + flow rate == 43", True),
        ("learning-rate > 0.4", True),
        ("x == 0.15 +- 0.05", True),
        ("x = 0.15 ± 0.04", False),
        ('"solvent type" == "THF"', True),
        ("kernel != “poly”", False),
        ("kernel in ['rbf', 'poly'] and n not in (1, 2)", True),
        ("bias and not kernel == 'rbf'", True),
        ("bias == false OR n == 6", True),
        ("(x > 0) + (y > 0) + (n < 0) <= 2", True),
        ("log(x - 1) <= 5", False),
    ],
)
def test_meaning(text, expected):
    relation = pickle.loads(pickle.dumps(parse(text, NAMES)))
    assert relation.holds(VALUES) == expected
    assert (relation.margin(VALUES) <= 0) == expected
    columns = {name: np.full(3, value, dtype=object) for name, value in VALUES.items()}
    assert relation.holds(columns).tolist() == [expected] * 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kernal == 'rbf'", "'kernal' is not a known name"),
        ("kernel == rbf", "a label goes in quotes"),
        ("x + y", "not a comparison"),
        ("2 x < 1", "expected an operator"),
        ("x < 0,5", "decimals with a point"),
        ("x <= 1 +- 0.1", "follows an equality"),
        ("sqr(x) < 1", "no function 'sqr'"),
        ("sqrt(x, y) < 1", "takes one value"),
        ("(x < 1", "found the end"),
        ("1 < 2", "names nothing"),
        ("", "found the end"),
        ("__import__('os').getcwd() == 1", "no function"),
        ("x.real > 0", "found '.'"),
        ("(" * 500 + "x" + ")" * 500 + " < 1", "nested"),
        ("x" + " * 2 / 2" * 500 + " < 1", "nested"),
        ("x + " * 10_000 + "x < 1", "limit"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes_are_explained(text, message):
    with pytest.raises(ExpressionError, match=message):
        parse(text, NAMES)


@given(st.lists(st.sampled_from([*"x1()[],+-*/^<=", "kernel", "'a'", "in", "not", "or", "min"])))
def test_any_text_parses_or_is_refused(tokens):
    try:
        relation = parse(" ".join(tokens), NAMES)
    except ExpressionError:
        return
    assert relation.names <= set(NAMES)


def test_a_margin_is_in_the_expressions_units():
    assert parse("n * 10 >= 100", NAMES).margin(VALUES) == 40
    relation = parse("n == 7 +- 0.25", NAMES)
    assert (relation.is_equality, relation.tolerance) == (True, 0.25)
    assert [part.margin(VALUES) for part in relation.parts] == [-1.25, 0.75]


@pytest.mark.parametrize(
    ("text", "as_condition", "as_constraint"),
    [
        ("degree > 2", False, True),
        ("not degree > 2", False, True),
        ("degree > 2 or x > 0", True, True),
        ("degree > 2 and x > 1", False, False),
        ("n <= degree", False, True),
        ("n + degree <= 5", False, False),
        ("n + degree <= 6", False, True),
    ],
)
def test_an_inactive_parameter(text, as_condition, as_constraint):
    relation = parse(text, NAMES)
    assert (relation.holds(VALUES), relation.is_kept_by(VALUES)) == (as_condition, as_constraint)


@pytest.mark.parametrize(("y", "kept"), [(49.89, True), (50.1, True), (49, False), (52, False)])
def test_a_recorded_mixture_may_scatter(y, kept):
    assert parse("x + y == 100", NAMES).is_kept_by({"x": 50, "y": y}) == kept
