"""NIfTI label files, as annotation tools and MONAI Label's clients save them."""

from typing import Any

import numpy as np
from nibabel import orientations

from atrio.arrays import Floats
from atrio.errors import AtrioError
from atrio.geometry.runs import Mask, Runs
from atrio.reading import nifti
from atrio.reading.scans.nifti import affine_mm, volume_shape
from atrio.volumes import Scan, masks_by_frame

_OFF_GRID_VOXELS = 0.25


def read_labels(content: bytes) -> tuple[Mask, Floats]:
    """The (x, y, slices, phases) mask of a file that holds one label, and its affine."""
    header = nifti.read_header(content)
    affine = affine_mm(header)
    values = nifti.read_voxels(content, header).reshape(volume_shape(header), order="F")
    return _the_label(values), affine


def read_label_file(content: bytes, scan: Scan) -> dict[str, Runs]:
    """The masks by frame. The file must be on the scan's grid, with its axes in any order."""
    mask, affine = read_labels(content)
    phases, _, rows, columns = scan.shape
    lattice = scan.lattice
    to_lattice = np.linalg.inv(lattice.affine) @ affine
    turn = orientations.io_orientation(to_lattice) if np.isfinite(to_lattice).all() else None
    if turn is not None and np.isfinite(turn).all():
        to_lattice = to_lattice @ orientations.inv_ornt_aff(turn, mask.shape[:3])
        mask = orientations.apply_orientation(mask, turn)
    shape = (columns, rows, lattice.planes, phases)
    corners = np.vstack([np.indices((2, 2, 2)).reshape(3, 8) * np.c_[list(shape[:3])], np.ones(8)])
    if mask.shape != shape or not np.abs(to_lattice @ corners - corners).max() < _OFF_GRID_VOXELS:
        raise AtrioError(
            "The label file is not on the scan's grid: its size, spacing, position or number of "
            "phases differs. Save it on the grid of the label that Atrio gave."
        )
    return masks_by_frame(scan, [lattice.on_slices(phase) for phase in mask.T])


def _the_label(values: Any) -> Mask:
    mask: Mask = np.nan_to_num(values) != 0
    found = np.unique(values[mask])
    if len(found) > 1:
        some = ", ".join(f"{value:g}" for value in found[:4]) + (", …" if found[4:].size else "")
        raise AtrioError(
            f"The label file holds {len(found)} values besides 0 ({some}), and nothing says which "
            "is the left atrium. Save the atrium alone."
        )
    if found.size and (found[0] < 0 or mask.mean() > 0.5):
        raise AtrioError("The label file's background must be 0, and its label a positive number.")
    return mask
