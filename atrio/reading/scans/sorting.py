"""Sort a heap of DICOM images into one study's 3D scans and cine stacks."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from atrio.errors import AtrioError
from atrio.reading.assembly import losses
from atrio.reading.cines import sort_into_cines, sort_into_series
from atrio.reading.clips import Contents, LeftOut
from atrio.reading.identity import require_one_patient, study_info
from atrio.reading.images import Image
from atrio.reading.scans.blocks import Block, BlockStudy, scan_fault
from atrio.reading.scans.stacks import cine_stacks
from atrio.reading.scans.stills import still_scans
from atrio.reading.tags import Tags

_SEPARATE = "Put each study in a folder of its own."


def scan_study(
    images: Sequence[Image],
    *,
    damaged_folders: Collection[str] = (),
    other_series: Sequence[Tags] = (),
    ruled_out: Sequence[LeftOut] = (),
) -> BlockStudy:
    """`other_series` and `ruled_out` tell of series whose images were not fetched."""
    cines = sort_into_cines(images, damaged_folders)
    headers = [*cines.series, *other_series]
    require_one_patient(headers, _SEPARATE)
    all_series = sort_into_series(images)
    # An anonymiser that gives each file a study of its own has not made several studies.
    studies = {s[0].study_uid for s in all_series if s[1:] and s[0].study_uid == s[-1].study_uid}
    if len(studies) > 1:
        raise AtrioError(f"The images come from {len(studies)} studies. {_SEPARATE}")

    moving = {frame.key for clip in cines.clips for frame in clip.cine.frames}
    broken = [item for item in cines.left_out if item.code]
    not_still = {path for item in broken for path in item.origin.paths}
    stills = [
        series
        for series in all_series
        if not any(image.key in moving or image.location in not_still for image in series)
    ]
    found = [_usable(item, broken) for item in (*still_scans(stills), *cine_stacks(cines.clips))]
    left_out = [*(item for item in found if isinstance(item, LeftOut)), *broken, *ruled_out]
    info = study_info(headers)
    if any(series[0].study_uid != series[-1].study_uid for series in all_series):
        info = replace(info, study_instance_uid=None)
    return BlockStudy(
        info,
        [item for item in found if isinstance(item, Block)],
        left_out,
        losses(Contents([], left_out, [], cines.damaged_files)),
    )


def _usable(item: Block | LeftOut, broken: Sequence[LeftOut]) -> Block | LeftOut:
    if isinstance(item, LeftOut):
        return item
    if fault := scan_fault(item.scan):
        return LeftOut(item.origins[0], fault, "over-limit")
    series = {origin.series_instance_uid for origin in item.origins}
    truncated = (each for each in broken if each.code == "truncated-file")
    return next((each for each in truncated if each.origin.series_instance_uid in series), item)
