"""NIfTI label files, as annotation tools save them."""

from typing import Any

import numpy as np

from atrio.arrays import Floats
from atrio.errors import AtrioError
from atrio.geometry.runs import Mask
from atrio.reading.nifti_header import affine_mm, read_header, read_voxels, volume_shape


def read_labels(content: bytes) -> tuple[Mask, Floats]:
    """The (x, y, slices, phases) mask of a file that holds one label, and its affine."""
    header = read_header(content)
    affine = affine_mm(header)
    values = read_voxels(content, header).reshape(volume_shape(header), order="F")
    return _the_label(values), affine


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
