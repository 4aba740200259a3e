"""The box of a scan that a 3D network sees, in training and in use alike."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from atrio.arrays import Floats

COARSE_MM = 4.0
FINE_MM = 1.5
MULTIPLE = 16
"""The networks halve a box four times."""

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Grid:
    shape: Shape
    affine: Floats
    """From a voxel's index to NIfTI's millimetres: right, anterior, superior."""

    @classmethod
    def box(cls, centre_mm: Floats, size_mm: Floats, voxel_mm: float) -> Self:
        """A grid along the patient's axes that is at least `size_mm` large."""
        shape = np.ceil(size_mm / voxel_mm / MULTIPLE - 1e-6).astype(int) * MULTIPLE
        affine = np.diag([voxel_mm] * 3 + [1.0])
        affine[:3, 3] = centre_mm - (shape - 1) / 2 * voxel_mm
        return cls(tuple(shape.tolist()), affine)

    @property
    def voxel_mm(self) -> Floats:
        sizes: Floats = np.linalg.norm(self.affine[:3, :3], axis=0)
        return sizes

    @property
    def voxel_ml(self) -> float:
        return float(abs(np.linalg.det(self.affine))) / 1000

    @property
    def corners_mm(self) -> Floats:
        return self.millimetres(np.indices((2, 2, 2)).reshape(3, -1).T * self.shape - 0.5)

    def millimetres(self, indices: NDArray[Any]) -> Floats:
        points: Floats = indices @ self.affine[:3, :3].T + self.affine[:3, 3]
        return points

    def indices(self, points_mm: Floats) -> Floats:
        return np.asarray((points_mm - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T)

    def overlap(self, other: "Grid") -> tuple[tuple[slice, ...], "Grid"]:
        """The part of this grid that holds `other`: its slices, and its own grid."""
        corners = self.indices(other.corners_mm)
        start = np.clip(np.floor(corners.min(axis=0)), 0, np.subtract(self.shape, 1)).astype(int)
        stop = np.clip(np.ceil(corners.max(axis=0)) + 1, start + 1, self.shape).astype(int)
        slices = tuple(map(slice, start.tolist(), stop.tolist()))
        return slices, self.part(slices)

    def part(self, slices: tuple[slice, ...]) -> "Grid":
        affine = self.affine.copy()
        affine[:3, 3] = self.millimetres(np.array([each.start for each in slices]))
        return Grid(tuple(each.stop - each.start for each in slices), affine)

    def coarsened(self, factors: Floats) -> "Grid":
        """From the same corner, with voxels so many times as long on each axis."""
        blocks = np.diag([*factors, 1.0])
        blocks[:3, 3] = (factors - 1) / 2
        return Grid(tuple((self.shape // factors).astype(int).tolist()), self.affine @ blocks)


def resample(voxels: NDArray[Any], source: Grid, target: Grid, outside: float = np.nan) -> Floats:
    """`voxels` on another grid, with `outside` beyond the half voxel that rims the source."""
    part, source = source.overlap(target)
    values, source = _pooled(voxels[part], source, target.voxel_mm.min())
    matrix = np.linalg.inv(source.affine) @ target.affine
    moved: Floats = ndimage.affine_transform(
        values, matrix, output_shape=target.shape, order=1, mode="nearest"
    )
    indices = np.indices(target.shape, dtype=np.float32, sparse=True)
    for row, size in zip(matrix[:3].astype(np.float32), source.shape, strict=True):
        along = row[3] + row[0] * indices[0] + row[1] * indices[1] + row[2] * indices[2]
        moved[np.abs(along - (size - 1) / 2) > size / 2] = outside
    return moved


def _pooled(voxels: NDArray[Any], grid: Grid, voxel_mm: float) -> tuple[Floats, Grid]:
    """Means over blocks up to `voxel_mm` wide, so that shrinking does not alias noise."""
    factors = np.clip(voxel_mm / grid.voxel_mm + 0.01, 1, grid.shape).astype(int)
    for axis, factor in enumerate(factors):
        lines = np.moveaxis(voxels, axis, 0)
        whole = len(lines) // factor * factor
        total = lines[:whole:factor].astype(np.float32)
        for offset in range(1, factor):
            total += lines[offset:whole:factor]
        voxels = np.moveaxis(total / np.float32(factor), 0, axis)
    return voxels, grid.coarsened(factors)


def z_score(box: Floats) -> Floats:
    """Z-scores by the box's middle, so that its surroundings matter little. NaN becomes 0."""
    middle = box[tuple(slice(size // 5, size - size // 5, 2) for size in box.shape)]
    known = middle[np.isfinite(middle)]
    if not known.size:
        return np.zeros_like(box)
    scores = (box - known.mean()) / max(known.std(), np.float32(1e-12))
    return np.asarray(np.clip(np.nan_to_num(scores), -4, 4), np.float32)
