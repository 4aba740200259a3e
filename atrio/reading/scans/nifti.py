"""NIfTI scans, shaped (x, y, slices) or (x, y, slices, time)."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from atrio.arrays import Floats
from atrio.errors import AtrioError
from atrio.geometry.lattice import LPS_TO_RAS
from atrio.reading import limits, nifti
from atrio.reading.clips import Origin, cine_key
from atrio.reading.files import File
from atrio.reading.identity import study_info
from atrio.reading.images import plane_through, usable_spacing
from atrio.reading.scans.blocks import Block, BlockStudy, scan_fault
from atrio.reading.screening import STACK_SLICES
from atrio.study import Cine, Frame
from atrio.volumes import Scan, ScanKind

_GAP_RANGE_MM = (0.1, 20.0)


def read_nifti_scan(file: File) -> BlockStudy:
    stored = file.read()
    header = nifti.read_header(stored)
    columns, rows, slices, phases = volume_shape(header)
    if not STACK_SLICES <= slices <= limits.MAX_MATRIX:
        raise AtrioError(
            f"The NIfTI file has {slices} slice(s), and a volume needs {STACK_SLICES} to "
            f"{limits.MAX_MATRIX}. `atrio measure` takes single-slice cines."
        )
    if phases > 1 and not limits.MIN_CINE_FRAMES <= phases <= limits.MAX_CINE_FRAMES:
        raise AtrioError(
            f"The NIfTI file holds {phases} volumes. Give one, or a cine stack of "
            f"{limits.MIN_CINE_FRAMES} to {limits.MAX_CINE_FRAMES} phases."
        )
    to_patient = (LPS_TO_RAS @ affine_mm(header))[:3]
    steps_mm = np.linalg.norm(to_patient[:, :3], axis=0)
    spacing_mm = usable_spacing((float(steps_mm[0]), float(steps_mm[1])))
    gap_mm = abs(np.linalg.det(to_patient[:, :3])) / steps_mm[:2].prod() if spacing_mm else 0
    if spacing_mm is None or not _GAP_RANGE_MM[0] <= gap_mm <= _GAP_RANGE_MM[1]:
        raise AtrioError("The NIfTI file has an impossible voxel size. Check its units.")
    axes = (to_patient[:, :2] / steps_mm[:2]).T.ravel().tolist()
    planes = [plane_through([*(to_patient @ [0, 0, k, 1]).tolist(), *axes]) for k in range(slices)]
    if None in planes:
        raise AtrioError("The NIfTI file's affine is sheared or damaged. Convert it again.")

    key, name = cine_key(None, str(zlib.crc32(stored))), nifti.stem(file)
    step_ms = nifti.frame_step_ms(header, phases) if phases > 1 else None
    cines = []
    for k, plane in enumerate(planes):
        frames = (Frame(None, t * slices + k + 1, step_ms and t * step_ms) for t in range(phases))
        size = rows, columns, spacing_mm
        cines.append(Cine(f"{key}-{k + 1}", None, None, name, *size, plane, tuple(frames)))
    scan = Scan(key, ScanKind.STACK if phases > 1 else ScanKind.VOLUME, tuple(cines))
    if fault := scan_fault(scan):
        raise AtrioError(f"The NIfTI scan {fault}.")
    values = nifti.read_voxels(stored, header).reshape(scan.shape[::-1], order="F").T

    def voxels(wanted: Sequence[int]) -> Floats:
        return nifti.finite_frames(values, wanted)

    origin = Origin(None, None, name, frozenset([file.name]))
    block = Block(scan, [origin], voxels, nifti.no_datasets)
    return BlockStudy(study_info([]), [block], nifti_header=header)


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


def affine_mm(header: Any) -> Floats:
    """From a voxel's index to millimetres right, anterior and superior, if the header knows it."""
    to_mm = nifti.millimetres_per_unit(header)
    affine: Floats = np.diag([to_mm] * 3 + [1]) @ header.get_best_affine()
    if not (header["sform_code"] or header["qform_code"]):
        raise AtrioError(
            "The NIfTI file has no orientation (its qform and sform codes are 0), so left cannot "
            "be told from right. Convert it again from DICOM."
        )
    if np.allclose(np.abs(affine), np.eye(4)):
        raise AtrioError(
            "The NIfTI file has no voxel size: its header holds only the default of 1 mm and no "
            "position. Convert it again from DICOM."
        )
    stated_mm = np.abs(header["pixdim"][1:4].astype(float)) * to_mm
    steps_mm = np.linalg.norm(affine[:3, :3], axis=0)
    if not (np.allclose(stated_mm, steps_mm, rtol=0.01) or np.allclose(stated_mm, to_mm)):
        raise AtrioError(
            "The NIfTI file gives two voxel sizes: its pixdim and its affine disagree. "
            "Convert it again from DICOM."
        )
    return affine
