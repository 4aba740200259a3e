"""One DICOM file: its header without its pixels, and then its pixels without its header."""

import io
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.filereader import data_element_generator, read_dataset
from pydicom.pixels.decoders.base import get_decoder
from pydicom.tag import BaseTag
from pydicom.uid import (
    UID,
    DeflatedExplicitVRLittleEndian,
    ExplicitVRBigEndian,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
)

from atrio.arrays import Floats
from atrio.reading import limits
from atrio.reading.files import DamagedFileError, File
from atrio.reading.tags import Tags, count, from_dataset, text

TRUNCATED = "a file is truncated or damaged"

_PIXEL_DATA = 0x7FE00010
_PIXEL_DATA_BYTES = b"\xe0\x7f\x10\x00"
_END_OF_FRAGMENTS = b"\xfe\xff\xdd\xe0"
_UNDEFINED_LENGTH = 0xFFFFFFFF
_NATIVE = (ImplicitVRLittleEndian, ExplicitVRLittleEndian)
_BLOCK_BYTES = 4096


@dataclass(frozen=True)
class Header:
    tags: Tags
    syntax: str
    pixels_at: int | None
    """Where the value of Pixel Data starts; None if the file has none."""
    pixels_length: int


def read_header(file: File) -> tuple[Header, bool] | None:
    """A file's header and whether its pixels are all there; None if it is not DICOM."""
    with file.open() as stream:
        start = stream.read(_BLOCK_BYTES)
        if not _is_dicom(start):
            return None
        while _PIXEL_DATA_BYTES not in start[:-12] and (more := _read_on(stream, len(start))):
            start += more
        try:
            header = parse_header(start)
        except DamagedFileError:
            header = None
        if header is None or header.pixels_at is None:  # Those pixels may have been an icon's.
            header = parse_header(start + stream.read(limits.MAX_HEADER_BYTES - len(start)))
        return header, _is_whole(header, stream, file.size)


def _is_dicom(start: bytes) -> bool:
    # Without a preamble, a file opens with a low element of group 2 or 8.
    return start[128:132] == b"DICM" or (start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0")


def _read_on(stream: IO[bytes], so_far: int) -> bytes:
    return stream.read(min(so_far, limits.MAX_HEADER_BYTES - so_far))


def _is_whole(header: Header, stream: IO[bytes], size: int) -> bool:
    if header.pixels_at is None:
        return False
    if header.syntax == DeflatedExplicitVRLittleEndian:
        return True
    if header.pixels_length != _UNDEFINED_LENGTH:
        return header.pixels_at + header.pixels_length <= size
    stream.seek(max(header.pixels_at, size - 16 * _BLOCK_BYTES))  # Padding may follow the end.
    return _END_OF_FRAGMENTS in stream.read()


def parse_header(data: bytes) -> Header:
    try:
        stream, syntax = _dataset_stream(data)
        found: list[tuple[int, int]] = []
        last_tag = 0

        def at_pixels(tag: BaseTag, vr: str | None, length: int) -> bool:
            nonlocal last_tag
            previous, last_tag = last_tag, int(tag)
            if last_tag == _PIXEL_DATA:
                found.append((stream.tell(), length))
            return last_tag >= _PIXEL_DATA or last_tag == previous == 0  # Not through a run of zeros.

        implicit, little = syntax == ImplicitVRLittleEndian, syntax != ExplicitVRBigEndian
        tags = from_dataset(read_dataset(stream, implicit, little, stop_when=at_pixels))
    except Exception as error:  # pydicom raises errors of many kinds on damaged bytes.
        raise DamagedFileError(TRUNCATED) from error
    return Header(tags, syntax, *(found[0] if found else (None, 0)))


def _dataset_stream(data: bytes) -> tuple[io.BytesIO, str]:
    """The data set that follows any preamble and file meta information, and its encoding."""
    stream = io.BytesIO(data)
    stream.seek(132 if data[128:132] == b"DICM" else 0)
    syntax = ""
    for element in data_element_generator(stream, False, True, lambda tag, *_: tag >> 16 != 2):
        if element.tag == 0x00020010 and element.value:
            syntax = element.value.decode().strip(" \0")
    if syntax == DeflatedExplicitVRLittleEndian:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        return io.BytesIO(inflater.decompress(stream.read(), limits.MAX_HEADER_BYTES)), syntax
    explicit = data[stream.tell() + 4 : stream.tell() + 6].isalpha()
    return stream, syntax or _NATIVE[explicit]


def decode(data: bytes, header: Header, indices: Sequence[int]) -> list[Floats]:
    """The stored values of some of a file's frames, which are counted from 0."""
    if header.pixels_at is None:
        raise DamagedFileError(TRUNCATED)
    try:
        decoder = get_decoder(header.syntax)
    except NotImplementedError as error:
        raise DamagedFileError(f"its compression ({UID(header.syntax).name}) is unknown") from error
    if header.syntax == DeflatedExplicitVRLittleEndian:
        data = _dataset_stream(data)[0].getvalue()
    tags = header.tags
    try:
        return [
            decoder.as_array(
                data[header.pixels_at : header.pixels_at + header.pixels_length],
                index=index,
                rows=count(tags, "Rows"),
                columns=count(tags, "Columns"),
                number_of_frames=count(tags, "NumberOfFrames") or 1,
                samples_per_pixel=1,
                bits_allocated=count(tags, "BitsAllocated"),
                bits_stored=count(tags, "BitsStored"),
                pixel_representation=count(tags, "PixelRepresentation"),
                photometric_interpretation=text(tags, "PhotometricInterpretation"),
                pixel_keyword="PixelData",
                pixel_vr="OW",
            )[0].astype(np.float32)
            for index in indices
        ]
    except Exception as error:  # Each codec has its own errors.
        raise DamagedFileError(f"{TRUNCATED}, so that its pixels cannot be decoded") from error


def read_dataset_without_pixels(data: bytes) -> Dataset:
    return dcmread(io.BytesIO(data), stop_before_pixels=True, force=True)
