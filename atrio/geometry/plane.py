"""Where an image lies in the patient."""

from dataclasses import dataclass

import numpy as np

from atrio.arrays import Floats

Vector = tuple[float, float, float]
Spacing = tuple[float, float]
"""Millimetres from one column to the next, then from one row to the next, like a point's axes.

DICOM's PixelSpacing has the other order.
"""


@dataclass(frozen=True)
class Plane:
    """An image plane in DICOM's patient coordinates (left, posterior, superior)."""

    origin_mm: Vector
    """The centre of the first pixel."""
    along_row: Vector
    """The unit direction in which the column number grows."""
    along_column: Vector
    """The unit direction in which the row number grows."""

    @property
    def axes(self) -> Floats:
        return np.array([self.along_row, self.along_column])

    @property
    def normal(self) -> Floats:
        (a, b, c), (d, e, f) = self.along_row, self.along_column  # np.cross takes 30 times as long.
        return np.array([b * f - c * e, c * d - a * f, a * e - b * d])

    def to_patient(self, points: Floats, spacing_mm: Spacing) -> Floats:
        """(n, 2) pixel points as (n, 3) patient millimetres."""
        return np.asarray(self.origin_mm + (points * spacing_mm) @ self.axes)

    def distance_mm(self, points_mm: Floats) -> Floats:
        """The signed distance of (n, 3) patient points from this plane."""
        return np.asarray((points_mm - self.origin_mm) @ self.normal)

    def angle_deg(self, other: "Plane") -> float:
        """The angle between two planes, from 0 to 90."""
        return float(np.degrees(np.arccos(min(1.0, abs(float(self.normal @ other.normal))))))
