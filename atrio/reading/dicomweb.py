"""Read a study from a DICOMweb server, fetching no more than is needed.

One search describes every series. Metadata is fetched for the series that this does not rule out,
and an instance only when its pixels are wanted.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from dicomweb_client import DICOMwebClient
from pydicom import Dataset

from atrio.errors import AtrioError
from atrio.reading import limits, part10
from atrio.reading.acquisition import origin_of
from atrio.reading.archive import ArchiveUnavailableError, connect, requesting, search
from atrio.reading.cines import sort_into_cines
from atrio.reading.clips import Contents, LeftOut
from atrio.reading.files import DamagedFileError
from atrio.reading.groups import group_by
from atrio.reading.images import Image, check_frame_count, frames_of, plane_of
from atrio.reading.screening import (
    STACK_SLICES,
    faces_the_apex,
    is_scanner_mr,
    series_purpose,
    short_axis_slices,
)
from atrio.reading.tags import Tags, count, from_json, number, text
from atrio.reading.threads import in_threads

_PARALLEL_REQUESTS = 4
_AS_STORED = (("application/dicom", "*"),)
_PHASE_COUNTS = ("CardiacNumberOfImages", "NumberOfTemporalPositions", "NumberOfFrames")
_SERIES_FIELDS = (
    *("Modality", "Manufacturer", "SeriesNumber", "SeriesDescription", "ImageType", "ScanOptions"),
    *("ScanningSequence", "SequenceVariant", "SequenceName", "NumberOfSeriesRelatedInstances"),
    *("TriggerTime", *_PHASE_COUNTS, "PixelSpacing", "PatientID", "IssuerOfPatientID"),
    *("ImagePositionPatient", "ImageOrientationPatient", "PatientSize", "PatientWeight"),
    *("MRAcquisitionType", "BodyPartExamined"),
    "Rows",
)
"""Orthanc fills in those of an instance from one of the series; other servers leave them out."""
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
        if "TriggerTime" not in tags and all(count(tags, field) <= 1 for field in _PHASE_COUNTS)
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


class ArchivedStudy:
    """A `Store` that keeps the instances it has fetched."""

    def __init__(self, client: DICOMwebClient, study_uid: str) -> None:
        self._client = client
        self._study_uid = study_uid
        self._sizes: dict[str, int] = {}
        self._instances: dict[str, tuple[Dataset, part10.Stored]] = {}

    def mr_series(self) -> list[Tags]:
        listed = self._list_series()
        if not listed:
            raise AtrioError(
                "The archive has no such study. Check the address and the study's UID."
            )
        return [tags for tags in listed if is_scanner_mr(tags)]

    def _list_series(self) -> list[Tags]:
        ask = partial(self._client.search_for_series, self._study_uid)
        try:
            found = list(search(partial(ask, fields=_SERIES_FIELDS), "SeriesInstanceUID"))
        except ArchiveUnavailableError as error:
            if error.status == 404:
                return []
            if error.status != 400:
                raise
            found = list(search(ask, "SeriesInstanceUID"))  # It refuses fields of another level.
        check_frame_count(sum(count(tags, "NumberOfSeriesRelatedInstances") for tags in found))
        found.sort(key=lambda tags: text(tags, "SeriesInstanceUID"))
        return [{"StudyInstanceUID": (self._study_uid,)} | tags for tags in found]

    def images(self, series: Sequence[Tags]) -> list[Image]:
        images: list[Image] = []
        for instances in in_threads(self._metadata, series, threads=_PARALLEL_REQUESTS):
            for tags in instances:
                if "Rows" not in tags or not is_scanner_mr(tags):  # Raw data is MR, but no image.
                    continue
                uid = text(tags, "SOPInstanceUID")
                images += [Image(frame, number, self, uid) for number, frame in frames_of(tags)]
                check_frame_count(len(images))
        return images

    def _metadata(self, series: Tags) -> list[Tags]:
        uid = text(series, "SeriesInstanceUID")
        try:
            with requesting():
                reply = self._client.retrieve_series_metadata(self._study_uid, uid)
                instances = [from_json(instance) for instance in reply]
        except ArchiveUnavailableError as error:
            if error.status not in (400, 500):  # One malformed value can fail a server's JSON.
                raise
            instances = []
        self._sizes[uid] = len(instances)
        # Orthanc can be set to give abridged metadata, which would lose the frames' times.
        expected = series.keys() & {"Rows", "TriggerTime", "PixelSpacing", "PatientSize"}
        if any(expected <= tags.keys() for tags in instances):
            return instances
        return [self._instances[location][1].header.tags for location in self._fetch_series(uid)]

    def pixels(self, images: Sequence[Image]) -> list[part10.Stored]:
        return [stored for _, stored in self._fetch(images)]

    def datasets(self, images: Sequence[Image]) -> list[Dataset]:
        return [dataset for dataset, _ in self._fetch(images)]

    def _fetch(self, images: Sequence[Image]) -> list[tuple[Dataset, part10.Stored]]:
        for wanted in group_by(self._absent(images), lambda image: image.series_uid):
            # A request costs as much as three more instances in one reply.
            if len(wanted) > 2 and 4 * len(wanted) >= self._sizes.get(wanted[0].series_uid, 0):
                self._fetch_series(wanted[0].series_uid)
        in_threads(self._fetch_instance, self._absent(images), threads=_PARALLEL_REQUESTS)
        if self._absent(images):
            raise DamagedFileError("the archive sent a different image from the one asked for")
        return [self._instances[image.location] for image in images]

    def _absent(self, images: Sequence[Image]) -> list[Image]:
        return [image for image in images if image.location not in self._instances]

    def _fetch_series(self, uid: str) -> list[str]:
        with requesting():
            datasets = self._client.retrieve_series(self._study_uid, uid, media_types=_AS_STORED)
        return [self._keep(dataset) for dataset in datasets]

    def _fetch_instance(self, image: Image) -> None:
        with requesting():
            dataset = self._client.retrieve_instance(
                self._study_uid, image.series_uid, image.location, media_types=_AS_STORED
            )
        self._keep(dataset)

    def _keep(self, dataset: Dataset) -> str:
        stored = part10.take_pixels(dataset)
        location = text(stored.header.tags, "SOPInstanceUID")
        self._instances[location] = dataset, stored
        return location
