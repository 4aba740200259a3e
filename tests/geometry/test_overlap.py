import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path

from atrio.geometry.outline import Outline
from atrio.geometry.overlap import dice, hausdorff, outline_mask


def circle(radius, centre=(40, 30)):
    turn = np.linspace(0.02, 2 * np.pi - 0.02, 48)
    return Outline.through(centre + radius * np.column_stack([np.cos(turn), np.sin(turn)]))


@given(st.integers(0, 2**32 - 1))
def test_the_mask_holds_the_pixel_centres_inside_even_past_the_edge(seed):
    outline = Outline.through(np.random.default_rng(seed).uniform(-10, 50, (6, 2)))
    rows, columns = np.indices((30, 40))
    inside = Path(outline.curve).contains_points(np.column_stack([columns.flat, rows.flat]))
    assert (outline_mask(outline, 30, 40).ravel() == inside).all()


@pytest.mark.parametrize("radius", [0.5, 20, 400])
def test_dice_of_nested_circles_does_not_depend_on_their_size_in_pixels(radius):
    assert dice(circle(radius), circle(0.9 * radius)) == pytest.approx(1.62 / 1.81, abs=0.002)


def test_dice_runs_from_apart_to_identical():
    assert dice(circle(5), circle(5, (90, 30))) == 0
    assert dice(circle(5), circle(5)) == 1


def test_hausdorff_uses_each_axis_spacing():
    assert hausdorff(circle(20), circle(20, (43, 30)), (2, 1)) == pytest.approx(6, abs=0.05)
    assert hausdorff(circle(20), circle(20, (40, 33)), (2, 1)) == pytest.approx(3, abs=0.05)
