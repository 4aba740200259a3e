"""End-systole: the last frame of the mitral valve's longest closed run."""

from collections.abc import Sequence

import numpy as np

_MAX_LOG_ODDS = 2.5
_CLOSED_MARGIN = 1.0
"""The evidence that a frame needs to count as closed: late frames cost more volume than early."""
_MAX_CLOSED_SHARE = 0.7


def last_closed_frame(valve_open: Sequence[float], areas: Sequence[float]) -> tuple[int, bool]:
    """End-systole, and whether the valve was really seen to be shut and then to open.

    Leaflets are often too faint to judge by one picture, and they float nearly shut in diastasis.
    So the atrium has a vote too: while it fills the valve is closed, and while it empties, open.
    """
    count = len(valve_open)
    opened, size = np.clip(valve_open, 1e-6, 1 - 1e-6), np.array(areas, dtype=float)
    looks_closed = np.clip(np.log((1 - opened) / opened), -_MAX_LOG_ODDS, _MAX_LOG_ODDS)
    swing = max(np.ptp(size), 0.15 * size.max(), 1e-9)
    filling = (np.roll(size, -1) - np.roll(size, 1)) / 2 * count / swing
    closed = looks_closed + filling - _CLOSED_MARGIN

    # The cycle wraps round. Summing the evidence lets a run bridge one doubtful frame.
    lengths = np.arange(max(1, int(_MAX_CLOSED_SHARE * count)))
    runs = closed[(np.arange(count)[:, None] - lengths) % count].cumsum(axis=1)
    last = int(runs.max(axis=1).argmax())
    return last, bool(count == 1 or opened.min() < 0.5 < opened.max())
