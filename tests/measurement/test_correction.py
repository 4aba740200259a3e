import numpy as np
import pytest

from atrio.errors import AtrioError
from atrio.geometry.outline import Outline
from atrio.measurement import carry
from tests.measurement.atria import beating, dome_mm, tracing

DRAWN = beating(25)
KEYS = [frame.key for frame in DRAWN.cine.frames]


def shifted(index):
    return Outline.through(np.add(DRAWN.outlines[KEYS[index]].knots, (4, 0)))


def moves(carried):
    return [(carried.outlines[k].curve - DRAWN.outlines[k].curve)[:, 0].mean() for k in KEYS]


def test_a_correction_fades_to_both_sides_round_the_cycle():
    carried = carry(DRAWN, KEYS[1], shifted(1))
    assert carried.outlines[KEYS[1]] == shifted(1)
    fading = [0, 0.59, 2, 3.41, 4, 3.41, 2, 0.59]
    assert np.roll(moves(carried), 3) == pytest.approx(fading + [0] * 17, abs=0.01)


def test_end_systole_and_kept_frames_stay_as_they_are():
    carried = carry(DRAWN, KEYS[9], shifted(9), keep=[KEYS[8]])
    assert list(np.flatnonzero(moves(carried))) == [6, 7, 9, 11, 12]


def test_a_local_correction_leaves_the_rest_of_the_wall_in_place():
    knots = np.array(DRAWN.outlines[KEYS[10]].knots)
    knots[6:8, 1] -= 6
    carried = carry(DRAWN, KEYS[10], Outline.through(knots))
    before, after = DRAWN.outlines[KEYS[11]], carried.outlines[KEYS[11]]
    assert after.hinges == before.hinges
    assert before.curve[:, 1].min() - after.curve[:, 1].min() == pytest.approx(5.1, abs=0.5)


def test_redrawing_from_the_other_hinge_does_not_twist_the_neighbours():
    backwards = Outline(shifted(1).knots[::-1])
    assert moves(carry(DRAWN, KEYS[1], backwards))[2] == pytest.approx(3.41, abs=0.01)


def test_a_neighbour_that_would_leave_the_image_stays():
    drawn = tracing([dome_mm(), dome_mm() - (76, 0), *[None] * 18], es=10)
    first, second = drawn.outlines
    carried = carry(drawn, first, Outline.through(dome_mm() - (10, 0)))
    assert carried.outlines == {first: carried.outlines[first], second: drawn.outlines[second]}


def test_a_frame_of_another_cine_is_refused():
    with pytest.raises(AtrioError, match="not in its cine"):
        carry(DRAWN, "9.9", shifted(0))
