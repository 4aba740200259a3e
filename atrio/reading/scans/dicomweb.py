"""A study's scans on a DICOMweb server. Metadata is fetched only for series that may be one."""

import math

from dicomweb_client import DICOMwebClient

from atrio.reading import limits
from atrio.reading.acquisition import origin_of
from atrio.reading.archived_study import ArchivedStudy
from atrio.reading.clips import LeftOut
from atrio.reading.dicomweb import cine_purpose, still_series
from atrio.reading.images import plane_of
from atrio.reading.scans.blocks import BlockStudy
from atrio.reading.scans.parallel import by_orientation
from atrio.reading.scans.sorting import scan_study
from atrio.reading.scans.stills import still_purpose
from atrio.reading.screening import STACK_SLICES, faces_the_apex
from atrio.reading.tags import Tags, count


def read_scans(client: DICOMwebClient, study_uid: str) -> BlockStudy:
    archive = ArchivedStudy(client, study_uid)
    series = archive.mr_series()
    frames = [_frames(tags) for tags in series]
    for group in by_orientation(range(len(series)), lambda index: plane_of(series[index])):
        together = sum(frames[index] for index in group)
        for index in group:
            frames[index] = together
    still = still_series(series)
    pairs = [(tags, _purpose(tags, frames[n], still=n in still)) for n, tags in enumerate(series)]
    return scan_study(
        archive.images([tags for tags, purpose in pairs if not purpose]),
        other_series=series,
        ruled_out=[LeftOut(origin_of(tags), f"is {purpose}") for tags, purpose in pairs if purpose],
    )


def _purpose(tags: Tags, parallel_frames: float, *, still: bool) -> str | None:
    """What the series is, if it is neither a 3D scan nor part of a cine stack."""
    purpose = still_purpose(tags)
    # One instance speaks for the series here, and may be the phase image beside a magnitude one.
    if purpose == "not a magnitude image" and "3D" in tags.get("MRAcquisitionType", ("3D",)):
        purpose = None
    if purpose is None and _frames(tags) >= limits.MIN_SCAN_SLICES:
        return None
    if cine_purpose(tags) or still:
        return purpose or "too few slices for a 3D scan"
    if (plane := plane_of(tags)) and faces_the_apex(plane):
        return "a short-axis series"
    phases = max(count(tags, "CardiacNumberOfImages"), limits.MIN_CINE_FRAMES)
    if plane and parallel_frames < STACK_SLICES * phases:
        return f"a cine of fewer than {STACK_SLICES} parallel slices"
    return None


def _frames(tags: Tags) -> float:
    """Without end if the server tells nothing of the instances, which may be multi-frame."""
    instances = count(tags, "NumberOfSeriesRelatedInstances")
    if not instances or "ImageType" not in tags:
        return math.inf
    return instances * max(1, count(tags, "NumberOfFrames"))
