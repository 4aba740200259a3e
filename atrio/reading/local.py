"""Read the headers of files on this machine."""

from collections.abc import Sequence
from dataclasses import replace

from pydicom import Dataset

from atrio.reading import part10
from atrio.reading.elements import Stretches
from atrio.reading.files import DamagedFileError, File
from atrio.reading.images import Image, check_frame_count, frames_of
from atrio.reading.screening import is_scanner_mr
from atrio.reading.tags import count, text
from atrio.reading.threads import in_threads

_MR_STORAGE = "1.2.840.10008.5.1.4.1.1.4"
_MR_IMAGES = (_MR_STORAGE, f"{_MR_STORAGE}.1", f"{_MR_STORAGE}.4")


class _FileStore:
    def __init__(self) -> None:
        self.files: dict[str, tuple[File, part10.Header]] = {}

    def pixels(self, images: Sequence[Image]) -> list[part10.Stored]:
        # Waiting for a disk and inflating a ZIP's members both leave the interpreter free.
        files = [self.files[image.location] for image in images]
        return in_threads(lambda file: part10.read_pixels(*file), files, threads=2)

    def datasets(self, images: Sequence[Image]) -> list[Dataset]:
        return [part10.read_dataset_without_pixels(self.files[i.location][0]) for i in images]


def read_images(files: Sequence[File]) -> tuple[list[Image], list[str]]:
    """The MR images, and the folder of each file that is too damaged to show its series."""
    store = _FileStore()
    images: list[Image] = []
    damaged_folders = []
    seen: Stretches = {}
    for file in files:
        if file.name in store.files:  # A ZIP can hold two files under one name.
            file = replace(file, name=f"{file.name}~{len(store.files)}")
        try:
            found = _images(file, store, seen)
        except DamagedFileError:
            damaged_folders.append(file.folder)
        else:
            images += found
            check_frame_count(len(images))
    return images, damaged_folders


def _images(file: File, store: _FileStore, seen: Stretches) -> list[Image]:
    reading = part10.read_header(file, seen)
    if reading is None:
        return []
    header, whole = reading
    tags = header.tags
    if not is_scanner_mr(tags) or file.name.upper().endswith("DICOMDIR"):
        return []
    if header.pixels_at is None:
        if text(tags, "SOPClassUID") not in (*_MR_IMAGES, "") and "Modality" in tags:
            return []
        if not count(tags, "BitsAllocated"):
            raise DamagedFileError(part10.TRUNCATED)
    store.files[file.name] = file, header
    return [
        Image(frame_tags, frame_number, store, file.name, file.folder, whole)
        for frame_number, frame_tags in frames_of(tags)
    ]
