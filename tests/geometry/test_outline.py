import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from atrio.errors import AtrioError
from atrio.geometry.outline import Outline, spread_evenly


@given(st.integers(0, 2**32 - 1), st.integers(3, 40))
def test_the_curve_is_scipys_natural_spline_over_root_chord_length(seed, count):
    outline = Outline.through(np.random.default_rng(seed).uniform(0, 256, (count, 2)))
    knots = np.array(outline.knots)
    stops = np.r_[0, np.sqrt(np.linalg.norm(np.diff(knots, axis=0), axis=1)).cumsum()]
    where = np.interp(np.linspace(0, count - 1, len(outline.curve)), np.arange(count), stops)
    assert outline.curve == pytest.approx(CubicSpline(stops, knots, bc_type="natural")(where))


@pytest.mark.parametrize(
    ("knots", "message"),
    [
        (((0, 0), (5, 5)), "3 to 256 points"),
        (tuple((i, i % 2) for i in range(257)), "3 to 256 points"),
        (((0, 0), (5, float("nan")), (9, 0)), "finite"),
        (((0, 0), (5, 5), (5, 5), (9, 0)), "coincide"),
        (((0, 0), (5, 5), (9, 0), (0, 0)), "coincide"),
    ],
)
def test_knots_that_make_no_curve_are_refused(knots, message):
    with pytest.raises(AtrioError, match=message):
        Outline(knots)


def test_points_are_spread_by_distance_not_by_index():
    spread = spread_evenly(np.array([[0.0, 0], [1, 0], [1, 3]]), 3)
    assert spread.tolist() == [[0, 0], [1, 1], [1, 3]]
