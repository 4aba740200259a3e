"""A NIfTI file's header and voxels, with what its writers are known to leave out."""

import gzip
import io
import math
import zlib
from typing import Any

import numpy as np

from atrio.arrays import Floats
from atrio.errors import AtrioError
from atrio.geometry.lattice import LPS_TO_RAS
from atrio.geometry.plane import Plane, Spacing
from atrio.reading import limits
from atrio.reading.images import plane_through, usable_spacing

_MILLIMETRES = {"meter": 1000.0, "micron": 0.001}
_HEADER_BYTES = 540
_DAMAGED = "The NIfTI file is truncated or damaged. Copy it again."


def _inflate(stored: bytes, size: int) -> bytes:
    try:
        return gzip.open(io.BytesIO(stored)).read(size) if stored[:2] == b"\x1f\x8b" else stored
    except (OSError, EOFError, zlib.error) as error:
        raise AtrioError(_DAMAGED) from error


def read_header(stored: bytes) -> Any:
    import nibabel  # Here, because DICOM users should not wait for it.

    start = _inflate(stored, _HEADER_BYTES)
    kind: Any
    for kind in (nibabel.Nifti1Header, nibabel.Nifti2Header):
        if kind.may_contain_header(start):
            try:
                header = kind(start[: kind.sizeof_hdr], check=False)
                header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1  # Many writers leave 0.
                header.get_data_shape(), header.get_data_dtype(), header.get_xyzt_units()
                header.get_best_affine(), header.get_slope_inter(), header.get_data_offset()
            except Exception as error:  # nibabel raises errors of many kinds on damaged bytes.
                raise AtrioError(_DAMAGED) from error
            return header
    raise AtrioError(_DAMAGED)


def read_voxels(stored: bytes, header: Any) -> Any:
    if header.get_data_dtype().kind not in "iuf":
        raise AtrioError("The NIfTI file holds colour or complex values; Atrio needs magnitudes.")
    size = math.prod(map(int, header.get_data_shape())) * header.get_data_dtype().itemsize
    if not 0 < size + header.get_data_offset() <= limits.MAX_FILE_BYTES:
        raise AtrioError(f"The NIfTI file is over the limit of {limits.MAX_FILE_BYTES >> 30} GiB.")
    # One byte more than is needed makes gzip reach the end and verify its checksum.
    data = _inflate(stored, size + header.get_data_offset() + 1)
    if header.get_data_offset() < header.sizeof_hdr or len(data) < size + header.get_data_offset():
        raise AtrioError(_DAMAGED)
    return header.data_from_fileobj(io.BytesIO(data))


def volume_shape(header: Any) -> tuple[int, int, int, int]:
    """Columns, rows, slices and phases. ITK puts time in the fifth place, behind a 1."""
    shape = [int(size) for size in header.get_data_shape()]
    later = [size for size in shape[3:] if size != 1]
    if len(later) > 1 or not shape or min(shape) < 1:
        raise AtrioError(
            f"The NIfTI file's shape is {tuple(shape)}, and Atrio needs (x, y, slices) or "
            "(x, y, slices, time)."
        )
    columns, rows, slices = (*shape, 1, 1)[:3]
    return columns, rows, slices, later[0] if later else 1


def has_position(header: Any) -> bool:
    """A writer that knows no geometry leaves no affine, or one that only scales and centres."""
    affine = header.get_best_affine()
    return bool(affine[:3, 3].any() and not np.allclose(affine, header.get_base_affine()))


def affine_mm(header: Any, axes: int = 3) -> Floats:
    """From a voxel's index to millimetres right, anterior and superior.

    A cine has only 2 `axes` of which the spacing matters.
    """
    affine: Floats = header.get_best_affine().copy()
    stated = np.abs(header["pixdim"][1 : axes + 1].astype(float))
    unstated = np.allclose(stated, 1) or not stated.any()
    # No long-axis view is exactly axial, so a cine's position does not vouch for its grid.
    if np.allclose(np.abs(affine[:3, :axes]), np.eye(3, axes)) and not (
        axes == 3 and has_position(header)
    ):
        if unstated:
            raise AtrioError(
                "The NIfTI file has no pixel spacing: its header holds only the default grid of "
                "1 mm. Convert it again from DICOM, or put the true spacing in its header."
            )
        affine[:3, :axes] *= stated
    elif not (
        unstated or np.allclose(stated, np.linalg.norm(affine[:3, :axes], axis=0), rtol=0.01)
    ):
        raise AtrioError(
            "The NIfTI file gives two pixel spacings: its affine and its pixdim disagree. "
            "Convert it again from DICOM."
        )
    affine[:3] *= _MILLIMETRES.get(header.get_xyzt_units()[0], 1.0)
    return affine


def slice_planes(affine: Floats, slices: int) -> tuple[Spacing, list[Plane]]:
    to_patient = (LPS_TO_RAS @ affine)[:3]
    steps_mm = np.linalg.norm(to_patient[:, :2], axis=0)
    spacing_mm = usable_spacing((float(steps_mm[0]), float(steps_mm[1])))
    if spacing_mm is None:
        raise AtrioError("The NIfTI file has an impossible pixel spacing. Check its units.")
    axes = (to_patient[:, :2] / steps_mm).T.ravel().tolist()
    origins = ((to_patient @ [0, 0, index, 1]).tolist() for index in range(slices))
    planes = [plane for origin in origins if (plane := plane_through([*origin, *axes]))]
    if len(planes) < slices:
        raise AtrioError("The NIfTI file's affine is sheared or damaged. Convert it again.")
    return spacing_mm, planes


def frame_step_ms(header: Any, frames: int) -> float | None:
    """Converters mislabel the unit, but only one of seconds, ms and µs can give a heartbeat."""
    shortest, longest = limits.HEARTBEAT_RANGE_MS
    step = float(header["pixdim"][4])
    steps_ms = (step * 1000, step, step / 1000) if step != 1 else ()
    return next((ms for ms in steps_ms if 1.5 * shortest <= ms * frames <= longest), None)
