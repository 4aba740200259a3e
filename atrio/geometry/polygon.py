"""Closed polygons, given as (n, 2) arrays whose last point is joined to the first."""

import numpy as np

from atrio.arrays import Floats


def signed_area(polygon: Floats) -> float:
    """The area, positive if the points run clockwise on screen (rows grow downwards)."""
    x, y = (polygon - polygon[0]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def area(polygon: Floats) -> float:
    return abs(signed_area(polygon))


def centroid(polygon: Floats) -> Floats:
    """The centre of mass of a polygon that has an area."""
    points = polygon - polygon[0]
    x, y = points.T
    weights = x[:-1] * y[1:] - x[1:] * y[:-1]
    centre: Floats = polygon[0] + weights @ (points[:-1] + points[1:]) / (3 * weights.sum())
    return centre


def perimeter(polygon: Floats) -> float:
    return float(np.hypot(*np.diff(_closed(polygon), axis=0).T).sum())


def crossings(polygon: Floats, origin: Floats, direction: Floats) -> Floats:
    """Where the line `origin + t * direction` cuts the boundary, as t in rising order."""
    points = _closed(polygon) - origin
    along = points @ direction / (direction @ direction)
    aside = points[:, 0] * direction[1] - points[:, 1] * direction[0]
    cut = np.flatnonzero((aside[:-1] > 0) != (aside[1:] > 0))
    share = aside[cut] / (aside[cut] - aside[cut + 1])
    return np.sort(along[cut] + share * (along[cut + 1] - along[cut]))


def largest_loop(polygon: Floats) -> float:
    """The largest area that the boundary pinches off by crossing itself; 0 if it never does."""
    points = _closed(polygon) - polygon[0]
    edges = points[1:] - points[:-1]
    side = (edges[:, ::-1] * (1, -1)) @ points.T
    # Touching counts as one side, so that a crossing exactly through a point is still found.
    beyond = side > side.diagonal()[:, None] + 1e-9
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
    edges = np.diff(_closed(polygon), axis=0)
    offsets = points[:, None] - polygon
    share = np.clip((offsets * edges).sum(axis=2) / (edges**2).sum(axis=1), 0, 1)
    nearest: Floats = np.linalg.norm(offsets - share[..., None] * edges, axis=2).min(axis=1)
    return nearest


def _closed(polygon: Floats) -> Floats:
    return np.concatenate([polygon, polygon[:1]])
