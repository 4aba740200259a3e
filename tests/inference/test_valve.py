import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from atrio.inference.valve import last_closed_frame

AREAS = np.interp(range(25), [0, 10, 15, 21, 24], [12, 22, 17, 17.5, 12.5])
VALVE = np.where(np.arange(25) <= 10, 0.05, 0.95)


@given(st.integers(0, 24))
def test_end_systole_follows_the_cycle_wherever_it_starts(shift):
    found = last_closed_frame(np.roll(VALVE, shift), np.roll(AREAS, shift))
    assert found == ((10 + shift) % 25, True)


def test_one_doubtful_frame_does_not_end_the_run():
    assert last_closed_frame(np.where(np.arange(25) == 7, 0.7, VALVE), AREAS)[0] == 10


def test_leaflets_floating_shut_in_diastasis_are_not_systole():
    valve = VALVE.copy()
    valve[16:22] = 0.1
    assert last_closed_frame(valve, AREAS)[0] == 10


def test_a_valve_that_is_never_seen_to_open_is_reported():
    frame, seen = last_closed_frame(np.full(25, 0.4), AREAS)
    assert not seen
    assert abs(frame - AREAS.argmax()) <= 1
