"""Closed polygons, given as (n, 2) arrays whose last point is joined to the first."""

import numpy as np
from numpy.typing import NDArray

from atrio.arrays import Floats


def signed_area(polygon: Floats) -> float:
    """The area, positive if the points run clockwise on screen (rows grow downwards)."""
    ring = _ring(polygon)
    return float(np.vdot(ring[:-1], ring[1:]).imag) / 2


def area(polygon: Floats) -> float:
    return abs(signed_area(polygon))


def centroid(polygon: Floats) -> Floats:
    """The centre of mass of a polygon that has an area."""
    ring = _ring(polygon)
    weights = (ring[:-1].conj() * ring[1:]).imag
    centre = weights.dot(ring[:-1] + ring[1:]) / (3 * weights.sum())
    return np.array([centre.real, centre.imag])


def perimeter(polygon: Floats) -> float:
    return float(np.abs(np.diff(_ring(polygon))).sum())


def crossings(polygon: Floats, origin: Floats, direction: Floats) -> list[float]:
    """Where the line `origin + t * direction` cuts the boundary, as t in rising order."""
    ring = (_ring(polygon) - complex(*origin.tolist())) / complex(*direction.tolist())
    above = ring.imag > 0
    edges = (ring[i : i + 2].tolist() for i in (above[:-1] != above[1:]).nonzero()[0].tolist())
    return sorted((a + (b - a) * a.imag / (a.imag - b.imag)).real for a, b in edges)


def largest_loop(polygon: Floats) -> float:
    """The largest area that the boundary pinches off by crossing itself; 0 if it never does."""
    ring = _ring(polygon)
    # Most boundaries go once round their middle without turning back, and so cannot cross.
    spokes = ring - ring.sum() / len(ring)
    turns = np.angle(spokes[1:] * spokes[:-1].conj())
    if abs(turns.sum()) > np.pi and np.abs(turns).sum() < 2 * np.pi + 1e-9:
        return 0.0

    side = ((ring - ring[:-1, None]) * np.diff(ring).conj()[:, None]).imag
    # Touching counts as one side, so that a crossing exactly through a point is still found.
    beyond = side > 1e-9
    straddles = beyond[:, :-1] != beyond[:, 1:]
    first, second = np.nonzero(straddles & straddles.T)
    apart = (second - first > 1) & (second - first < len(polygon) - 1)
    loops = (
        min(area(polygon[i + 1 : j + 1]), area(np.vstack([polygon[j + 1 :], polygon[: i + 1]])))
        for i, j in zip(first[apart], second[apart], strict=True)
    )
    return max(loops, default=0.0)


def distances_to(polygon: Floats, points: Floats) -> Floats:
    """How far each of (m, 2) points lies from the boundary."""
    ring = _ring(polygon)
    edges, offsets = np.diff(ring), points[:, :1] + 1j * points[:, 1:] - ring[:-1]
    share = np.divide(offsets, edges, out=np.zeros_like(offsets), where=edges != 0).real
    nearest: Floats = np.abs(offsets - share.clip(0, 1) * edges).min(axis=1)
    return nearest


def _ring(polygon: Floats) -> NDArray[np.complex128]:
    """The points as complex numbers, which halves the array operations, with the first repeated."""
    closed = np.empty((len(polygon) + 1, 2))
    closed[:-1], closed[-1] = polygon, polygon[0]
    return closed.view(np.complex128)[:, 0]
