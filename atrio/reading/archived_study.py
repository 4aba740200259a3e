"""One study on a DICOMweb server: its series, their headers, and the instances fetched so far."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from dicomweb_client import DICOMwebClient
from pydicom import Dataset

from atrio.errors import AtrioError
from atrio.reading import part10
from atrio.reading.archive import ArchiveUnavailableError, requesting, search
from atrio.reading.files import DamagedFileError
from atrio.reading.groups import group_by
from atrio.reading.images import Image, check_frame_count, frames_of
from atrio.reading.screening import is_scanner_mr
from atrio.reading.tags import Tags, count, from_json, text
from atrio.reading.threads import in_threads

_PARALLEL_REQUESTS = 4
_AS_STORED = (("application/dicom", "*"),)
PHASE_COUNTS = ("CardiacNumberOfImages", "NumberOfTemporalPositions", "NumberOfFrames")
_SERIES_FIELDS = (
    *("Modality", "Manufacturer", "SeriesNumber", "SeriesDescription", "ImageType", "ScanOptions"),
    *("ScanningSequence", "SequenceVariant", "SequenceName", "NumberOfSeriesRelatedInstances"),
    *("TriggerTime", *PHASE_COUNTS, "PixelSpacing", "PatientID", "IssuerOfPatientID"),
    *("ImagePositionPatient", "ImageOrientationPatient", "PatientSize", "PatientWeight"),
    *("MRAcquisitionType", "BodyPartExamined"),
    "Rows",
)
"""Orthanc fills in those of an instance from one of the series; other servers leave them out."""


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
        announced = self._series_count()  # First, so that series still arriving cannot exceed it.
        found = _series_found(partial(self._client.search_for_series, self._study_uid))
        if len(found) < announced:  # Orthanc cuts a list short without a word, and past paging.
            raise AtrioError(
                f"The archive lists only {len(found)} of the study's {announced} series. "
                "Raise its limit on search results (in Orthanc, LimitFindResults)."
            )
        check_frame_count(sum(count(tags, "NumberOfSeriesRelatedInstances") for tags in found))
        found.sort(key=lambda tags: text(tags, "SeriesInstanceUID"))
        return [{"StudyInstanceUID": (self._study_uid,)} | tags for tags in found]

    def _series_count(self) -> int:
        """0 if the archive does not say."""
        field, wanted = "NumberOfStudyRelatedSeries", {"StudyInstanceUID": self._study_uid}
        try:
            with requesting():
                reply = self._client.search_for_studies(search_filters=wanted, fields=[field])
                found = [from_json(study) for study in reply]
        except ArchiveUnavailableError as error:
            if error.status not in (400, 403, 404):  # An account may be let into one study alone.
                raise
            return 0
        ours = (tags for tags in found if text(tags, "StudyInstanceUID") == self._study_uid)
        return count(next(ours, {}), field)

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


def _series_found(ask: Callable[..., list[dict[str, Any]]]) -> list[Tags]:
    try:
        return list(search(partial(ask, fields=_SERIES_FIELDS), "SeriesInstanceUID"))
    except ArchiveUnavailableError as error:
        if error.status == 404:
            return []
        if error.status != 400:
            raise
        return list(search(ask, "SeriesInstanceUID"))  # It refuses fields of another level.
