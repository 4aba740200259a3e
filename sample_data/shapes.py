"""Solids as signed distances in millimetres (negative inside), and painting with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Triple = Sequence[float] | Floats


def unit(vector: Triple) -> Floats:
    direction: Floats = np.asarray(vector) / np.linalg.norm(vector)
    return direction


def _column(vector: Triple) -> Floats:
    return np.array(vector, dtype=np.float32)[:, None]


def length(vectors: Floats) -> Floats:
    """The length of each column."""
    lengths: Floats = np.sqrt(np.einsum("ij,ij->j", vectors, vectors))
    return lengths


def ellipsoid(points: Floats, centre: Triple, radii: Triple) -> Floats:
    """The distance of (3, n) points from an ellipsoid: exact on its surface, close near it."""
    scaled = (points - _column(centre)) / _column(radii)
    reach = length(scaled) + 1e-6
    distance: Floats = (reach - 1) * reach / (length(scaled / _column(radii)) + 1e-8)
    return distance


def tube(points: Floats, path: Sequence[Triple], radius: float, taper: float = 0) -> Floats:
    """A vessel along a path, whose radius falls by `taper` on each leg."""
    legs = []
    for leg, (start, end) in enumerate(pairwise(map(_column, path))):
        step, offset = end - start, points - start
        along = ((step / (step**2).sum()).T @ offset)[0].clip(0, 1)
        legs.append(length(offset - step * along) - float(radius) + taper * (leg + along))
    nearest: Floats = np.minimum.reduce(legs)
    return nearest


def blend(first: Floats, second: Floats, fillet_mm: float) -> Floats:
    """The union of two solids, with the crease between them filled."""
    overlap = np.maximum(fillet_mm - np.abs(first - second), 0)
    union: Floats = np.minimum(first, second) - overlap**2 / (4 * fillet_mm)
    return union


def mottle(points: Floats, seed: int, grain_mm: float) -> Floats:
    """A smooth random field of unit variance, the same wherever two planes cross."""
    waves = 14
    rng = np.random.default_rng([seed, round(grain_mm * 10)])
    frequency = rng.normal(0, 2 / grain_mm, (waves, 3)).astype(np.float32)
    offset = rng.uniform(0, 2 * np.pi, (waves, 1)).astype(np.float32)
    field: Floats = np.sin(frequency @ points + offset).sum(axis=0) * (2 / waves) ** 0.5
    return field


@dataclass(frozen=True)
class Canvas:
    """The signal at some points. Solids are painted over it in turn, with soft edges."""

    signal: Floats
    edge_mm: float

    def paint(self, solid: Floats, signal: Floats | float, opacity: float = 1) -> None:
        cover = (0.5 - solid / self.edge_mm).clip(0, 1) * opacity
        self.signal[...] += cover * (signal - self.signal)
