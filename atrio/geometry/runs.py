"""One frame's mask as runs of pixels."""

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Runs = tuple[int, ...]
"""Start, length, start, length and so on. Pixel (column, row) is number row × columns + column."""


def encode_runs(mask: Mask) -> Runs:
    edges = np.flatnonzero(np.diff(mask.ravel(), prepend=False, append=False))
    edges[1::2] -= edges[::2]
    return tuple(edges.tolist())


def decode_runs(runs: Runs, rows: int, columns: int) -> Mask:
    mask = np.zeros(rows * columns, dtype=bool)
    for start, length in zip(runs[::2], runs[1::2], strict=True):
        mask[start : start + length] = True
    return mask.reshape(rows, columns)


def pixel_count(runs: Runs) -> int:
    return sum(runs[1::2])


def runs_fit(runs: Runs, pixels: int) -> bool:
    """Whether the runs are in order, inside the image, and count no pixel twice."""
    end = 0
    for start, length in zip(runs[::2], runs[1::2], strict=False):
        if start < end or length < 1:
            return False
        end = start + length
    return end <= pixels and len(runs) % 2 == 0
