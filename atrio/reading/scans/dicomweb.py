"""A study's scans on a DICOMweb server. Metadata is fetched only for series that may be one."""

from dicomweb_client import DICOMwebClient

from atrio.reading import limits
from atrio.reading.cines import origin_of
from atrio.reading.clips import LeftOut
from atrio.reading.dicomweb import ArchivedStudy, cine_purpose, is_still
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
    purposes = [_purpose(tags, n, series) for tags, n in zip(series, frames, strict=True)]
    pairs = list(zip(series, purposes, strict=True))
    return scan_study(
        archive.images([tags for tags, purpose in pairs if not purpose]),
        other_series=series,
        ruled_out=[LeftOut(origin_of(tags), f"is {purpose}") for tags, purpose in pairs if purpose],
    )


def _purpose(tags: Tags, parallel_frames: float, study: list[Tags]) -> str | None:
    """What the series is, if it is neither a 3D scan nor part of a cine stack."""
    purpose = still_purpose(tags)
    # One instance speaks for the series here, and may be the phase image beside a magnitude one.
    if purpose == "not a magnitude image" and "3D" in tags.get("MRAcquisitionType", ("3D",)):
        purpose = None
    if purpose is None and _frames(tags) >= limits.MIN_SCAN_SLICES:
        return None
    if cine_purpose(tags) or is_still(tags, study):
        return purpose or "too few slices"
    if (plane := plane_of(tags)) and faces_the_apex(plane):
        return "a short-axis series"
    phases = max(count(tags, "CardiacNumberOfImages"), limits.MIN_CINE_FRAMES)
    if plane and parallel_frames < STACK_SLICES * phases:
        return f"a cine of fewer than {STACK_SLICES} parallel slices"
    return None


def _frames(tags: Tags) -> float:
    """Without end where the server does not say; a few instances may hold any number."""
    instances = count(tags, "NumberOfSeriesRelatedInstances")
    per_instance = count(tags, "NumberOfFrames")
    if not instances or (instances < limits.MIN_SCAN_SLICES and not per_instance and "Rows" not in tags and "ImageType" not in tags):
        return float("inf")
    return instances * max(1, per_instance)
