"""NIfTI cines, shaped (x, y, slices, time) or (x, y, time)."""

import gzip
import io
import math
import re
import zlib
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from atrio.arrays import Floats
from atrio.errors import AtrioError
from atrio.geometry.lattice import LPS_TO_RAS
from atrio.geometry.plane import Plane, Spacing
from atrio.reading import limits
from atrio.reading.clips import Clip, Origin, cine_key, size_fault
from atrio.reading.files import File
from atrio.reading.images import plane_through, usable_spacing
from atrio.study import Cine, Frame, View

_MILLIMETRES = {"meter": 1000.0, "micron": 0.001}
_HEADER_BYTES = 540
_DAMAGED = "The NIfTI file is truncated or damaged. Copy it again."


def is_nifti(name: str) -> bool:
    return name.lower().endswith((".nii", ".nii.gz"))


def stem(file: File) -> str:
    return file.name.rpartition("/")[2].partition(".nii")[0]


def biobank_view(name: str) -> View | None:
    """The view that a file's name gives in the layout of the UK Biobank pipeline."""
    match = re.fullmatch(r"la_([24]ch)\.nii(\.gz)?", name.rpartition("/")[2].lower())
    return View(match[1]) if match else None


def read_nifti(file: File) -> list[Clip]:
    """One cine for each slice."""
    stored = file.read()
    header = read_header(stored)
    shape = [int(size) for size in header.get_data_shape()]
    while len(shape) > 4 and 1 in shape[2:]:
        del shape[shape.index(1, 2)]
    if len(shape) == 4 and shape[3] == 1 < shape[2]:
        raise AtrioError(
            "The NIfTI file is one volume, not a cine. `atrio segment` measures volumes."
        )
    timed = len(shape) == 4
    if len(shape) not in (3, 4) or shape[-1] < limits.MIN_CINE_FRAMES or shape[2] < 1:
        raise AtrioError(
            f"The NIfTI file is not a cine: its shape is {tuple(shape)}, and Atrio needs "
            f"(x, y, slices, time) or (x, y, time) with at least {limits.MIN_CINE_FRAMES} frames."
        )
    columns, rows, slices, frames = shape if timed else (*shape[:2], 1, shape[2])
    if fault := size_fault(frames, rows, columns):
        raise AtrioError(f"The NIfTI cine {fault}.")
    spacing_mm, planes = _geometry(header, slices)
    voxels = read_voxels(stored, header).reshape((columns, rows, slices, frames), order="F").T
    step_ms = frame_step_ms(header, frames) if timed else None

    description = stem(file)
    origin = Origin(None, None, description, frozenset([file.name]))
    times = tuple(Frame(None, n + 1, step_ms and n * step_ms) for n in range(frames))
    clips = []
    for index, plane in enumerate(planes):
        key = cine_key(None, f"{zlib.crc32(stored)} {index}")
        cine = Cine(key, None, None, description, rows, columns, spacing_mm, plane, times)
        clips.append(Clip(cine, origin, {}, partial(finite_frames, voxels[:, index]), no_datasets))
    return clips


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


def millimetres_per_unit(header: Any) -> float:
    return _MILLIMETRES.get(header.get_xyzt_units()[0], 1.0)


def _geometry(header: Any, slices: int) -> tuple[Spacing, list[Plane | None]]:
    to_mm = millimetres_per_unit(header)
    affine = (LPS_TO_RAS @ header.get_best_affine())[:3] * to_mm
    steps = np.linalg.norm(affine[:, :2], axis=0)
    voxel = np.abs(header["pixdim"][1:3].astype(float)) * to_mm
    # A writer that knows no geometry leaves no affine, or one that only scales.
    placed = (header["sform_code"] or header["qform_code"]) and np.count_nonzero(affine) > 3
    if not placed and np.allclose(voxel, 1) and np.allclose(steps, 1):
        raise AtrioError(
            "The NIfTI file has no pixel spacing: its header holds only the default of 1 mm and no "
            "position. Convert it again from DICOM."
        )
    if np.allclose(steps, 1) and not placed:
        steps = voxel
    elif not (np.allclose(voxel, steps, rtol=0.01) or np.allclose(voxel, 1)):
        raise AtrioError(
            "The NIfTI file gives two pixel spacings: its affine and its pixdim disagree. "
            "Convert it again from DICOM."
        )
    spacing_mm = usable_spacing((float(steps[0]), float(steps[1])))
    if spacing_mm is None:
        raise AtrioError("The NIfTI file has an impossible pixel spacing. Check its units.")
    if not placed:
        return spacing_mm, [None] * slices
    axes = (affine[:, :2] / steps).T.ravel().tolist()
    origins = (affine[:, 3] + index * affine[:, 2] for index in range(slices))
    planes = [plane_through([*origin.tolist(), *axes]) for origin in origins]
    if None in planes:
        raise AtrioError("The NIfTI file's affine is sheared or damaged. Convert it again.")
    return spacing_mm, planes


def frame_step_ms(header: Any, frames: int) -> float | None:
    """Converters mislabel the unit, but only one of seconds, ms and µs can give a heartbeat."""
    shortest, longest = limits.HEARTBEAT_RANGE_MS
    step = float(header["pixdim"][4])
    steps_ms = (step * 1000, step, step / 1000) if step != 1 else ()
    return next((ms for ms in steps_ms if 1.5 * shortest <= ms * frames <= longest), None)


def finite_frames(voxels: Any, frames: Sequence[int]) -> Floats:
    pixels: Floats = np.ascontiguousarray(voxels[list(frames)], dtype=np.float32)
    if voxels.dtype.kind == "f":
        pixels[~np.isfinite(pixels)] = 0  # Resampling leaves NaN outside the field.
    return pixels


def no_datasets() -> NoReturn:
    raise AtrioError("DICOM results need DICOM images, and these came from a NIfTI file.")
