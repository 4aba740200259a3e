"""Masks made from outlines, and how well two outlines agree."""

import numpy as np

from atrio.arrays import Floats
from atrio.geometry.outline import Outline, spread_evenly
from atrio.geometry.plane import Spacing
from atrio.geometry.polygon import distances_to
from atrio.geometry.runs import Mask

_DICE_GRID = 384
_BOUNDARY_POINTS = 256


def outline_mask(outline: Outline, rows: int, columns: int) -> Mask:
    """(rows, columns): the pixels whose centres lie inside the outline."""
    return polygon_mask(outline.curve, rows, columns)


def polygon_mask(polygon: Floats, rows: int, columns: int) -> Mask:
    """The same for any closed (n, 2) polygon of (column, row) points."""
    ring = np.concatenate([polygon, polygon[:1]])
    # Each edge crosses the rows from one of these up to, but not including, the next.
    levels = np.ceil(ring[:, 1]).clip(0, rows).astype(int)
    counts = np.abs(np.diff(levels))
    edge = np.repeat(np.arange(len(polygon)), counts)
    row = np.arange(len(edge)) + (np.maximum(levels[:-1], levels[1:]) - counts.cumsum())[edge]
    (x0, y0), (x1, y1) = ring[edge].T, ring[edge + 1].T
    column = np.ceil(x0 + (row - y0) / (y1 - y0) * (x1 - x0)).clip(0, columns).astype(int)
    lengths = np.diff(np.sort(row * columns + column), prepend=0, append=rows * columns)
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(rows, columns)


def dice(first: Outline, second: Outline) -> float:
    """Overlap from 0 to 1, on a grid fitted to the outlines: the image's pixels play no part."""
    both = np.vstack([first.curve, second.curve])
    corner, step = both.min(axis=0), np.ptp(both, axis=0).max() / _DICE_GRID
    a, b = (
        polygon_mask((outline.curve - corner) / step - 0.5, _DICE_GRID, _DICE_GRID)
        for outline in (first, second)
    )
    return mask_dice(a, b)


def mask_dice(first: Mask, second: Mask) -> float:
    both, either = np.count_nonzero(first & second), np.count_nonzero(first | second)
    return float(2 * both / max(1, both + either))


def hausdorff(first: Outline, second: Outline, spacing: Spacing = (1.0, 1.0)) -> float:
    """The farthest that either boundary strays from the other, in the units of `spacing`."""
    a, b = first.curve * spacing, second.curve * spacing
    return max(
        float(distances_to(to, spread_evenly(np.vstack([of, of[:1]]), _BOUNDARY_POINTS)).max())
        for of, to in ((a, b), (b, a))
    )
