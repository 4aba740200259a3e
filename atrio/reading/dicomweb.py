"""Read a study from a DICOMweb server, fetching no more than is needed.

One search describes every series. Metadata is fetched for the series that this does not rule out,
and an instance only when its pixels are wanted.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from dicomweb_client import DICOMwebClient

from atrio.errors import AtrioError
from atrio.reading import limits
from atrio.reading.acquisition import origin_of
from atrio.reading.archive import connect
from atrio.reading.archived_study import PHASE_COUNTS, ArchivedStudy
from atrio.reading.cines import sort_into_cines
from atrio.reading.clips import Contents, LeftOut
from atrio.reading.images import plane_of
from atrio.reading.screening import (
    STACK_SLICES,
    faces_the_apex,
    series_purpose,
    short_axis_slices,
)
from atrio.reading.tags import Tags, count, number

_USUAL_PHASES = 30


def study_at(url: str) -> tuple[DICOMwebClient, str]:
    match = re.fullmatch(r"(.+)/studies/([\w.-]+)(/(metadata|series)?)?([?#].*)?", url.strip())
    if match is None:
        raise AtrioError("A DICOMweb study URL must end in /studies/ and the Study Instance UID.")
    return connect(match[1]), match[2]


def read_study(client: DICOMwebClient, study_uid: str) -> Contents:
    archive = ArchivedStudy(client, study_uid)
    series = archive.mr_series()
    skipped = [(tags, purpose) for tags in series if (purpose := cine_purpose(tags))]
    wanted = [tags for tags in series if not cine_purpose(tags)]
    unlikely = dict.fromkeys(_short_axis(wanted), "a short-axis stack")
    unlikely |= dict.fromkeys(still_series(wanted), "not a cine")
    images = archive.images([tags for index, tags in enumerate(wanted) if index not in unlikely])
    contents = sort_into_cines(images)
    if unlikely and len(contents.clips) < 2:  # One instance may not speak for its whole series.
        contents = sort_into_cines(images + archive.images([wanted[index] for index in unlikely]))
    else:
        skipped += [(wanted[index], purpose) for index, purpose in unlikely.items()]
    left_out = [LeftOut(origin_of(tags), f"is {purpose}") for tags, purpose in skipped]
    return replace(contents, left_out=contents.left_out + left_out, series=contents.series + series)


def cine_purpose(series: Tags) -> str | None:
    if (number(series, "TriggerTime") or 0) > limits.HEARTBEAT_RANGE_MS[1]:
        return "longer than one heartbeat"
    return series_purpose(series)


def still_series(series: Sequence[Tags]) -> list[int]:
    """Those with no sign of cardiac phases, in a study whose trigger times were not removed."""
    if not any("TriggerTime" in tags for tags in series):
        return []
    return [
        index
        for index, tags in enumerate(series)
        if "TriggerTime" not in tags and all(count(tags, field) <= 1 for field in PHASE_COUNTS)
    ]


def _short_axis(series: Sequence[Tags]) -> list[int]:
    planes = [plane_of(tags) for tags in series]
    one_series_a_slice = short_axis_slices(planes)
    return [
        index
        for index, (tags, plane) in enumerate(zip(series, planes, strict=True))
        if index in one_series_a_slice
        or (plane and faces_the_apex(plane) and _slices(tags) >= STACK_SLICES)
    ]


def _slices(series: Tags) -> float:
    phases = count(series, "CardiacNumberOfImages")
    phases = phases if phases >= limits.MIN_CINE_FRAMES else _USUAL_PHASES
    return count(series, "NumberOfSeriesRelatedInstances") / phases
