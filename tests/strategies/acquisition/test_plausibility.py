import numpy as np

from benchmarks.driver import cube
from strategies import Space
from strategies.acquisition.plausibility import plausibility
from strategies.space.parameters import Labels, Ordered


def test_a_best_result_from_far_outside_the_range_pulls_no_harder_than_one_on_its_edge():
    points = np.linspace(0, 1, 5)[:, None]
    outside, on_edge = (plausibility(cube(1), np.array([at]))(points) for at in (1e3, 1.0))
    np.testing.assert_array_equal(outside, on_edge)


def test_neither_the_order_of_labels_nor_a_listed_level_is_preferred():
    space = Space([Labels("solvent", tuple("pqrs")), Ordered("dose", (1, 2, 5))])
    points = space.every_point()
    scores = plausibility(space, points[0])(points)
    has_same_label = points[:, 0] == points[0, 0]
    assert np.ptp(scores[has_same_label]) == np.ptp(scores[~has_same_label]) == 0
    assert scores[has_same_label][0] > scores[~has_same_label][0]
