"""Locate the atrium coarsely in a 3D scan, then segment it finely."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from atrio.arrays import Floats
from atrio.errors import AtrioError
from atrio.inference.networks import Networks, Role
from atrio.inference.volume.box import COARSE_MM, FINE_MM, Grid, Shape, resample, z_score
from atrio.study import Caution

Mask = NDArray[np.bool_]

_MAX_FIELD_MM = 512.0
_PLACES = 3
_CLOSER_LOOK_MM = 192.0
_MIN_BOX_MM = np.array([144.0, 96, 120])
_MARGIN_MM = 14.0
_VOLUME_ML = (12.0, 700.0)
_MIN_DICE_WITH_LOCATOR = 0.6
_MIN_CERTAINTY = 0.8
_STABLE_DICE = 0.965
_MAX_CUT_FACE_CM2 = 5.0
"""A vein may leave the scan; a cut wider than this goes through the atrium's body."""
_SURE = 8.0
_SECOND_READINGS = ((0.94, 2.3), (1.07, -3.4))
"""Zooms and shifts in millimetres of the box in which a scan is read again."""
_NO_ATRIUM = (
    "No left atrium was found in this scan. Atrio needs a late-gadolinium or bright-blood scan "
    "of the whole atrium, whose header gives its true orientation and voxel size."
)


class VolumeModels(Networks):
    roles = (Role.LOCATOR, Role.SEGMENTER)

    def logits(self, role: Role, box: Floats) -> Floats:
        """The atrium's log-odds; there is none where the box leaves the scan."""
        [logits] = self.sessions[role].run(None, {"boxes": z_score(box)[None, None]})
        return np.where(np.isnan(box), np.nan, logits[0, 0])


@dataclass(frozen=True)
class Segmented:
    masks: list[Mask]
    warnings: list[Caution]
    confidence: float


def segment_phases(
    phases: Sequence[Floats],
    affine: Floats,
    models: VolumeModels,
    *,
    grid: tuple[Shape, Floats] | None = None,
) -> Segmented:
    """A mask for each (i, j, k) phase, on the scan's own grid unless another is given."""
    scan = Grid(phases[0].shape, affine)
    scout = int(0.38 * len(phases))
    located, coarse = _locate(phases[scout], scan, models)
    box = _box_round(located, coarse)

    def read(voxels: Floats, within: Grid) -> Floats:
        logits = models.logits(Role.SEGMENTER, resample(voxels, scan, within))
        return logits if within is box else resample(logits, within, box)

    # The locator misses thin veins, so the box is fitted again to the first fine mask.
    first = _largest(read(phases[scout], box) > 0)
    if (
        _dice(first, resample(located.astype(np.float32), coarse, box) > 0.5)
        < _MIN_DICE_WITH_LOCATOR
    ):
        raise AtrioError(_NO_ATRIUM)
    box = _box_round(first, box)

    logits = [read(voxels, box) for voxels in phases]
    readings = [logits[scout], *(read(phases[scout], _varied(box, *v)) for v in _SECOND_READINGS)]
    readings = [np.where(np.isnan(each), logits[scout], each) for each in readings]
    if len(phases) == 1:  # Averaging one phase of several would put a step in the curve.
        logits = [np.mean(readings, axis=0)]
    masks = [_largest(each > 0) for each in logits]
    for each, mask in zip(logits, masks, strict=True):
        _check(each, mask, box)

    agreement = min(_dice(masks[scout], _largest(each > 0)) for each in readings)
    target = Grid(*grid) if grid else scan
    return Segmented(
        [_on_grid(each, mask, box, target) for each, mask in zip(logits, masks, strict=True)],
        [] if agreement >= _STABLE_DICE else [_unstable()],
        round(float(np.interp(agreement, [0.85, _STABLE_DICE, 0.975], [0, 0.5, 1])), 3),
    )


def _locate(voxels: Floats, scan: Grid, models: VolumeModels) -> tuple[Mask, Grid]:
    """Look at the whole field, then again round each likely place, away from bright fat."""

    def look(centre_mm: Floats, size_mm: Floats) -> tuple[Floats, Grid]:
        box = Grid.box(centre_mm, size_mm, COARSE_MM)
        logits = models.logits(Role.LOCATOR, resample(voxels, scan, box))
        return np.nan_to_num(logits, nan=-_SURE), box

    corners = scan.corners_mm
    field_mm = np.clip(np.ptp(corners, axis=0), _MIN_BOX_MM.min(), _MAX_FIELD_MM)
    logits, field = look(corners.mean(axis=0), field_mm)
    labels, count = ndimage.label(logits > 0)
    strongest = 1 + np.argsort(-ndimage.sum_labels(logits, labels, range(1, count + 1)))[:_PLACES]
    found = []
    for label in strongest:
        centre_mm = field.millimetres(np.argwhere(labels == label).mean(axis=0))
        logits, box = look(centre_mm, np.full(3, _CLOSER_LOOK_MM))
        mask = _largest(logits > 0)
        if mask.sum() * box.voxel_ml > _VOLUME_ML[0]:
            found.append((logits[mask].sum(), mask, box))
    if not found:
        raise AtrioError(_NO_ATRIUM)
    return max(found, key=lambda each: each[0])[1:]


def _box_round(mask: Mask, grid: Grid) -> Grid:
    points = grid.millimetres(np.argwhere(mask))
    low, high = points.min(axis=0), points.max(axis=0)
    return Grid.box((low + high) / 2, np.maximum(high - low + 2 * _MARGIN_MM, _MIN_BOX_MM), FINE_MM)


def _varied(box: Grid, zoom: float, shift_mm: float) -> Grid:
    centre_mm = box.corners_mm.mean(axis=0) + shift_mm
    return Grid.box(centre_mm, np.multiply(box.shape, FINE_MM * zoom), FINE_MM * zoom)


def _check(logits: Floats, mask: Mask, box: Grid) -> None:
    low_ml, high_ml = _VOLUME_ML
    if not low_ml < mask.sum() * box.voxel_ml < high_ml:
        raise AtrioError(_NO_ATRIUM)
    if np.mean(1 / (1 + np.exp(-logits[mask]))) < _MIN_CERTAINTY:
        raise AtrioError(_NO_ATRIUM)
    cut_face = ndimage.binary_dilation(mask) & np.isnan(logits)
    if cut_face.sum() * FINE_MM**2 / 100 > _MAX_CUT_FACE_CM2:
        raise AtrioError(
            "The scan does not cover the whole left atrium, so its volume would be too small. "
            "Use a scan or stack whose slices reach past the atrium on every side."
        )


def _on_grid(logits: Floats, mask: Mask, box: Grid, target: Grid) -> Mask:
    """Interpolating log-odds, not the mask, puts the edge between the box's voxels."""
    near = ndimage.binary_dilation(mask, iterations=2)
    kept = np.where(near, np.nan_to_num(logits), -_SURE).astype(np.float32)
    extent = ndimage.find_objects(near.astype(np.uint8))[0]
    tight = box.part(extent)
    part, within = target.overlap(tight)
    whole = np.zeros(target.shape, dtype=bool)
    whole[part] = resample(kept[extent], tight, within, outside=-_SURE) > 0
    return whole


def _largest(mask: Mask) -> Mask:
    labels, count = ndimage.label(mask)
    largest: Mask = labels == 1 + np.bincount(labels.ravel())[1:].argmax() if count else mask
    return largest


def _dice(first: Mask, second: Mask) -> float:
    return float(2 * (first & second).sum() / max(1, first.sum() + second.sum()))


def _unstable() -> Caution:
    return Caution(
        "mask-unstable", "The mask changes when the scan is moved or zoomed. Check it closely."
    )
