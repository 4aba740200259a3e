import numpy as np
import pytest

from atrio.geometry import polygon

L_SHAPE = np.array([[0.0, 0], [4, 0], [4, 1], [1, 1], [1, 4], [0, 4]])


@pytest.mark.parametrize("points", [L_SHAPE, L_SHAPE[::-1], np.roll(L_SHAPE, 3, axis=0)])
def test_a_concave_shape_measures_the_same_from_any_start(points):
    assert polygon.area(points) == 7
    assert polygon.perimeter(points) == 16
    assert polygon.centroid(points) == pytest.approx([9.5 / 7, 9.5 / 7])
    assert polygon.largest_loop(points) == 0


def test_a_line_cuts_a_concave_boundary_four_times():
    cuts = polygon.crossings(L_SHAPE, np.array([0.0, 3]), np.array([2.0, -2]))
    assert cuts == pytest.approx([0, 0.5, 1, 1.5])


def test_a_figure_of_eight_has_a_loop_even_when_it_crosses_at_a_point():
    turn = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    eight = np.column_stack([np.sin(turn), np.sin(2 * turn)]).round(12)
    assert polygon.largest_loop(eight) == pytest.approx(4 / 3, rel=0.02)


def test_distance_is_to_the_nearest_edge_or_corner():
    points = np.array([[2, 0.25], [7, 5], [0, 2]])
    assert polygon.distances_to(L_SHAPE, points) == pytest.approx([0.25, 5, 0])
