"""Read a study from a DICOMweb server, fetching no more than is needed."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

from dicomweb_client import DICOMwebClient

from atrio.reading import part10
from atrio.reading.cines import sort_into_cines
from atrio.reading.clips import Contents
from atrio.reading.images import Image, frames_of
from atrio.reading.screening import is_scanner_mr
from atrio.reading.tags import from_json, text


class _Store:
    def __init__(self, client: DICOMwebClient) -> None:
        self.client = client

    def fetch(self, images: Sequence[Image]) -> list[tuple[part10.Header, bytes]]:
        def one(i: Image) -> tuple[part10.Header, bytes]:
            buffer = BytesIO()
            self.client.retrieve_instance(i.study_uid, i.series_uid, i.location).save_as(buffer)
            return part10.parse_header(buffer.getvalue()), buffer.getvalue()

        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(one, images))


def read_study(client: DICOMwebClient, study_uid: str) -> Contents:
    store = _Store(client)
    images = []
    for series in map(from_json, client.search_for_series(study_uid)):
        if is_scanner_mr(series):
            found = client.retrieve_series_metadata(study_uid, text(series, "SeriesInstanceUID"))
            for tags in map(from_json, found):
                uid = text(tags, "SOPInstanceUID")
                images += [Image(frame, n, store, uid) for n, frame in frames_of(tags)]
    return sort_into_cines(images)


def read_url(url: str) -> Contents:
    base, _, study_uid = url.rstrip("/").rpartition("/studies/")
    return read_study(DICOMwebClient(base), study_uid)
