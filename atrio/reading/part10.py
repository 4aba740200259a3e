"""One DICOM file: its header without its pixels, and then its pixels without its header."""

import io
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Any

from numpy.typing import NDArray
from pydicom import Dataset, dcmread
from pydicom.pixels.decoders.base import get_decoder
from pydicom.uid import (
    DeflatedExplicitVRLittleEndian,
    ExplicitVRBigEndian,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
)

from atrio.reading import limits
from atrio.reading.elements import PIXEL_DATA, UNDEFINED_LENGTH, ElementReader, Stretches
from atrio.reading.files import DamagedFileError, File
from atrio.reading.screening import is_scanner_mr
from atrio.reading.tags import Tags, count, from_dataset, text

TRUNCATED = "a file is truncated or damaged"

_END_OF_FRAGMENTS = b"\xfe\xff\xdd\xe0"
_FIRST_BYTES = 4096
_LAST_BYTES = 8192
_AFTER_FILE_META = 0x00030000


@dataclass(frozen=True)
class Header:
    tags: Tags
    syntax: str
    pixels_at: int | None
    """Where the value of Pixel Data starts; None if the file has none."""
    pixels_length: int


@dataclass(frozen=True)
class Stored:
    """An instance's Pixel Data, still encoded."""

    header: Header
    encoded: bytes


def read_header(file: File, seen: Stretches) -> tuple[Header, bool] | None:
    """A file's header and whether its pixels are all there; None if it is not DICOM."""
    with file.open() as stream:
        start = stream.read(_FIRST_BYTES)
        if not _is_dicom(start):
            if file.name.lower().endswith((".dcm", ".ima")) and not any(start):
                raise DamagedFileError(TRUNCATED)  # It ends within the preamble.
            return None
        header, reached = _parse(start, seen)
        while not _is_enough(header):
            # To just past a long element, such as Siemens's, and not on through the pixels.
            size = min(max(4 * len(start), reached + _FIRST_BYTES), limits.MAX_HEADER_BYTES)
            if not (more := stream.read(size - len(start))):
                break
            start += more
            header, reached = _parse(start, seen)
        return header, _is_whole(header, stream, file.size)


def _is_enough(header: Header) -> bool:
    """Of an object that is no MR image, only its study and series matter."""
    other = "SeriesInstanceUID" in header.tags and not is_scanner_mr(header.tags)
    return other or header.pixels_at is not None


def _is_dicom(start: bytes) -> bool:
    # Without a preamble, a file opens with a low element of group 2 or 8.
    return start[128:132] == b"DICM" or (start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0")


def _is_whole(header: Header, stream: IO[bytes], size: int) -> bool:
    if header.pixels_at is None:
        return False
    if header.syntax == DeflatedExplicitVRLittleEndian:
        return True
    if header.pixels_length != UNDEFINED_LENGTH:
        return header.pixels_at + header.pixels_length <= size
    stream.seek(max(header.pixels_at, size - _LAST_BYTES))  # Padding may follow the end.
    return _END_OF_FRAGMENTS in stream.read(_LAST_BYTES)


def _parse(data: bytes, seen: Stretches) -> tuple[Header, int]:
    """With where the last element ends, which may be beyond `data`."""
    data, at, syntax = _data_set(data, limits.MAX_HEADER_BYTES)
    reader = ElementReader(data, at, little_endian=syntax != ExplicitVRBigEndian)
    implicit = reader.is_implicit()
    tags = reader.header(implicit, seen)
    syntax = syntax or (ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian)
    return Header(tags, syntax, *(reader.pixels or (None, 0))), reader.at


def _data_set(data: bytes, most_bytes: int) -> tuple[bytes, int, str]:
    """The bytes that hold a file's data set, where in them it starts, and its transfer syntax."""
    meta = ElementReader(data, 132 if data[128:132] == b"DICM" else 0)
    syntax = text(meta.data_set(implicit=False, before=_AFTER_FILE_META), "TransferSyntaxUID")
    if syntax != DeflatedExplicitVRLittleEndian:
        return data, meta.at, syntax
    try:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        return inflater.decompress(data[meta.at :], most_bytes), 0, syntax
    except zlib.error as error:
        raise DamagedFileError(TRUNCATED) from error


def read_pixels(file: File, header: Header) -> Stored:
    data, _, _ = _data_set(file.read(), limits.MAX_FILE_BYTES)
    start = header.pixels_at or len(data)
    return Stored(header, data[start : start + header.pixels_length])


def take_pixels(dataset: Dataset) -> Stored:
    """Move the pixels out of a dataset that has just been read."""
    tags = from_dataset(dataset)
    encoded = dataset.pop(PIXEL_DATA).value or b"" if PIXEL_DATA in dataset else b""
    syntax = dataset.file_meta.get("TransferSyntaxUID", ImplicitVRLittleEndian)
    return Stored(Header(tags, syntax, 0, len(encoded)), encoded)


def decode(stored: Stored, indices: Sequence[int]) -> list[NDArray[Any]]:
    """The stored values of some of an instance's frames, which are counted from 0."""
    header = stored.header
    try:
        decoder = get_decoder(header.syntax)
    except NotImplementedError as error:
        raise DamagedFileError("its transfer syntax is not one that Atrio decodes") from error
    tags = header.tags
    layout: dict[str, Any] = {
        "rows": count(tags, "Rows"),
        "columns": count(tags, "Columns"),
        "number_of_frames": count(tags, "NumberOfFrames") or 1,
        "samples_per_pixel": 1,
        "bits_allocated": count(tags, "BitsAllocated"),
        "bits_stored": count(tags, "BitsStored"),
        "pixel_representation": count(tags, "PixelRepresentation"),
        "photometric_interpretation": text(tags, "PhotometricInterpretation"),
        "pixel_keyword": "PixelData",
        "pixel_vr": "OW",
    }
    try:
        return [decoder.as_array(stored.encoded, index=index, **layout)[0] for index in indices]
    except Exception as error:  # Each codec has its own errors.
        raise DamagedFileError(f"{TRUNCATED}, so that its pixels cannot be decoded") from error


def read_dataset_without_pixels(file: File) -> Dataset:
    return dcmread(io.BytesIO(file.read()), stop_before_pixels=True, force=True)
